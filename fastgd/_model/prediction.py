"""A model on the user's X, wherever that lies. `who` is the model's name, for messages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._backends import CpuBackend, backend_for
from .._data import Data, per_row
from .._data.dense import DenseData
from .._data.frames import column_names
from .._data.per_row import Inputs
from .._design.matching import read_new, read_one, require_columns
from .._tensors import is_on_device
from .model import Model

NONE = {"offset": 0, "exposure": 1}


def predict(model: Model, output: str, X: Any, offset: Any, threads: int, who: str) -> Any:
    """`output` is the name of a method of the link. `offset` has been through `new_inputs`."""
    if type(X) is not np.ndarray:
        X = per_row.as_given(X, model.design.names)
        if entries := read_one(model.design, X):
            return model.of_rows(output, DenseData(entries[1]), offset, threads, (), entries[0])
    if (kind := backend_for(X)) is CpuBackend:
        return _of_part(model, output, threads, who, X, offset)
    if kind.is_partitioned:
        from .._backends.partitioned.predictions import map_rows

        shape = np.size(model.intercept), model.design.width
        return map_rows(for_parts(model, output, X, who), X, offset, shape)
    from .on_device import of_tensor

    return of_tensor(_checked(model, X, who), output, X, offset)


def contributions(model: Model, X: Any, offset: Any, threads: int, who: str) -> Any:
    from .contributions import as_frame, shares_of  # which loads pandas

    if backend_for(X).is_partitioned:
        raise ValueError("contributions needs rows in memory. Pass some of them.")
    backend_for(X).require_rows("contributions")
    data, unseen = read_new(model.design, X, who)
    return as_frame(model, shares_of(model, data, offset, unseen, threads), per_row.index_of(X))


def _of_part(model: Model, output: str, threads: int, who: str, X: Any, offset: Any) -> Any:
    data, unseen = read_new(model.design, X, who)
    return model.of_rows(output, data, offset, threads, unseen)


def for_parts(model: Model, output: str, X: Any, who: str) -> Callable[[Any, Any], Any]:
    """A function of a partition."""
    return partial(_of_part, _checked(model, X, who), output, 1, who)


def _checked(model: Model, X: Any, who: str) -> Model:
    """X's columns are checked here, so that none of its parts warns."""
    if not isinstance(X, Data):
        if getattr(X, "ndim", 0) != 2:
            raise ValueError("X must be a 2D array or a DataFrame. Reshape your data.")
        if model.design.own_terms and is_on_device(X):
            raise ValueError(f"{who} reads X column by column, which it cannot do on a device.")
        names = column_names(labels := per_row.labels_of(X))
        require_columns(model.design, len(labels) or X.shape[1], names, bool(labels), who)
        model = replace(model, design=replace(model.design, names=names))
    return model


def new_inputs(
    model: Model, X: Any, y: Any, sample_weight: Any, offset: Any, exposure: Any, **others: Any
) -> Inputs:
    """With the offset and exposure that the model needs, and without the fit's named columns."""
    given = with_needed(model, per_row.labels_of(X), offset, exposure)
    inputs = per_row.paired(X, y, sample_weight, used=model.design.names, **given, **others)
    return inputs._replace(X=per_row.without_columns(inputs.X, model.sources.values()))


def with_needed(model: Model, labels: list[Any], offset: Any, exposure: Any) -> dict[str, Any]:
    """By default, each is the column that the fit named."""
    given = {"offset": offset, "exposure": exposure}
    for needed, name in model.sources.items():
        keys = [key for key in needed.split(" or ") if key in given]
        if keys and all(given[key] is None for key in keys):
            if name is None or name not in labels:
                raise ValueError(
                    f"The model was fitted with an {needed}, so new rows need one. Pass "
                    f"{keys[0]}=, which is {NONE[keys[0]]} if they have none"
                    + f", or add the column {name!r}"
                    * (name is not None)
                    + ". scikit-learn's named scorers cannot pass it: use the model's own score, "
                    f"with set_score_request({keys[0]}=True)."
                )
            given[needed] = name
    return given

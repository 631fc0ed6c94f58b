"""A fitted model on Dask input: lazy predictions, and scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
import numpy as np
from sklearn.metrics import accuracy_score

from ..._config import thread_count
from ..._data.dense import DenseData
from ..._data.frames import column_names
from ..._data.per_row import Inputs
from ..._losses import Squared
from ..targets import Classes, Numbers
from .partitions import Partitions, count_rows, require_two_dimensions
from .survey import take_survey, targets_of


def _for_workers(model: Any, X: Any, offset: Any) -> Any:
    require_two_dimensions(X)
    model._warn_of_missing_offset(offset)
    if hasattr(X, "columns"):
        return model._for_workers(len(X.columns), column_names(X.columns), is_table=True)
    return model._for_workers(X.shape[1], None, is_table=False)


def predict(method: Callable[..., Any], model: Any, X: Any, offset: Any) -> Any:
    function = getattr(_for_workers(model, X, offset), method.__name__)
    empty = function(DenseData(np.zeros((1, len(model.coef_names_)))))[:0]
    partitions = Partitions.of(Inputs(X, offset=offset), thread_count(model.n_jobs), trusting=False)
    tasks = partitions.tasks(method.__name__, partial(_predict_part, function, empty))
    name = next(iter(tasks))[0]  # type: ignore[index]
    blocks: Any = {
        (name, k, *[0] * (empty.ndim - 1)): task for k, task in enumerate(tasks.values())
    }
    chunks = (tuple(partitions.lengths or [np.nan] * len(tasks)), *((n,) for n in empty.shape[1:]))
    return dask.array.Array(partitions.graph.leading_to(blocks, name), name, chunks, meta=empty)


def _predict_part(function: Callable[..., Any], empty: np.ndarray, part: Inputs) -> np.ndarray:
    return function(part.X, part.offset) if count_rows(part.X) else empty


def score(metric: Callable[..., float], model: Any, inputs: Inputs) -> float:
    """Both metrics are 1 less the model's errors over a total."""
    twin, threads = _for_workers(model, inputs.X, inputs.offset), thread_count(model.n_jobs)
    reader = (
        Classes(None, True, several=True)
        if metric is accuracy_score
        else Numbers(Squared(), several=True)
    )
    partitions, found = take_survey(inputs, reader.condense, threads)
    mean = None if metric is accuracy_score else np.average(found.y, 0, found.weights)
    errors, total = partitions.total("score", partial(_errors, twin, mean), threads)
    return float(np.mean(np.where(total > 0, 1 - errors / np.where(total, total, 1), errors == 0)))


def _errors(model: Any, mean: Any, part: Inputs) -> tuple[Any, Any]:
    (y, weights), predicted = targets_of(part), model.predict(part.X, part.offset)
    weights = np.ones(len(y)) if weights is None else weights
    if mean is None:
        return weights[(predicted != y).reshape(len(y), -1).any(axis=1)].sum(), weights.sum()
    return weights @ (y - predicted) ** 2, weights @ (y - mean) ** 2

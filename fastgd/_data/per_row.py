"""The one reader of arguments that have a value for each row: y, weights, offsets and groups."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._tensors import as_numpy, is_on_device, is_tensor, require_one_device
from .._types import Indices, Vector
from .._warnings import warn


class Inputs(NamedTuple):
    """The arguments of `fit` as the user gave them, or one partition of each."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None


def paired(
    X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None, **others: Any
) -> Inputs:
    """Every public call begins here. Rows are paired by position, which an index may contradict."""
    first_name, first = "", None
    given = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset, **others}
    for name, values in given.items():
        if values is None or type(values) is np.ndarray:
            continue
        if is_tensor(values):
            require_one_device(given)
            X = X if is_on_device(X) else as_numpy(X)
            y, sample_weight, offset = map(as_numpy, (y, sample_weight, offset))
        if (index := index_of(values)) is None:
            continue
        if first is None:
            first_name, first = name, index
        elif _is_reordered(first, index):
            warn(
                f"{first_name} and {name} have the same index in another order, but rows are "
                f"paired by position. To pair them by index, pass {name}.loc[{first_name}.index]; "
                f"by position, {name}.to_numpy()."
            )
    return Inputs(X, y, sample_weight, offset)


def index_of(values: Any) -> Any:
    """The index of a pandas object, and None for anything else."""
    return index if hasattr(index := getattr(values, "index", None), "equals") else None


def _is_reordered(first: Any, second: Any) -> bool:
    if first.nlevels != second.nlevels or len(first) != len(second) or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


def one_per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    """As a 1-D array. A column is flattened."""
    array = _checks.unmasked(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one value a row; got shape {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(array)}: inconsistent numbers of samples."
        )
    return array


def targets(
    y: Any, n_rows: int, weights: Vector | None, warns: bool = True, several: bool = False
) -> np.ndarray:
    """Any estimator's y as a 1-D array or, if it may have `several` columns, as a matrix."""
    if y is None:
        raise ValueError("fastgd requires y to be passed, but the target y is None.")
    array = _checks.unmasked("y", y.toarray() if several and hasattr(y, "toarray") else y)
    if several and array.ndim == 2 and array.shape[1] > 1:
        one_per_row("y", array[:, 0], n_rows)
        return array
    if warns and array.ndim == 2 and array.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warn(message, DataConversionWarning)
    array = one_per_row("y", array, n_rows)
    if weights is None or array.dtype.kind != "f" or weights.all():
        return array
    # 0 successes in 0 trials is NaN. Such a row counts for nothing, so any valid target will do.
    return np.where((weights == 0) & np.isnan(array), array[weights.argmax()], array)


def sample_weights(values: Any, n_rows: int) -> Vector | None:
    if values is None:
        return None
    weights = _checks.finite("sample_weight", values)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    weights = one_per_row("sample_weight", weights, n_rows)
    if weights.min() < 0:
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative at row {row}: {weights[row]:g}.")
    if weights.max() == 0:
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return weights


def offsets(values: Any, n_rows: int, outputs: int) -> Vector | None:
    """One offset a row, or with several outputs one a row and output."""
    if values is None:
        return None
    offset = _checks.finite("offset", values)
    if offset.ndim == 0:
        return np.full(n_rows, offset) if offset else None
    if outputs > 1 and offset.shape == (n_rows, outputs):
        return offset
    return one_per_row("offset", offset, n_rows)


def exposed(
    X: Any, y: Any, sample_weight: Any, offset: Any, exposure: Any, **others: Any
) -> Inputs:
    """`paired`, with the exposure's logarithm added to the offset."""
    inputs = paired(X, y, sample_weight, offset, exposure=exposure, **others)
    if exposure is None:
        return inputs
    return inputs._replace(offset=_with_exposure(inputs.offset, exposure))


def _with_exposure(offset: Any, exposure: Any) -> Any:
    lazily = getattr(exposure, "map_partitions", None) or getattr(exposure, "map_blocks", None)
    logs = (
        lazily(_logarithm, meta=np.log1p(exposure._meta * 0.0)) if lazily else _logarithm(exposure)
    )
    if offset is None:
        return logs
    if not lazily:  # pandas would add by index
        logs = np.asarray(logs)
    return offset + (logs[:, None] if np.ndim(offset) == 2 and logs.ndim == 1 else logs)


def _logarithm(exposure: Any) -> Any:
    values = _checks.finite("exposure", exposure)
    if values.size and values.min() <= 0:
        row = np.argmax(values <= 0)
        raise ValueError(
            f"exposure must be positive, but is {values.flat[row]:g} at row {row}. A row with no "
            "exposure tells nothing, so drop it."
        )
    return np.log(values if index_of(exposure) is None else exposure.astype(float))


def groups(values: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The sorted labels, and each row's place among them."""
    labels = one_per_row("groups", values, n_rows)
    if labels.dtype.kind == "i" and 0 <= labels.min() <= labels.max() <= n_rows:  # needs no sort
        occurs = np.bincount(labels) > 0
        return np.flatnonzero(occurs), (occurs.cumsum() - 1)[labels]
    try:
        if (missing := labels != labels).any():
            raise ValueError(f"groups has a missing value at row {missing.argmax()}.")
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"groups must hold labels of one kind, none missing: {error}") from error


def clusters(values: Any, n_rows: int) -> list[Indices]:
    """Each row's group number, in each of one or two columns."""
    if isinstance(values, (list, tuple)) and len(values) == 2 != n_rows and np.ndim(values[0]):
        return [groups(column, n_rows)[1] for column in values]
    table = _checks.unmasked("groups", values)
    if table.ndim == 2 and table.shape[1] > 2:
        raise ValueError(f"groups may have one or two columns; got the shape {table.shape}.")
    return [groups(column, n_rows)[1] for column in (table.T if table.ndim == 2 else [table])]

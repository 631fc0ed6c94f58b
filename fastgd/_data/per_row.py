"""The one reader of arguments that have a value for each row: y, weights, offsets and groups."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._tensors import as_numpy, is_on_device, is_tensor, require_one_device
from .._types import Indices, Vector
from .._warnings import warn
from .lazy import Lazy, as_lazy
from .records import as_records, values_of

STORED_INDEX = {f"__index_level_{k}__" for k in range(16)}  # Arrow's names for unnamed levels


class Inputs(NamedTuple):
    """The arguments of `fit` as the user gave them, or one partition of each.

    `sources` has "offset" and "exposure" if they move any score, and each argument that named a
    column of X. Its values are those names, or None.
    """

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None  # with the exposure's logarithm
    sources: dict[str, str | None] = {}  # noqa: RUF012


def paired(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    used: list[str] | None = None,
    **others: Any,
) -> Inputs:
    """Every public call begins here. Rows are paired by position, which no index may deny."""
    if (
        type(X) is type(y) is np.ndarray
        and sample_weight is offset is exposure is None
        and not others
    ):
        return Inputs(X, y)
    X = as_given(X, used)
    given = {"y": y, "sample_weight": sample_weight, "offset": offset, "exposure": exposure}
    sources: dict[str, Any] = {key: name for key, name in given.items() if isinstance(name, str)}
    if sources:
        given |= {key: _column(X, key, name) for key, name in sources.items()}
        X = without_columns(X, sources.values())
    every = {"X": X, **given, **others}
    if any(values is not None and type(values) is not np.ndarray for values in every.values()):
        require_same_order(every)
        if any(map(is_tensor, every.values())):
            require_one_device(every)
            X = X if is_on_device(X) else as_numpy(X)
            given = {key: as_numpy(each) for key, each in given.items()}
    y, sample_weight, offset, exposure = given.values()
    if offset is not None and _moves("offset", offset, 0):
        sources.setdefault("offset")
    if exposure is not None:
        offset = _with_exposure(offset, exposure)
        sources |= (
            {}
            if "exposure" in sources or not _moves("exposure", exposure, 1)
            else {"exposure": None}
        )
    return Inputs(X, y, sample_weight, offset, sources)


def as_given(X: Any, used: list[str] | None) -> Any:
    """`as_lazy`, and without the index that pandas has stored, which only pandas reads as one.
    It stays if it is among the columns that a fitted model has `used`.
    """
    X = as_lazy(X)
    if hasattr(type(X), "iloc") or not (hasattr(type(X), "columns") or isinstance(X, Lazy)):
        return X
    stored = STORED_INDEX.intersection(labels_of(X))
    return without_columns(X, stored.difference(used or ())) if stored else X


def require_same_order(arguments: dict[str, Any]) -> None:
    """Never aligns: an X whose index was reset looks the same beside a shuffled y."""
    pairs = ((name, index_of(values)) for name, values in arguments.items())
    indexes = [(name, index) for name, index in pairs if index is not None]
    for name, index in indexes[1:]:
        if _is_reordered(indexes[0][1], index):
            first = indexes[0][0]
            raise ValueError(
                f"{first} and {name} have the same index in another order. To pair their rows by "
                f"index, pass {name}.loc[{first}.index]; by position, {name}.to_numpy()."
            )
        if _is_misaligned(indexes[0][1], index):
            raise ValueError(
                f"{indexes[0][0]} and {name} share some labels of their index, but in other rows. "
                f"Take both from the same rows; to pair them by position, pass {name}.to_numpy()."
            )


def _moves(name: str, values: Any, neutral: float) -> bool:
    return _is_lazy(values) or bool((_checks.floats(name, values) != neutral).any())


def _is_lazy(values: Any) -> bool:
    return hasattr(values, "dask") or isinstance(values, Lazy)


def labels_of(X: Any) -> list[Any]:
    """A table's column names, and none for anything else."""
    if rows := as_records(X):
        return list(rows[0])
    X = as_lazy(X)
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def _column(X: Any, argument: str, name: str) -> Any:
    if name not in (labels := labels_of(X)):
        raise ValueError(f"{argument}={name!r} names no column of X, which has {labels[:20]}.")
    return values_of(rows, name) if (rows := as_records(X)) else X[name]


def without_columns(X: Any, names: Iterable[str | None]) -> Any:
    if as_records(X) or not (present := [name for name in labels_of(X) if name in names]):
        return X
    if hasattr(type(X), "drop_columns"):  # Arrow
        return X.drop_columns(present)
    return X.drop(columns=present) if hasattr(X, "index") else X.drop(present)


def index_of(values: Any) -> Any:
    """The index of a pandas object, and None for anything else."""
    return index if hasattr(index := getattr(values, "index", None), "equals") else None


def _is_misaligned(first: Any, second: Any) -> bool:
    """As after dropping rows from each by itself. An index that was reset says nothing, and one
    that is shifted is a forecast's.
    """
    if first.nlevels != second.nlevels or len(first) != len(second) or first.equals(second):
        return False
    numbers = np.arange(len(first))
    if any(not own.is_unique or np.array_equal(own, numbers) for own in (first, second)):
        return False
    places = second.get_indexer(first)
    shifts = (places - numbers)[places >= 0]
    return bool((shifts != shifts[:1]).any())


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


def _with_exposure(offset: Any, exposure: Any) -> Any:
    if isinstance(exposure, Lazy) or isinstance(offset, Lazy):
        if not all(own is None or isinstance(own, (Lazy, Real)) for own in (offset, exposure)):
            raise ValueError("Beside a lazy table, offset and exposure must be names of columns.")
        first: Any = exposure if isinstance(exposure, Lazy) else offset
        return first.map(_of_batch, offset, exposure)
    lazily = getattr(exposure, "map_partitions", None) or getattr(exposure, "map_blocks", None)
    logs = (
        lazily(_logarithm, meta=np.log1p(exposure._meta * 0.0)) if lazily else _logarithm(exposure)
    )
    if offset is None:
        return logs
    if not lazily:  # pandas would add by index
        logs = np.asarray(logs)
    keeps_type = _is_lazy(offset) or index_of(offset) is not None  # its index is checked later
    offset = offset.astype(float) if keeps_type else _checks.floats("offset", offset)
    return offset + (logs[:, None] if np.ndim(offset) == 2 and logs.ndim == 1 else logs)


def _of_batch(_: Any, offset: Any, exposure: Any) -> Any:
    return _with_exposure(None if offset is None else np.asarray(offset), np.asarray(exposure))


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


def crossed_groups(values: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The same for one column or several. The labels of several are the tuples that occur."""
    if labels := labels_of(values):
        columns = [values[label] for label in labels]
    elif isinstance(values, (list, tuple)) and values and np.ndim(values[0]):
        is_by_row = type(values[0]) in (tuple, list) and len(values) == n_rows
        columns = list(zip(*values, strict=True)) if is_by_row else list(values)
    else:
        columns = list(np.asarray(values).T) if np.ndim(values) == 2 else [values]
    ways = [groups(column, n_rows) for column in columns]
    if len(ways) == 1:
        return ways[0]
    numbers = np.zeros(n_rows, np.intp)
    for own, places in ways:
        _, rows, numbers = np.unique(numbers * len(own) + places, True, True)
    keys = zip(*(own[places[rows]].tolist() for own, places in ways), strict=True)
    return np.fromiter(keys, object), numbers


def named_groups(X: Any, groups: Any, kept: Any = ()) -> tuple[Any, Any]:
    """If `groups` names columns of X: X with only the `kept` among them, and a list of them."""
    names, labels = groups if isinstance(groups, list) else [groups], labels_of(X := as_lazy(X))
    if isinstance(groups, str) or (names and all(type(n) is str and n in labels for n in names)):
        columns = [_column(X, "groups", name) for name in names]
        columns = [own if _is_lazy(own) else np.asarray(own) for own in columns]
        return without_columns(X, [name for name in names if name not in kept]), columns
    return X, groups


def are_columns(values: Any, n_rows: int) -> bool:
    """Whether `groups` is a list of one or two columns."""
    if not (isinstance(values, (list, tuple)) and len(values) in {1, 2} - {n_rows}):
        return False
    return _is_lazy(values[0]) or np.ndim(values[0]) > 0


def names_of_groups(groups: Any) -> list[Any]:
    """Of its columns, if it is a table or a list of different names."""
    is_list = isinstance(groups, list) and all(type(name) is str for name in groups)
    return list(groups) if is_list and len({*groups}) == len(groups) else labels_of(groups)


def clusters(values: Any, n_rows: int) -> list[Indices]:
    """Each row's group number, in each of one or two columns."""
    if are_columns(values, n_rows):
        return [groups(column, n_rows)[1] for column in values]
    table = _checks.unmasked("groups", values)
    if table.ndim == 2 and table.shape[1] > 2:
        raise ValueError(f"groups may have one or two columns; got the shape {table.shape}.")
    return [groups(column, n_rows)[1] for column in (table.T if table.ndim == 2 else [table])]


def rows_of(X: Any, rows: Indices) -> Any:
    """In the user's own kind of array or table."""
    if hasattr(X, "tocsr"):
        return X.tocsr()[rows]
    if hasattr(X, "take") and not isinstance(X, np.ndarray):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]

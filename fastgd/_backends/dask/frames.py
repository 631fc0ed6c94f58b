"""What the plan behind a Dask DataFrame says of its columns and of the order of its rows."""

from typing import Any

import numpy as np

from ... import _checks
from ..._data.per_row import index_of
from ..._warnings import warn
from . import is_dask


def _steps(collection: Any, kind: str = "Expr") -> list[Any]:
    """Those of its plan that are of this class. An array has none."""
    plan = collection.expr.walk() if hasattr(collection, "divisions") else ()
    return [step for step in plan if kind in (base.__name__ for base in type(step).__mro__)]


def with_used_columns(collection: Any) -> Any:
    """Lets files be read for the selected columns alone.

    X and y then share fewer tasks. A shuffle that ran once for each could leave their rows in
    different orders, so this is done only if every step works on one partition at a time.
    """
    is_safe = 0 < len(_steps(collection)) == len(_steps(collection, "Blockwise"))
    return collection.simplify() if is_safe else collection


def _was_sorted(collection: Any) -> bool:
    """`from_pandas` sorts the rows by their index."""
    return any(
        step.operand("sort") and not step.operand("frame").index.is_monotonic_increasing
        for step in _steps(collection, "FromPandas")
    )


def in_order_of(X: Any, name: str, values: Any) -> Any:
    """An argument with a value for each row. A pandas one follows X, if Dask has sorted that."""
    if values is None or (is_dask(values) and hasattr(values, "divisions")):
        return values
    index = index_of(values)
    if index is None and not is_dask(values):
        values = _checks.unmasked(name, values)
    if np.ndim(values) == 0 or not _was_sorted(X):
        return values
    if index is not None and index.is_unique and not index.is_monotonic_increasing:
        return values.sort_index()
    if index is None or not index.is_unique or not _has_labels_of(X, index):
        warn(
            f"Dask has sorted X by its index, but {name} is paired with it by position. Make "
            f"{name} a column of the same table, or pass sort=False to from_pandas."
        )
    return values


def _has_labels_of(X: Any, index: Any) -> bool:
    return all(step.operand("frame").index.isin(index).all() for step in _steps(X, "FromPandas"))

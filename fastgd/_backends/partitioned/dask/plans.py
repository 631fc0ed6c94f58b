"""What the plan behind a Dask DataFrame says of its columns and of the order of its rows."""

import re
from typing import Any

import numpy as np

from .... import _checks
from ...._data.per_row import index_of
from ..source import Part
from . import is_dask

SHUFFLE = re.compile("shuffle(?!-partition)|join-transfer")  # that part has a new name each time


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


def files_of(collection: Any) -> list[str]:
    """The Parquet files, folders or patterns that it reads."""
    paths = (step.operand("path") for step in _steps(collection, "ReadParquet"))
    return [str(each) for own in paths for each in (own if isinstance(own, list) else [own])]


def _was_sorted(collection: Any) -> bool:
    """`from_pandas` sorts the rows by their index."""
    return any(
        step.operand("sort") and not step.operand("frame").index.is_monotonic_increasing
        for step in _steps(collection, "FromPandas")
    )


def _task_names(values: Any) -> set[str]:
    keys = values.__dask_graph__() if is_dask(values) else ()
    return {str(key[0] if isinstance(key, tuple) else key) for key in keys}


def _reorderings(values: Any) -> set[str]:
    """Its shuffles and sorts. Two runs of one shuffle may leave the rows in different orders."""
    shuffles = {name for name in _task_names(values) if SHUFFLE.search(name)}
    return shuffles | {step._name for step in _steps(values, "BaseSetIndexSortValues")}


def _may_be_sorted(values: Any) -> bool:
    """Whether `from_pandas` has sorted its rows, or may have in steps that no longer show."""
    names = " ".join(_task_names(values))
    if hasattr(values, "divisions"):
        return _was_sorted(values) or (bool(_steps(values, "FromGraph")) and "array" not in names)
    return "frompandas" in names or ("values" in names and "read" not in names)


def _follows_index(values: Any) -> bool:
    """Whether a sort by the index has met it too, or would have left it as it is."""
    if is_dask(values):
        return hasattr(values, "divisions") or _may_be_sorted(values)
    return (index := index_of(values)) is not None and index.is_monotonic_increasing


def in_order_of(X: Any, name: str, values: Any) -> Any:
    """An argument with a value for each row. A pandas one follows X, if Dask has sorted that.

    If both have an index, each partition compares them later. Other doubts are refused here.
    """
    index = None if is_dask(values) else index_of(values)
    if index is None and not is_dask(values) and values is not None:
        values = _checks.unmasked(name, values)
    if values is X or np.ndim(values) == 0:
        return values
    is_sure = _reorderings(X) == _reorderings(values)
    if index is not None and _was_sorted(X):
        is_sure &= index.is_unique and _has_labels_of(X, index)
        values = values.sort_index()
    elif not (hasattr(X, "divisions") and (index is not None or hasattr(values, "divisions"))):
        pairs = (X, values), (values, X)
        is_sure &= not any(_may_be_sorted(a) and not _follows_index(b) for a, b in pairs)
    if not is_sure:
        raise ValueError(
            f"Dask may have sorted or shuffled the rows of X and of {name} into different orders. "
            f"Make {name} a column of X's table, and pass its name: {name}='column'."
        )
    return values


def _has_labels_of(X: Any, index: Any) -> bool:
    return all(step.operand("frame").index.isin(index).all() for step in _steps(X, "FromPandas"))


def require_same_index(part: Part) -> None:
    """In one partition. Indexes that both rise only count the rows."""
    ours = index_of(part.X)
    for name in ("y", "sample_weight", "offset") if ours is not None else ():
        theirs = index_of(getattr(part, name))
        if theirs is None or ours.equals(theirs):
            continue
        if not (ours.is_monotonic_increasing and theirs.is_monotonic_increasing):
            raise ValueError(
                f"X and {name} have their index in different orders. Make {name} a column of X's "
                f"table, and pass its name: {name}='column'."
            )

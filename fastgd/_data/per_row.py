"""Rows are paired by position, which a pandas index may contradict."""

from typing import Any

from .._warnings import warn


def warn_of_other_order(**arguments: Any) -> None:
    """If two arguments have the same labels in their index, but in another order."""
    first_name, first = "", None
    for name, values in arguments.items():
        if not hasattr(index := getattr(values, "index", None), "equals"):
            continue
        if first is None:
            first_name, first = name, index
        elif _is_reordered(first, index):
            warn(
                f"{first_name} and {name} have the same index in another order, but rows are "
                f"paired by position. To pair them by index, pass {name}.loc[{first_name}.index]; "
                f"by position, {name}.to_numpy()."
            )


def _is_reordered(first: Any, second: Any) -> bool:
    if first.nlevels != second.nlevels or len(first) != len(second) or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())

"""How many variables a function has, for a caller with no point to tell it from."""

from typing import Any

import numpy as np

from ..._data.bounds import lower_and_upper, random_point
from .function import Function

TRIALS = 3


def size_of(f: Function, bounds: Any) -> int:
    if f._size:
        return f._size
    if bounds is not None:
        sides = lower_and_upper(bounds, None)
        if any(map(np.ndim, sides)) or _has_one(f, bounds):
            return max(map(np.size, sides))
    raise ValueError(
        "The number of variables is not known. Give x0, or bounds with a value for each variable, "
        "such as ([0, 0], [1, 1])."
    )


@np.errstate(all="ignore")
def _has_one(f: Function, bounds: Any) -> bool:
    """Whether f needs no second variable, and either ignores or refuses one."""
    rng = np.random.default_rng(0)
    for _ in range(TRIALS):
        x = random_point(2, bounds, rng)
        try:
            alone = f._value(x[:1])
        except (IndexError, TypeError, ValueError):
            alone = None
        try:
            together = f._value(x)
        except (IndexError, TypeError, ValueError):
            if alone is not None:
                return True
            continue
        if alone is None or not np.array_equal(alone, together, equal_nan=True):
            return False
    return True  # if f failed throughout, the caller will show its own error

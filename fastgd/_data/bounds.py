"""The one reader of `bounds`, in each form that it may have. A box is its two sides as vectors."""

from typing import Any

import numpy as np

from .. import _checks
from .._types import Vector
from .._warnings import warn


def lower_and_upper(bounds: Any, size: int | None) -> tuple[Any, Any]:
    """(lower, upper), from that pair, from SciPy's `Bounds` or from a pair for each variable."""
    if hasattr(bounds, "lb"):
        return np.squeeze(bounds.lb), np.squeeze(bounds.ub)
    is_sequence = isinstance(bounds, (tuple, list)) or np.ndim(bounds) > 0
    if is_sequence and size in (None, len(bounds)) and len(bounds) and all(map(_is_pair, bounds)):
        lower = [-np.inf if low is None else low for low, _ in bounds]
        upper = [np.inf if high is None else high for _, high in bounds]
        if len(bounds) != 2 or _means_pairs(bounds, lower, upper):
            return lower, upper
    if not is_sequence or len(bounds) != 2:
        raise ValueError(
            f"bounds must be a pair (lower, upper), or a list with such a pair for each of the "
            f"{size} variables; got {bounds!r}."
        )
    return bounds[0], bounds[1]


def _is_pair(value: Any) -> bool:
    return isinstance(value, (tuple, list, np.ndarray)) and np.shape(value) == (2,)


def _means_pairs(bounds: Any, lower: list[float], upper: list[float]) -> bool:
    """Two pairs can be read both ways. A tuple of lists or arrays is always (lower, upper)."""
    if any(end is None for pair in bounds for end in pair):
        return True
    if isinstance(bounds, tuple) and not all(isinstance(side, tuple) for side in bounds):
        return False
    as_sides, as_pairs = _leave_room(*bounds), _leave_room(lower, upper)
    if as_sides and as_pairs and bounds[0][1] != bounds[1][0]:
        warn(
            f"bounds={bounds!r} is read as (lower, upper), but could be SciPy's pair for each "
            "variable. Write scipy.optimize.Bounds(lower, upper), which has one meaning."
        )
    return as_pairs and not as_sides


def _leave_room(lower: Any, upper: Any) -> bool:
    return bool(np.less_equal(lower, upper).all() and np.less(lower, upper).any())


def as_box(bounds: Any, size: int) -> tuple[Vector, Vector] | tuple[None, None]:
    """The bounds as two vectors, or two Nones if they limit nothing."""
    if bounds is None:
        return None, None
    given = lower_and_upper(bounds, size)
    lower = _checks.per_entry("The lower side of bounds", given[0], size, -np.inf)
    upper = _checks.per_entry("The upper side of bounds", given[1], size, np.inf)
    empty = ~((lower <= upper) & (lower < np.inf) & (upper > -np.inf))
    if empty.any():
        j = np.argmax(empty)
        raise ValueError(f"bounds allow no value at index {j}: lower {lower[j]}, upper {upper[j]}.")
    return (lower, upper) if np.isfinite(lower).any() or np.isfinite(upper).any() else (None, None)


def finite_box(bounds: Any, size: int, who: str) -> tuple[Vector, Vector]:
    lower, upper = as_box(bounds, size)
    if lower is None or upper is None or not np.isfinite([lower, upper]).all():
        raise ValueError(f"{who} needs bounds=(lower, upper), finite for every variable.")
    return lower, upper


def random_point(size: int, bounds: Any, rng: np.random.Generator) -> Vector:
    """Uniform between two bounds, half-normal from one, and standard normal with none."""
    x, (lower, upper) = rng.normal(size=size), as_box(bounds, size)
    if lower is None or upper is None:
        return x
    below, above = np.isfinite(lower), np.isfinite(upper)
    x[below], x[above] = (lower + np.abs(x))[below], (upper - np.abs(x))[above]
    x[below & above] = rng.uniform(lower[below & above], upper[below & above])
    return x

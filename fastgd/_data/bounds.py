"""The one reader of `bounds`, in each form that it may have. A box is its two sides as vectors."""

from typing import Any

import numpy as np

from .. import _checks
from .._types import Vector


def lower_and_upper(bounds: Any, size: int | None) -> tuple[Any, Any]:
    """(lower, upper), from that pair, from SciPy's `Bounds` or from a pair for each variable."""
    if hasattr(bounds, "lb"):
        return np.squeeze(bounds.lb), np.squeeze(bounds.ub)
    is_sequence = isinstance(bounds, (tuple, list)) or np.ndim(bounds) > 0
    are_pairs = is_sequence and size in (None, len(bounds)) and len(bounds) > 0
    if are_pairs and all(map(_is_pair, bounds)) and (len(bounds) != 2 or _means_pairs(bounds)):
        return _sides(*map(list, zip(*bounds, strict=True)))
    if not is_sequence or len(bounds) != 2:
        raise ValueError(
            f"bounds must be a pair (lower, upper), or a list with such a pair for each of the "
            f"{size} variables; got {bounds!r}."
        )
    return _sides(*bounds)


def _sides(lower: Any, upper: Any) -> tuple[Any, Any]:
    """None inside a side is no bound."""
    lower, upper = (
        [end if value is None else value for value in side] if _may_hold_none(side) else side
        for side, end in ((lower, -np.inf), (upper, np.inf))
    )
    return lower, upper


def _may_hold_none(side: Any) -> bool:
    return isinstance(side, (tuple, list)) or (type(side) is np.ndarray and side.dtype == object)


def _is_pair(value: Any) -> bool:
    return isinstance(value, (tuple, list, np.ndarray)) and np.shape(value) == (2,)


def _means_pairs(bounds: Any) -> bool:
    """Two pairs can be read both ways. A tuple of lists or arrays is always (lower, upper).

    Otherwise the one reading wins that leaves each variable room to move, or at least a value.
    """
    if isinstance(bounds, tuple) and not all(isinstance(side, tuple) for side in bounds):
        return False
    sides, pairs = _sides(*bounds), _sides(*zip(*bounds, strict=True))
    for compare in () if np.array_equal(sides, pairs) else (np.less, np.less_equal):
        as_sides, as_pairs = compare(*sides).all(), compare(*pairs).all()
        if as_sides and as_pairs:
            raise ValueError(
                f"bounds={bounds!r} could be (lower, upper), or SciPy's pair for each variable. "
                "Write scipy.optimize.Bounds(lower, upper), which has one meaning."
            )
        if as_sides or as_pairs:
            return bool(as_pairs)
    return False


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

"""The one reader of arguments that have a value for each column or variable, such as bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks
from .._types import Indices, Vector
from .._warnings import warn
from .schema import Schema


def per_input(schema: Schema, name: str, values: Any, default: float) -> Vector:
    """A scalar, one value an input column or values by label, as one value an input column."""
    if values is None or np.isscalar(values):
        return _checks.per_entry(name, values, schema.n_inputs, default)
    if (ordered := _in_order(schema, name, values)) is not None:
        values = [default if value is None else value for value in ordered]
    return _checks.per_entry(name, values, schema.n_inputs, default)


def group_numbers(schema: Schema, name: str, values: Any) -> Indices:
    """From a label for each input column. One that has none, or "columns", is a group by itself."""
    if isinstance(values, str):
        _checks.choice(name, values, ["columns"])
        return np.arange(schema.n_inputs)
    labels = _in_order(schema, name, values) or (list(values) if np.iterable(values) else [])
    if len(labels) != schema.n_inputs or any(label != label for label in labels):
        raise ValueError(
            f"{name} must be 'columns', or a label for each of {schema.n_inputs} columns."
        )
    numbers: dict[Any, int] = {}
    keys = [object() if label is None else label for label in labels]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _in_order(schema: Schema, name: str, values: Any) -> list[Any] | None:
    """Values that go by label, with None for each column that has none. None for other values."""
    labels = schema.labels or schema.names or range(schema.n_inputs)
    if (by_label := _by_label(values, schema, set(labels))) is None:
        return None
    for known in (labels, schema.names or range(schema.n_inputs)):
        if by_label.keys() <= set(known):
            return list(map(by_label.get, known))
    unknown = [key for key in by_label if key not in labels]
    raise ValueError(f"{name} names columns that X does not have: {unknown}.")


def per_column(schema: Schema, name: str, values: Any, default: float) -> Vector:
    """The same, as one value a model column."""
    return np.repeat(per_input(schema, name, values, default), schema.widths)


def _by_label(values: Any, schema: Schema, labels: set[Any]) -> Mapping[Any, Any] | None:
    """None for values that go by position."""
    if isinstance(values, Mapping):
        return values
    if hasattr(values, "columns") and values.shape[0] == 1:  # as Polars gives for X.std()
        import narwhals.stable.v2 as nw

        return nw.from_native(values, eager_only=True).rows(named=True)[0]
    if not (hasattr(values, "to_dict") and (schema.labels or schema.names)):
        return None
    keys = set(values.keys())  # a pandas Series goes by its index, unless that only counts
    return values.to_dict() if (keys & labels if schema.names else keys <= labels) else None


def sides(bounds: Any, size: int | None) -> tuple[Any, Any]:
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


def box(bounds: Any, size: int) -> tuple[Vector, Vector] | tuple[None, None]:
    """The bounds as two vectors, or two Nones if they limit nothing."""
    if bounds is None:
        return None, None
    given = sides(bounds, size)
    lower = _checks.per_entry("The lower side of bounds", given[0], size, -np.inf)
    upper = _checks.per_entry("The upper side of bounds", given[1], size, np.inf)
    empty = ~((lower <= upper) & (lower < np.inf) & (upper > -np.inf))
    if empty.any():
        j = np.argmax(empty)
        raise ValueError(f"bounds allow no value at index {j}: lower {lower[j]}, upper {upper[j]}.")
    return (lower, upper) if np.isfinite(lower).any() or np.isfinite(upper).any() else (None, None)


def finite_box(bounds: Any, size: int, who: str) -> tuple[Vector, Vector]:
    lower, upper = box(bounds, size)
    if lower is None or upper is None or not np.isfinite([lower, upper]).all():
        raise ValueError(f"{who} needs bounds=(lower, upper), finite for every variable.")
    return lower, upper

"""The one reader of arguments that have a value for each column, such as `penalty_factor`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks
from .._types import Indices, Vector
from .design import Design


def per_input(design: Design, name: str, values: Any, default: float) -> Vector:
    """A scalar, one value an input column or values by label, as one value an input column."""
    if values is None or np.isscalar(values):
        return _checks.per_entry(name, values, design.n_inputs, default)
    if (ordered := in_order(design, name, values)) is not None:
        values = [default if value is None else value for value in ordered]
    return _checks.per_entry(name, values, design.n_inputs, default)


def group_numbers(design: Design, name: str, values: Any) -> Indices:
    """From a label for each input column. One that has none, or "columns", is a group by itself."""
    if isinstance(values, str):
        _checks.choice(name, values, ["columns"])
        return np.arange(design.n_inputs)
    labels = in_order(design, name, values) or (list(values) if np.iterable(values) else [])
    if len(labels) != design.n_inputs or any(label != label for label in labels):
        raise ValueError(
            f"{name} must be 'columns', or a label for each of {design.n_inputs} columns."
        )
    numbers: dict[Any, int] = {}
    keys = [object() if label is None else label for label in labels]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def in_order(design: Design, name: str, values: Any) -> list[Any] | None:
    """Values that go by label, with None for each column that has none. None for other values."""
    labels = design.labels or design.names or range(design.n_inputs)
    if (by_label := _by_label(values, design, set(labels))) is None:
        return None
    for known in (labels, design.names or range(design.n_inputs)):
        if by_label.keys() <= set(known):
            return list(map(by_label.get, known))
    unknown = [key for key in by_label if key not in labels]
    raise ValueError(f"{name} names columns that X does not have: {unknown}.")


def per_column(design: Design, name: str, values: Any, default: float) -> Vector:
    """The same, as one value a model column."""
    return np.repeat(per_input(design, name, values, default), design.widths)


def _by_label(values: Any, design: Design, labels: set[Any]) -> Mapping[Any, Any] | None:
    """None for values that go by position."""
    if isinstance(values, Mapping):
        return values
    if hasattr(values, "columns") and values.shape[0] == 1:  # as Polars gives for X.std()
        import narwhals.stable.v2 as nw

        return nw.from_native(values, eager_only=True).rows(named=True)[0]
    if not (hasattr(values, "to_dict") and (design.labels or design.names)):
        return None
    keys = set(values.keys())  # a pandas Series goes by its index, unless that only counts
    return values.to_dict() if (keys & labels if design.names else keys <= labels) else None

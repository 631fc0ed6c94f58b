"""How a table's columns become the model's: a numeric one as it is, a categorical one by levels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from .. import _checks
from .._types import Indices, Vector

Level: TypeAlias = str | int | float
MOST_LISTED = 12  # columns in a message


class LevelList(list[Level]):
    """A fitted column's levels, which are looked up without reading them all."""

    @cached_property
    def places(self) -> dict[Level, int]:
        return {level: k for k, level in enumerate(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


@dataclass(frozen=True)
class Schema:
    """`levels` and `baselines` go by an input column's position."""

    n_inputs: int
    names: list[str] | None = None
    levels: dict[int, list[Level]] = field(default_factory=dict)
    baselines: list[int] = field(default_factory=list)  # whose first level has no coefficient

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def label(self, position: int) -> str:
        return str(position) if self.names is None else repr(self.names[position])

    def fitted_levels(self, position: int) -> list[Level]:
        return self.levels[position][position in self.baselines :]

    @cached_property
    def widths(self) -> Indices:
        """The model columns of each input column."""
        widths = np.ones(self.n_inputs, dtype=np.intp)
        for position, levels in self.levels.items():
            widths[position] = len(levels) - (position in self.baselines)
        return widths

    @cached_property
    def model_names(self) -> list[str]:
        names = []
        for position in range(self.n_inputs):
            name = self.name(position)
            if position in self.levels:
                names += [f"{name}[{level}]" for level in self.fitted_levels(position)]
            else:
                names.append(name)
        return names

    def level_groups(self) -> list[slice]:
        edges = np.cumsum([0, *self.widths])
        return [slice(edges[j], edges[j + 1]) for j in self.levels if self.widths[j]]

    def listed(self, columns: Indices | list[Any]) -> str:
        """Model columns in words, such as "columns 'age', 'sex' and 3 more"."""
        named = self.names or self.levels
        labels = [repr(self.model_names[j]) if named else str(j) for j in columns[:MOST_LISTED]]
        labels += [f"{len(columns) - MOST_LISTED:,} more"] * (len(columns) > MOST_LISTED)
        if len(labels) == 1:
            return f"column {labels[0]}"
        return f"columns {', '.join(labels[:-1])} and {labels[-1]}"

    def with_baselines(self, penalised: bool, penalty_factor: Any) -> Schema:
        """A column that no penalty holds needs a baseline: its levels add up to the intercept."""
        if not self.levels:
            return self
        factors = self.per_input("penalty_factor", penalty_factor, 1.0)
        schema = replace(self, baselines=[j for j in self.levels if not (penalised and factors[j])])
        if not schema.widths.any():
            raise ValueError(
                "X leaves nothing to fit: each of its columns has one level, which is the baseline."
            )
        return schema

    def per_input(self, name: str, values: Any, default: float) -> Vector:
        """A scalar, one value an input column or a dict by name, as one value an input column."""
        if hasattr(values, "to_dict") and self.names and set(values.keys()) & set(self.names):
            values = values.to_dict()  # a pandas Series goes by its index, not by its order
        if not isinstance(values, Mapping):
            return _checks.per_entry(name, values, self.n_inputs, default)
        known = dict.fromkeys(self.names or range(self.n_inputs))
        if unknown := [key for key in values if key not in known]:
            raise ValueError(f"{name} names columns that X does not have: {unknown}.")
        return _checks.floats(name, [values.get(key, default) for key in known])

    def per_column(self, name: str, values: Any, default: float) -> Vector:
        """The same, as one value a model column."""
        return np.repeat(self.per_input(name, values, default), self.widths)


@lru_cache(maxsize=16)
def plain_schema(n_columns: int) -> Schema:
    """Of numeric columns that have no names."""
    return Schema(n_columns)

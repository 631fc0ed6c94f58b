"""How a table's columns become the model's: a numeric one as it is, a categorical one by levels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from .._types import Indices, Mask

Level: TypeAlias = str | int | float
MOST_LISTED = 12  # columns in a message


class Text(str):
    """A level, such as an interval or a date, that goes by its text."""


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
    labels: list[Any] | None = None  # a pandas table's own, unless all are strings

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def label(self, position: int) -> str:
        return str(position) if self.names is None else repr(self.names[position])

    def fitted_levels(self, position: int) -> list[Level]:
        return self.levels[position][position in self.baselines :]

    @cached_property
    def widths(self) -> Indices:
        """How many model columns each input column has."""
        widths = np.ones(self.n_inputs, dtype=np.intp)
        for position, levels in self.levels.items():
            widths[position] = len(levels) - (position in self.baselines)
        return widths

    @cached_property
    def starts(self) -> Indices:
        """The first model column of each input column."""
        return np.cumsum(self.widths) - self.widths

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
        if not len(columns := np.compress(np.less(columns, self.widths.sum()), columns)):
            return "thresholds"  # which follow the columns of an ordinal model
        labels = [repr(self.model_names[j]) if named else str(j) for j in columns[:MOST_LISTED]]
        labels += [f"{len(columns) - MOST_LISTED:,} more"] * (len(columns) > MOST_LISTED)
        if len(labels) == 1:
            return f"column {labels[0]}"
        return f"columns {', '.join(labels[:-1])} and {labels[-1]}"

    def with_baselines(self, unpenalised: Mask, lacks_constant: bool) -> Schema:
        """A column that no penalty holds needs a baseline, since its levels add up to the
        intercept. If the model `lacks_constant`, the first such column stands in for one.
        """
        schema = replace(
            self, baselines=[j for j in self.levels if unpenalised[j]][lacks_constant:]
        )
        if not schema.widths.any():
            raise ValueError(
                "X leaves nothing to fit: each of its columns has one level, which is the baseline."
            )
        return schema


@lru_cache(maxsize=16)
def plain_schema(n_columns: int) -> Schema:
    """Of numeric columns that have no names."""
    return Schema(n_columns)

"""Numbers, as they are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.frames import Table
from ..._data.series import Entries
from ..._data.table import Column
from ..term import Term
from .filled import Filled


@dataclass(frozen=True, eq=False)
class Numeric(Term):
    """A term of numeric columns."""

    def taking_missing(self, means: Any, has_missing: bool) -> Term:
        return Filled.of(self, means, has_missing)


@dataclass(frozen=True, eq=False)
class Number(Numeric):
    suffixes = None

    def encode(self, table: Table) -> list[Column | Entries]:
        values = self.read_numbers(table)
        return [values if isinstance(values, Entries) else Column(values)]


@dataclass(frozen=True, eq=False)
class Basis(Numeric):
    """The several columns that a transform, such as a spline, gives."""

    labels: list[Any]
    has_constant: bool = False
    skipped: int = 0

    @property
    def suffixes(self) -> list[Any]:
        return self.labels[self.skipped :]

    @property
    def spans_constant(self) -> bool:
        return self.has_constant and not self.skipped

    def reduced(self) -> Basis:
        return replace(self, skipped=1)

    def encode(self, table: Table) -> list[Column | Entries]:
        columns = self.numbers(table).T[self.skipped :]
        return [Column(np.ascontiguousarray(column)) for column in columns]

"""Numbers that may be missing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.frames import SomeRows, Table
from ..._data.series import Entries, is_missing
from ..._data.table import Column
from ..._types import Vector
from ..term import Shrinkage, Term


@dataclass(frozen=True, eq=False)
class Filled(Term):
    """The columns of another `term`, which are at their `means` where its variable is missing. If
    the fit had such rows, one more column marks them.
    """

    term: Term
    means: Vector
    has_indicator: bool

    suffixes, takes_missing = None, True

    @classmethod
    def of(cls, term: Term, means: Any, has_indicator: bool) -> Filled:
        return cls(term.name, term.variable, term, np.ravel(means), has_indicator)

    @property
    def column_names(self) -> list[str]:
        return self.term.column_names + [f"{self.name}[missing]"] * self.has_indicator

    @property
    def width(self) -> int:
        return self.term.width + self.has_indicator

    @property
    def n_indicators(self) -> int:
        return int(self.has_indicator)

    @property
    def penalties(self) -> list[Shrinkage]:
        return self.term.penalties

    @property
    def spans_constant(self) -> bool:
        return self.term.spans_constant

    def reduced(self) -> Filled:
        term = self.term.reduced()
        return replace(self, term=term, means=self.means[-term.width :])

    def extended(self, table: Table) -> Filled:
        is_new = not self.has_indicator and is_missing(self.read_numbers(table)).any()
        return replace(self, has_indicator=True) if is_new else self

    def encode(self, table: Table) -> list[Column | Entries]:
        columns: list[Column | Entries]
        if isinstance(values := self.read_numbers(table), Entries):
            lacks = np.isnan(values.values)
            columns = [replace(values, values=np.where(lacks, self.means, values.values))]
            columns.append(Entries(values.rows[lacks], np.ones(lacks.sum()), table.n_rows))
        elif (lacks := is_missing(values)).any():
            filled, rows = np.repeat(self.means[:, None], table.n_rows, 1), np.flatnonzero(~lacks)
            known = self.term.encode(SomeRows(table, rows)) if len(rows) else []
            for line, column in zip(filled, known, strict=False):
                line[rows] = column.values
            columns = [*map(Column, filled), Column(lacks)]
        else:
            columns = [*self.term.encode(table), Column(lacks)]
        return columns[: self.width]

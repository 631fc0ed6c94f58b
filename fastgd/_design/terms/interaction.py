"""Products of terms. A product of categories is one column of codes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from ..._data.frames import Table
from ..._data.series import Entries
from ..._data.table import Column
from ..term import Term

FEW_CELLS = 16  # with no more, a number's columns for each cell are dense


@dataclass(frozen=True, eq=False)
class Interaction(Term):
    """The columns of each product in turn, in which the first term's vary fastest.

    There are several products where the formula lacks some of the lower terms. `variable` has the
    names of the factors.
    """

    products: list[list[Term]]
    scale: float = 1.0

    suffixes = None

    @property
    def column_names(self) -> list[str]:
        each = ([term.column_names for term in terms] for terms in self.products)
        return [":".join(names) for lists in each for names in _combinations(lists)]

    @property
    def width(self) -> int:
        return sum(math.prod(term.width for term in terms) for terms in self.products)

    @property
    def factors(self) -> tuple[Term, ...]:
        return tuple({term.name: term for terms in self.products for term in terms}.values())

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.factors for name in term.inputs))

    def encode(self, table: Table) -> list[Column | Entries]:
        return [column for terms in self.products for column in self._product(terms, table)]

    def _product(self, terms: list[Term], table: Table) -> list[Any]:
        # A choice is what one column of a term adds to the cell, and the numbers that it has.
        cells, count, choices = np.zeros(table.n_rows, np.int32), 1, list[list[Any]]()
        encoded: list[list[Any]] = [term.encode(table) for term in terms]
        for columns in encoded:
            if len(columns) == 1 and getattr(own := columns[0], "levels", None) is not None:
                cells = np.where((cells < 0) | (own.values < 0), -1, cells + count * own.values)
                choices.append([(count * k, None) for k in range(own.levels)])
                count *= own.levels
            else:
                choices.append([(0, _dense(column)) for column in columns])
        if all(numbers is None for own in choices for _, numbers in own) and self.scale == 1:
            return [Column(cells, count)] * all(choices)
        order = np.argsort(cells, kind="stable")
        edges, found = np.searchsorted(cells[order], np.arange(count + 1)), []
        for chosen in _combinations(choices):
            cell = sum(step for step, _ in chosen)
            rows = order[edges[cell] : edges[cell + 1]]
            parts = (numbers[rows] for _, numbers in chosen if numbers is not None)
            values = reduce(np.multiply, parts, np.full(len(rows), float(self.scale)))
            entries = Entries(rows, values, table.n_rows)
            found.append(entries if count > FEW_CELLS else Column(np.asarray(entries, float)))
        return found


def _combinations(lists: list[list[Any]]) -> list[tuple[Any, ...]]:
    return [backwards[::-1] for backwards in product(*reversed(lists))]


def _dense(column: Column | Entries) -> np.ndarray:
    return np.asarray(column) if isinstance(column, Entries) else column.values

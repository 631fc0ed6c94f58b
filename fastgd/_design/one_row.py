"""One row of plain Python values, read with no array for each column. This is how servers ask."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from .term import Term
from .terms.binned import Binned
from .terms.coded import Coded
from .terms.filled import Filled
from .terms.grouped import Grouped
from .terms.levels import Levels
from .terms.numbers import Number
from .terms.pair import Pair


class OneRow:
    """For an estimator's terms. A row that needs a warning or an error is left to those."""

    def __init__(self, terms: list[Term], starts: list[int], keys: list[Any]) -> None:
        self.numbers, self.filled, self.levels, self.coded = (list[Any]() for _ in range(4))
        self.columns, coded_columns = list[int](), list[int]()
        for term, start in zip(terms, starts, strict=True):
            if isinstance(term, Coded):
                basis = term.basis if term.width else np.zeros((len(term.shares), 0))
                self.coded.append((_code_of(term, keys), basis))
                coded_columns += range(start, start + term.width)
            elif isinstance(term, Levels):
                baseline = term.first if term.has_baseline else len(term.levels)
                unseen = baseline if term.unseen == "expected" and not term.levels else None
                self.levels.append((keys[term.variable], term.places, start, baseline, unseen))
            else:
                if isinstance(term, Filled):
                    marks = [start + 1] * term.has_indicator
                    self.filled.append((len(self.numbers), float(term.means[0]), marks))
                self.numbers.append(keys[term.variable])
                self.columns.append(start)
        self.coded_columns = np.array(coded_columns, np.intp)

    @staticmethod
    def takes(term: Term) -> bool:
        is_known = isinstance(term, (Number, Levels, Filled, Binned, Grouped))
        return isinstance(term, Pair) or (is_known and type(term.variable) is int)

    def entries(self, row: dict[Any, Any]) -> tuple[Any, np.ndarray] | None:
        """The model's columns that the row has a value in, and a matrix of those values."""
        try:
            columns, values = self.columns.copy(), [row[key] for key in self.numbers]
            for j, mean, marks in self.filled:
                if (value := values[j]) is None or value != value:
                    values[j] = mean
                    columns += marks
            for key, places, start, baseline, unseen in self.levels:
                if (place := places.get(row[key], unseen)) != baseline:
                    columns.append(start + place - (place > baseline))
            if not math.isfinite(sum(values, 0.0)):  # which only numbers pass
                return None
            values += [1.0] * (len(columns) - len(values))
            if not self.coded:
                return (columns, np.array([values], np.float64)) if columns else None
            parts = [basis[code_of(row)] for code_of, basis in self.coded]
            found = np.concatenate([np.array(values, np.float64), *parts])[None]
            return np.append(np.array(columns, np.intp), self.coded_columns), found
        except (KeyError, TypeError, ValueError, OverflowError):
            return None


def _code_of(term: Any, keys: list[Any]) -> Callable[[Any], int]:
    if isinstance(term, Pair):
        first, second = (_code_of(side, keys) for side in term.sides)
        return lambda row: term.cells[first(row), second(row)]
    key, last = keys[term.variable], len(term.shares) - 1
    if isinstance(term, Grouped):
        places = term.listed.places
        if term.is_ordered:  # the column's own term, which must know the level
            return lambda row: places[row[key]]
        return lambda row: places.get(value if (value := row[key]) == value else None, last)
    edges = term.edges.tolist()

    def code(row: Any) -> int:
        if (value := row[key]) is None or value != value:
            return last
        if not math.isfinite(0.0 + value):
            raise ValueError
        return bisect_right(edges, float(value))

    return code

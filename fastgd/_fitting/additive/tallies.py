"""What an additive model must know of each column, from one read of the partitions."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu import CpuBackend
from ..._backends.partitioned.partitions import WithPart
from ..._backends.partitioned.source import Part
from ..._data.frames import Columns, Table, columns_of
from ..._data.histogram import Histogram
from ..._data.series import Factor, in_order
from ..._design import Design
from ..._types import Mask, Vector

BINS = 2**14  # of a numeric column, among which its cut points are chosen
Tally = tuple[Table, Vector | None]  # a table with the column's values, and the weight of each row


class _Numbers(NamedTuple):
    known: Histogram
    missing: float

    def merged(self, other: _Numbers) -> _Numbers:
        return _Numbers(self.known.merged(other.known), self.missing + other.missing)

    def rows(self, surveyed: Any) -> tuple[Any, Vector]:
        return np.append(self.known.values, np.nan), np.append(self.known.sums, self.missing)


class _Levels(NamedTuple):
    weights: Counter[Any]  # None stands for a missing value
    by_text: bool

    def merged(self, other: _Levels) -> _Levels:
        return _Levels(self.weights + other.weights, self.by_text or other.by_text)

    def rows(self, surveyed: Any) -> tuple[Any, Vector]:
        """A category's levels keep the order that the first read found."""
        if not isinstance(surveyed, Factor):
            levels = in_order(self.weights.keys() - {None})
            surveyed = Factor(np.arange(0), levels, by_text=self.by_text)
        weights = np.array([self.weights[level] for level in (None, *surveyed.levels)], float)
        return replace(surveyed, codes=np.arange(-1, len(surveyed.levels))), weights


def tallies_of(backend: Any, design: Design, as_levels: Mask) -> list[Tally]:
    """Each has a row for each level, or for each bin of values."""
    surveyed, tallies = backend.findings.columns, list[Tally]()
    as_levels = as_levels | [type(surveyed.read(j)) is Factor for j in range(len(as_levels))]
    task = WithPart(partial(_of_part, replace(design, own_terms=None).terms, as_levels))
    for j, own in enumerate(backend.total("columns", task, _merged)):
        values, weights = own.rows(surveyed.read(j))
        tallies.append((table := Columns({}, len(weights)), weights))
        table.known[j] = values
    return tallies


def _of_part(terms: list[Any], as_levels: Mask, rows: CpuBackend, part: Part) -> list[Any]:
    table, weights, found = part.table or columns_of(part.X), rows.row_weights, list[Any]()
    for j, term in enumerate(terms):
        if as_levels[j]:
            factor, counted = table.factor(j), Counter[Any]()
            sums = np.bincount(factor.codes.astype(np.intp) + 1, weights).tolist()
            for level, weight in zip((None, *factor.levels), sums, strict=False):
                counted[level] += weight
            found.append(_Levels(counted, factor.by_text))
        else:
            lacks = np.isnan(values := term.numbers(table))
            kept = ~lacks & (weights > 0)
            known = Histogram.of(values[kept], weights[kept, None], BINS)
            found.append(_Numbers(known, weights[lacks].sum()))
    return found


def _merged(first: list[Any], second: list[Any]) -> list[Any]:
    return [one.merged(other) for one, other in zip(first, second, strict=True)]

"""A model's columns, and how a table gives them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._data import Data
from .._data.base import require_matrix
from .._data.coded import CodedColumn, CodedData
from .._data.dense import DenseData
from .._data.frames import FEW_ROWS, MatrixTable, Table, column_names
from .._data.series import Entries, Factor
from .._data.table import Column, TableData
from .._storage import stored
from .._types import Indices, Mask, Matrix
from .one_row import OneRow
from .term import Shrinkage, Term
from .terms.levels import Levels
from .terms.numbers import Number

MOST_LISTED = 12  # columns in a message
SMALL = 2**14  # numbers, of which one copy costs less than the Python that reads them in place
Unseen = Sequence[tuple[int, Mask]]  # terms, and their rows whose level the fit never saw


@stored
@dataclass(frozen=True, eq=False)
class Design:
    """An estimator's has a term for each input column, and a formula's one for each of its terms.

    Attributes
    ----------
    names, labels : list or None
        Of the input columns. `labels` has a pandas table's own, unless all are strings.
    own_terms : list of Term or None
        None if each input column is a `Number`, so that a million columns cost no million terms.
    """

    n_inputs: int
    names: list[str] | None = None
    labels: list[Any] | None = None
    own_terms: list[Term] | None = None

    @classmethod
    def bare(cls, labels: list[Any], is_table: bool, own_terms: list[Term] | None = None) -> Design:
        """The columns of a matrix have positions, but no labels to keep."""
        names = column_names(labels)
        return cls(len(labels), names, labels if is_table and labels != names else None, own_terms)

    @classmethod
    def learn(cls, table: Table) -> Design:
        """An estimator's, with the levels that occur and no baselines."""
        require_matrix((table.n_rows, len(table.labels)))
        design = cls.bare(table.labels, type(table) is not MatrixTable)
        if table.matrix() is not None:
            return design
        terms = [
            Levels.of(term.name, j, values) if isinstance(values := table.read(j), Factor) else term
            for j, term in enumerate(design.terms)
        ]
        return design if terms == design.terms else replace(design, own_terms=terms)

    @cached_property
    def terms(self) -> list[Term]:
        if self.own_terms is not None:
            return self.own_terms
        return [Number(name, j) for j, name in enumerate(self.column_names)]

    @cached_property
    def keys(self) -> list[Any]:
        """Of the input columns, in a dict or in an export."""
        return self.labels or self.names or [f"x{j}" for j in range(self.n_inputs)]

    @property
    def n_encoded(self) -> int:
        """The terms that are more than an input column as it is."""
        return len(self._plain[2])

    @cached_property
    def one_row(self) -> OneRow | None:
        is_simple = all(map(OneRow.takes, self.terms))
        return OneRow(self.terms, self.edges[:-1].tolist(), self.keys) if is_simple else None

    @cached_property
    def widths(self) -> Indices:
        if self.own_terms is None:
            return np.ones(self.n_inputs, dtype=np.intp)
        return np.array([term.width for term in self.own_terms], dtype=np.intp)

    @cached_property
    def edges(self) -> Indices:
        """Term j has the columns from ``edges[j]`` up to ``edges[j + 1]``."""
        return np.append(0, self.widths.cumsum())

    @property
    def width(self) -> int:
        return self.n_inputs if self.own_terms is None else int(self.edges[-1])

    def span(self, j: int) -> slice:
        return slice(*self.edges[j : j + 2].tolist())

    @cached_property
    def column_names(self) -> list[str]:
        if self.own_terms is None:
            return self.names or [f"x{j}" for j in range(self.n_inputs)]
        return [name for term in self.own_terms for name in term.column_names]

    @cached_property
    def categories(self) -> dict[int, Levels]:
        return {j: t for j, t in enumerate(self.own_terms or ()) if isinstance(t, Levels)}

    @cached_property
    def absorbed(self) -> list[int]:
        return [j for j, term in self.categories.items() if term.is_absorbed]

    @cached_property
    def penalties(self) -> list[tuple[int, Shrinkage]]:
        """The terms' own, each with its term's place."""
        return [(j, own) for j, term in enumerate(self.own_terms or ()) for own in term.penalties]

    def listed(self, columns: Indices | list[Any]) -> str:
        """Model columns in words, such as "columns 'age', 'sex' and 3 more"."""
        named = self.names or self.own_terms
        if not len(columns := np.compress(np.less(columns, self.width), columns)):
            return "thresholds"  # which follow the columns of an ordinal model
        labels = [repr(self.column_names[j]) if named else str(j) for j in columns[:MOST_LISTED]]
        labels += [f"{len(columns) - MOST_LISTED:,} more"] * (len(columns) > MOST_LISTED)
        if len(labels) == 1:
            return f"column {labels[0]}"
        return f"columns {', '.join(labels[:-1])} and {labels[-1]}"

    def with_baselines(self, unpenalised: Mask, lacks_constant: bool) -> Design:
        """A category that no penalty holds needs a baseline, since its levels add up to the
        intercept. If the model `lacks_constant`, the first such category stands in for one.
        """
        terms = self.terms.copy()
        for k, j in enumerate(j for j in self.categories if unpenalised[j]):
            terms[j] = replace(
                self.categories[j], unseen="average", has_baseline=k >= lacks_constant
            )
        design = replace(self, own_terms=terms)
        if not design.width:
            raise ValueError(
                "X leaves nothing to fit: each of its columns has one level, which is the baseline."
            )
        return design

    def taking_missing(self, gaps: Matrix) -> Design:
        """`gaps` is what `gaps_of` found in the rows."""
        means = gaps[:, 0] / np.where(gaps[:, 1] > 0, gaps[:, 1], 1)
        found = zip(self.terms, means, (gaps[:, 2] > 0).tolist(), strict=True)
        return replace(self, own_terms=[term.taking_missing(*own) for term, *own in found])

    def extended(self, table: Table) -> Design:
        """With the levels of a stream's later rows."""
        terms = self.own_terms and [term.extended(table) for term in self.own_terms]
        return self if terms == self.own_terms else replace(self, own_terms=terms)

    def encode(self, table: Table) -> Data:
        """The model's columns, in a layout for many passes."""
        return self.encode_new(table, few=False)[0]

    def encode_new(self, table: Table, few: bool = True) -> tuple[Data, Unseen]:
        """For one pass. A `few` rows cost no time for each level, and little for each column."""
        require_matrix((table.n_rows, max(self.n_inputs, 1)))
        is_few = few and table.n_rows <= FEW_ROWS and len(self._plain[0])
        numbers = table.numbers(self._plain[0]) if is_few else None
        if (
            self.own_terms is None
            and (X := table.matrix() if numbers is None else numbers) is not None
        ):
            return DenseData(X, design=self), []
        terms = range(len(self.terms)) if numbers is None else self._plain[2]
        by_term = {j: self.terms[j].encode(table) for j in terms}
        unseen = [
            (j, column.unseen)
            for j, columns in by_term.items()
            for column in columns
            if isinstance(column, Column) and column.unseen is not None
        ]
        columns: list[Any] = [column for own in by_term.values() for column in own]
        if any(type(column) is CodedColumn for column in columns):
            dense = (Column(np.asarray(own)) if type(own) is Entries else own for own in columns)
            return CodedData(list(dense), self), unseen
        is_small = numbers is None and 0 < table.n_rows * len(columns) <= SMALL
        if is_small and all(type(each) is Column and each.levels is None for each in columns):
            return DenseData(np.array([each.values for each in columns], float).T, design=self), []
        if numbers is None and not any(isinstance(column, Entries) for column in columns):
            return TableData(columns or [Column(np.zeros(table.n_rows), 0)], self), unseen
        return self._as_sparse(by_term, table.n_rows, numbers), unseen

    @cached_property
    def _plain(self) -> tuple[Indices, Indices, list[int]]:
        """The input columns that are taken as they are, their model columns, and other terms."""
        if self.own_terms is None:
            return np.arange(self.n_inputs), np.arange(self.n_inputs), []
        is_plain = np.array(
            [type(t) is Number and type(t.variable) is int for t in self.terms], bool
        )
        plain = np.flatnonzero(is_plain)
        return plain, self.edges[plain], np.flatnonzero(~is_plain).tolist()

    def _as_sparse(self, by_term: dict[int, list[Any]], n_rows: int, numbers: Any) -> Data:
        from scipy import sparse

        from .._data.sparse import SparseData

        pieces = [piece for j, own in by_term.items() for piece in _entries(own, self.edges[j])]
        if numbers is not None:
            rows, places = np.indices(numbers.shape).reshape(2, -1)
            pieces.append((numbers.ravel(), rows, self._plain[1][places]))
        values, rows, places = map(np.concatenate, zip(*pieces, strict=True))
        order, ends = np.lexsort([places, rows]), np.bincount(rows, minlength=n_rows).cumsum()
        index = np.int32 if len(values) < 2**31 else np.int64
        arrays = (
            values[order].astype(float),
            places[order].astype(index),
            np.append(0, ends).astype(index),
        )
        data = SparseData(sparse.csr_array(arrays, shape=(n_rows, self.width)))
        data.design = self
        return data


def _entries(columns: Sequence[Any], start: int) -> Iterable[tuple[Any, Indices, Indices]]:
    """The values, rows and model columns of a term's entries."""
    for column in columns:
        if isinstance(column, Entries):
            yield column.values, column.rows, np.full(len(column.rows), start)
        elif column.levels is None:
            rows = column.values.nonzero()[0]
            yield column.values[rows], rows, np.full(len(rows), start)
        else:
            rows = (column.values >= 0).nonzero()[0]
            yield np.ones(len(rows)), rows, start + column.values[rows]
        start += 1 if getattr(column, "levels", None) is None else column.levels


@lru_cache(maxsize=16)
def plain_design(n_columns: int) -> Design:
    """Of numeric columns that have no names."""
    return Design(n_columns)


def constants(table: Table) -> np.ndarray:
    """The value of each numeric column that has only one, and 0 for the other columns."""
    values = np.zeros(len(table.labels))
    for j, column in enumerate(map(table.read, range(len(values)))):
        if isinstance(column, np.ndarray) and column[0] == column[-1]:
            values[j] = column[0] * (column == column[0]).all()
    return values

"""A table's columns, beside codes that each stand for a row of a small basis."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._kernels import kernels
from .._storage import stored
from .._types import Indices, Matrix, Vector
from .base import Data
from .table import Column, TableData

MOST_CODES = 256


@stored
class CodedColumn(NamedTuple):
    """Row i of its columns is ``basis[values[i]]``. The values are uint8."""

    values: np.ndarray
    basis: Matrix


class CodedData(Data):
    """Some `rows` of the columns. `shift` has a value for each numeric one."""

    def __init__(
        self,
        columns: list[Any],
        design: Any = None,
        rows: Indices | None = None,
        shift: Vector | None = None,
    ) -> None:
        self.columns, self.design, self.rows, self.shift = columns, design, rows, shift
        widths = np.array([_width(column) for column in columns])
        self.edges, n_stored = np.append(0, widths.cumsum()), len(columns[0].values)
        # The kernel takes numbers, then levels, then bases; and wide ones first make less work.
        places = [_place(column) for column in columns]
        order = [j for j in sorted(range(len(columns)), key=places.__getitem__) if widths[j]]
        ours = np.concatenate([np.arange(0), *(np.arange(*self.edges[j : j + 2]) for j in order)])
        plain = [columns[j] for j in order if type(columns[j]) is Column]
        self.plain = TableData(plain or [Column(columns[0].values, 0)], None, rows, shift)
        self.of_plain = ours[: self.plain.n_columns]
        self.level_groups = [
            slice(*self.edges[j : j + 2]) for j in sorted(order) if places[j][0] == 1
        ]
        table = self.plain.kernel
        if not isinstance(table, kernels.Table):
            assert isinstance(table, kernels.ColumnMajor)
            table = kernels.Table(table, [], [], np.arange(table.n_columns), n_stored, rows)
        coded = [columns[j] for j in order[len(plain) :]]
        codes, bases = [each.values for each in coded], [each.basis for each in coded]
        self.kernel = kernels.Coded(table, codes, bases, np.argsort(ours), n_stored, rows)

    def take_rows(self, rows: Indices) -> Data:
        return CodedData(self.columns, self.design, self.stored_rows(rows), self.shift)

    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        wanted = np.zeros(self.n_columns, dtype=bool)
        wanted[columns] = True
        parts = np.split(wanted, self.edges[1:-1])
        kept = [
            column._replace(basis=column.basis[:, own])
            if type(column) is CodedColumn
            else column.some(own)
            for column, own in compress(zip(self.columns, parts, strict=True), map(np.any, parts))
        ]
        is_kept = wanted[self.of_plain[self.plain.is_numeric]]
        shift = None if self.shift is None else self.shift[is_kept]
        return CodedData(kept or [Column(self.columns[0].values, 0)], None, self.rows, shift)

    def _coded(self) -> Any:
        """Each coded column, with the model's columns that it fills."""
        spans = map(slice, self.edges[:-1], self.edges[1:])
        placed = zip(self.columns, spans, strict=True)
        return (each for each in placed if type(each[0]) is CodedColumn and each[0].basis.size)

    def block(self, rows: Indices | slice) -> Matrix:
        plain = self.plain.block(rows)
        block = np.empty((len(plain), self.n_columns))
        block[:, self.of_plain] = plain
        for column, span in self._coded():
            block[:, span] = column.basis.take(column.values[self.stored_rows(rows)], axis=0)
        return block

    def far_values(self) -> Vector | None:
        if (own := self.plain.far_values()) is None:
            return None
        values = np.zeros(self.n_columns)
        values[self.of_plain] = own
        return values

    def shifted(self, shift: Vector) -> Data:
        own = shift[self.of_plain[self.plain.is_numeric]]
        return CodedData(self.columns, self.design, self.rows, own)

    def magnitudes(self) -> Vector:
        largest = np.zeros(self.n_columns)
        largest[self.of_plain] = self.plain.magnitudes()
        for column, span in self._coded():
            largest[span] = np.abs(column.basis).max(axis=0)
        return largest


def _width(column: Any) -> int:
    if type(column) is CodedColumn:
        return column.basis.shape[1]
    return 1 if column.levels is None else column.levels


def _place(column: Any) -> tuple[int, int]:
    if type(column) is CodedColumn:
        return 2, -_width(column)
    return int(column.levels is not None), 0

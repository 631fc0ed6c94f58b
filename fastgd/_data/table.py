"""Numeric columns, each of its own type, beside one-hot columns that are never built."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels import kernels
from .._storage import stored
from .._types import Indices, Mask, Matrix, Vector
from .base import Data, far_among


@stored
class Column(NamedTuple):
    """Numbers; or, with `levels`, int32 codes below that count, −1 standing for no level."""

    values: np.ndarray
    levels: int | None = None
    unseen: Mask | None = None  # the rows whose level the fit never saw

    def some(self, kept: Mask) -> "Column":
        """With only these of its levels."""
        if kept.all():
            return self
        renumbered = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return Column(renumbered.astype(np.int32)[self.values], int(kept.sum()))


class TableData(Data):
    """Some `rows` of the columns. `shift` has a value for each numeric one."""

    def __init__(
        self,
        columns: list[Column],
        design: Any = None,
        rows: Indices | None = None,
        shift: Vector | None = None,
    ) -> None:
        self.columns, self.design, self.rows, self.shift = columns, design, rows, shift
        n_stored = len(columns[0].values)
        numbers = [column.values for column in columns if column.levels is None]
        self.kernel = numeric = kernels.ColumnMajor(numbers, n_stored, rows, shift)
        widths = [1 if column.levels is None else column.levels for column in columns]
        self.edges = np.cumsum([0, *widths])
        self.is_numeric = np.repeat([column.levels is None for column in columns], widths)
        self.level_groups = [slice(a, b) for column, a, b in self._placed() if column.levels]
        if groups := [column for column in columns if column.levels]:
            slots = np.where(
                self.is_numeric,
                self.is_numeric.cumsum(),
                len(numbers) + (~self.is_numeric).cumsum(),
            )
            codes, counts = [own.values for own in groups], [own.levels for own in groups]
            self.kernel = kernels.Table(numeric, codes, counts, slots - 1, n_stored, rows)

    def _placed(self) -> Iterator[tuple[Column, int, int]]:
        """Each column, with the range of model columns that it fills."""
        return zip(self.columns, self.edges[:-1], self.edges[1:], strict=True)

    def take_rows(self, rows: Indices) -> Data:
        return TableData(self.columns, self.design, self.stored_rows(rows), self.shift)

    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        wanted = np.zeros(self.n_columns, dtype=bool)
        wanted[columns] = True
        kept = [own.some(wanted[a:b]) for own, a, b in self._placed() if wanted[a:b].any()]
        shift = None if self.shift is None else self.shift[wanted[self.is_numeric]]
        return TableData(kept or [Column(self.columns[0].values, 0)], None, self.rows, shift)

    def block(self, rows: Indices | slice) -> Matrix:
        rows = self.stored_rows(rows)
        block = np.zeros((len(self.columns[0].values[rows]), self.n_columns))
        for column, start, _ in self._placed():
            values = column.values[rows]
            if column.levels is None:
                block[:, start] = values
            elif column.levels:
                present = np.flatnonzero(values >= 0)
                block[present, start + values[present]] = 1
        if self.shift is not None:
            block[:, self.is_numeric] -= self.shift
        return block

    def as_csr(self) -> Any:
        """With an entry for each of the table's columns. Some are zero, and those may coincide."""
        shape = len(self.columns), self.n_rows
        values, places = np.empty(shape), np.empty(shape, np.intp)
        for j, (column, start, _) in enumerate(self._placed()):
            own = column.values if self.rows is None else column.values[self.rows]
            if column.levels is None:
                values[j], places[j] = own, start
            else:
                values[j], places[j] = own >= 0, (start + own) * (own >= 0)
        if self.shift is not None:
            values[[column.levels is None for column in self.columns]] -= self.shift[:, None]
        arrays = values.T.ravel(), places.T.ravel(), shape[0] * np.arange(self.n_rows + 1)
        return sparse.csr_array(arrays, (self.n_rows, self.n_columns))

    def far_values(self) -> Vector | None:
        return far_among(self, np.flatnonzero(self.is_numeric)) if self.shift is None else None

    def shifted(self, shift: Vector) -> Data:
        return TableData(self.columns, self.design, self.rows, shift[self.is_numeric])

    def magnitudes(self) -> Vector:
        largest = np.zeros(self.n_columns)
        shifts = iter(np.zeros(len(self.columns)) if self.shift is None else self.shift)
        for column, start, end in self._placed():
            values = column.values if self.rows is None else column.values[self.rows]
            if column.levels is None:
                for row in np.flatnonzero(~np.isfinite(values))[:1]:
                    self.refuse_value(values[row], int(row), start)
                ends = np.array([values.min(), values.max()], dtype=np.float64)
                largest[start] = np.abs(ends - next(shifts)).max()
            elif column.levels:
                largest[start:end] = np.bincount(values + 1, minlength=column.levels + 1)[1:] > 0
        return largest

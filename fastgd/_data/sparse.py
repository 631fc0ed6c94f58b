"""SciPy's sparse matrices. CSR and CSC with float values are read in place."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import kernels
from .._types import Indices, Matrix, Vector
from .base import FIXED_ROOM, Data, far_among
from .sparse_checks import readable

PROBED_ROWS = 32
FEWEST_PACKED = 100_000  # entries; with fewer, a pass costs less than the Python around it
FEW_COLUMNS = 40_000  # are not worth counting, in the hope that many are empty
CACHED_COLUMNS = 150_000  # with more, a core's own cache holds too few of the common ones
FEW_ENTRIES = 16  # with so many columns for each entry, sorting the entries is the cheaper way
ENTRIES_PER_COPY = 64  # a column; with fewer, a gradient for each chunk of rows costs too much


class SparseData(Data):
    """A checked CSR or CSC matrix with no duplicate entries, or some rows of a CSR one.

    `ones` marks the rows of a packed copy whose values are all 1. `room` is the bytes that further
    copies may take.
    """

    is_sparse = True

    def __init__(
        self, X: Any, rows: Indices | None = None, ones: Any = None, room: float | None = None
    ) -> None:
        self.X, self.rows, self.ones = X, rows, ones
        self.entry_bytes = X.data.itemsize + X.indices.itemsize
        self.room = FIXED_ROOM + len(X.data) * self.entry_bytes / 2 if room is None else room
        self._transposed: SparseData | None = None
        self._counts: Indices | None = None
        self._columns: kernels.SparseColumns | None = None
        if X.format == "csr":
            self.kernel = kernels.CompressedRows(X, rows, ones)
        else:
            self.kernel = kernels.CompressedColumns(X)

    @classmethod
    def checked(cls, X: Any, threads: int = 1) -> SparseData:
        return cls(readable(X, threads))

    def by_rows(self) -> SparseData:
        if self.X.format == "csr":
            return self
        self._transposed = self._transposed or SparseData(self.X.tocsr())
        return self._transposed

    def take_rows(self, rows: Indices) -> Data:
        return SparseData(self.by_rows().X, self.stored_rows(rows), self.ones, self.room)

    @cached_property
    def is_binary(self) -> bool:
        """Whether nearly all entries are 1."""
        probed = self.X.data[:: self.X.nnz // PROBED_ROWS + 1]
        return bool(np.count_nonzero(probed != 1) < len(probed) / 8)

    def counts(self, threads: int = 1) -> Indices:
        """The entries of each column."""
        if self._counts is None and self.X.format == "csc":
            self._counts = np.diff(self.X.indptr)
        elif self._counts is None:
            self._counts = kernels.column_counts(self.kernel, threads)
        return self._counts

    def _keeps_all(self, columns: Indices) -> bool:
        """Whether a copy of these columns has every stored entry, and so can share their values."""
        is_whole = self.X.format == "csr" and self.rows is None and self._counts is not None
        return is_whole and self.counts()[columns].sum() == self.X.nnz

    def can_take(self, columns: Indices, threads: int = 1) -> bool:
        size = self.entry_bytes * (2 if self.X.format == "csc" else 1)  # CSC is copied twice
        if self.X.nnz * size <= self.room:
            return True
        entries = self.counts(threads)[columns].sum()
        return entries * (4 if self._keeps_all(columns) else size) <= self.room

    def most_fits(self) -> int:
        return max(int(self.room / (self.X.nnz * self.entry_bytes + 1)), 1)

    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        if self.X.format == "csc":
            packed = self.X[:, columns].tocsr()
            return SparseData(packed, room=self.room - packed.nnz * self.entry_bytes)
        places = np.full(self.n_columns, -1, dtype=np.int32)
        places[columns] = np.arange(len(columns))
        keeps_all = self._keeps_all(columns)
        arrays, ones = kernels.kept_columns(self.kernel, places, keeps_all, threads)
        packed = sparse.csr_array(arrays, shape=(self.n_rows, len(columns)))
        room = self.room - packed.indices.nbytes - packed.data.nbytes * (not keeps_all)
        part = SparseData(packed, None, ones, room)
        part._counts = None if self._counts is None else self._counts[columns]
        return part

    def on_own_columns(self) -> tuple[Indices, Data] | None:
        X = self.X
        if X.format == "csc" or self.rows is not None or X.nnz > self.n_columns / FEW_ENTRIES:
            return None
        columns, places = np.unique(X.indices, return_inverse=True)
        columns = columns if len(columns) else np.zeros(1, np.intp)
        arrays = X.data, places.astype(X.indptr.dtype), X.indptr
        return columns, SparseData(sparse.csr_array(arrays, shape=(self.n_rows, len(columns))))

    def packing_order(self, threads: int = 1) -> Indices | None:
        """The commonest columns come first, so that they share cache lines."""
        X = self.X
        if X.nnz + self.n_columns < FEWEST_PACKED or self.ones is not None:
            return None
        if self.n_columns <= FEW_COLUMNS and not self.is_binary and X.format == "csr":
            return None
        used = np.flatnonzero(counts := self.counts(threads))
        is_full = self.n_columns / 2 < len(used) < CACHED_COLUMNS
        if is_full and not self.is_binary and X.format == "csr":
            return None
        rarity = (-np.frexp(counts[used].astype(np.float32))[1]).astype(np.int8)
        return used[np.argsort(rarity, kind="stable")]

    def by_columns(self) -> kernels.SparseColumns | None:
        if self._columns is None:
            counted = kernels.counted_entries(self.kernel) if self.is_binary else np.inf
            if min(4 * counted, 12 * self.X.nnz) <= self.room:
                self._columns = kernels.SparseColumns(
                    self.by_rows().kernel, counted < 2 * self.X.nnz
                )
        return self._columns

    def products_cost(self) -> float:
        if 3 * self.X.nnz * self.entry_bytes + 12 * self.n_rows**2 > self.room:
            return np.inf
        counts = self.counts().astype(float)
        return kernels.dot(counts, 4 * counts + 50) + 30 * self.n_columns + 20 * self.n_rows**2

    def with_bands(self) -> Data:
        X = self.X
        is_wide = FEWEST_PACKED < X.nnz < ENTRIES_PER_COPY * self.n_columns
        needed = X.nnz * self.entry_bytes * (1 if self.rows is None else 2)
        if X.format == "csc" or not is_wide or needed > self.room:
            return self
        columns = kernels.CompressedColumns((X if self.rows is None else X[self.rows]).tocsc())
        banded = SparseData(X, self.rows, self.ones, self.room - needed)
        banded.kernel = kernels.CompressedRows(X, self.rows, self.ones, columns)
        return banded

    def block(self, rows: Indices | slice) -> Matrix:
        block = self.by_rows().X[self.stored_rows(rows)]
        return block.toarray().astype(np.float64, copy=False)

    def far_values(self) -> Vector | None:
        # A column with a zero in it spreads as far as it lies from zero, so only full ones count.
        return far_among(self, _full_columns(self.X, self.rows))

    def shifted(self, shift: Vector) -> Data:
        X = self.X
        each = shift[X.indices] if X.format == "csr" else np.repeat(shift, np.diff(X.indptr))
        shifted = type(X)((X.data - each, X.indices, X.indptr), shape=X.shape)
        return SparseData(shifted, self.rows)

    def magnitudes(self) -> Vector:
        entries = (self.X if self.rows is None else self.X[self.rows]).tocoo()
        for entry in np.flatnonzero(~np.isfinite(entries.data))[:1]:
            self.refuse_value(entries.data[entry], entries.row[entry], entries.col[entry])
        largest = np.zeros(self.n_columns)
        np.maximum.at(largest, entries.col, np.abs(entries.data))
        return largest


def _full_columns(X: Any, rows: Indices | None) -> Indices:
    """Those with an entry in each of these rows. A few rows settle it for most matrices."""
    n_rows = X.shape[0] if rows is None else len(rows)
    if X.format == "csc":
        return np.flatnonzero(np.diff(X.indptr) == n_rows)
    common = None
    some = np.arange(0, n_rows, max(n_rows // PROBED_ROWS**2, 1))
    stored = some if rows is None else rows[some]
    lengths = X.indptr[stored + 1] - X.indptr[stored]
    for row in stored[np.argsort(lengths, kind="stable")[:PROBED_ROWS]]:  # short rows share least
        entries = X.indices[X.indptr[row] : X.indptr[row + 1]]
        common = entries if common is None else np.intersect1d(common, entries, True)
        if len(common) == 0:
            return common
    return np.flatnonzero(np.bincount((X if rows is None else X[rows]).indices) == n_rows)

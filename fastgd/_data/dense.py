"""NumPy arrays of any real type and strides, read in place."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._kernels import kernels
from .._tensors import as_numpy
from .._types import Indices, Matrix, Vector
from .base import FIXED_ROOM, Data, far_from_zero, require_matrix

PACKED_BYTES = 2**25  # a copy of working columns may take this much, or a 16th of X


class DenseData(Data):
    """``X[rows][:, columns] - shift``, with none of the three applied to X itself."""

    def __init__(
        self,
        X: np.ndarray,
        rows: Indices | None = None,
        shift: Vector | None = None,
        columns: Indices | None = None,
        design: Any = None,
    ) -> None:
        self.X, self.rows, self.shift, self.columns = X, rows, shift, columns
        self.design = design
        if columns is not None:
            self.kernel = kernels.ColumnMajor([X[:, j] for j in columns], len(X), rows, shift)
        elif abs(X.strides[1]) <= abs(X.strides[0]) and X.shape[1] > 3:
            self.kernel = kernels.RowMajor(X, rows, shift)
        else:
            self.kernel = kernels.ColumnMajor(X, len(X), rows, shift)

    @classmethod
    def checked(cls, X: Any) -> DenseData:
        if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
            X = np.ma.filled(X.astype(float), np.nan)
        X = np.asarray(X if type(X) is np.ndarray else as_numpy(X))
        if X.dtype.kind == "V" and X.dtype.name == "bfloat16":
            require_matrix(X.shape)
            return cls(X)
        if X.dtype.kind in "cmMV":
            kind = "Complex data" if X.dtype.kind == "c" else f"Data of type {X.dtype}"
            raise ValueError(f"{kind} not supported: X must hold real numbers.")
        require_matrix(X.shape)
        return cls(X if X.dtype.kind in "biuf" and X.itemsize <= 8 else X.astype(np.float64))

    def take_rows(self, rows: Indices) -> Data:
        return DenseData(self.X, self.stored_rows(rows), self.shift, self.columns, self.design)

    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        shift = None if self.shift is None else self.shift[columns]
        columns = columns if self.columns is None else self.columns[columns]
        if len(self.X) * len(columns) * self.X.itemsize > max(PACKED_BYTES, self.X.nbytes // 16):
            return DenseData(self.X, self.rows, shift, columns)
        packed = kernels.gather_columns(self.X, np.ascontiguousarray(columns, np.intp), threads)
        return DenseData(packed, self.rows, shift)

    def most_fits(self) -> int:
        size = self.X.nbytes
        return int((FIXED_ROOM + size / 2) / (min(size, max(PACKED_BYTES, size // 16)) + 1))

    def by_columns(self) -> kernels.Columns:
        return kernels.DenseColumns(self.kernel, max(PACKED_BYTES, self.X.nbytes // 16))

    def transposed(self) -> Data | None:
        is_plain = self.rows is None and self.shift is None and self.columns is None
        return DenseData(self.X.T) if is_plain else None

    def block(self, rows: Indices | slice) -> Matrix:
        block = self.X[self.stored_rows(rows)]
        block = (block if self.columns is None else block[:, self.columns]).astype(np.float64)
        return block if self.shift is None else block - self.shift

    def far_values(self) -> Vector | None:
        return far_from_zero(self) if self.shift is None else None

    def shifted(self, shift: Vector) -> Data:
        return DenseData(self.X, self.rows, shift, self.columns, self.design)

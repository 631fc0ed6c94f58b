"""What every in-memory layout of X offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._types import Indices, Matrix, Vector
from .schema import Schema

# Beyond these sizes a column's square is no longer a float64.
LARGEST, SMALLEST = 1e140, 1e-140


class Data(ABC):
    """A read-only matrix of the model's columns, with the kernel layout that reads it."""

    kernel: kernels.Layout
    schema: Schema | None = None  # for a table

    @property
    def names(self) -> list[str] | None:
        """One a model column, if X has any."""
        schema = self.schema
        return schema.model_names if schema and (schema.names or schema.levels) else None

    @property
    def level_groups(self) -> list[slice]:
        """The model columns of each categorical column. A row has a 1 in one of them at most."""
        return []

    @property
    def n_rows(self) -> int:
        return self.kernel.n_rows

    @property
    def n_columns(self) -> int:
        return self.kernel.n_columns

    @abstractmethod
    def take_rows(self, rows: Indices) -> Data:
        """A view of some rows. Nothing is copied."""

    @abstractmethod
    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        """Some columns, given in rising order, packed for repeated passes."""

    @abstractmethod
    def block(self, rows: Indices | slice) -> Matrix:
        """A dense float64 copy of a few rows."""

    @abstractmethod
    def recentred(self) -> tuple[Data, Vector | None]:
        """The data less a shift, if a column lies so far from zero that digits would cancel."""

    @abstractmethod
    def shifted(self, shift: Vector) -> Data:
        """The data less a shift that `recentred` gave, here or on other rows like these."""

    def by_rows(self) -> Data:
        """The same matrix in a layout that has Gram products and reads single rows."""
        return self

    def row_blocks(self) -> Iterator[tuple[int, Matrix]]:
        step = max(2**20 // max(self.n_columns, 1), 1)
        for start in range(0, self.n_rows, step):
            yield start, self.block(slice(start, start + step))

    def magnitudes(self) -> Vector:
        """The largest absolute value in each column. Raises at the first NaN or infinity."""
        largest = np.zeros(self.n_columns)
        for start, block in self.row_blocks():
            if not np.isfinite(block).all():
                row, column = np.argwhere(~np.isfinite(block))[0]
                self.refuse_value(block[row, column], self.source_row(start + row), column)
            np.maximum(largest, np.abs(block).max(axis=0), out=largest)
        return largest

    def check_values(self, refuse_tiny: bool = False) -> None:
        """Raises if a value is to blame for a sum that is not finite. Slow: call it only then."""
        largest = self.magnitudes()
        extreme = (largest > LARGEST) | (refuse_tiny & (largest > 0) & (largest < SMALLEST))
        if extreme.any():
            column = int(np.argmax(extreme))
            raise ValueError(
                f"X's column {self.label(column)} has values of size {largest[column]:.0e}, too "
                f"{'large' if largest[column] > 1 else 'small'} to square. Rescale the column to "
                f"between {SMALLEST:g} and {LARGEST:g}."
            )

    def source_row(self, row: int) -> int:
        """The row's number in the user's X."""
        return row

    def label(self, column: int) -> str:
        return str(column) if self.names is None else repr(self.names[column])

    def listed(self, columns: Indices, most: int = 12) -> str:
        """Such as "columns 'age', 'sex' and 3 more"."""
        labels = [self.label(column) for column in columns[:most]]
        labels += [f"{len(columns) - most:,} more"] * (len(columns) > most)
        if len(labels) == 1:
            return f"column {labels[0]}"
        return f"columns {', '.join(labels[:-1])} and {labels[-1]}"

    def refuse_value(self, value: float, row: int, column: int) -> NoReturn:
        raise ValueError(
            f"X has {_checks.describe_non_finite(value)} at row {row}, column "
            f"{self.label(column)}. Drop the row or impute it, for example with "
            "sklearn.impute.SimpleImputer."
        )

    def per_column(self, name: str, values: Any, default: float) -> Vector:
        """A scalar, one value an input column or a dict by name, as one value a model column."""
        schema = self.schema or Schema(self.n_columns)
        return np.repeat(schema.per_input(name, values, default), schema.widths)


def require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array, but has shape {shape}. Reshape your data: X.reshape(-1, 1) "
            "for a single column, X.reshape(1, -1) for a single row."
        )
    if 0 in shape:
        missing = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(
            f"X is empty: it has 0 {missing} (shape={shape}) while a minimum of 1 is required."
        )


def far_from_zero(data: Data) -> Vector | None:
    """A value from each column whose spread, in a sample, is under a 30th of its size; else 0."""
    far = np.ones(data.n_columns, dtype=bool)
    for count in (8, 256):
        sample = data.block(slice(None, None, max(data.n_rows // count, 1)))
        with np.errstate(invalid="ignore", over="ignore"):
            far &= np.abs(sample - sample[0]).max(axis=0) < np.abs(sample[0]) / 30
        if not far.any():
            return None
    return np.where(far, sample[0], 0.0)

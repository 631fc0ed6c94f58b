"""What every layout of X offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from inspect import signature
from typing import Any, NoReturn

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._storage import stored
from .._types import Indices, Matrix, Vector

FAR = 8  # a column is far from zero if its values are so many times their spread
FIXED_ROOM = 48e6  # bytes that packed copies may take, beyond half of X's
BLOCK_VALUES = 2**20  # in a dense copy of a few rows


@stored
class Data(ABC):
    """A read-only matrix of the model's columns, with the kernel layout that reads it."""

    kernel: kernels.Layout
    rows: Indices | None  # of the user's X, if these are only some
    design: Any = None  # the `Design` that names the columns, if they have one
    absorption: Any = None  # the `Absorption` of its levels, once one has been made
    column_sums: Any = None  # the rows' weights, and the sums that a back end has taken with them
    is_sparse = False
    is_tiled = False  # it lies on a device, and is read a tile at a time
    xp: Any = np  # the library of its blocks
    level_groups: Sequence[slice] = ()  # a categorical column's; a row has a 1 in one at most

    def __state__(self) -> dict[str, Any]:
        """The arguments of its constructor, since a kernel cannot be pickled."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def __copy__(self) -> Data:
        vars(twin := object.__new__(type(self))).update(vars(self))
        return twin

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> Data:
        return cls(**state)

    @property
    def n_rows(self) -> int:
        return self.kernel.n_rows

    @property
    def n_columns(self) -> int:
        return self.kernel.n_columns

    def stored_rows(self, rows: Any) -> Any:
        """Where some of our rows, given by an index or a slice, lie in the user's X."""
        return rows if self.rows is None else self.rows[rows]

    @abstractmethod
    def take_rows(self, rows: Indices) -> Data:
        """A view of some rows. Nothing is copied."""

    @abstractmethod
    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        """Some columns, in rising order or in `packing_order`, packed for repeated passes."""

    def can_take(self, columns: Indices, threads: int = 1) -> bool:
        """Whether `take_columns` would keep to the limit on copies."""
        return True

    def most_fits(self) -> int:
        """How many fits may hold their packed copies at once."""
        return 2**16

    def on_own_columns(self) -> tuple[Indices, Data] | None:
        """For a few rows of very wide data: the columns that they have entries in, and the matrix
        of those alone. Its cost does not depend on the other columns.
        """
        return None

    def packing_order(self, threads: int = 1) -> Indices | None:
        """If `take_columns` would make passes faster: the columns that have entries, in the order
        to give it.
        """
        return None

    def with_bands(self) -> Data:
        """The same matrix, in a form whose Xᵀr threads share by columns if that suits it."""
        return self

    @abstractmethod
    def block(self, rows: Indices | slice) -> Matrix:
        """A dense float64 copy of a few rows."""

    @abstractmethod
    def far_values(self) -> Vector | None:
        """A value of each column that lies far from zero, and 0 for the others; or None."""

    @abstractmethod
    def shifted(self, shift: Vector) -> Data:
        """The data less values that `far_values` gave, here or on other rows like these."""

    def by_rows(self) -> Data:
        """The same matrix in a layout that has Gram products and reads single rows."""
        return self

    def by_columns(self) -> kernels.Columns | None:
        """The same matrix a column at a time, if its copies can keep to the limit."""
        return None

    def transposed(self) -> Data | None:
        """Xᵀ, if it can be read in place."""
        return None

    def products_cost(self) -> float:
        """Of the rows' inner products; infinite if they would take too large a copy."""
        return self.n_columns * self.n_rows * (self.n_rows / 45 + 2)

    def put(self, values: np.ndarray) -> Any:
        """The values where the blocks lie. `as_numpy` brings them back."""
        return values

    def row_blocks(self, copies: int = 1) -> Iterator[tuple[int, Matrix]]:
        step = max(BLOCK_VALUES // max(copies * self.n_columns, 1), 1)
        for start in range(0, self.n_rows, step):
            yield start, self.block(slice(start, start + step))

    def magnitudes(self) -> Vector:
        """The largest absolute value in each column. Raises at the first NaN or infinity."""
        largest = np.zeros(self.n_columns)
        for start, block in self.row_blocks():
            if not np.isfinite(block).all():
                row, column = np.argwhere(~np.isfinite(block))[0]
                self.refuse_value(block[row, column], start + row, column)
            np.maximum(largest, np.abs(block).max(axis=0), out=largest)
        return largest

    def refuse_value(self, value: float, row: int, column: int) -> NoReturn:
        row = self.stored_rows(row)
        place = self.design.listed([column]) if self.design else f"column {column}"
        refuse_value(value, row, place)


def refuse_value(value: float, row: int, place: str) -> NoReturn:
    remedy = "Pass missing='indicator', drop the row" if np.isnan(value) else "Drop the row"
    raise ValueError(
        f"X has {_checks.describe_non_finite(value)} at row {row}, {place}. {remedy} or impute it, "
        "for example with sklearn.impute.SimpleImputer."
    )


def require_matrix(shape: tuple[int, ...]) -> None:
    if shape == (0,):
        raise ValueError("X is empty: it has 0 sample(s) while a minimum of 1 is required.")
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array, but has shape {shape}. Reshape your data: X.reshape(-1, 1) "
            "for a single column, X.reshape(1, -1) for a single row. Of a DataFrame, "
            "table[[name]] is one column and table.iloc[[k]] one row."
        )
    if 0 in shape:
        missing = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(
            f"X is empty: it has 0 {missing} (shape={shape}) while a minimum of 1 is required."
        )


def far_from_zero(data: Data) -> Vector | None:
    """A value from each column that is far from zero in a sample of the rows; else 0."""
    for count in (8, 256):  # the first sample settles it for most data
        sample = data.block(slice(None, None, max(data.kernel.n_rows // count, 1)))
        if (values := kernels.far_values(sample, FAR)) is None:
            break
    return values


def far_among(data: Data, columns: Indices) -> Vector | None:
    """The same, where only these columns can be."""
    if len(columns) == 0 or (some := far_from_zero(data.take_columns(columns))) is None:
        return None
    values = np.zeros(data.n_columns)
    values[columns] = some
    return values

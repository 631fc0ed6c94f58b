"""Tables, whose columns are read as they are needed."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from .._storage import stored
from .._types import Indices
from . import as_data
from .lazy import ENGINES, IN_MEMORY, as_lazy
from .series import Entries, Factor, Series, as_factor, is_plain, read_pandas, read_series

FEW_ROWS = 64  # a copy of so many costs less than the Python that reads columns one by one


class Table:
    """A variable is a column's position, its name, or something with `evaluate(table)`."""

    def __init__(self, labels: list[Any], n_rows: int) -> None:
        self.labels, self.n_rows = labels, n_rows
        self.known: dict[Any, Series] = {}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {str(label): j for j, label in enumerate(self.labels)}

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.positions:
                close = get_close_matches(name, self.positions, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has {self.labels[:20]}."
                raise ValueError(f"The data has no column {name!r}. {hint}")

    def read(self, variable: Any) -> Series:
        if (values := self.known.get(variable)) is None:
            values = self.known[variable] = self._read(variable)
        return values

    def factor(self, variable: Any) -> Factor:
        """Numbers and dates too, as categories."""
        if isinstance(values := self.read(variable), Factor):
            return values
        if (factor := self.known.get((Factor, variable))) is None:
            factor = self.known[Factor, variable] = as_factor(values)
        return factor

    def _read(self, variable: Any) -> Series:
        if not isinstance(variable, str):
            return variable.evaluate(self)
        self.require([variable])
        return self.read(self.positions[variable])

    def matrix(self) -> np.ndarray | None:
        """The one array behind a table that was made from one."""
        return None

    def numbers(self, positions: Indices) -> np.ndarray | None:
        """A copy of these columns in one call, if all hold plain numbers."""
        return None


@stored
class Columns(Table):
    """A table of columns that have been read already."""

    def __init__(self, columns: dict[Any, Series], n_rows: int) -> None:
        super().__init__(list(columns), n_rows)
        self.columns, self.known = columns, dict(enumerate(columns.values()))

    def __state__(self) -> dict[str, Any]:
        return {"columns": self.columns, "n_rows": self.n_rows}

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> Columns:
        return cls(**state)


class SomeRows(Table):
    """Its variables are worked out on the whole table, so that a lag sees the rows left out."""

    def __init__(self, whole: Table, rows: Indices) -> None:
        super().__init__(whole.labels, len(rows))
        self.whole, self.rows = whole, rows

    def _read(self, variable: Any) -> Series:
        return self.whole.read(variable)[self.rows]


class PandasTable(Table):
    def __init__(self, X: Any, few: bool) -> None:
        super().__init__(X.columns.tolist(), len(X))
        self.native, self.is_few = X, few and self.n_rows <= FEW_ROWS
        if len({*self.labels}) < len(self.labels):  # pandas' is_unique can err among threads
            twice = X.columns[X.columns.duplicated()][0]
            raise ValueError(f"The table has the column {twice!r} twice. Give them unique names.")

    def _read(self, variable: Any) -> Series:
        if not isinstance(variable, int):
            return super()._read(variable)
        X, label = self.native, self.labels[variable]
        return read_pandas(X[label] if type(label) is str else X.iloc[:, variable], self.is_few)

    def matrix(self) -> np.ndarray | None:
        if not is_plain((first := self.native.iloc[:, 0]).dtype):
            return None
        is_view = np.may_share_memory(self.native.iloc[:1].to_numpy(), first.to_numpy())
        return self.native.to_numpy() if is_view else None

    def numbers(self, positions: Indices) -> np.ndarray | None:
        X, is_all = self.native, len(positions) == len(self.labels)
        if not all(map(is_plain, set(X.dtypes.to_numpy()[positions]))):
            return None
        return (X if is_all else X.take(positions, axis=1)).to_numpy(np.float64)


class NarwhalsTable(Table):
    """Of Polars or PyArrow."""

    def __init__(self, X: Any, few: bool) -> None:
        self.native = import_module("narwhals.stable.v2").from_native(X)
        super().__init__(self.native.columns, len(self.native))
        self.is_few = few and self.n_rows <= FEW_ROWS

    def _read(self, variable: Any) -> Series:
        if not isinstance(variable, int):
            return super()._read(variable)
        return read_series(self.native[self.labels[variable]], self.is_few)

    def numbers(self, positions: Indices) -> np.ndarray | None:
        if not len(positions):
            return np.empty((self.n_rows, 0))
        is_all = len(positions) == len(self.labels)
        table = self.native if is_all else self.native[:, positions.tolist()]
        if not {type(dtype).__name__ for dtype in table.schema.dtypes()} <= PLAIN_TYPES:
            return None
        return table.to_numpy().astype(np.float64)


class MatrixTable(Table):
    """The numbered columns of an array or a sparse matrix, for terms to read."""

    def __init__(self, X: Any) -> None:
        data: Any = as_data(X)
        super().__init__(list(range(data.n_columns)), data.n_rows)
        self.native = X.tocsc(copy=True) if data.is_sparse else data.X
        if data.is_sparse:
            self.native.sum_duplicates()

    def _read(self, variable: Any) -> Series:
        if isinstance(X := self.native, np.ndarray):
            return X[:, variable]
        own = slice(*X.indptr[variable : variable + 2])
        return Entries(X.indices[own], X.data[own], self.n_rows)


PLAIN_TYPES = {"Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "Boolean"}


def as_table(X: Any, few: bool = False) -> Table | None:
    """None if X is no table. With `few`, a small table's levels keep neither order nor type."""
    X = getattr(X, "__wrapped__", X)  # formulaic wraps its matrices
    if isinstance(X, Table):
        return X
    if type(X).__name__ in ENGINES and as_lazy(X) is not X:
        raise ValueError(IN_MEMORY)
    if not hasattr(type(X), "columns"):
        return None
    if isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        return PandasTable(X, few)
    libraries = import_module("narwhals.stable.v2").dependencies
    if type(X).__name__ == "RecordBatch":
        X = import_module("pyarrow").table(X)
    return NarwhalsTable(X, few) if libraries.is_into_dataframe(X) else None


def columns_of(X: Any) -> Table:
    """Of a table or a matrix."""
    return MatrixTable(X) if (table := as_table(X)) is None else table


def first_row(X: Any) -> dict[Any, Any] | None:
    """None if there is no quick way. pandas' public ones convert every level, or every number."""
    if arrays := getattr(type(X), "_iter_column_arrays", None):
        values = [own.item(0) if type(own) is np.ndarray else own[0] for own in arrays(X)]
        return dict(zip(X.columns.tolist(), values, strict=True))
    table = as_table(X)
    return table.native.rows(named=True)[0] if isinstance(table, NarwhalsTable) else None


def column_names(labels: Any) -> list[str] | None:
    """As in scikit-learn, columns that are only numbered have no names."""
    return [str(c) for c in labels] if any(isinstance(c, str) for c in labels) else None

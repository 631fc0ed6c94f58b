"""Reads pandas, Polars and PyArrow tables, column by column."""

import re
from functools import cached_property
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._types import Vector
from .._warnings import warn
from .base import Data, require_matrix
from .dense import DenseData
from .schema import Level, LevelList, Schema
from .series import Entries, Factor, Series, is_plain, read_series, refuse_missing
from .sparse import SparseData
from .table import Column, TableData

MOST_SHOWN = 5
FEW_LEVELS, FEW_CODES = 20, 100  # so few numbers as text, or whole ones, are likely to be labels
NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
PLAIN_TYPES = {nw.Float64, nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.Float32, nw.Boolean}
FEW_ROWS = 64  # a copy of so many costs less than the Python that reads columns one by one


class Frame:
    """A table's columns, each as numbers or as a `Factor`. Nothing is read until it is needed."""

    def __init__(self, X: Any) -> None:
        self.native, self.is_pandas = X, nw.dependencies.is_pandas_dataframe(X)
        self.shape = X.shape if self.is_pandas else self.table.shape
        self.labels = X.columns.tolist() if self.is_pandas else self.table.columns
        self.names = column_names(self.labels)
        self._read: dict[int, Series] = {}

    @cached_property
    def table(self) -> nw.DataFrame[Any]:
        """It refuses repeated names, a check that takes longer than one wide row's prediction."""
        table = nw.from_native(self.native)
        if isinstance(table, nw.LazyFrame):
            raise ValueError("X is a lazy table. Pass X.collect(), or a Dask DataFrame.")
        return table

    def schema(self) -> Schema:
        """With the levels that occur, and no baselines."""
        require_matrix(self.shape)
        factors = {} if self._matrix() is not None else self.factors()
        levels = {j: factor.occurring() for j, factor in factors.items()}
        for j, factor in factors.items():
            if not factor.ordered and _are_numbers(levels[j]):
                warn(
                    f"X's column {self._label(j)} holds numbers as text, so it becomes "
                    f"{len(levels[j])} categories. Convert it to numbers or, if they are codes, to "
                    "a categorical type."
                )
        labels = None if self.labels == self.names else self.labels
        return Schema(self.shape[1], self.names, levels, labels=labels)

    def constants(self) -> Vector:
        """The value of each numeric column that has only one, and 0 for the other columns."""
        values = np.zeros(self.shape[1])
        for j, column in enumerate(map(self._column, range(self.shape[1]))):
            if isinstance(column, np.ndarray) and column[0] == column[-1]:
                values[j] = column[0] * (column == column[0]).all()
        return values

    def factors(self) -> dict[int, Factor]:
        columns = enumerate(map(self._column, range(self.shape[1])))
        return {j: column for j, column in columns if isinstance(column, Factor)}

    def data(self, schema: Schema) -> Data:
        """The model's columns. The table has the schema's input columns, in its order."""
        require_matrix(self.shape)
        if not schema.levels and (matrix := self._matrix()) is not None:
            return DenseData(matrix, schema=schema)
        columns = [self._encode(j, schema) for j in range(self.shape[1])]
        if any(isinstance(column, Entries) for column in columns):
            return _as_sparse(columns, self.shape[0], schema)
        return TableData(cast(list[Column], columns), schema)

    def few_rows(self, schema: Schema) -> Data | None:
        """`data` as a copy, whose cost depends neither on the levels nor much on the columns.

        None for many rows, or where a numeric column needs a closer look.
        """
        (n_rows, n_columns), positions = self.shape, sorted(schema.levels)
        if not 0 < n_rows <= FEW_ROWS or (numbers := self._numbers(positions)) is None:
            return None
        if not positions:
            return DenseData(numbers, schema=schema)
        starts = schema.starts
        places, values = np.tile(starts, (n_rows, 1)), np.empty((n_rows, n_columns))
        values[:, np.delete(np.arange(n_columns), positions)] = numbers
        for j in positions:
            column = read_series(self.table[:, j], self._label(j), few=True)
            codes = self._codes(column, j, schema)
            places[:, j], values[:, j] = starts[j] + codes, codes >= 0
        kept = values != 0
        arrays = values[kept], places[kept], np.append(0, kept.sum(axis=1).cumsum())
        data = SparseData(sparse.csr_array(arrays, shape=(n_rows, schema.widths.sum())))
        data.schema = schema
        return data

    def _numbers(self, skipped: list[int]) -> np.ndarray | None:
        """The other columns in one call, if all hold plain, finite numbers."""
        positions = np.delete(np.arange(self.shape[1]), skipped)
        if len(positions) == 0:
            return np.empty((self.shape[0], 0))
        if self.is_pandas:
            native = self.native
            if not all(map(is_plain, set(native.dtypes.to_numpy()[positions]))):
                return None
            numbers = (native.take(positions, axis=1) if skipped else native).to_numpy(np.float64)
        else:
            table = self.table[:, positions.tolist()] if skipped else self.table
            if not set(map(type, table.schema.dtypes())) <= PLAIN_TYPES:
                return None
            numbers = table.to_numpy().astype(np.float64)
        return numbers if np.isfinite(numbers).all() else None

    def _matrix(self) -> np.ndarray | None:
        """The one array behind a pandas table that was made from one."""
        if not self.table.implementation.is_pandas():
            return None
        native = self.table.to_native()
        first = native.iloc[:, 0]
        if not is_plain(first.dtype):
            return None
        is_view = np.may_share_memory(native.iloc[:1].to_numpy(), first.to_numpy())
        return native.to_numpy() if is_view else None

    def _column(self, position: int) -> Series:
        if position not in self._read:
            self._read[position] = read_series(self.table[:, position], self._label(position))
        return self._read[position]

    def _label(self, position: int) -> str:
        return Schema(self.shape[1], self.names).label(position)

    def _encode(self, position: int, schema: Schema) -> Column | Entries:
        column, label = self._column(position), self._label(position)
        if position not in schema.levels:
            if isinstance(column, Factor):
                raise ValueError(
                    f"X's column {label} holds categories, but held numbers in the fit. Convert it."
                )
            return column if isinstance(column, Entries) else Column(column)
        return Column(self._codes(column, position, schema), int(schema.widths[position]))

    def _codes(self, column: Series, position: int, schema: Schema) -> np.ndarray:
        """Each row's place among the column's coefficients, or −1 for none."""
        if isinstance(column, Entries):
            column = np.bincount(*column, self.shape[0])
        if not isinstance(column, Factor):  # categories that are numbers, without their type
            for row in np.flatnonzero(np.isnan(column))[:1]:
                refuse_missing(self._label(position), row)
            distinct, codes = np.unique(column, return_inverse=True)
            column = Factor(codes, distinct.tolist(), False)
        levels, skipped = schema.levels[position], position in schema.baselines
        known = (levels if isinstance(levels, LevelList) else LevelList(levels)).places
        if any(level not in known for level in column.levels):
            unseen = [level for level in column.occurring() if level not in known]
            _warn_of_unseen(self._label(position), unseen)
        places = [known[level] - skipped if level in known else -1 for level in column.levels]
        if places == list(range(-skipped, len(places) - skipped)):  # far faster than a lookup
            return np.subtract(column.codes, skipped, dtype=np.int32, casting="unsafe")
        return np.array(places, dtype=np.int32)[column.codes]


def _as_sparse(columns: list[Column | Entries], n_rows: int, schema: Schema) -> Data:
    """A table that has sparse columns becomes one sparse matrix."""
    pieces = []
    for column, start in zip(columns, schema.starts, strict=True):
        if isinstance(column, Entries):
            rows, values, places = *column, np.full(len(column.rows), start)
        elif column.levels is None:
            rows = np.flatnonzero(column.values)
            values, places = column.values[rows], np.full(len(rows), start)
        else:
            rows = np.flatnonzero(column.values >= 0)
            values, places = np.ones(len(rows)), start + column.values[rows]
        pieces.append((values.astype(np.float64), rows, places.astype(np.int32)))
    values, rows, places = map(np.concatenate, zip(*pieces, strict=True))
    matrix = sparse.csr_array((values, (rows, places)), shape=(n_rows, schema.widths.sum()))
    data = SparseData.checked(matrix)
    data.schema = schema
    return data


def is_table(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_polars_lazyframe(X)


def column_names(columns: Any) -> list[str] | None:
    """As in scikit-learn, columns that are only numbered have no names."""
    return [str(c) for c in columns] if any(isinstance(c, str) for c in columns) else None


def _are_numbers(levels: list[Level]) -> bool:
    if len(levels) <= FEW_LEVELS or not all(NUMBER.fullmatch(str(level)) for level in levels):
        return False
    return len(levels) > FEW_CODES or any("." in str(level) for level in levels)


def _warn_of_unseen(label: str, levels: list[Level]) -> None:
    if levels:
        more = f" and {len(levels) - MOST_SHOWN} more" if len(levels) > MOST_SHOWN else ""
        warn(
            f"X's column {label} has levels that were unseen in the fit: "
            f"{', '.join(map(repr, levels[:MOST_SHOWN]))}{more}. They add nothing to the score."
        )

"""Reads pandas, Polars and PyArrow tables, column by column."""

from typing import Any, NamedTuple, NoReturn

import narwhals.stable.v2 as nw
import numpy as np

from .._warnings import warn
from .base import Data, require_matrix
from .dense import DenseData
from .schema import Level, Schema
from .table import Column, TableData

NUMBERS = {"floating", "integer", "mixed-integer-float", "boolean", "decimal"}  # pandas' words
MOST_SHOWN = 5


class Factor(NamedTuple):
    """A categorical column: row i holds ``levels[codes[i]]``. Some levels may not occur."""

    codes: np.ndarray
    levels: list[Level]
    ordered: bool  # the table gave the levels their order; if not, they are to be sorted

    def occurring(self) -> list[Level]:
        seen = np.zeros(len(self.levels), dtype=bool)
        seen[self.codes] = True
        levels = [self.levels[k] for k in np.flatnonzero(seen).tolist()]
        return list(dict.fromkeys(levels)) if self.ordered else sorted(levels)


class Frame:
    """A table's columns, each as numbers or as a `Factor`. Nothing is read until it is needed."""

    def __init__(self, X: Any) -> None:
        table = nw.from_native(X)
        if isinstance(table, nw.LazyFrame):
            raise ValueError("X is a lazy table. Pass X.collect(), or a Dask DataFrame.")
        self.table, self.shape = table, table.shape
        self.names = column_names(table.columns)
        self._read: dict[int, np.ndarray | Factor] = {}

    def schema(self) -> Schema:
        """With the levels that occur, and no baselines."""
        require_matrix(self.shape)
        factors = {} if self._matrix() is not None else self.factors()
        return Schema(self.shape[1], self.names, {j: f.occurring() for j, f in factors.items()})

    def factors(self) -> dict[int, Factor]:
        columns = enumerate(map(self._column, range(self.shape[1])))
        return {j: column for j, column in columns if isinstance(column, Factor)}

    def data(self, schema: Schema) -> Data:
        """The model's columns. The table has the schema's input columns, in its order."""
        require_matrix(self.shape)
        if not schema.levels and (matrix := self._matrix()) is not None:
            return DenseData(matrix, schema=schema)
        return TableData([self._encode(j, schema) for j in range(self.shape[1])], schema)

    def _matrix(self) -> np.ndarray | None:
        """The one array behind a pandas table that was made from one."""
        if not self.table.implementation.is_pandas():
            return None
        native = self.table.to_native()
        first = native.iloc[:, 0]
        if not _is_plain(first.dtype):
            return None
        is_view = np.may_share_memory(native.iloc[:1].to_numpy(), first.to_numpy())
        return native.to_numpy() if is_view else None

    def _column(self, position: int) -> np.ndarray | Factor:
        if position not in self._read:
            self._read[position] = _read(self.table[:, position], self._label(position))
        return self._read[position]

    def _label(self, position: int) -> str:
        return Schema(self.shape[1], self.names).label(position)

    def _encode(self, position: int, schema: Schema) -> Column:
        column, label = self._column(position), self._label(position)
        if position not in schema.levels:
            if isinstance(column, Factor):
                raise ValueError(
                    f"X's column {label} holds categories, but held numbers in the fit. Convert it."
                )
            return Column(column)
        if not isinstance(column, Factor):  # categories that are numbers, without their type
            for row in np.flatnonzero(np.isnan(column))[:1]:
                _refuse_missing(label, row)
            levels, codes = np.unique(column, return_inverse=True)
            column = Factor(codes, levels.tolist(), False)
        skipped = position in schema.baselines
        known = {level: k - skipped for k, level in enumerate(schema.levels[position])}
        if any(level not in known for level in column.levels):
            _warn_of_unseen(label, [level for level in column.occurring() if level not in known])
        renumbered = np.array([known.get(level, -1) for level in column.levels], dtype=np.int32)
        return Column(renumbered[column.codes], len(known) - skipped)


def is_table(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_polars_lazyframe(X)


def column_names(columns: Any) -> list[str] | None:
    """As in scikit-learn, columns that are only numbered have no names."""
    return [str(c) for c in columns] if any(isinstance(c, str) for c in columns) else None


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def _read(series: nw.Series[Any], label: str) -> np.ndarray | Factor:
    if series.implementation.is_pandas():
        return _read_pandas(series.to_native(), label)
    dtype = series.dtype
    if series.null_count():
        _refuse_missing(label, series.is_null().arg_true()[0])
    if dtype == nw.Decimal or dtype in (nw.Int128, nw.UInt128):
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_numeric() or dtype == nw.Boolean:
        return series.to_numpy()
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        _refuse_type(label, dtype)
    if series.implementation.is_polars():
        text = dtype != nw.Enum  # Polars orders a Categorical as text
        if text:
            series = series.cast(nw.Enum(series.unique().cast(nw.String).to_list()))
        native = series.to_native()
        return Factor(native.to_physical().to_numpy(), list(native.dtype.categories), not text)
    return _read_arrow(series.to_arrow(), label)


def _read_arrow(array: Any, label: str) -> Factor:
    coded = array.dictionary_encode()
    levels = coded.dictionary.to_pylist()
    codes = coded.indices.to_numpy()
    if None in levels:
        for row in np.flatnonzero(codes == levels.index(None))[:1]:
            _refuse_missing(label, row)
    return Factor(codes, _plain(levels), coded.type == array.type)


def _read_pandas(series: Any, label: str) -> np.ndarray | Factor:
    from pandas import CategoricalDtype
    from pandas.api.types import infer_dtype, is_string_dtype

    dtype = series.dtype
    if _is_plain(dtype):
        return series.to_numpy()  # a pass over the data finds NaN at no cost
    if isinstance(dtype, CategoricalDtype):
        column = Factor(series.array.codes, _plain(dtype.categories.tolist()), True)
    elif hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type"):
        return _read(nw.from_native(series.array.__arrow_array__(), series_only=True), label)
    elif infer_dtype(series) == "string" if dtype == np.object_ else is_string_dtype(dtype):
        codes, levels = series.factorize()
        column = Factor(codes, _plain(levels.tolist()), False)
    else:
        if series.hasnans:
            _refuse_missing(label, series.isna().argmax())
        if dtype.kind not in "biuf" and (kind := infer_dtype(series)) not in NUMBERS:
            _refuse_type(label, f"object ({kind})" if dtype == np.object_ else dtype)
        stored = getattr(dtype, "numpy_dtype", None)
        return series.to_numpy(stored if _is_plain(stored) else np.float64)
    if column.codes.min(initial=0) < 0:
        _refuse_missing(label, column.codes.argmin())
    return column


def _plain(levels: list[Any]) -> list[Level]:
    """Intervals, dates and the like go by their text, so that a model stores plain data."""
    return [
        level if type(level) in (str, int, float, bool) else _plain_level(level) for level in levels
    ]


def _plain_level(level: Any) -> Level:
    return level.item() if isinstance(level, (np.number, np.bool_)) else str(level)


def _refuse_missing(label: str, row: Any) -> NoReturn:
    raise ValueError(
        f"X has a missing value (NaN or null) at row {row}, column {label}. Drop the row, impute "
        "it, or in a categorical column make it a level of its own."
    )


def _refuse_type(label: str, dtype: Any) -> NoReturn:
    raise ValueError(
        f"X's column {label} has the type {dtype}, which has no meaning in a linear model. Convert "
        "it to numbers or to categories, or drop it."
    )


def _warn_of_unseen(label: str, levels: list[Level]) -> None:
    if levels:
        more = f" and {len(levels) - MOST_SHOWN} more" if len(levels) > MOST_SHOWN else ""
        warn(
            f"X's column {label} has levels that were unseen in the fit: "
            f"{', '.join(map(repr, levels[:MOST_SHOWN]))}{more}. They add nothing to the score."
        )

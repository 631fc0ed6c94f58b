"""Reads one column of a pandas, Polars or PyArrow table, as numbers or as a `Factor`."""

from typing import Any, NamedTuple, NoReturn, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from .schema import Level, Text

NUMBERS = {"floating", "integer", "mixed-integer-float", "boolean", "decimal"}  # pandas' words
SCANNED_ROWS = 2**16  # at a time; the first of them usually hold every level


class Factor(NamedTuple):
    """A categorical column: row i holds ``levels[codes[i]]``. Some levels may not occur."""

    codes: np.ndarray
    levels: list[Level]
    ordered: bool  # the table gave the levels their order; if not, they are to be sorted

    def occurring(self) -> list[Level]:
        seen = np.zeros(len(self.levels), dtype=bool)
        for start in range(0, len(self.codes), SCANNED_ROWS):
            seen[self.codes[start : start + SCANNED_ROWS]] = True
            if seen.all():
                break
        levels = [self.levels[k] for k in np.flatnonzero(seen).tolist()]
        return list(dict.fromkeys(levels)) if self.ordered else sorted(levels)


class Entries(NamedTuple):
    """A numeric column that is zero outside these rows."""

    rows: np.ndarray
    values: np.ndarray


Series: TypeAlias = np.ndarray | Factor | Entries


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def read_series(series: nw.Series[Any], label: str, few: bool = False) -> Series:
    """For a `few` rows, the levels that the type lists but no row holds are not read."""
    if series.implementation.is_pandas():
        return _read_pandas(series.to_native(), label, few)
    if series.implementation.is_pyarrow():
        series = nw.from_native(_common_type(series.to_native()), series_only=True)
    dtype = series.dtype
    if series.null_count():
        refuse_missing(label, series.is_null().arg_true()[0])
    if dtype == nw.Decimal or dtype in (nw.Int128, nw.UInt128):
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_numeric() or dtype == nw.Boolean:
        return series.to_numpy()
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        _refuse_type(label, dtype)
    if few and all(type(value) is str for value in series.to_list()):
        return Factor(np.arange(len(series)), series.to_list(), True)
    if series.implementation.is_polars():
        text = dtype != nw.Enum  # Polars orders a Categorical as text
        if text:
            series = series.cast(nw.Enum(series.unique().cast(nw.String).to_list()))
        native = series.to_native()
        return Factor(native.to_physical().to_numpy(), list(native.dtype.categories), not text)
    return _read_arrow(series.to_arrow(), label)


def _common_type(array: Any) -> Any:
    """Few of Arrow's own functions take its newer types."""
    kind = str(array.type)
    if kind.startswith("decimal"):
        return array.cast("float64")
    return array.cast("large_string") if kind == "string_view" else array


def _read_arrow(array: Any, label: str) -> Factor:
    coded = array.dictionary_encode()
    levels = coded.dictionary.to_pylist()
    codes = coded.indices.to_numpy()
    if None in levels:
        for row in np.flatnonzero(codes == levels.index(None))[:1]:
            refuse_missing(label, row)
    return Factor(codes, _plain(levels), coded.type == array.type)


def _read_pandas(series: Any, label: str, few: bool) -> Series:
    from pandas import CategoricalDtype, SparseDtype
    from pandas.api.types import infer_dtype, is_string_dtype

    dtype = series.dtype
    if is_plain(dtype):
        return series.to_numpy()  # a pass over the data finds NaN at no cost
    if isinstance(dtype, SparseDtype) and is_plain(dtype.subtype) and dtype.fill_value == 0:
        return Entries(series.array.sp_index.indices, series.array.sp_values)
    if isinstance(dtype, CategoricalDtype) and few and (codes := series.array.codes).min() >= 0:
        column = Factor(np.arange(len(codes)), _plain(dtype.categories[codes].tolist()), True)
    elif isinstance(dtype, CategoricalDtype):
        column = Factor(series.array.codes, _plain(dtype.categories.tolist()), True)
    elif hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type"):
        return read_series(
            nw.from_native(series.array.__arrow_array__(), series_only=True), label, few
        )
    elif infer_dtype(series) == "string" if dtype == np.object_ else is_string_dtype(dtype):
        codes, levels = series.factorize()
        column = Factor(codes, _plain(levels.tolist()), False)
    else:
        if series.hasnans:
            refuse_missing(label, series.isna().argmax())
        if dtype.kind not in "biuf" and (kind := infer_dtype(series)) not in NUMBERS:
            _refuse_type(label, f"object ({kind})" if dtype == np.object_ else dtype)
        stored = getattr(dtype, "numpy_dtype", None)
        return series.to_numpy(stored if is_plain(stored) else np.float64)
    if column.codes.min(initial=0) < 0:
        refuse_missing(label, column.codes.argmin())
    return column


def _plain(levels: list[Any]) -> list[Level]:
    """Intervals, dates and the like go by their text, so that a model stores plain data."""
    return [
        level if type(level) in (str, int, float, bool) else _plain_level(level) for level in levels
    ]


def _plain_level(level: Any) -> Level:
    return level.item() if isinstance(level, (np.number, np.bool_)) else Text(level)


def refuse_missing(label: str, row: Any) -> NoReturn:
    raise ValueError(
        f"X has a missing value (NaN or null) at row {row}, column {label}. Drop the row, impute "
        "it, or in a categorical column make it a level of its own."
    )


def _refuse_type(label: str, dtype: Any) -> NoReturn:
    raise ValueError(
        f"X's column {label} has the type {dtype}, which has no meaning in a linear model. Convert "
        "it to numbers or to categories, or drop it."
    )

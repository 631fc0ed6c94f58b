"""Reads one column of a pandas, Polars or PyArrow table. Missing values are kept."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from .._storage import stored
from .._types import Indices, Mask

Level: TypeAlias = str | int | float
NUMBERS = {"floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty"}  # pandas'
FEW_VALUES = 1000
MIDNIGHT, WHOLE_ENDS = " 00:00:00", re.compile(r"([(\[]-?\d+)(?:\.0)?(, -?\d+)(?:\.0)?([)\]])")
SCANNED_ROWS = 2**16  # at a time; the first of them usually hold every level


@stored
@dataclass(frozen=True, eq=False)
class Factor:
    """Row i holds ``levels[codes[i]]``, or nothing if its code is −1. Some levels may not occur."""

    codes: np.ndarray
    levels: list[Level]
    has_order: bool = True  # the table gave the levels their order; if not, they are to be sorted
    is_declared: bool = True  # by its type; if not, it is text
    is_ranked: bool = False  # its levels may be compared
    by_text: bool = False  # its levels, such as intervals or dates, go by their text

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | slice) -> Factor:
        return replace(self, codes=self.codes[rows])

    def occurring(self) -> list[Level]:
        seen = np.zeros(len(self.levels) + 1, dtype=bool)
        for start in range(0, len(self.codes), SCANNED_ROWS):
            seen[self.codes[start : start + SCANNED_ROWS]] = True
            if seen[:-1].all():
                break
        levels = list(compress(self.levels, seen.tolist()))
        return list(dict.fromkeys(levels)) if self.has_order else in_order(levels)

    def places_among(self, places: dict[Level, int], otherwise: int = -1) -> np.ndarray:
        """Each row's, as int32. A missing value has −1."""
        own = [places.get(level, otherwise) for level in self.levels]
        if own == list(range(len(own))):  # far faster than a lookup
            return self.codes.astype(np.int32)
        return np.array([*own, -1], dtype=np.int32)[self.codes]


@dataclass(frozen=True, eq=False)
class Entries:
    """A numeric column that is zero outside these rows."""

    rows: np.ndarray
    values: np.ndarray
    n_rows: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.bincount(self.rows, self.values, self.n_rows)

    def __getitem__(self, rows: Indices) -> np.ndarray:
        return np.asarray(self)[rows]


# An array of numbers, a `Factor` or `Entries`; or else a pandas Series of dates, lists or the like,
# which only a formula can make numbers of, or of long integers with gaps.
Series: TypeAlias = Any


def in_order(levels: Any) -> list[Level]:
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


def spellings(text: str) -> list[str]:
    """The texts of one date or interval, the shortest first. A date is its midnight, and pandas
    gives an interval's whole ends a decimal point where the column has a gap.
    """
    if ends := WHOLE_ENDS.fullmatch(text):
        return [point.join(ends.groups()) for point in ("", ".0")]
    day = text.removesuffix(MIDNIGHT)
    return [day, day + MIDNIGHT] if day[:1].isdigit() else [text]


def places_of(levels: list[Any], by_text: bool) -> dict[Any, int]:
    """Each level's position. One that goes `by_text` is there in all its spellings."""
    places = {level: k for k, level in enumerate(levels)}
    texts = [level for level in places if type(level) is str] if by_text else []
    return {own: places[text] for text in texts for own in spellings(text)} | places


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def is_missing(values: Series) -> Mask:
    if isinstance(values, Factor):
        return values.codes < 0
    if hasattr(values, "isna"):
        return values.isna().to_numpy()
    lacks = np.isnan(values)
    return lacks if lacks.ndim == 1 else lacks.any(axis=1)


def is_blank(values: Series) -> bool:
    """Whether all are missing. The type then says nothing of what other rows hold."""
    if isinstance(values, Entries):
        return False
    return bool(is_missing(values[:1]).all() and is_missing(values).all())


def as_factor(values: Series) -> Factor:
    """Numbers, dates and the like as categories."""
    if isinstance(values, Factor):
        return values
    if hasattr(values, "isna"):
        return read_pandas(values.astype("category"))
    values = np.asarray(values)
    is_whole = values.dtype.kind == "i" and len(values) > FEW_VALUES
    if is_whole and int(values.max()) - int(low := values.min()) < len(values):  # needs no sort
        occurs = np.bincount(places := values - np.intp(low)) > 0
        return Factor(
            (occurs.cumsum(dtype=np.int32) - 1)[places], (np.flatnonzero(occurs) + low).tolist()
        )
    distinct, codes = np.unique(values, return_inverse=True)
    count = np.count_nonzero(distinct == distinct)
    return Factor(np.where(codes < count, codes, -1), distinct[:count].tolist())


def read_series(series: Any, few: bool = False) -> Series:
    """From narwhals. For a `few` rows, the levels that no row holds are not read."""
    import narwhals.stable.v2 as nw

    if series.implementation.is_pyarrow():
        series = nw.from_native(_common_type(series.to_native()), series_only=True)
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        if dtype in (nw.Int64, nw.UInt64) and series.null_count() and _is_long(series):
            import pandas as pd

            return pd.Series(series.to_list(), dtype=str(dtype))
        is_odd = dtype in (nw.Decimal, nw.Int128, nw.UInt128) or series.null_count()
        return (series.cast(nw.Float64) if is_odd else series).to_numpy()
    if dtype == nw.Date:
        series = series.cast(nw.Datetime)
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return (
            np.full(len(series), np.nan)
            if series.is_null().all()
            else series.to_frame().to_pandas().iloc[:, 0]
        )
    if few:
        return _of_levels(np.arange(len(series)), series.to_list(), is_declared=dtype != nw.String)
    if series.implementation.is_polars():
        is_enum = dtype == nw.Enum  # Polars orders a Categorical as text
        if not is_enum:
            series = series.cast(nw.Enum(series.unique().drop_nulls().cast(nw.String).to_list()))
        native = series.to_native()
        codes = native.to_physical().cast(int).fill_null(-1).to_numpy()
        return Factor(codes, list(native.dtype.categories), is_enum, dtype != nw.String, is_enum)
    coded = (array := series.to_arrow()).dictionary_encode()
    codes, is_own = coded.indices.cast("int32").fill_null(-1).to_numpy(), coded.type == array.type
    kinds = {"has_order": is_own, "is_declared": is_own, "is_ranked": coded.type.ordered}
    return _of_levels(codes, coded.dictionary.to_pylist(), **kinds)


def _is_long(integers: Any) -> bool:
    """Whether float64, which could mark their gaps, would make some of them equal."""
    return max(int(integers.max() or 0), -int(integers.min() or 0)) > 2**53


def _common_type(array: Any) -> Any:
    """Few of Arrow's own functions take its newer types."""
    kind = str(array.type)
    if kind.startswith("decimal"):
        return array.cast("float64")
    return array.cast("large_string") if kind == "string_view" else array


def read_pandas(series: Any, few: bool = False) -> Series:
    if is_plain(dtype := series.dtype):
        return series.to_numpy()
    import pandas as pd

    if isinstance(dtype, pd.SparseDtype) and is_plain(dtype.subtype) and dtype.fill_value == 0:
        return Entries(series.array.sp_index.indices, series.array.sp_values, len(series))
    if isinstance(dtype, pd.CategoricalDtype):
        if few:  # the series' own list would make floats of whole numbers beside a gap
            is_known = (codes := series.array.codes) >= 0
            levels = dtype.categories.take(codes[is_known]).tolist()
            return _of_levels(np.where(is_known, is_known.cumsum() - 1, -1), levels)
        levels = dtype.categories.tolist()
        return _of_levels(series.array.codes, levels, is_ranked=bool(dtype.ordered))
    arrow = getattr(dtype, "pyarrow_dtype", None)
    if hasattr(arrow, "index_type") or (arrow is not None and dtype.kind in "mM"):
        import narwhals.stable.v2 as nw

        return read_series(nw.from_native(series.array.__arrow_array__(), series_only=True), few)
    kind = pd.api.types.infer_dtype(series) if dtype == np.object_ else None
    if kind == "string" or (kind is None and pd.api.types.is_string_dtype(dtype)):
        codes, levels = (np.arange(len(series)), series) if few else series.array.factorize()
        return _of_levels(codes, levels.tolist(), has_order=few, is_declared=False)
    if dtype.kind in "biuf" or (kind or pd.api.types.infer_dtype(series)) in NUMBERS:
        own = getattr(dtype, "numpy_dtype", None)
        is_whole = is_plain(own) and not series.hasnans
        if dtype.kind in "iu" and not is_whole and series.count() and _is_long(series):
            return series.reset_index(drop=True)
        return series.to_numpy(own) if is_whole else series.to_numpy(np.float64, na_value=np.nan)
    return series.reset_index(drop=True)


def _of_levels(codes: np.ndarray, levels: list[Any], **kinds: bool) -> Factor:
    """A level that is None or NaN is a missing value. A model stores plain levels alone."""
    if (types := {*map(type, levels)}) <= {str} or types <= {int, bool}:
        return Factor(codes, levels, **kinds)
    import pandas as pd

    lacks = pd.isna(np.fromiter(levels, object))
    levels = [
        v.item() if isinstance(v, np.generic) else v for v in np.fromiter(levels, object)[~lacks]
    ]
    plain = [v if type(v) in (str, int, float, bool) else str(v) for v in levels]
    codes = np.append(np.where(lacks, -1, (~lacks).cumsum() - 1), -1)[codes]
    return Factor(codes, plain, **kinds, by_text=plain != levels)

"""Reads the columns that a formula uses from a pandas, Polars or Arrow table."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._data.frames import is_table
from .._data.schema import Text
from .._data.series import Entries, Factor, read_series
from .._types import Indices, Mask


class Table:
    def __init__(self, data: Any) -> None:
        if not is_table(data) or isinstance(table := nw.from_native(data), nw.LazyFrame):
            raise ValueError(
                f"The data must be a pandas, Polars or Arrow table in memory; got {type(data)}."
            )
        self.table, self.n_rows, self.names = table, len(table), table.columns
        self.index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(table))

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.names:
                close = get_close_matches(name, list(map(str, self.names)), 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has {self.names[:20]}."
                raise ValueError(f"The data has no column {name!r}. {hint}")

    def is_missing(self, name: str) -> Mask:
        series = self.table[name]
        if series.dtype.is_float():
            return np.isnan(series.to_numpy().astype(float, copy=False))
        return series.is_null().to_numpy()

    def column(self, name: str, rows: Indices | None) -> Any:
        """As a `Categorical` of the levels that occur, or as int64, float64 or bool."""
        series = self.table[name] if rows is None else self.table[name][rows]
        if series.dtype.is_temporal():  # a transform may take its parts
            return series.to_numpy()
        values = read_series(series, repr(name))
        if isinstance(values, Factor):
            return as_categorical(values)
        if isinstance(values, Entries):
            return np.bincount(*values, len(series))
        # A copy, which the user cannot change later, of a type that transforms do not overflow.
        return values.astype({"b": bool, "f": float}.get(values.dtype.kind, np.int64))

    def frame(self, names: Iterable[str], rows: Indices | None) -> pd.DataFrame:
        index = pd.RangeIndex(self.n_rows if rows is None else len(rows))
        return pd.DataFrame({name: self.column(name, rows) for name in names}, index, copy=False)


def as_categorical(factor: Factor) -> pd.Categorical:
    levels = factor.occurring()
    places = {level: k for k, level in enumerate(levels)}
    codes = np.array([places.get(level, -1) for level in factor.levels], np.int32)[factor.codes]
    return pd.Categorical.from_codes(codes, [str(v) if type(v) is Text else v for v in levels])

"""Rows as dicts: one, or a list of them."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from .frames import Table
from .series import Factor, Series, read_pandas


def as_records(X: Any) -> list[Mapping[Any, Any]] | None:
    rows = X if isinstance(X, (list, tuple)) else [X]
    is_row = rows and isinstance(rows[0], Mapping) and not hasattr(rows[0], "nnz")  # SciPy's DOK
    return list(rows) if is_row else None


def values_of(rows: list[Any], key: Any) -> list[Any]:
    for k, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ValueError(f"Row {k} is a {type(row).__name__}, but the first is a dict.")
        if key not in row:
            close = get_close_matches(str(key), map(str, row), 1)
            hint = f"It has {close[0]!r}." if close else "For a missing value, give it None."
            raise ValueError(f"Row {k} lacks the key {key!r}. {hint}")
        if not isinstance(row[key], str) and np.iterable(row[key]):
            raise ValueError(
                f"A dict is one row, but {key!r} has several values. For many rows, pass a list "
                "of dicts or a table."
            )
    return [row[key] for row in rows]


class Records(Table):
    """The rows may have keys beside these `labels`, which are not read."""

    def __init__(self, rows: list[Any], labels: list[Any]) -> None:
        super().__init__(labels, len(rows))
        self.rows = rows

    def _read(self, variable: Any) -> Series:
        if not isinstance(variable, int):
            return super()._read(variable)
        values = values_of(self.rows, self.labels[variable])
        if (types := {*map(type, values)}) == {str}:
            return Factor(np.arange(len(values)), values, is_declared=False)
        if types <= {int, float, bool} and not (numbers := np.array(values)).dtype.hasobject:
            return numbers
        import pandas as pd

        return read_pandas(pd.Series(values), few=True)

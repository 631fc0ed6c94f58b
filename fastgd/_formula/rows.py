"""Chooses the rows of a fit, and reads y and the other arguments that have a value for each."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .. import _checks
from .._data import per_row
from .._data.frames import Columns, SomeRows, Table, as_table
from .._data.series import Entries, Factor, is_missing
from .._types import Mask
from .factors import lacks


def table_of(data: Any, few: bool = False) -> Table:
    if (table := as_table(data, few)) is None:
        raise ValueError(
            f"The data must be a pandas, Polars or Arrow table in memory; got {type(data)}."
        )
    return table


def index_of(data: Any, n_rows: int) -> pd.Index:
    return data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(n_rows)


def copy_of(table: Table, names: Iterable[str]) -> Columns:
    """Of some columns, which the user cannot then change."""

    def copied(values: Any) -> Any:
        if isinstance(values, Factor):
            return replace(values, codes=values.codes.copy())
        return np.asarray(values) if isinstance(values, Entries) else values.copy()

    return Columns({name: copied(table.read(name)) for name in names}, table.n_rows)


def some_of(table: Table, used: Mask) -> Table:
    return table if used.all() else SomeRows(table, np.flatnonzero(used))


class PerRow:
    """Arguments that are each a column's name, or an array."""

    def __init__(self, data: Any, table: Table, given: dict[str, Any]) -> None:
        given = {key: value for key, value in given.items() if value is not None}
        self.names = {key: value for key, value in given.items() if isinstance(value, str)}
        per_row.require_same_order({"data": data} | given)
        self.values = {key: table.read(name) for key, name in self.names.items()}
        for key in given.keys() - self.names.keys():
            value = np.full(table.n_rows, given[key]) if np.isscalar(given[key]) else given[key]
            self.values[key] = per_row.one_per_row(key, value, table.n_rows)

    def complete(self, variables: Iterable[Any], table: Table, missing: str = "drop") -> Mask:
        """The rows that lack none of these variables, and none of the arguments."""
        lacking = [(name, lacks(variable, table)) for name, variable in variables]
        for key, values in self.values.items():
            own = pd.isna(values) if isinstance(values, np.ndarray) else is_missing(values)
            lacking.append((self.names.get(key, key), own))
        for name, rows in lacking if missing == "raise" else ():
            if rows.any():
                raise ValueError(
                    f"{name!r} has a missing value at row {rows.argmax()}, and missing='raise'. "
                    "Pass missing='drop' or missing='indicator'."
                )
        return ~reduce(np.logical_or, (rows for _, rows in lacking), np.zeros(table.n_rows, bool))

    def read(self, key: str, used: Mask) -> Any:
        values = self.values[key][np.flatnonzero(used)] if key in self.values else None
        if isinstance(values, Factor) and not key.startswith("groups"):
            raise ValueError(f"{key}={self.names[key]!r} must name a column of numbers.")
        return getattr(values, "codes", values)

    def inputs(self, used: Mask) -> per_row.Inputs:
        """The weights and the offset, which has the exposure's logarithm."""
        offset, exposure = self.read("offset", used), self.read("exposure", used)
        offset = None if offset is None else _checks.finite("offset", offset)
        weights = per_row.sample_weights(self.read("weights", used), int(used.sum()))
        return per_row.paired(None, None, weights, offset, exposure)

    def groups(self, used: Mask) -> Any:
        ways = [self.read(key, used) for key in sorted(self.values) if key.startswith("groups")]
        return ways[0] if len(ways) == 1 else ways or None


def group_columns(groups: Any, n_rows: int) -> dict[str, Any]:
    """One or two names or arrays."""
    if isinstance(groups, (list, tuple)) and len(groups) != n_rows and len(groups) <= 3:
        columns = list(groups)
    elif isinstance(groups, pd.DataFrame):
        columns = [column for _, column in groups.items()]
    else:
        columns = list(np.asarray(groups).T) if np.ndim(groups) == 2 else [groups]
    if len(columns) > 2:
        raise ValueError(f"groups may have one or two columns; got {len(columns)}.")
    return dict(zip(["groups", "groups[1]"], columns, strict=False))

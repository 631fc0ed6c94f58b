"""Chooses the rows of a fit, and reads y and the other arguments that have a value for each."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _checks
from .._data import per_row
from .._types import Indices, Mask
from . import language
from .design import evaluated
from .table import Table


class PerRow:
    """Arguments that are each a column's name, or an array."""

    def __init__(self, table: Table, given: dict[str, Any]) -> None:
        given = {key: value for key, value in given.items() if value is not None}
        per_row.paired(table.table.to_native(), **given)
        self.table = table
        self.names = {key: value for key, value in given.items() if isinstance(value, str)}
        table.require(self.names.values())
        self.arrays = {
            key: per_row.one_per_row(key, _repeated(value, table.n_rows), table.n_rows)
            for key, value in given.items()
            if key not in self.names
        }

    def complete(self, variables: list[str], missing: str = "drop") -> Mask:
        """The rows that lack none of these variables, and none of the arguments."""
        lacking = {name: self.table.is_missing(name) for name in [*variables, *self.names.values()]}
        lacking |= {key: pd.isna(values) for key, values in self.arrays.items()}
        for name, rows in lacking.items():
            if missing == "raise" and rows.any():
                raise ValueError(
                    f"{name!r} has a missing value at row {rows.argmax()}, and missing='raise'."
                )
        return ~np.any(list(lacking.values()), axis=0)

    def read(self, key: str, rows: Indices | None) -> Any:
        if key in self.names:
            return self.table.column(self.names[key], rows)
        if key not in self.arrays:
            return None
        return self.arrays[key].copy() if rows is None else self.arrays[key][rows]

    def offset(self, rows: Indices | None) -> Any:
        """With the exposure's logarithm."""
        offset, exposure = self.read("offset", rows), self.read("exposure", rows)
        offset = None if offset is None else _checks.finite("offset", offset)
        return per_row.exposed(None, None, None, offset, exposure).offset

    def groups(self, rows: Indices | None) -> Any:
        keys = [key for key in [*self.names, *self.arrays] if key.startswith("groups")]
        ways = [getattr(way := self.read(key, rows), "codes", way) for key in keys]
        return ways[0] if len(ways) == 1 else ways or None


def _repeated(value: Any, n_rows: int) -> Any:
    return np.full(n_rows, value) if np.isscalar(value) else value


def group_columns(groups: Any, n_rows: int) -> dict[str, Any]:
    """One or two names or arrays."""
    if isinstance(groups, (list, tuple)) and len(groups) != n_rows and len(groups) <= 3:
        columns = list(groups)
    else:
        columns = list(np.asarray(groups).T) if np.ndim(groups) == 2 else [groups]
    if len(columns) > 2:
        raise ValueError(f"groups may have one or two columns; got {len(columns)}.")
    return dict(zip(["groups", "groups[1]"], columns, strict=False))


class Target(NamedTuple):
    """If y is classes, it holds their numbers."""

    y: np.ndarray
    classes: list[Any] | None = None


def target(term: Any, frame: pd.DataFrame, context: dict[str, Any]) -> Any:
    """The left side of the formula, as numbers or as a `Categorical`."""
    factor = term.factors[0]
    if len(term.factors) == 1 and language.is_column(factor):
        column = frame[factor.expr]
        return column.array if column.dtype == "category" else column.to_numpy()
    if factor.expr == f"C({language.categorised(factor)})":
        return pd.Categorical(frame[language.categorised(factor)])
    matrix = evaluated([term], frame, context)
    if matrix.shape[1] != 1:
        raise ValueError(f"The formula's y, {term}, must be one column, but is {matrix.shape[1]}.")
    return matrix.iloc[:, 0].to_numpy()


def as_target(values: Any, kind: str, reference: Any) -> Target:
    """`kind` is "classes", "ordered", "binary" or "numbers". The reference class comes first."""
    is_text = isinstance(values, pd.Categorical)
    if kind == "numbers" and is_text:
        raise ValueError("y holds categories, but this model needs numbers. Choose another model.")
    if reference is not None and kind in ("numbers", "ordered"):
        raise ValueError("reference names a class, so it needs classes that have no order.")
    if not is_text:
        numbers = _checks.finite("y", values)
        is_share = kind == "binary" and ((numbers >= 0) & (numbers <= 1)).all()
        if kind == "numbers" or (numbers % 1).any() or (is_share and reference is None):
            return Target(numbers)
        values = pd.Categorical(values)
    classes = values.categories.tolist()
    if len(classes) < 2 or (kind == "binary" and len(classes) > 2):
        least = "exactly" if kind == "binary" else "at least"
        raise ValueError(f"y must have {least} two classes, but has {classes[:10]}.")
    if reference is not None:
        if reference not in classes:
            raise ValueError(f"reference={reference!r} is none of the classes {classes}.")
        classes.sort(key=lambda label: label != reference)
    return Target(np.asarray(values.reorder_categories(classes).codes, np.intp), classes)

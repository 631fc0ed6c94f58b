"""Reads an estimator's X, and holds later input to the columns of the fit."""

from typing import Any

import numpy as np

from .._data import Data, as_data
from .._data.frames import MatrixTable, Table, as_table, column_names, first_row
from .._data.records import Records, as_records
from .._warnings import warn
from .design import Design, Unseen

MOST_LISTED = 5
NARROW = 100  # numbers, which cost as much one by one as one column does in an array


def read_matrix(X: Any, threads: int = 1) -> Data:
    """The matrices of patsy and formulaic keep their names."""
    data = as_data(X, threads)
    if spec := getattr(X, "design_info", None) or getattr(X, "model_spec", None):
        data.design = Design(data.n_columns, list(spec.column_names))
    return data


def read_new(design: Design, X: Any, who: str) -> tuple[Data, Unseen]:
    """New rows, to be scored once. `who` is the model's name."""
    if (
        type(X) is np.ndarray
        and design.names is design.own_terms is None
        and X.shape[1:] == (design.n_inputs,)
    ):
        return as_data(X), []
    if isinstance(X, Data):
        return X, []
    if (table := as_table(X, few=True)) is not None:
        require_table(design, table, who)
        return design.encode_new(table)
    if rows := as_records(X):
        return design.encode_new(Records(rows, design.keys))
    data = read_matrix(X)
    require_columns(design, data.n_columns, data.design and data.design.names, False, who)
    return (data, []) if design.own_terms is None else design.encode_new(MatrixTable(X))


def read_one(design: Design, X: Any) -> tuple[Any, np.ndarray] | None:
    """`OneRow.entries`, if X is a dict or a narrow table of one row."""
    if type(X) is list and len(X) == 1:
        X = X[0]
    if type(X) is not dict:
        width, is_eager = design.n_inputs, not hasattr(type(X), "dask")
        if not (design.names and is_eager and getattr(X, "shape", None) == (1, width)):
            return None
        is_narrow = width <= NARROW * (1 + design.n_encoded)
        if not (is_narrow and design.one_row and list(X := first_row(X) or ()) == design.names):
            return None
    return design.one_row.entries(X) if design.one_row else None


def require_table(design: Design, table: Table, who: str) -> None:
    labels = table.labels
    if labels == design.names:
        return
    require_columns(design, len(labels), column_names(labels), type(table) is not MatrixTable, who)
    if design.labels and design.labels != labels and {*design.labels} == {*labels}:
        raise ValueError(
            "X has the numbered columns of the fit in another order. Put them in the order of the "
            "fit, or pass X.to_numpy() if they are to go by position."
        )


def require_columns(
    design: Design, count: int, names: list[str] | None, is_table: bool, who: str
) -> None:
    """The wording is scikit-learn's, which users' code and filters match."""
    if design.categories and not is_table:
        categorical = [term.name for term in design.categories.values()]
        raise ValueError(
            f"{who} was fitted on a table with the categorical columns {categorical}, so X must be "
            "a table too."
        )
    if design.names is None:
        if names is not None:
            warn(f"X has feature names, but {who} was fitted without feature names")
    elif names is None:
        warn(f"X does not have valid feature names, but {who} was fitted with feature names")
    elif names != design.names:
        raise ValueError(_difference(design.names, names))
    if count != design.n_inputs:
        raise ValueError(
            f"X has {count} features, but {who} is expecting {design.n_inputs} features as input."
        )


def _difference(fitted: list[str], given: list[str]) -> str:
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted({*given} - {*fitted}), sorted({*fitted} - {*given})
    if unseen:
        message += f"Feature names unseen at fit time:\n{_listed(unseen)}"
    if missing:
        message += f"Feature names seen at fit time, yet now missing:\n{_listed(missing)}"
    if not unseen and not missing:
        moved = [f"{a} is where {b} was" for a, b in zip(given, fitted, strict=False) if a != b]
        message += f"Feature names must be in the same order as they were in fit.\n{_listed(moved)}"
    return message + "Select the columns with X[list(model.feature_names_in_)]."


def _listed(names: list[str]) -> str:
    shown = names[:MOST_LISTED] + ["..."] * (len(names) > MOST_LISTED)
    return "".join(f"- {name}\n" for name in shown)

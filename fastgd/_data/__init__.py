"""The layouts of X. `as_data` picks one."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .base import Data
from .dense import DenseData
from .schema import Schema

if TYPE_CHECKING:
    from .frames import Frame


def as_data(X: Any, threads: int = 1) -> Data:
    """X behind the `Data` interface. Its structure is checked here, its values in a pass.

    A table's categorical columns keep all of their levels.
    """
    if type(X) is np.ndarray:
        return DenseData.checked(X)
    if isinstance(X, Data):
        return X
    if (frame := as_frame(X)) is not None:
        return frame.data(frame.schema())
    (is_sparse, as_sparse), matrix = _for_sparse(), getattr(X, "__wrapped__", X)
    data = as_sparse(matrix, threads) if is_sparse(matrix) else DenseData.checked(matrix)
    if design := getattr(X, "design_info", None) or getattr(X, "model_spec", None):
        data.schema = Schema(data.n_columns, list(design.column_names))  # patsy's or formulaic's
    return data


@cache
def _for_sparse() -> tuple[Any, Any]:
    """SciPy is slow to import, and an import statement costs a tenth of one row's prediction."""
    from scipy.sparse import issparse

    from .sparse import SparseData

    return issparse, SparseData.checked


def as_frame(X: Any) -> Frame | None:
    """X as a `Frame`, if it is a table."""
    X = getattr(X, "__wrapped__", X)  # formulaic wraps its matrices
    if isinstance(X, (np.ndarray, list)) or not hasattr(type(X), "columns"):
        return None
    from .frames import Frame, is_table

    if type(X).__name__ == "RecordBatch":
        X = import_module("pyarrow").table(X)
    return Frame(X) if is_table(X) else None

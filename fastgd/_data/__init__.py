"""The layouts of X. `as_data` picks one."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .base import Data
from .dense import DenseData

if TYPE_CHECKING:
    from .frames import Frame


def as_data(X: Any, penalised: bool = True, penalty_factor: Any = None, threads: int = 1) -> Data:
    """X behind the `Data` interface. Its structure is checked here, its values in a pass.

    The penalty decides which of a table's categorical columns have a baseline.
    """
    if isinstance(X, np.ndarray):
        return DenseData.checked(X)
    if isinstance(X, Data):
        return X
    if (frame := as_frame(X)) is not None:
        return frame.data(frame.schema().with_baselines(penalised, penalty_factor))
    sparse = _sparse_module()
    return (
        sparse.SparseData.checked(X, threads) if sparse.sparse.issparse(X) else DenseData.checked(X)
    )


@cache
def _sparse_module() -> Any:
    """SciPy is slow to import, and an import statement costs a tenth of one row's prediction."""
    return import_module(".sparse", __name__)


def as_frame(X: Any) -> Frame | None:
    """X as a `Frame`, if it is a table."""
    if isinstance(X, (np.ndarray, list)) or not hasattr(type(X), "columns"):
        return None
    from .frames import Frame, is_table

    return Frame(X) if is_table(X) else None

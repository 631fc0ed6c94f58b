"""The layouts of X. `as_data` picks one."""

from __future__ import annotations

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
    from scipy.sparse import issparse

    if issparse(X):
        from .sparse import SparseData

        return SparseData.checked(X, threads)
    return DenseData.checked(X)


def as_frame(X: Any) -> Frame | None:
    """X as a `Frame`, if it is a table."""
    if isinstance(X, (np.ndarray, list)) or not hasattr(type(X), "columns"):
        return None
    from .frames import Frame, is_table

    return Frame(X) if is_table(X) else None

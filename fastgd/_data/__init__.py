"""The layouts of X. `as_data` picks one."""

from __future__ import annotations

from typing import Any

import numpy as np

from .base import Data
from .dense import DenseData


def as_data(X: Any) -> Data:
    """X behind the `Data` interface. Its structure is checked here, its values in a pass."""
    if isinstance(X, Data):
        return X
    if not isinstance(X, np.ndarray):
        from scipy.sparse import issparse

        if issparse(X):
            from .sparse import SparseData

            return SparseData.checked(X)
    return DenseData.checked(X)

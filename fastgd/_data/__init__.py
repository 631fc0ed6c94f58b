"""The layouts of X, and the readers of tables and of what goes with their rows."""

from functools import cache
from typing import Any

import numpy as np

from .base import Data
from .dense import DenseData


def as_data(X: Any, threads: int = 1) -> Data:
    """A matrix behind the `Data` interface. Its structure is checked here, its values in a pass."""
    if type(X) is np.ndarray:
        return DenseData.checked(X)
    if isinstance(X, Data):
        return X
    (is_sparse, as_sparse), matrix = _for_sparse(), getattr(X, "__wrapped__", X)
    return as_sparse(matrix, threads) if is_sparse(matrix) else DenseData.checked(matrix)


@cache
def _for_sparse() -> tuple[Any, Any]:
    """SciPy is slow to import, and an import statement costs a tenth of one row's prediction."""
    from scipy.sparse import issparse

    from .sparse import SparseData

    return issparse, SparseData.checked

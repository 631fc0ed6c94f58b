"""Products in twice the precision, for small problems whose columns nearly cancel."""

import numpy as np

from .._backends.cpu import CpuBackend
from .._data.base import BLOCK_VALUES
from .._kernels import kernels
from .._types import Matrix, Vector


def small_design(rows: CpuBackend) -> Matrix | None:
    """[1 X] as a dense array, unless that would be large."""
    if rows.n_rows * rows.width > BLOCK_VALUES:
        return None
    return np.c_[np.ones((rows.n_rows, int(rows.intercept))), rows.data.block(slice(None))]


def affine(b: Vector, A: Matrix, x: Vector) -> Vector:
    """b + Ax. NumPy's longdouble would not do, since it is only float64 on some systems."""
    moved, _ = kernels.move_intercepts(np.c_[b, A].ravel(), x, 1.0)
    return moved[:: len(x) + 1].copy()

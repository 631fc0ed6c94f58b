"""Sums over rows for standard errors. Each adds across partitions."""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from .._backends.cpu import Sums
from .._types import Indices, Matrix, Vector


def counts(sums: Sums) -> tuple[float, int]:
    """The total weight, and the rows that hold a proportion."""
    assert sums.y is not None
    weight = float(sums.n_rows if sums.weights is None else sums.weights.sum())
    binary = sums.loss.saturates and sums.outputs == 1
    return weight, int(np.count_nonzero((sums.y > 0) & (sums.y < 1))) if binary else 0


def _residuals(sums: Sums, x: Vector) -> Matrix:
    """Each row's ∂loss/∂score, a column for each output."""
    assert sums.y is not None
    fitted = sums.predict(x, sums.loss.saturates)[:, -sums.outputs :]
    y = sums.y[:, None]
    return fitted - (y if sums.outputs == 1 else y == np.arange(sums.outputs))


def gradient_products(x: Vector, trials: bool, sums: Sums) -> Matrix:
    """Σ ggᵀ over the rows' gradients g. A weight repeats its row, unless it counts `trials`."""
    residuals, origin = _residuals(sums, x), np.zeros(sums.width)
    weights = 1.0 if sums.weights is None else sums.weights ** (2 if trials else 1)
    products = np.zeros((sums.outputs, sums.width, sums.outputs, sums.width))
    for k, other in combinations_with_replacement(range(sums.outputs), 2):
        signed = weights * residuals[:, k] * residuals[:, other]
        for sign in (1,) if k == other else (1, -1):  # a Gram product takes no negative weight
            one_sided = sums.squares(np.maximum(sign * signed, 0))
            products[k, :, other] += sign * one_sided.hessian(origin)
        products[other, :, k] = products[k, :, other]
    return products.reshape(len(x), len(x))


def group_gradients(x: Vector, groups: Indices, n_groups: int, sums: Sums) -> Matrix:
    """The gradient of each group's rows, a row for each group."""
    residuals = _residuals(sums, x) * (1 if sums.weights is None else sums.weights[:, None])
    gradients = np.zeros((n_groups, sums.outputs, sums.width))
    for start, block in sums.data.row_blocks():
        rows = slice(start, start + len(block))
        present, places = np.unique(groups[rows], return_inverse=True)
        block = np.column_stack([np.ones(len(block)), block]) if sums.intercept else block
        for k, residual in enumerate(residuals[rows].T):
            gradients[present, k] += (
                sparse.csr_array((residual, (places, np.arange(len(block))))) @ block
            )
    return gradients.reshape(n_groups, -1)

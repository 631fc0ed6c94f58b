"""Sums over rows for standard errors. Each adds across partitions."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from .._backends.cpu import CpuBackend
from .._types import Indices, Matrix, Vector


def counts(part: CpuBackend) -> tuple[float, int]:
    """The total weight, and 1 if the weights count trials."""
    return part.total_weight, int(part.loss.counts_trials(part.targets[0]))


def gradient_products(x: Vector, trials: bool, part: CpuBackend) -> Matrix:
    """Σ ggᵀ over the rows' gradients g. A weight repeats its row, unless it counts `trials`."""
    residuals, origin = replace(part, weights=None).derivatives(x), np.zeros(part.width)
    weights = 1.0 if part.weights is None else part.weights ** (2 if trials else 1)
    products = np.zeros((part.outputs, part.width, part.outputs, part.width))
    for k, other in combinations_with_replacement(range(part.outputs), 2):
        signed = weights * residuals[:, k] * residuals[:, other]
        for sign in (1,) if k == other else (1, -1):  # a Gram product takes no negative weight
            one_sided = part.weighted_squares(np.maximum(sign * signed, 0))
            products[k, :, other] += sign * one_sided.hessian(origin)
        products[other, :, k] = products[k, :, other]
    return products.reshape(len(x), len(x))


def group_gradients(x: Vector, groups: Indices, n_groups: int, part: CpuBackend) -> Matrix:
    """The gradient of each group's rows, a row for each group."""
    residuals = part.derivatives(x)
    gradients = np.zeros((n_groups, part.outputs, part.width))
    for start, block in part.data.row_blocks():
        rows = slice(start, start + len(block))
        present, places = np.unique(groups[rows], return_inverse=True)
        block = np.column_stack([np.ones(len(block)), block]) if part.intercept else block
        for k, residual in enumerate(residuals[rows].T):
            gradients[present, k] += (
                sparse.csr_array((residual, (places, np.arange(len(block))))) @ block
            )
    return gradients.reshape(n_groups, -1)

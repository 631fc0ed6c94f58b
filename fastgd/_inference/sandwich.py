"""Errors from the spread of the rows' own gradients, which hold even if the model is wrong.

The covariance is H⁻¹·M·H⁻¹, for the Hessian H and the sum M of the gradients' outer products. M is
kept in whitened coordinates, in which H is the identity.
"""

from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from .._backends.cpu import CpuBackend
from .._types import Indices, Mask, Matrix, Vector
from .estimates import Estimates
from .weights import Weights

ILL_CONDITIONED = 1e5  # a variance inflation factor, from which rows are whitened before their sum
NO_SPREAD = 1e-10  # of M's mean diagonal entry: a direction with less has only rounding errors
INVOLVED = 1e-5  # of a coefficient's error: a part along such a direction that spoils it


class Spread(NamedTuple):
    """A covariance BᵀB of the reported coefficients, and those for which it means nothing."""

    root: Matrix
    unmeasured: Mask


def robust(estimates: Estimates, x: Vector, weights: Weights) -> Spread:
    root, backend = estimates.root, estimates.backend
    inflation = ((root * estimates.inverse.lengths) ** 2).sum(axis=0).max()
    if inflation > ILL_CONDITIONED or backend.extras:
        meat = backend.total("sandwich", partial(_whitened_products, x, weights, root))
    else:
        meat = root @ backend.total("sandwich", partial(_gradient_products, x, weights)) @ root.T
    return _spread(estimates, meat)


def clustered(
    estimates: Estimates, x: Vector, weights: Weights, groups: Indices, count: int
) -> Spread:
    """`count` of the groups have weight."""
    gradients = estimates.backend.total("groups", partial(_group_gradients, x, groups))
    n, k, moves = weights.n_obs, estimates.n_parameters, gradients @ estimates.root.T
    spread = _spread(estimates, count / (count - 1) * (n - 1) / (n - k) * (moves.T @ moves))
    if count > k + 1:
        return spread
    # So few groups cannot span all directions. That spoils only a column inside a single group.
    sizes = estimates.inverse.lengths**2 * (moves**2).mean()
    is_inside = (gradients**2).sum(axis=0) < NO_SPREAD * sizes
    inside = estimates.reported(is_inside[None] * 1.0, bound=True)[0] > 0
    return Spread(spread.root, inside | robust(estimates, x, weights).unmeasured)


def _spread(estimates: Estimates, meat: Matrix) -> Spread:
    """A row that some coefficient fits exactly has no gradient, and leaves M a null direction."""
    used = np.flatnonzero(estimates.root.any(axis=1))
    meat, root = meat[np.ix_(used, used)], estimates.reported(estimates.root[used])
    factor, order, rank, _ = linalg.lapack.dpstrf(meat, NO_SPREAD * meat.diagonal().mean())
    factor, root = np.triu(factor[:rank]), root[order - 1]
    null = -linalg.solve_triangular(factor[:, :rank], factor[:, rank:]).T
    moves = np.abs(null @ root[:rank] + root[rank:])
    return Spread(factor @ root, (moves > INVOLVED * np.linalg.norm(root, axis=0)).any(axis=0))


def _gradient_products(x: Vector, kind: Weights, part: CpuBackend) -> Matrix:
    """Σ ggᵀ over the rows' gradients g."""
    residuals, origin = _unweighted(part).derivatives(x), np.zeros(part.width)
    weights = kind.in_sandwich(part)
    products = np.zeros((part.outputs, part.width, part.outputs, part.width))
    for k, other in combinations_with_replacement(range(part.outputs), 2):
        signed = weights * residuals[:, k] * residuals[:, other]
        for sign in (1,) if k == other else (1, -1):  # a Gram product takes no negative weight
            one_sided = part.weighted_squares(np.maximum(sign * signed, 0))
            products[k, :, other] += sign * one_sided.hessian(origin)
        products[other, :, k] = products[k, :, other]
    return products.reshape(len(x), len(x))


def _unweighted(part: CpuBackend) -> CpuBackend:
    return part if part.weights is None else replace(part, weights=np.sign(part.weights))


def _whitened_products(x: Vector, kind: Weights, root: Matrix, part: CpuBackend) -> Matrix:
    meat, factors = np.zeros((len(root), len(root))), np.sqrt(kind.in_sandwich(part))
    for rows, gradients in _unweighted(part).row_gradients(x):
        moves = factors[rows, None] * (gradients @ root.T)
        meat += moves.T @ moves
    return meat


def _group_gradients(x: Vector, groups: Indices, part: CpuBackend) -> Matrix:
    """The gradient of each group's rows, a row for each group."""
    sums = np.zeros((groups.max() + 1, len(x)))
    for rows, gradients in part.row_gradients(x):
        present, places = np.unique(groups[rows], return_inverse=True)
        members = np.ones(len(places)), (places, np.arange(len(places)))
        sums[present] += sparse.csr_array(members) @ gradients
    return sums

"""Errors from the spread of the rows' own gradients, which hold even if the model is wrong.

The covariance is H⁻¹·M·H⁻¹, for the Hessian H and the sum M of the gradients' outer products. M is
kept in whitened coordinates, in which H is the identity.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from .._backends.rows import RowsBackend
from .._tensors import as_numpy
from .._types import Mask, Matrix, Vector
from .._warnings import Finding
from .clusters import Clusters
from .estimates import Estimates, with_targets
from .leverage import leverages
from .weights import Weights

ILL_CONDITIONED = 1e5  # a variance inflation factor, from which rows are whitened before their sum
NO_SPREAD = 1e-10  # of M's mean diagonal entry: a direction with less has only rounding errors
INVOLVED = 1e-5  # of a coefficient's error: a part along such a direction that spoils it

RowFactors = Callable[[RowsBackend], Vector]


class Spread(NamedTuple):
    """A covariance BᵀB of the reported coefficients, and those for which it means nothing."""

    root: Matrix
    unmeasured: Mask
    findings: tuple[Finding, ...] = ()


def robust(estimates: Estimates, x: Vector, factors: RowFactors, scale: float = 1.0) -> Spread:
    """`factors` gives the factor on the square of each row's unweighted gradient."""
    root, backend = estimates.root, estimates.backend
    if slopes := backend.loss.slopes:  # at a quantile, every row's slope has the same variance
        deviation = np.sqrt(-slopes[0] * slopes[1])
        backend, x = backend.least_squares().map(partial(with_targets, deviation)), 0 * x
    inflation = ((root * estimates.inverse.lengths) ** 2).sum(axis=0).max()
    if inflation > ILL_CONDITIONED or backend.extras:
        meat = backend.total("sandwich", partial(_whitened_products, x, factors, root))
    else:
        meat = root @ backend.total("sandwich", partial(_gradient_products, x, factors)) @ root.T
    return _spread(estimates, scale * meat)


def by_leverage(
    x: Vector, root: Matrix, weights: Weights, absorbed: Any, power: int, part: RowsBackend
) -> Vector:
    """The factors of HC2 and HC3, which divide by 1 less the leverage to the power 1 or 2."""
    factors, leverage = weights.in_sandwich(part), leverages(x, root, part) + absorbed
    if part.weights is not None:  # a repeated row shares its leverage
        leverage = leverage * factors / np.where(part.weights > 0, part.weights**2, 1)
    return factors / np.where(leverage < 1 - NO_SPREAD, 1 - leverage, np.inf) ** power


def clustered(
    estimates: Estimates,
    x: Vector,
    weights: Weights,
    sums: list[Clusters],
    scale: float,
    least: int | None = None,
) -> Spread:
    """With two ways, rows that share both groups are counted twice, and so taken away once. Each
    part is corrected for its own number of groups, or else for the `least`.
    """
    meat, *others = ((n := least or own.size) / (n - 1) * own.meat for own in sums)
    if others:
        return _made_positive(estimates, scale * (meat + others[0] - others[1]))
    spread = _spread(estimates, scale * meat)
    if (count := sums[0].size) > len(x) + 1:
        return spread
    # So few groups cannot span all directions. That spoils only a column inside a single group.
    sizes = estimates.inverse.lengths**2 * meat.diagonal().mean() / count
    is_inside = sums[0].squares < NO_SPREAD * sizes
    inside = estimates.reported(is_inside[None] * 1.0, bound=True)[0] > 0
    of_rows = robust(estimates, x, weights.in_sandwich)
    # It leaves no spread at all where the model fits each group's mean.
    lengths = (np.linalg.norm(own.root, axis=0) for own in (spread, of_rows))
    return Spread(
        spread.root, inside | of_rows.unmeasured | (next(lengths) < INVOLVED * next(lengths))
    )


def _made_positive(estimates: Estimates, meat: Matrix) -> Spread:
    values, vectors = np.linalg.eigh(meat)
    if values[0] >= -NO_SPREAD * values[-1]:
        return _spread(estimates, meat)
    told = Finding(
        "The two-way clustered covariance gives some contrast a negative variance, as happens with "
        "few groups. Its size is used in its place, so take the errors as rough."
    )
    return _spread(estimates, vectors * np.abs(values) @ vectors.T)._replace(findings=(told,))


def _spread(estimates: Estimates, meat: Matrix) -> Spread:
    """A row that some coefficient fits exactly has no gradient, and leaves M a null direction."""
    used = np.flatnonzero(estimates.root.any(axis=1))
    meat, root = meat[np.ix_(used, used)], estimates.reported(estimates.root[used])
    factor, order, rank, _ = linalg.lapack.dpstrf(meat, NO_SPREAD * meat.diagonal().mean())
    factor, root = np.triu(factor[:rank]), root[order - 1]
    null = -linalg.solve_triangular(factor[:, :rank], factor[:, rank:]).T
    moves = np.abs(null @ root[:rank] + root[rank:])
    return Spread(factor @ root, (moves > INVOLVED * np.linalg.norm(root, axis=0)).any(axis=0))


def _gradient_products(x: Vector, factors: RowFactors, part: RowsBackend) -> Matrix:
    """Σ ggᵀ over the rows' gradients g."""
    residuals, origin = _unweighted(part).derivatives(x), np.zeros(part.width)
    weights = factors(part)
    products = np.zeros((part.outputs, part.width, part.outputs, part.width))
    for k, other in combinations_with_replacement(range(part.outputs), 2):
        signed = weights * residuals[:, k] * residuals[:, other]
        for sign in (1,) if k == other else (1, -1):  # a Gram product takes no negative weight
            one_sided = part.weighted_squares(np.maximum(sign * signed, 0))
            products[k, :, other] += sign * one_sided.hessian(origin)
        products[other, :, k] = products[k, :, other]
    return products.reshape(len(x), len(x))


def _unweighted(part: RowsBackend) -> RowsBackend:
    return part if part.weights is None else replace(part, weights=np.sign(part.weights))


def _whitened_products(x: Vector, factors: RowFactors, root: Matrix, part: RowsBackend) -> Matrix:
    put, sizes = part.data.put, np.sqrt(factors(part))
    meat, whitening = put(np.zeros((len(root), len(root)))), put(root.T)
    for rows, gradients in _unweighted(part).row_gradients(x):
        moves = put(sizes[rows, None]) * (gradients @ whitening)
        meat += moves.T @ moves
    return as_numpy(meat)

"""A point near the minimum of an L1 problem whose slopes all lie inside their limits.

Under a weak penalty, rows with few entries make the problem nearly a linear programme. Coordinate
descent soon has the minimum's value, but takes long to get every slope right, which a proof needs.
A primal-dual interior-point method with a sparse factor does that in a few steps. Its point has no
exact zeros, so it serves only to bound the minimum.
"""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..._backends.cpu import in_memory
from ..._data.sparse import SparseData
from ..._problem.base import Point
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector

MOST_SIDE = 20_000
MOST_NEIGHBOURS = 60  # products in the Hessian for each weight; with more, the factor fills in
NEAR = 0.9  # of its L1 weight: a column with a smaller slope is left at zero
FIRST_GAP = 1e-4  # of F
MOST_STEPS = 40
TO_EDGE = 0.99  # of the way to where a variable would stop being positive
LEAST_GAP = 0.1  # of the allowed gap: aiming lower would only cost digits
SIGNS = np.array([[1.0], [-1.0]])


def central_points(problem: LinearProblem, start: Point, allowed: float) -> Iterator[Point]:
    """Ever better points; none where the factor would cost too much, or under bounds.

    Each weight is split into two positive `parts`. Their `slacks` tend to l1 ± the slope, and the
    products of the two fall to zero together.
    """
    factors = problem.critical_factors(start.gradient)
    columns = np.flatnonzero((factors > NEAR) | (problem.weights(start.x)[0] != 0))
    is_small = 0 < len(columns) <= MOST_SIDE and problem.backend.can_take(columns)
    if not is_small or problem.penalty.box[0] is not None:
        return
    part, entries = problem.take_columns(columns)
    rows = in_memory(part.backend, "A sparse factor")
    first, X = int(rows.intercept), cast(SparseData, rows.data).X
    if (np.diff(X.indptr).astype(float) ** 2).sum() > MOST_NEIGHBOURS * len(columns):
        return
    A = sparse.hstack([np.ones((rows.n_rows, first)), X], format="csr")
    x, gradient, l1 = start.x[entries], start.gradient[entries], part.penalty.strength[first:]
    product = FIRST_GAP * start.value / (2 * len(l1))
    slacks = np.maximum(l1 + SIGNS * gradient[first:], np.sqrt(FIRST_GAP) * l1)
    parts = np.maximum(SIGNS * x[first:], 0) + product / slacks.min(axis=0)
    slacks = np.maximum(np.minimum(slacks, product / parts), l1 + SIGNS * gradient[first:])
    for _ in range(MOST_STEPS):
        hessian = A.T @ sparse.diags_array(rows.pooled_curvature(x)[0]) @ A
        barrier = np.append(np.zeros(first), 1 / (parts / slacks).sum(axis=0))
        hessian += sparse.diags_array(part.penalty.ridge + barrier)
        try:
            factor = splu(hessian.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        except RuntimeError:  # a pivot of zero
            return
        # Mehrotra's rule: a step towards zero products shows how far they can fall.
        _, *moves, length = _step(factor, gradient, l1, parts, slacks, np.zeros_like(parts))
        gap = (parts * slacks).sum()
        fall = ((parts + length * moves[0]) * (slacks + length * moves[1])).sum() / gap
        aim = max(fall**3 * gap, LEAST_GAP * allowed) / parts.size
        step, *moves, length = _step(
            factor, gradient, l1, parts, slacks, aim - length * moves[0] * moves[1]
        )
        x, parts, slacks = x + length * step, parts + length * moves[0], slacks + length * moves[1]
        whole = np.zeros(problem.size)
        whole[entries] = x
        yield (point := problem.at(whole))
        if not np.isfinite(gradient := point.gradient[entries]).all():
            return


def _step(
    factor: Any, gradient: Vector, l1: Vector, parts: Matrix, slacks: Matrix, aims: Matrix
) -> tuple[Vector, Matrix, Matrix, float]:
    """Newton's moves of x, the parts and the slacks towards these products, and a safe length."""
    first, ratios = len(gradient) - len(l1), parts / slacks
    total = ratios.sum(axis=0)
    # With a new slope g, the slacks become l1 ± g, and the parts move by free ∓ ratios·g.
    free = aims / slacks - ratios * l1
    wanted = (free[0] - free[1]) / total
    step = factor.solve(np.append(np.zeros(first), wanted) - gradient)
    slope = wanted - step[first:] / total
    moves = np.array([free - SIGNS * ratios * slope, l1 + SIGNS * slope - slacks])
    steepest = -(moves / [parts, slacks]).min()
    return step, moves[0], moves[1], TO_EDGE / max(steepest, TO_EDGE)

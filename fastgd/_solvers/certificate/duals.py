"""Dual points that a method gives row by row. The penalty bounds the slopes that they leave."""

import numpy as np

from ..._backends.cpu import CpuBackend, in_memory
from ..._kernels import kernels
from ..._problem.base import Point
from ..._problem.linear import LinearProblem
from ..._types import Indices, Vector
from .base import UNPROVEN, Certificate, Duals, WorkingSet


def from_duals(problem: LinearProblem, point: Point, evidence: Duals) -> Certificate:
    """Where there is an intercept, the heavier side of u shrinks until the two balance."""
    whole = in_memory(problem.backend, "A dual method")
    rows, u, first = whole.with_weight(), evidence.u, int(whole.intercept)
    if first:
        above, below = u[u > 0].sum(), -u[u < 0].sum()
        if not min(above, below) > 0:
            return UNPROVEN
        u = u * (min(above, below) / np.where(u > 0, above, below))
    y, z, weights = rows.targets[0], rows.scores(point.x)[:, 0], rows.row_weights
    _, slopes, curvatures = rows.loss.terms(np, y, z)
    gap = kernels.dot(weights, rows.loss.gaps(np, y, z, curvatures, u / weights - slopes)[0])
    gap += _penalty_gap(problem, rows, point, u, np.arange(first, problem.size))[0]
    lengths = np.sqrt(curvatures.max() * whole.column_sums()[1])
    rounding = kernels.score_rounding(point.x, lengths, problem.shift)
    gap = kernels.with_rounding(gap, rounding)
    return Certificate(gap, gap, rounding=rounding)


def from_fewer_columns(problem: LinearProblem, point: Point, evidence: WorkingSet) -> Certificate:
    """A piecewise-linear loss's dual point on some columns serves for all."""
    inner, _, entries = evidence
    if inner.duals is None:
        return UNPROVEN
    rows = in_memory(problem.backend, "This loss").with_weight()
    outside = np.delete(np.arange(problem.size), entries)
    gap, slopes = _penalty_gap(problem, rows, point, inner.duals, outside)
    return inner._replace(gap=inner.gap + gap, duals=None, slopes=slopes)


def _penalty_gap(
    problem: LinearProblem, rows: CpuBackend, point: Point, u: Vector, entries: Indices
) -> tuple[float, Vector]:
    """That of these entries, and the loss's slopes in all."""
    slopes, x = rows.transposed_product(u), point.x[entries]
    squares = in_memory(problem.backend, "A dual point").column_sums()[1, entries]
    errors = kernels.sum_error * np.sqrt(kernels.dot(u, u / rows.row_weights) * squares)
    penalty = problem.penalty.take(entries)
    gap = penalty.kernel.duality_gap(x, slopes[entries] + penalty.ridge * x, errors, point.value)
    return gap, slopes

"""Dual points that need no Hessian: the penalty bounds whatever slope a step leaves."""

import math

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Scaling
from ..._problem.conjugate_gradients import conjugate_gradients
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..preconditioners.diagonal import Diagonal
from .base import HOPELESS, UNPROVEN, Certificate, WorkingSet

SETTLED = 1e-8  # of the squared residual: from here on the step changes little
ROUNDING_LEVEL = 16  # times a slope's error, which both the step and its check incur


def from_penalty(
    problem: LinearProblem, point: Point, allowed: float, scaling: Scaling
) -> Certificate:
    """Only the intercepts take a step. This reads no data unless it is likely to succeed."""
    step = np.zeros(problem.size)
    estimate = _forecast(problem, point, scaling, step, point.gradient)
    if not estimate <= allowed:
        return Certificate(np.inf, estimate)
    return _from_step(problem, point, scaling, step, point.gradient)


def from_products(problem: LinearProblem, point: Point, allowed: float) -> Certificate | None:
    """The step comes from conjugate gradients. None if they do not settle the matter."""
    metric, movable = Diagonal(problem, point.x), problem.movable(point)
    balanced = -problem.penalty.kernel.nearest_subgradient(point.x, point.gradient)
    for step, slopes, decrement, residual in conjugate_gradients(
        problem, point, movable, metric.solve
    ):
        if decrement / 2 > HOPELESS * allowed:
            return Certificate(np.inf, decrement / 2, step)
        if decrement / 2 + _forecast(problem, point, metric.scaling, step, slopes) <= allowed:
            return _from_step(problem, point, metric.scaling, step, slopes)
        if residual < SETTLED:  # would even an exact step do?
            exact = np.where(movable, balanced, slopes)
            best = decrement / 2 + _forecast(problem, point, metric.scaling, step, exact)
            if best > allowed:
                return Certificate(np.inf, best, step)
    return None


def from_step(problem: LinearProblem, point: Point, step: Vector) -> Certificate:
    return _from_step(problem, point, problem.scaling(point.x), step, np.zeros(problem.size))


def from_working_set(problem: LinearProblem, point: Point, evidence: WorkingSet) -> Certificate:
    """The same dual point serves the whole problem, once the other columns' slopes are bounded."""
    inner, part, entries = evidence
    if inner.step is None:
        return UNPROVEN
    x, outside = point.x[entries], np.delete(np.arange(problem.size), entries)
    anchor = x if inner.anchor is None else inner.anchor
    slopes = problem.backend.dual_slopes(part.backend, entries, x, inner.step, anchor)
    # A slope's error matters only for a column that nearly repeats some of the set's.
    error = _errors(point, np.sqrt(part.backend.moments(x)[1].max()))
    gap = problem.penalty.take(outside).kernel.duality_gap(
        point.x[outside], slopes[outside], np.full(len(outside), error), point.value
    )
    return inner._replace(gap=inner.gap + gap, step=None, is_measured=False, slopes=slopes)


def _errors(point: Point, lengths: Vector) -> Vector:
    return kernels.sum_error * math.sqrt(2 * point.value) * lengths


def _penalty_gap(problem: LinearProblem, point: Point, slopes: Vector, lengths: Vector) -> float:
    """An entry that no penalty holds must have a slope that is zero, to rounding level."""
    penalty, errors, free = problem.penalty, _errors(point, lengths), problem.penalty.unheld
    level = free[np.abs(slopes[free]) <= ROUNDING_LEVEL * errors[free]]
    slopes[level] = errors[level] = 0.0
    return penalty.kernel.duality_gap(point.x, slopes, errors, point.value)


def _forecast(
    problem: LinearProblem, point: Point, scaling: Scaling, step: Vector, slopes: Vector
) -> float:
    """What `_from_step` will add to the gain of a step that leaves the model these slopes."""
    slopes, own = problem.blocks(slopes - problem.penalty.ridge * step), 0.0
    if problem.has_free_intercept:
        own = float(slopes[:, 0] @ (slopes[:, 0] / scaling.curvature[:: slopes.shape[1]]))
        slopes -= slopes[:, :1] * scaling.centre
        slopes[:, 0] = 0
    return own + _penalty_gap(problem, point, slopes.ravel(), scaling.lengths)


def _from_step(
    problem: LinearProblem, point: Point, scaling: Scaling, step: Vector, slopes: Vector
) -> Certificate:
    backend, x = problem.backend, point.x
    if problem.has_free_intercept:  # nothing bounds their slopes, so they must be zero exactly
        matrix = backend.intercept_hessian(x)
        if backend.is_coupled:
            matrix += matrix.diagonal().min() / backend.outputs
        factor, step = kernels.Cholesky(backend.outputs, problem.threads), step.copy()
        factor.factor(matrix, kernels.weak_pivot)
        step[:: backend.width] -= factor.solve(slopes[:: backend.width].copy())
    loss_gap, saturated, slopes = backend.dual_point(x, step, with_slopes=True)
    gap = _penalty_gap(problem, point, slopes + problem.penalty.ridge * x, scaling.lengths)
    rounding = kernels.score_rounding(x, scaling.lengths, problem.shift)
    gap = kernels.with_rounding(loss_gap + gap, rounding)
    return Certificate(gap, gap, step, None, rounding, saturated > 0)

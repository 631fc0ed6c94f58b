"""Dual points that need no Hessian: the penalty bounds whatever slope a step leaves."""

import math
from functools import partial

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Scaling
from ..._problem.conjugate_gradients import conjugate_gradients
from ..._problem.linear import LinearProblem
from ..._types import Indices, Vector
from ..preconditioners.diagonal import Diagonal
from .base import HOPELESS, UNPROVEN, Certificate, WorkingSet

SETTLED = 1e-8  # of the squared residual: from here on the step changes little
LONG = 0.25  # of the allowed gap: what the rounding of one slope may cost
MOST_LONG = 64  # entries; each costs a pass


def from_penalty(
    problem: LinearProblem, point: Point, allowed: float, scaling: Scaling
) -> Certificate:
    """Only the intercepts take a step. This reads no data unless it is likely to succeed."""
    step, long = np.zeros(problem.size), _long_entries(problem, point, allowed, scaling.lengths)
    estimate = _forecast(problem, point, scaling, step, point.gradient, long)
    if not estimate <= allowed:
        return Certificate(np.inf, estimate)
    return _from_step(problem, point, scaling, step, point.gradient, long)


def from_products(problem: LinearProblem, point: Point, allowed: float) -> Certificate | None:
    """The step comes from conjugate gradients. None if they do not settle the matter."""
    metric, movable = Diagonal(problem, point.x), problem.movable(point)
    balanced = -problem.penalty.kernel.nearest_subgradient(point.x, point.gradient)
    scaling, long = metric.scaling, _long_entries(problem, point, allowed, metric.scaling.lengths)
    for step, slopes, decrement, residual in conjugate_gradients(
        problem, point, movable, metric.solve
    ):
        if decrement / 2 > HOPELESS * allowed:
            return Certificate(np.inf, decrement / 2, step)
        if decrement / 2 + _forecast(problem, point, scaling, step, slopes, long) <= allowed:
            return _from_step(problem, point, scaling, step, slopes, long)
        if residual < SETTLED:  # would even an exact step do?
            exact = np.where(movable, balanced, slopes)
            best = decrement / 2 + _forecast(problem, point, scaling, step, exact, long)
            if best > allowed:
                return Certificate(np.inf, best, step)
    return None


def from_step(problem: LinearProblem, point: Point, step: Vector) -> Certificate:
    slopes, long = np.zeros(problem.size), np.empty(0, np.intp)
    return _from_step(problem, point, problem.scaling(point.x), step, slopes, long)


def from_working_set(
    problem: LinearProblem, point: Point, allowed: float, evidence: WorkingSet
) -> Certificate:
    """The same dual point serves the whole problem, once the other columns' slopes are bounded."""
    inner, part, entries = evidence
    if inner.step is None:
        return UNPROVEN
    x, outside = point.x[entries], np.delete(np.arange(problem.size), entries)
    anchor = x if inner.anchor is None else inner.anchor
    slopes = problem.backend.dual_slopes(part.backend, entries, x, inner.step, anchor)
    # A slope's error matters only for a column that nearly repeats some of the set's.
    errors = np.full(len(outside), _errors(point, np.sqrt(part.backend.moments(x)[1].max())))
    bound = partial(
        problem.penalty.take(outside).kernel.duality_gap, point.x[outside], slopes[outside]
    )
    gap = bound(errors, point.value)
    if inner.gap + gap > allowed >= inner.gap + bound(0 * errors, point.value):  # worth a pass
        gap = bound(_errors(point, problem.scaling(point.x).lengths[outside]), point.value)
    return inner._replace(gap=inner.gap + gap, step=None, is_measured=False, slopes=slopes)


def _errors(point: Point, lengths: Vector) -> Vector:
    return kernels.sum_error * math.sqrt(2 * point.value) * lengths


def _penalty_gap(problem: LinearProblem, point: Point, slopes: Vector, errors: Vector) -> float:
    """An entry that no penalty holds must have a slope that is zero, to rounding level."""
    penalty, free = problem.penalty, problem.penalty.unheld
    level = free[np.abs(slopes[free]) <= kernels.rounding_level * errors[free]]
    slopes[level] = errors[level] = 0.0
    return penalty.kernel.duality_gap(point.x, slopes, errors, point.value)


def _long_entries(problem: LinearProblem, point: Point, allowed: float, lengths: Vector) -> Indices:
    """Those whose slope's rounding is too much for their L1 weight to bound, as a price's is
    among words. Like the intercepts, they must take a step of their own.
    """
    l1, ridge = problem.penalty.l1, problem.penalty.ridge
    if l1 is None or allowed == 0:
        return np.empty(0, np.intp)
    entries = np.flatnonzero(point.x)
    entries = entries[(l1[entries] > 0) & (ridge[entries] == 0)]
    shares = _errors(point, lengths[entries]) / l1[entries] * (point.value / allowed)
    long = entries[shares > LONG / MOST_LONG]
    return long if len(long) <= MOST_LONG and shares.max(initial=0) > LONG else long[:0]


def _forecast(
    problem: LinearProblem, point: Point, scaling: Scaling, step: Vector, slopes: Vector,
    long: Indices,
) -> float:  # fmt: skip
    """What `_from_step` will add to the gain of a step that leaves the model these slopes."""
    slopes, own = problem.blocks(slopes - problem.penalty.ridge * step), 0.0
    if problem.has_free_intercept:
        own = float(slopes[:, 0] @ (slopes[:, 0] / scaling.curvature[:: slopes.shape[1]]))
        slopes -= slopes[:, :1] * scaling.centre
        slopes[:, 0] = 0
    slopes, errors = slopes.ravel(), _errors(point, scaling.lengths)
    if len(long):
        own += (_balance(problem, point, slopes, errors, long) ** 2 / scaling.curvature[long]).sum()
    return own + _penalty_gap(problem, point, slopes, errors)


def _balance(
    problem: LinearProblem, point: Point, slopes: Vector, errors: Vector, entries: Indices
) -> Vector:
    """Makes these entries' slopes optimal. Returns the most by which each may have been changed."""
    best = -problem.penalty.kernel.nearest_subgradient(point.x, slopes)[entries]
    changes = np.abs(slopes[entries] - best) + errors[entries]
    slopes[entries], errors[entries] = best, 0.0
    return changes


def _from_step(
    problem: LinearProblem, point: Point, scaling: Scaling, step: Vector, slopes: Vector,
    long: Indices,
) -> Certificate:  # fmt: skip
    backend, x, step = problem.backend, point.x, step.copy()
    # Nothing bounds the intercepts' slopes, so they must be zero exactly.
    first = backend.outputs * problem.has_free_intercept
    solved = np.append(backend.width * np.arange(first), long)
    if len(solved):
        if len(long):
            units = (1.0 * (np.arange(problem.size) == j) for j in solved)
            matrix = np.array([backend.hessian_product(x, unit)[solved] for unit in units])
            slopes = slopes + problem.penalty.kernel.nearest_subgradient(x, slopes)
        else:
            matrix = backend.intercept_hessian(x)
        if backend.is_coupled and first:
            matrix[:first, :first] += matrix.diagonal()[:first].min() / first
        factor = kernels.Cholesky(len(solved), problem.threads)
        factor.factor(matrix, kernels.weak_pivot)
        step[solved] -= factor.solve(slopes[solved])
    loss_gap, saturated, slopes = backend.dual_point(x, step, with_slopes=True)
    slopes, errors = slopes + problem.penalty.ridge * x, _errors(point, scaling.lengths)
    rounding = kernels.score_rounding(x, scaling.lengths, problem.shift)
    if len(long):  # a further step of at most this length would balance them exactly
        if factor.least_pivot < kernels.gram_error:
            return UNPROVEN
        spreads = np.sqrt((factor.inverse_root() ** 2).sum(axis=0))[first:]
        rounding += (length := kernels.dot(_balance(problem, point, slopes, errors, long), spreads))
        errors += length * scaling.lengths * (errors > 0) * (problem.penalty.strength > 0)
    gap = kernels.with_rounding(loss_gap + _penalty_gap(problem, point, slopes, errors), rounding)
    return Certificate(gap, gap, step, None, rounding, saturated > 0)

"""The dual point of a Newton step, for a Hessian that its Cholesky factor can be trusted with."""

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Curvature, Point
from ..._problem.linear import LinearProblem
from .base import HOPELESS, UNPROVEN, Certificate, Nearby
from .measured import from_measurements

MOST_AHEAD = 12  # Newton steps; from near a minimum a few reach rounding level


def from_hessian(
    problem: LinearProblem, point: Point, allowed: float, curvature: Curvature
) -> Certificate:
    penalty, (x, value, gradient), surplus = problem.penalty, point, 0.0
    if problem.backend.is_coupled:  # what the classes have in common costs only its ridge term
        x, gradient = problem.sum_to_zero(x), problem.sum_to_zero(gradient)
        surplus = kernels.dot(penalty.ridge, (point.x - x) ** 2) / 2
    matrix, anchor, factor, margin, sample, inflation, drift = curvature
    guess = None
    if not penalty.is_smooth:
        guess = penalty.kernel.quadratic_model(problem.threads).step(matrix, gradient, x)
    dual = kernels.DualStep(penalty.kernel, problem.shift, problem.threads, factor, margin)
    dual.drift = drift
    step = dual.step(matrix, gradient, x, value, guess, allowed)
    if dual.met_weak:
        is_exact = sample is None and drift == 0
        return from_measurements(problem, point, allowed) if is_exact else UNPROVEN
    loss_gap, saturated = inflation * dual.curvature / 2, 0.0
    estimate = dual.gap(loss_gap) + surplus
    if factor is not None and estimate > allowed:  # L-BFGS asks at every step, so spare the pass
        return Certificate(np.inf, estimate, rounding=dual.rounding)
    moved_from = None if anchor is point.x or problem.quadratic else anchor
    if sample is not None or not problem.quadratic:
        loss_gap, saturated, _ = (sample or problem.backend).dual_point(x, step, moved_from)
    gap = dual.gap(loss_gap) + surplus
    return Certificate(
        gap, estimate, step, moved_from, dual.rounding, saturated > 0, least_pivot=dual.least_pivot
    )


def looking_ahead(problem: LinearProblem, point: Point, allowed: float) -> Certificate:
    """Where one Newton step is too long for its dual point, a few steps reach a `Nearby` one."""
    curvature = Curvature(problem.newton_matrix(point.x), point.x)
    first = from_hessian(problem, point, allowed, curvature)
    if first.gap < np.inf or first.is_measured or not first.estimate < HOPELESS * allowed:
        return first
    oracle = problem.oracle(second_order=True)
    newton = kernels.NewtonStepper(
        oracle, problem.sum_to_zero(point.x), problem.penalty.kernel, problem.threads, np.inf, False
    )
    newton.absolute = allowed / HOPELESS**2
    newton.advance(MOST_AHEAD, 0)
    ahead = Point.of(newton)
    second = from_hessian(problem, ahead, allowed / 2, Curvature(*newton.last_hessian()))
    return Nearby(ahead.value, second).certificate_at(point.value)._replace(estimate=first.estimate)

"""Where no dual point is known, the gap is estimated by the Newton decrement."""

from typing import Any

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Curvature, Point, Problem
from ..._problem.conjugate_gradients import Partial, conjugate_gradients
from ..._problem.firth import FirthProblem
from ..._types import Matrix, Vector
from ..preconditioners.diagonal import Diagonal
from .base import HOPELESS, UNPROVEN, Certificate

SOLVED = 1e-8  # of the squared residual of conjugate gradients
FIRTH_MARGIN = 10.0  # the information leaves out the curvature of Firth's penalty


def truncated_step(problem: Problem, point: Point, residual: float, enough: float) -> Partial:
    """The first step that cuts the residual to this share, or whose decrement is `enough`."""
    for at in conjugate_gradients(
        problem, point, problem.movable(point), Diagonal(problem, point.x).solve
    ):
        if at.residual <= residual or at.decrement > enough:
            break
    return at


def newton_step(problem: Problem, point: Point, matrix: Matrix | None = None) -> Vector:
    if matrix is None and not problem.prefers_factor(0):
        return truncated_step(problem, point, SOLVED, np.inf).step
    matrix = problem.newton_matrix(point.x) if matrix is None else matrix
    return problem.penalty.kernel.quadratic_model(1).step(matrix, point.gradient, point.x)


def estimate(problem: Problem, point: Point, allowed: float, evidence: Any) -> Certificate:
    """The decrement is twice the quadratic model's gain, which leaves room for its error."""
    if not problem.differentiable:
        is_stationary = problem.convex and not problem.least_slope(point).any()
        return Certificate(0.0, 0.0) if is_stationary else UNPROVEN
    if not np.isfinite(point.gradient).all():
        return UNPROVEN
    if isinstance(evidence, Curvature) or problem.prefers_factor(0):
        step = newton_step(problem, point, evidence and evidence.matrix)
        change = problem.penalty.kernel.nonsmooth_change(point.x, point.x + step)
        decrement = abs(kernels.dot(point.gradient, step) + change)
        return Certificate(decrement, decrement)
    at = truncated_step(problem, point, SOLVED, HOPELESS * allowed)
    is_known = at.residual <= SOLVED or at.decrement > allowed
    return Certificate(at.decrement, at.decrement) if is_known else UNPROVEN


def of_firth(problem: FirthProblem, point: Point) -> Certificate:
    """The model must hold along the step, as it must for the plain loss."""
    if not np.isfinite([point.value, *point.gradient]).all():
        return UNPROVEN
    step = -problem.factor_at(point.x).solve(point.gradient)
    gap = -FIRTH_MARGIN * kernels.dot(point.gradient, step)
    holds = problem.backend.dual_point(point.x, step)[0] < np.inf
    return Certificate(gap if holds else np.inf, gap, is_degenerate=bool(problem.idle.any()))

"""Newton's method: by Cholesky or by conjugate gradients, and proximal under L1 or bounds."""

from dataclasses import dataclass

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Curvature, Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import (
    NO_STEPS,
    STALLED,
    Iterate,
    Iterates,
    Solver,
    Stopping,
    gave_up,
)
from ..certificate import certify
from ..certificate.base import UNPROVEN, Certificate
from ..certificate.estimates import truncated_step
from ..results import Status
from .limited_memory import downhill
from .refinement import refined
from .working_set import on_working_sets, wants_working_sets

FACTOR_PASSES = 300  # what conjugate gradients may need over a whole run
SLOW = 25  # iterations, after which a weak direction may be what holds the run back
LOOSEST, TIGHTEST = 0.1, 1e-4  # of the squared residual, at which conjugate gradients stop
NOT_FINITE = gave_up(
    Status.DIVERGED, "the Hessian is not finite. Rescale the problem, or start elsewhere"
)


@dataclass(frozen=True)
class Newton(Solver):
    """Newton's method with a line search.

    It factors the Hessian where that is cheap, and uses conjugate gradients where it is not.
    Under L1 or bounds each step minimises the quadratic model by coordinate descent, and a wide
    L1 problem is solved on growing working sets of columns.
    """

    _max_iter = 300

    def _iterates(self, problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
        problem.require_differentiable("newton")
        if wants_working_sets(problem):
            return refined(on_working_sets(problem, x, stop, self), problem, stop)
        return refined(newton(problem, x, stop), problem, stop)


def newton(problem: Problem, x: Vector, stop: Stopping) -> Iterates:
    if problem.prefers_factor(FACTOR_PASSES) or not problem.penalty.is_separable:
        return exact_newton(problem, x, stop, polish=stop.goal.polishes(problem))
    return truncated_newton(problem, x, stop)


def exact_newton(
    problem: Problem,
    x: Vector,
    stop: Stopping,
    wolfe: float = np.inf,
    polish: bool = False,
    reuse: bool = False,
) -> Iterates:
    """`wolfe` is the line search's constant. `polish` goes on to rounding level. `reuse` keeps a
    Hessian for as long as it serves.
    """
    stepper = kernels.NewtonStepper(
        problem.oracle(second_order=True), problem.sum_to_zero(x), problem.penalty.kernel,
        problem.threads, wolfe, problem.quadratic,
    )  # fmt: skip
    stepper.polish, stepper.reuse, unchecked = polish, reuse, 0
    yield Iterate(stepper.x, stepper.value)
    stepper.relative, stepper.absolute = stop.goal.relative, stop.allowed(0)
    while True:
        pause, steps = stepper.advance(min(stop.batch, SLOW - unchecked), stop.recorded)
        if pause == kernels.Pause.DIVERGED:
            problem.check_values()
            return NOT_FINITE
        point, certificate = Point.of(stepper), UNPROVEN
        paused, unchecked = pause != kernels.Pause.RUNNING, (unchecked + len(steps)) % SLOW
        is_slow = unchecked == 0 and problem.has_dual
        is_due = (paused or is_slow or len(steps) == stop.remaining) and not stop.goal.is_exhaustive
        if is_due and stop.goal.proof:
            curvature = Curvature(*stepper.last_hessian())
            certificate = certify(problem, point, stop.allowed(point.value), curvature)
            if polish and not (paused or certificate.is_measured or len(steps) == stop.remaining):
                certificate = UNPROVEN  # a few more steps will reach rounding level
            stepper.reuse &= not paused  # if the run goes on, the proof needs a new Hessian
        elif is_due:
            certificate = Certificate(stepper.decrement, stepper.decrement)
        yield Iterate(
            point.x, point.value, certificate, steps, paused and certificate.gap == np.inf
        )
        if pause == kernels.Pause.STUCK:
            return STALLED


def truncated_newton(problem: Problem, x: Vector, stop: Stopping) -> Iterates:
    stepper = kernels.Stepper(problem.oracle(), problem.sum_to_zero(x), problem.penalty.kernel)
    point, residual = Point.of(stepper), LOOSEST
    yield Iterate(point.x, point.value)
    while True:
        step = truncated_step(problem, point, residual, np.inf).step
        slope = problem.least_slope(point)
        decrement = -kernels.dot(slope, step)
        moved = stepper.search(downhill(problem, point.x, slope, step), 1.0, np.inf)
        point = Point.of(stepper)
        residual = min(max(np.sqrt(abs(decrement / (point.value or 1.0))), TIGHTEST), LOOSEST)
        allowed = stop.allowed(point.value)
        is_due = (decrement < allowed or not moved) and not stop.goal.is_exhaustive
        certificate = certify(problem, point, allowed) if is_due else UNPROVEN
        doubt = is_due and certificate.gap == np.inf
        yield Iterate(point.x, point.value, certificate, None if moved else NO_STEPS, doubt)
        if not moved:
            return STALLED

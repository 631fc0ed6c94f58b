"""Newton's method: by Cholesky or by conjugate gradients, and proximal under L1 or bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import (
    NO_STEPS,
    STALLED,
    Goal,
    Iterate,
    Iterates,
    Solver,
    require_differentiable,
    resumed,
)
from ..certificate.gap import conjugate_gradients, measure_gap, prefers_factor
from ..preconditioners.diagonal import Diagonal
from .lbfgs import keep_feasible, quasi_newton
from .working_set import on_working_sets, wants_working_sets


@dataclass(frozen=True)
class Newton(Solver):
    """Newton's method with a line search.

    It factors the Hessian where that is cheap, and uses conjugate gradients where it is not.
    Under L1 or bounds each step minimises the quadratic model by coordinate descent, and a wide
    L1 problem is solved on growing working sets of columns.
    """

    _max_iter = 300

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        require_differentiable(problem, "newton")
        if isinstance(problem, LinearProblem) and wants_working_sets(problem):
            return on_working_sets(problem, x, goal, self)
        if prefers_factor(problem, 300):
            return exact_newton(problem, x, goal)
        return truncated_newton(problem, x, goal)


def exact_newton(
    problem: Problem,
    x: Vector,
    goal: Goal,
    patience: float = np.inf,
    polish: bool = False,
    thrifty: bool = False,
) -> Iterates:
    """`patience` is the line search's. `polish` goes on to rounding level. `thrifty`, for a
    `LinearProblem`, keeps a Hessian while it serves.
    """
    stepper = kernels.NewtonStepper(
        problem.oracle(second_order=True), problem.without_gauge(x), *problem.terms,
        problem.threads, patience, problem.quadratic,
    )  # fmt: skip
    stepper.polish, stepper.thrifty = polish, thrifty
    yield Iterate(stepper.x, stepper.value)
    stepper.relative, stepper.absolute = goal.tol / (1 + goal.tol), goal.allowed(0)
    while True:
        status, steps = stepper.advance(goal.batch, goal.recorded)
        if status == kernels.Status.DIVERGED:
            problem.check_values()
            return "the Hessian is not finite. Rescale the problem, or start elsewhere"
        at = Iterate(stepper.x, stepper.value, np.inf, steps)
        paused = status != kernels.Status.RUNNING
        if paused and stepper.model.deficient and goal.proof:
            problem.suspect = True
            yield at
            return (yield from _finish_deficient(problem, at, goal))
        if (paused or len(steps) == goal.remaining) and goal.allowed(at.value) > 0:
            gap = newton_gap(problem, stepper) if goal.proof else stepper.decrement
            at = at._replace(gap=gap, doubt=gap == np.inf and not stepper.stale)
            stepper.thrifty = False  # if the run goes on, the proof needs a new Hessian
        yield at
        if status == kernels.Status.STUCK:
            return STALLED


def newton_gap(problem: Problem, stepper: kernels.NewtonStepper) -> float:
    """The duality gap where the last step began, which bounds the one where it ended."""
    if not stepper.model.exact:
        return np.inf
    if stepper.stale and isinstance(problem, LinearProblem):
        anchor, step = stepper.hessian_point, stepper.newton_step
        cost = problem.dual_cost(problem.sums, anchor, step, stepper.origin - anchor)
        return stepper.decrement + cost
    if not problem.step_is_safe(stepper.origin, stepper.newton_step):
        return np.inf
    if not problem.convex and problem.is_saddle(problem.at(stepper.x)):
        return np.inf
    return stepper.decrement


def _finish_deficient(problem: Problem, at: Iterate, goal: Goal) -> Iterates:
    """Goes on along the directions that are too weak for a Cholesky factor."""
    if problem.has_kinks:
        problem.check_values(flat=True)
    return (yield from resumed(quasi_newton(problem, at.x, goal, exact=True)))


def truncated_newton(problem: Problem, x: Vector, goal: Goal) -> Iterates:
    walker = kernels.Stepper(problem.oracle(), problem.without_gauge(x), *problem.terms)
    point = Point(walker.x, walker.value, walker.gradient)
    yield Iterate(point.x, point.value)
    accuracy = 0.1
    while True:
        step, _ = conjugate_gradients(problem, point, Diagonal(problem, point.x), accuracy)
        slope = problem.least_slope(point)
        promised = -kernels.dot(slope, step)
        moved = walker.search(keep_feasible(problem, point.x, slope, step), 1.0, np.inf)
        point = Point(walker.x, walker.value, walker.gradient)
        allowed, gap = goal.allowed(point.value), np.inf
        accuracy = min(0.1, max(np.sqrt(abs(promised / point.value)), 1e-4)) if point.value else 0.1
        if promised < allowed or not moved:
            gap = measure_gap(problem, point, allowed)
        doubt = promised < allowed and gap == np.inf
        yield Iterate(point.x, point.value, gap, None if moved else NO_STEPS, doubt)
        if not moved:
            return STALLED

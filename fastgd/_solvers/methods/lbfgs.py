"""Preconditioned limited-memory BFGS."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._backends import costs
from ..._problem.base import Problem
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
from ..certificate import certify
from ..certificate.base import UNPROVEN, Certificate
from ..certificate.schedule import Schedule
from ..preconditioners.adaptive import Preconditioner
from .limited_memory import LimitedMemory, first_length
from .newton import exact_newton
from .refinement import refined

MOST_FAILURES = 3  # line searches in a row, each after a new start
POLISHED = 1e-20  # of F: a gap that fixes ten digits of the coefficients
# Shares of the allowed gap. If the estimate is below, and the metric still gives no proof, it is
# time for a Newton step. The second is for problems on which the metric seldom gives one.
OVERDUE, SOON_OVERDUE = 1e-3, 0.1
NEARLY = 1e4  # times the allowed gap: a bound this near will soon be met without a Newton step
MOST_WAITED = 60  # iterations for a bound under L1, which falls only as the root of the gap
SCALE_LIFE = 3  # iterations; a metric's scale changes slowly, and costs a solve to measure
ROUGH_OUTPUTS = 4  # from which a pass is bound by arithmetic, and not by memory
SHORT_STEP = 0.1  # of a full one: a factor that leads to it is out of date


@dataclass(frozen=True)
class LBFGS(Solver):
    """Limited-memory BFGS.

    On an `Objective` it is preconditioned by the columns' scales or, where that pays, by the
    Hessian of a sample of the rows.
    """

    _max_iter = 10_000

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        require_differentiable(problem, "lbfgs")
        problem.penalty.require_separable("solver='lbfgs'")
        steps = quasi_newton(problem, x, goal)
        if goal.polishes(problem) and not goal.is_exhaustive:
            steps = _polished(steps, problem, goal)
        return refined(steps, problem, goal)


def _polished(steps: Iterates, problem: Problem, goal: Goal) -> Iterates:
    """Newton steps take a fit that has converged on to rounding level."""
    for at in steps:
        is_rough = POLISHED * at.value < at.certificate.gap <= goal.allowed(at.value)
        if is_rough and goal.remaining > 1:
            return (yield from resumed(exact_newton(problem, at.x, goal, polish=True)))
        yield at
    return STALLED


def _may_be_rough(problem: Problem, goal: Goal) -> bool:
    """Whether passes may use float32 until the end is near. No one must stop the run before."""
    if not isinstance(problem, LinearProblem) or goal.is_exhaustive or goal.longest_batch == 1:
        return False
    backend = problem.backend
    is_large = backend.outputs >= ROUGH_OUTPUTS and backend.pass_cost > costs.UNNOTICED
    return is_large and bool(problem.weights(problem.penalty.strength).all())


def quasi_newton(problem: Problem, x: Vector, goal: Goal) -> Iterates:
    """Each iteration takes a step, offers the certificate what it has, and may renew the metric."""
    search = LimitedMemory(problem, problem.sum_to_zero(x))
    yield Iterate(search.point.x, search.point.value)
    preconditioner, is_smooth = Preconditioner(problem, search.point), problem.penalty.is_smooth
    is_linear = isinstance(problem, LinearProblem)
    schedule = Schedule(OVERDUE if is_linear and is_smooth else SOON_OVERDUE)
    waits = min(getattr(problem, "newton_price", 0), MOST_WAITED) * (not is_smooth)
    scale = 1.0

    def aim() -> float:
        """Sets the next direction, and returns the estimated gap."""
        nonlocal scale
        movable, age = None if is_smooth else problem.movable(search.point), preconditioner.age
        solve = partial(preconditioner.metric.solve, movable=movable)
        patience = SCALE_LIFE if preconditioner.is_dear else 1
        if preconditioner.metric.has_scale:
            scale = 1.0
        elif age % patience == 0 or search.stepper.stored < patience:
            scale = search.scale_of(solve)
        return search.aim(solve, scale)

    def by_metric() -> Certificate:
        """The cheap certificate, whose only evidence is the preconditioner."""
        if not goal.proof:
            return Certificate(abs(estimate), abs(estimate))
        evidence = preconditioner.metric.evidence
        return certify(problem, search.point, allowed, evidence) if is_linear else UNPROVEN

    if _may_be_rough(problem, goal) and not preconditioner.metric.has_scale:
        search.oracle.allow_rough(True)
    estimate, failures = aim(), 0
    while failures < MOST_FAILURES:
        is_blind = not is_linear and not search.stepper.stored
        moved = search.advance(first_length(estimate) if is_blind else 1.0)
        estimate, failures = (aim(), 0) if moved else (estimate, failures + 1)
        is_ending = not moved or goal.remaining <= 1 or estimate <= goal.allowed(search.point.value)
        if search.oracle.is_rough and is_ending:
            search.sharpen()
            estimate = aim()
            if not moved:
                continue
        point, has_scale = search.point, preconditioner.metric.has_scale
        allowed = goal.allowed(point.value)
        is_near = not goal.is_exhaustive and (estimate <= allowed or not moved)
        certificate = by_metric() if is_near else UNPROVEN
        # A proof is overdue if the estimate is far below what the cheap one fails to show.
        overdue = is_near and certificate.gap > allowed
        overdue &= estimate <= schedule.share * allowed or not moved
        if overdue and moved and certificate.estimate < np.inf and waits > 0:
            overdue, waits = False, waits - 1
        if overdue and not has_scale and not (moved and certificate.estimate < NEARLY * allowed):
            certificate = schedule.certify(problem, point, allowed)
        yield Iterate(point.x, point.value, certificate, None if moved else NO_STEPS, overdue)
        troubled = overdue or not moved or (has_scale and search.stepper.length < SHORT_STEP)
        changed = preconditioner.update(point, estimate, allowed, troubled)
        has_new_factor = changed and preconditioner.metric.has_scale
        if has_new_factor or not moved:  # the remembered steps would now mislead
            search.forget()
        if changed or not moved:
            estimate = aim()
        if has_new_factor and estimate <= allowed and not search.oracle.is_rough:
            yield Iterate(point.x, point.value, by_metric(), NO_STEPS)
    return STALLED

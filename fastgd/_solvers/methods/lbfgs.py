"""Preconditioned limited-memory BFGS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._backends import costs
from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import (
    NO_STEPS,
    STALLED,
    Iterate,
    Iterates,
    Solver,
    Stopping,
    resumed,
)
from ..certificate import certify
from ..certificate.base import UNPROVEN, Certificate
from ..certificate.schedule import Schedule
from ..preconditioners.adaptive import Adaptive, Metric, Preconditioner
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
ROUGH_OUTPUTS = 4  # from which a pass is bound by arithmetic, and not by memory
SHORT_STEP = 0.1  # of a full one: a factor that leads to it is out of date


@dataclass(frozen=True)
class LBFGS(Solver):
    """Limited-memory BFGS.

    On an `Objective` it is preconditioned by the columns' scales or, where that pays, by the
    Hessian of a sample of the rows.
    """

    _max_iter = 10_000

    def _iterates(self, problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
        problem.require_differentiable("lbfgs")
        problem.penalty.require_separable("solver='lbfgs'")
        steps = quasi_newton(problem, x, stop)
        if stop.goal.polishes(problem) and not stop.goal.is_exhaustive:
            steps = _polished(steps, problem, stop)
        return refined(steps, problem, stop)


def _polished(steps: Iterates, problem: Problem, stop: Stopping) -> Iterates:
    """Newton steps take a fit that has converged on to rounding level."""
    for at in steps:
        has_digits_left = POLISHED * at.value < at.certificate.gap <= stop.allowed(at.value)
        if has_digits_left and stop.remaining > 1:
            return (yield from resumed(exact_newton(problem, at.x, stop, polish=True)))
        yield at
    return STALLED


class Proofs:
    """Tries the cheap certificate once the estimated gap is small, and a full one when overdue."""

    def __init__(self, problem: Problem, stop: Stopping, share: float, waits: float = 0) -> None:
        self.problem, self.stop, self.schedule, self.waits = problem, stop, Schedule(share), waits

    def by_metric(self, point: Point, estimate: float, metric: Metric) -> Certificate:
        """The cheap one, whose only evidence is the preconditioner."""
        if not self.stop.goal.proof:
            return Certificate(abs(estimate), abs(estimate))
        if not self.problem.has_dual:
            return UNPROVEN
        return certify(self.problem, point, self.stop.allowed(point.value), metric.evidence)

    def attempt(
        self, point: Point, estimate: float, metric: Metric, moved: bool
    ) -> tuple[Certificate, bool]:
        """Also says whether a proof is overdue: the cheap one fails far below the allowed gap."""
        allowed = self.stop.allowed(point.value)
        if self.stop.goal.is_exhaustive or (moved and not estimate <= allowed):
            return UNPROVEN, False
        cheap = self.by_metric(point, estimate, metric)
        if not cheap.gap > allowed or (moved and estimate > self.schedule.share * allowed):
            return cheap, False
        if moved and cheap.estimate < np.inf and self.waits > 0:
            self.waits -= 1
            return cheap, False
        if metric.has_scale or (moved and cheap.estimate < NEARLY * allowed):
            return cheap, True  # a new factor, or a few more steps, will do
        return self.schedule.certify(self.problem, point, allowed), True


def quasi_newton(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    """On a linear model. Passes may use float32 until the end, if no one can stop them before."""
    backend, is_smooth = problem.backend, problem.penalty.is_smooth
    is_large = backend.outputs >= ROUGH_OUTPUTS and backend.pass_cost > costs.UNNOTICED
    rough = is_large and not stop.goal.is_exhaustive and stop.longest_batch > 1
    rough = rough and bool(problem.weights(problem.penalty.strength).all())
    waits = 0 if is_smooth else min(problem.newton_price, MOST_WAITED)
    proofs = Proofs(problem, stop, OVERDUE if is_smooth else SOON_OVERDUE, waits)
    return lbfgs(problem, x, stop, partial(Adaptive, problem), proofs, rough)


def lbfgs(
    problem: Problem,
    x: Vector,
    stop: Stopping,
    precondition: Callable[[Point], Preconditioner],
    proofs: Proofs,
    rough: bool = False,
) -> Iterates:
    """Each iteration takes a step, may try a proof, and may renew the metric."""
    search = LimitedMemory(problem, problem.sum_to_zero(x))
    yield Iterate(search.point.x, search.point.value)
    preconditioner = precondition(search.point)
    if rough and not preconditioner.metric.has_scale:
        search.oracle.allow_rough(True)
    # Where a loss's curvature jumps, a new factor gives short steps too, so it comes ever later.
    estimate, failures, renewals = search.aim_with(preconditioner), 0, 0
    while failures < MOST_FAILURES:
        is_blind = not (preconditioner.has_units or search.stepper.stored)
        moved = search.advance(first_length(estimate) if is_blind else 1.0)
        failures = 0 if moved else failures + 1
        if moved:
            estimate = search.aim_with(preconditioner)
        is_ending = not moved or stop.remaining <= 1 or estimate <= stop.allowed(search.point.value)
        if search.oracle.is_rough and is_ending:
            search.sharpen()
            estimate = search.aim_with(preconditioner)
            if not moved:
                continue

        point, metric = search.point, preconditioner.metric
        certificate, overdue = proofs.attempt(point, estimate, metric, moved)
        yield Iterate(point.x, point.value, certificate, None if moved else NO_STEPS, overdue)

        allowed = stop.allowed(point.value)
        is_short = metric.has_scale and search.stepper.length < SHORT_STEP
        is_short = is_short and preconditioner.age >= 2**renewals // 4
        may_wait = certificate.estimate < NEARLY * allowed and preconditioner.is_dear_to_renew
        troubled = (overdue and not may_wait) or not moved or is_short
        renewals += is_short
        changed = preconditioner.update(point, estimate, allowed, troubled)
        has_new_factor = changed and preconditioner.metric.has_scale
        if has_new_factor or not moved:  # the remembered steps would now mislead
            search.forget()
        if changed or not moved:
            estimate = search.aim_with(preconditioner)
        if has_new_factor and estimate <= allowed and not search.oracle.is_rough:
            certificate = proofs.by_metric(point, estimate, preconditioner.metric)
            yield Iterate(point.x, point.value, certificate, NO_STEPS)
    return STALLED

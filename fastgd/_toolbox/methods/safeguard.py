"""Holds a method on a `Function` to account: a flat spot need not be a minimum."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Problem
from ..._solvers.base import (
    DEFAULT_TOL,
    NO_STEPS,
    STALLED,
    Ending,
    Goal,
    Iterate,
    Iterates,
    OuterSolver,
    gave_up,
)
from ..._solvers.certificate import certify
from ..._solvers.certificate.base import UNPROVEN
from ..._solvers.methods.newton import exact_newton
from ..._solvers.results import Status
from ..._solvers.strategies.auto import Auto
from ..._types import Vector
from ..certificate.probes import BOTTOMLESS, ESCAPED, has_kink, lower_point, noise, runs_away
from ..functions.problem import FunctionProblem
from . import few_calls

MOST_RESTARTS = 50
FAR = 1e6  # times the start's size: time to ask whether the run will ever turn back
LONG = 200  # iterations, after which a run that still moves outwards is looked into
IDLE = 50  # iterations with no new lowest value, which no line search should need
NO_MINIMUM = gave_up(
    Status.NO_MINIMUM,
    "the function has no minimum in this direction, and keeps improving as x runs off to "
    "infinity. Add bounds, constraints or a penalty, or check the function's sign",
)
NOT_A_MINIMUM = gave_up(
    Status.UNPROVEN,
    "the gradient vanishes here, but there are better points nearby, as at a saddle. Start "
    "elsewhere, or test the gradient with fg.check_gradient",
)
BLOCKED = gave_up(
    Status.UNPROVEN,
    "no better point was found along the gradient. The function may have a kink here, the "
    "gradient may be wrong (fg.check_gradient tells), or tol may be finer than rounding allows",
)


@dataclass(frozen=True, repr=False)
class Vetted(OuterSolver):
    """`method`, with each claim to have converged put to the test.

    A method that picks its own steps goes on from the lower point that refutes a claim.
    """

    is_smooth: bool = False  # known to be, so that a sharp bend is no kink

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        assert isinstance(problem, FunctionProblem)
        if goal.is_exhaustive or not problem.differentiable:
            return (yield from self._steps(problem, x, goal))
        goal.longest_batch = min(goal.longest_batch, IDLE)
        may_choose = isinstance(self.method, Auto) and not problem.f._has_hessian
        if may_choose and few_calls.suits(problem, goal):
            x = yield from few_calls.by_lbfgs(problem, x, goal)
        for _ in range(MOST_RESTARTS):
            steps = self._steps(problem, x, goal)
            outcome = yield from _attempt(problem, steps, goal, self)
            if isinstance(outcome, Ending):
                return outcome
            if not self.method._own_coordinates:
                break
            x = outcome
        return NOT_A_MINIMUM

    def _steps(self, problem: FunctionProblem, x: Vector, goal: Goal) -> Iterates:
        if isinstance(self.method, Auto) and problem.has_cheap_hessian:
            return exact_newton(problem, x, goal, polish=goal.tol <= DEFAULT_TOL)
        return self.method._iterates(problem, x, goal)


def _attempt(
    problem: FunctionProblem, steps: Iterates, goal: Goal, vetted: Vetted
) -> Generator[Iterate, None, Ending | Vector]:
    """Returns why the method gave up, or a better point than the one where it ended."""
    at = start = next(steps)
    yield start
    drift, ending, searches = _Drift(start), None, vetted.method._own_coordinates
    while ending is None:
        try:
            at = next(steps)
        except StopIteration as end:
            ending, at = end.value, at._replace(steps=NO_STEPS)
        count = 1 if at.steps is None else len(at.steps)
        strays = drift.strays(at, count)
        ending = ending or (STALLED if searches and drift.is_idle else None)
        ends = ending is not None or (count >= goal.remaining and goal.max_iter is None)
        if ends and ending in (None, STALLED):
            at = _at_rounding_level(problem, at, goal)

        # A claim to have converged must survive three tests: no lower point nearby, no way out to
        # infinity, and no kink.
        near, lower = at.certificate.gap <= goal.allowed(at.value), None
        if near or ending is STALLED:
            lower = lower_point(problem, problem.at(at.x), goal.allowed(at.value))
        scouted = at.x if at.value <= start.value else start.x
        escaped = np.abs(scouted).max() > ESCAPED * max(np.abs(start.x).max(), 1)
        if escaped or ((near or strays or ends) and runs_away(problem, scouted, near)):
            ending, lower = NO_MINIMUM, None
        is_claimed = near and lower is None and ending is not NO_MINIMUM
        if is_claimed and not vetted.is_smooth and _is_creased(problem, at):
            at, ending = at._replace(certificate=UNPROVEN), BLOCKED
        if ending is NO_MINIMUM or lower is not None:
            at = at._replace(certificate=UNPROVEN, ending=ending if ending is NO_MINIMUM else None)
        yield at
        if lower is not None and not drift.is_idle:
            return lower
    return BLOCKED if ending is STALLED else ending


def _is_creased(problem: FunctionProblem, at: Iterate) -> bool:
    """With one variable the probes have tried every direction, so a kink hides nothing."""
    return problem.size > 1 and at.value != 0 and has_kink(problem, problem.at(at.x))


class _Drift:
    """Notices a run that keeps moving outwards, and one that has long stopped falling."""

    def __init__(self, start: Iterate) -> None:
        self.size, self.lowest = max(np.abs(start.x).max(), 1), start.value
        self.n_iter, self.due, self.lowest_at, self.is_idle = 0, LONG, 0, False

    def strays(self, at: Iterate, count: int) -> bool:
        self.n_iter += count
        if at.value < self.lowest:
            self.lowest, self.lowest_at = at.value, self.n_iter
        self.is_idle = self.n_iter > 2 * self.lowest_at + IDLE and (
            at.value - self.lowest > kernels.value_noise * abs(self.lowest)
        )
        size = np.abs(at.x).max()
        if size < self.size * (2 if self.n_iter >= self.due else FAR) and at.value > BOTTOMLESS:
            return False
        self.size, self.due = size, 2 * self.n_iter + LONG
        return True


def _at_rounding_level(problem: FunctionProblem, at: Iterate, goal: Goal) -> Iterate:
    """Where a method can go no further, a gap within the function's own noise is small enough."""
    point = problem.at(at.x)
    if not np.isfinite(point.value):
        return at
    goal.floor = max(goal.floor, noise(problem, point))
    return at._replace(certificate=certify(problem, point, goal.allowed(at.value)))

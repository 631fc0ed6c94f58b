"""Holds a method on a `Function` to account: a flat spot need not be a minimum."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from .._objectives.function_problem import FunctionProblem
from .._objectives.problem import Problem
from .._types import Vector
from .auto import Auto
from .base import DEFAULT_TOL, NO_STEPS, STALLED, Goal, Iterate, Iterates, Solver
from .gap import measure_gap
from .newton import exact_newton
from .probes import lower_point, noise, runs_away

MOST_RESTARTS = 50
FAR = 1e6  # times the start's size: time to ask whether the run will ever turn back
NO_MINIMUM = (
    "Did not converge: the function has no minimum in this direction, and keeps improving as x "
    "runs off to infinity. Add bounds, constraints or a penalty, or check the function's sign."
)
NOT_A_MINIMUM = (
    "the gradient vanishes here, but there are better points nearby, as at a saddle. Start "
    "elsewhere, or test the gradient with fg.check_gradient"
)
BLOCKED = (
    "no better point was found along the gradient. The function may have a kink here, the "
    "gradient may be wrong (fg.check_gradient tells), or tol may be finer than rounding allows"
)


@dataclass(frozen=True)
class Vetted(Solver):
    """`method`, with each claim to have converged put to the test.

    A method that picks its own steps goes on from the lower point that refutes a claim.
    """

    method: Solver

    def __repr__(self) -> str:
        return repr(self.method)

    @property
    def _max_iter(self) -> int:  # type: ignore[override]
        return self.method._max_iter

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        assert isinstance(problem, FunctionProblem)
        if not (goal.tol or goal.atol):
            return (yield from self._steps(problem, x, goal))
        for _ in range(MOST_RESTARTS):
            outcome = yield from _attempt(problem, self._steps(problem, x, goal), goal)
            if isinstance(outcome, str):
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
    problem: FunctionProblem, steps: Iterates, goal: Goal
) -> Generator[Iterate, None, str | Vector]:
    """Returns why the method gave up, or a better point than the one where it ended."""
    at = start = next(steps)
    yield start
    horizon, reason = FAR * max(np.abs(start.x).max(), 1), None
    while reason is None:
        try:
            at = next(steps)
        except StopIteration as end:
            reason, at = end.value, at._replace(steps=NO_STEPS)
        count = 1 if at.steps is None else len(at.steps)
        ends = reason is not None or (count >= goal.remaining and goal.max_iter is None)
        if not problem.differentiable:
            yield at
            continue
        if ends and at.value <= start.value and reason in (None, STALLED):
            at = _at_rounding_level(problem, at, goal)
        near = at.gap <= goal.allowed(at.value)
        far = np.abs(at.x).max() > horizon or at.value < -1e200
        lower = None
        if near or reason == STALLED:
            lower = lower_point(problem, problem.at(at.x), goal.allowed(at.value))
        if near or far or ends:
            horizon = FAR * max(np.abs(at.x).max(), 1)
            if runs_away(problem, at.x if at.value <= start.value else start.x, near):
                problem.no_minimum, reason, lower = NO_MINIMUM, STALLED, None
        yield at._replace(gap=np.inf) if problem.no_minimum or lower is not None else at
        if lower is not None:
            return lower if near or at.value < start.value or at.gap == np.inf else BLOCKED
    return BLOCKED if reason == STALLED else reason


def _at_rounding_level(problem: FunctionProblem, at: Iterate, goal: Goal) -> Iterate:
    """Where a method can go no further, a gap within the function's own noise is small enough."""
    point = problem.at(at.x)
    if not np.isfinite(point.value):
        return at
    goal.floor = max(goal.floor, noise(problem, point))
    return at._replace(gap=measure_gap(problem, point, goal.allowed(at.value)))

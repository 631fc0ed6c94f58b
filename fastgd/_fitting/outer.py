"""Solves one problem. The outer loop fits the weights in turn with whatever else is estimated: a
parameter of the loss, and the strengths of the terms' own penalties.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.base import gave_up
from .._solvers.driver import Run, solve
from .._solvers.results import Status
from .._types import Vector
from .reml.search import NUDGE
from .spec import Spec

MOST_ROUNDS, SETTLED = 100, 1e-7  # the second is a share of the parameter
FARTHEST = 0.75  # of the way across a bracket
MOST_AHEAD = 10  # times the last change: how far a secant may lead
UNSETTLED = (
    "the strengths of the penalties have not settled, so the model is a fit at strengths that may "
    "not be the best. Use fewer terms, or look for a column that gives y away"
)


class Solved(NamedTuple):
    problem: LinearProblem  # as it was solved, with the loss and the penalty of the last round
    run: Run
    strengths: Vector | None = None


def solve_one(
    spec: Spec, backend: Backend, start: Any = None, callback: Callable[..., Any] | None = None
) -> Solved:
    """It gives no warning, and may run on any thread."""
    if spec.estimated is None and spec.reml is None:
        return _solve(spec, backend, start, callback)
    parameter, why = spec.estimated and _Parameter(spec, backend, start), ""
    for _ in range(MOST_ROUNDS):
        rows, why = spec.estimated.at(backend, parameter.value) if parameter else backend, ""
        if spec.reml is not None:
            problem, x = spec.with_strengths(None).prepare(rows, start)
            strengths, start, is_settled = spec.reml.best(problem, x, spec.per_column.strengths)
            spec, why = spec.with_strengths(strengths), "" if is_settled else UNSETTLED
        solved = _solve(spec, rows, start, callback)
        status = solved.run.ending.status
        is_separated = status is Status.NO_MINIMUM and backend.design.absorbed  # rows must go first
        if status is Status.STOPPED or is_separated or not (parameter and parameter.moves(solved)):
            break
        start, why = solved.run.result.x, f"{spec.estimated.name} has not settled. Give it a value"
    if not (why and solved.run.result.converged):
        return solved
    return solved._replace(run=solved.run.ended(gave_up(Status.UNPROVEN, why)))


class _Parameter:
    """The value of an `Estimated`, from round to round."""

    def __init__(self, spec: Spec, backend: Backend, start: Any) -> None:
        self.estimated, self.reml, self.tol = spec.estimated, spec.reml, max(SETTLED, spec.goal.tol)
        self.value = self.first = null_value(spec, backend)
        self.last = math.nan, math.nan
        self.low, self.high = 0.0, math.inf  # values that have asked to rise, and to fall
        if start is not None:
            own = spec.with_strengths(None)
            problem, x = own.prepare(self.estimated.at(backend, self.value), start)
            self.value = self.estimated.best(problem.backend, x, self.first)

    def moves(self, solved: Solved) -> bool:
        (problem, run, strengths), reml = solved, self.reml
        if reml is not None and reml.is_exact and self.value < math.inf:
            nudged = self.estimated.at(problem.backend, self.value * math.exp(NUDGE))
            tilt = reml.tilt_towards(nudged, problem, run.x, strengths)
            best = self.estimated.restricted(problem.backend, run.x, tilt)
        else:
            best = self.estimated.best(problem.backend, run.x, self.first)
        if math.isclose(best, self.value, rel_tol=self.tol):
            return False
        # The secant method on log(best / value), wherever it leads on in the same direction.
        here = math.log(self.value), math.log(best) - math.log(self.value)
        ahead = (here[0] - self.last[0]) / (self.last[1] - here[1] or math.nan)
        leads_on = 0 < ahead < MOST_AHEAD and abs(here[1]) < 1
        if self.estimated.is_scale and not leads_on and abs(here[1]) < 1 and ahead == ahead:
            # Each change points to the end, however small it is, so the stride may double.
            stride = min(2 * abs(here[0] - self.last[0]), 1) / abs(here[1])
            ahead, leads_on = max(min(ahead, stride) if ahead > 0 else stride, 1), True
        proposed = self.value * math.exp(ahead * here[1]) if leads_on else best
        if self.estimated.is_scale:
            proposed = self._bracketed(proposed, best > self.value)
        self.value, self.last = proposed, here
        return True

    def _bracketed(self, proposed: float, rises: bool) -> float:
        """Under a penalty the rounds may swing to and fro for ever. Bisection ends that."""
        self.low, self.high = (self.value, self.high) if rises else (self.low, self.value)
        if not 0 < self.low * (1 + self.tol / 100) < self.high < math.inf:
            return proposed
        place = math.log(proposed / self.low) / math.log(self.high / self.low)
        is_fair = 0 < place < FARTHEST if rises else 1 - FARTHEST < place < 1
        return proposed if is_fair else math.sqrt(self.low * self.high)


def null_value(spec: Spec, backend: Backend) -> float:
    """The estimated parameter of the model with no columns."""
    problem = spec.at(0, 0).with_strengths(None).problem(backend)
    return spec.estimated.best(backend, problem.null_start())


def _solve(spec: Spec, backend: Backend, start: Any, callback: Any) -> Solved:
    problem, x = spec.prepare(backend, start)
    if spec.firth and not problem.penalty.is_smooth:
        raise ValueError("firth=True takes no infinite penalty_factor. Drop the column.")
    if type(problem.backend) is CpuBackend:
        problem.backend.rows.wants_sums = True
    objective = FirthProblem(problem) if spec.firth else problem
    run = solve(objective, x, spec.solver, spec.goal, callback, spec.verbose)
    return Solved(problem, run, spec.per_column.strengths)

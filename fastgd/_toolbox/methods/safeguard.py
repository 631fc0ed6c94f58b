"""Holds a method on a `Function` to account: a flat spot need not be a minimum."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._kernels import kernels
from ..._solvers.base import (
    DEFAULT_TOL,
    NO_STEPS,
    STALLED,
    Ending,
    Goal,
    Iterate,
    Iterates,
    Solver,
    Stopping,
    gave_up,
)
from ..._solvers.certificate import certify
from ..._solvers.certificate.base import UNPROVEN
from ..._solvers.methods.lbfgs import LBFGS, SOON_OVERDUE, Proofs, lbfgs
from ..._solvers.methods.newton import Newton, exact_newton, newton
from ..._solvers.preconditioners.adaptive import Preconditioner
from ..._solvers.results import Status
from ..._solvers.strategies.auto import Auto
from ..._types import Vector
from ..certificate.probes import BOTTOMLESS, ESCAPED, has_kink, lower_point, noise, runs_away
from ..functions.problem import FunctionProblem
from . import few_calls

MOST_RESTARTS = 50
STRAYED = 1e6  # times the start's size: time to ask whether the run will ever turn back
LONG = 200  # iterations, after which a run that still moves outwards is looked into
IDLE = 50  # iterations with no new lowest value, which no line search should need
RUNS_OFF = (
    "the function has no {} in this direction, and keeps improving as x runs off to infinity. Add "
    "bounds, constraints or a penalty, or check the choice of fg.minimize or fg.maximize"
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


def unbounded(goal: Goal, reason: str = RUNS_OFF) -> Ending:
    return gave_up(Status.NO_MINIMUM, reason.format("minimum" if goal.sign > 0 else "maximum"))


@dataclass(frozen=True, repr=False)
class OuterSolver(Solver):
    """A loop around the `method` that the user chose, whose name and limit it goes by."""

    method: Solver

    _longest_batch = IDLE

    def __repr__(self) -> str:
        return repr(self.method)

    @property
    def _max_iter(self) -> int:  # type: ignore[override]
        return self.method._max_iter


@dataclass(frozen=True, repr=False)
class Safeguarded(OuterSolver):
    """`method`, with each claim to have converged put to three tests: there is no lower point
    nearby, no way out to infinity, and no kink.

    A method that picks its own steps goes on from the lower point that refutes a claim.
    """

    is_smooth: bool = False  # known to be, so that a sharp bend is no kink

    def _iterates(self, problem: FunctionProblem, x: Vector, stop: Stopping) -> Iterates:
        if stop.goal.is_exhaustive or not problem.differentiable:
            return (yield from self._steps(problem, x, stop))
        may_choose = isinstance(self.method, Auto) and not problem.f._has_hessian
        if may_choose and few_calls.suits(problem, stop):
            x = yield from few_calls.by_lbfgs(problem, x, stop)
        for _ in range(MOST_RESTARTS if self.method._own_coordinates else 1):
            outcome = yield from self._attempt(problem, x, stop)
            if isinstance(outcome, Ending):
                return outcome
            x = outcome
        return NOT_A_MINIMUM

    def _steps(self, problem: FunctionProblem, x: Vector, stop: Stopping) -> Iterates:
        """The method, without what it has for linear models alone."""
        if isinstance(self.method, Auto) and problem.has_cheap_hessian:
            return exact_newton(problem, x, stop, polish=stop.goal.tol <= DEFAULT_TOL)
        if isinstance(self.method, (Auto, LBFGS)):
            proofs = Proofs(problem, stop, SOON_OVERDUE)
            return lbfgs(problem, x, stop, partial(Preconditioner, problem), proofs)
        steps = newton if isinstance(self.method, Newton) else self.method._iterates
        return steps(problem, x, stop)

    def _attempt(
        self, problem: FunctionProblem, x: Vector, stop: Stopping
    ) -> Generator[Iterate, None, Ending | Vector]:
        """Returns why the method gave up, or a better point than the one where it ended."""
        steps = self._steps(problem, x, stop)
        yield (start := next(steps))
        at, drift, ending = start, _Drift(start), None
        while ending is None:
            try:
                at = next(steps)
            except StopIteration as end:
                ending, at = end.value, at._replace(steps=NO_STEPS)
            count = 1 if at.steps is None else len(at.steps)
            strays = drift.strays(at, count)
            if ending is None and drift.is_idle and self.method._own_coordinates:
                ending = STALLED
            is_last = ending is not None or (count >= stop.remaining and stop.goal.max_iter is None)
            if is_last and ending in (None, STALLED):
                at = _at_rounding_level(problem, at, stop)

            allowed, lower = stop.allowed_at(at), None
            if (is_claimed := at.certificate.gap <= allowed) or ending is STALLED:
                lower = lower_point(problem, problem.at(at.x), allowed)
            if _escapes(problem, start, at, is_claimed, is_claimed or strays or is_last):
                yield at._replace(certificate=UNPROVEN, ending=(ending := unbounded(stop.goal)))
            elif lower is not None:
                yield (at := at._replace(certificate=UNPROVEN))
                if not drift.is_idle:
                    return lower
            elif is_claimed and not self.is_smooth and _is_creased(problem, at):
                yield at._replace(certificate=UNPROVEN)
                return BLOCKED
            else:
                yield at
        return BLOCKED if ending is STALLED else ending


def _escapes(
    problem: FunctionProblem, start: Iterate, at: Iterate, is_claimed: bool, may_scout: bool
) -> bool:
    """Whether F falls for ever, from the lower of the two points."""
    x = at.x if at.value <= start.value else start.x
    has_escaped = np.abs(x).max() > ESCAPED * max(np.abs(start.x).max(), 1)
    return has_escaped or (may_scout and runs_away(problem, x, is_claimed))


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
        if size < self.size * (2 if self.n_iter >= self.due else STRAYED) and at.value > BOTTOMLESS:
            return False
        self.size, self.due = size, 2 * self.n_iter + LONG
        return True


def _at_rounding_level(problem: FunctionProblem, at: Iterate, stop: Stopping) -> Iterate:
    """Where a method can go no further, a gap within the function's own noise is small enough."""
    point = problem.at(at.x)
    if not np.isfinite(point.value):
        return at
    level = noise(problem, point)
    certificate = certify(problem, point, max(stop.allowed(at.value), level))
    return at._replace(certificate=certificate._replace(noise=level))

"""Runs a solver: stopping, history, progress, callbacks and warnings."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from .._diagnostics.existence import why_no_minimum
from .._kernels import kernels
from .._problem.base import ABOUT_ZERO, Problem
from .._problem.linear import LinearProblem
from .._storage import stored
from .._types import Vector
from .._warnings import SeparationWarning, warn
from .base import STALLED, Ending, Goal, Iterate, Solver, Stopping, gave_up
from .certificate import certify
from .certificate.base import Certificate
from .results import History, Result, Status

COLLAPSED = 1e-4  # of |F| at the start: a run that gets so low may have no minimum
CONVERGED = Ending(Status.CONVERGED, "Converged.", is_expected=True)
CALLED_OFF = Ending(Status.STOPPED, "Stopped by the callback.", is_expected=True)
RAN_ALL = Ending(Status.MAX_ITER, "Ran all max_iter iterations, as tol=0 asks.", is_expected=True)


@stored
class Progress(NamedTuple):
    """What a callback is given after each iteration."""

    x: Vector
    value: float
    gap: float
    n_iter: int
    n_passes: float


Callback = Callable[[Progress], object]


class Run(NamedTuple):
    result: Result
    x: Vector  # in the problem's coordinates
    certificate: Certificate
    ending: Ending

    def ended(self, ending: Ending) -> Run:
        """The same run, with a better account of why it fell short."""
        result = replace(self.result, message=ending.message, status=ending.status)
        return self._replace(result=result, ending=ending)

    def warn_if_short(self) -> None:
        if not self.ending.is_expected:
            from sklearn.exceptions import ConvergenceWarning

            warn(self.result.message, self.ending.category or ConvergenceWarning)


@np.errstate(all="ignore")
def solve(
    problem: Problem,
    x: Vector,
    solver: Solver,
    goal: Goal,
    callback: Callback | None = None,
    verbose: int = 0,
) -> Run:
    """Run from x, given in the problem's coordinates. Gives no warning."""
    problem, unit = problem.normalised()
    goal = goal if unit == 1 else goal._replace(atol=goal.atol / unit)
    stop = Stopping(problem, goal, solver._max_iter, 1 if callback else solver._longest_batch)
    log = kernels.Log(problem.tally, problem.rows_per_pass, goal.sign * unit, stop.recorded)
    iterates = solver._iterates(problem, problem.penalty.project(x), stop)
    if not verbose:
        return _run(problem, iterates, stop, log, repr(solver), callback)
    from tqdm.auto import tqdm

    with tqdm(desc=repr(solver), total=goal.max_iter) as bar:

        def show(state: Progress) -> None:
            bar.set_postfix(objective=f"{state.value:.9g}", gap=f"{state.gap:.1e}", refresh=False)
            bar.update(state.n_iter - bar.n)

        return _run(problem, iterates, stop, log, repr(solver), callback, show)


@np.errstate(all="ignore")
def judge(problem: Problem, steps: Sequence[Iterate], goal: Goal, name: str) -> Run:
    """The outcome of steps that have been taken already, of which the first is the start."""
    stop = Stopping(problem, goal, len(steps), 1)
    log = kernels.Log(problem.tally, problem.rows_per_pass, goal.sign, stop.recorded)
    return _run(problem, iter(steps), stop, log, name)


def _run(
    problem: Problem,
    iterates: Iterator[Iterate],
    stop: Stopping,
    log: kernels.Log,
    name: str,
    callback: Callback | None = None,
    show: Callback | None = None,
) -> Run:
    goal, limit, doubts, ending = stop.goal, stop.remaining, 0, None
    at, exhaustive = next(iterates), goal.is_exhaustive
    start_value = _checked_start(problem, at.value)
    stop.floor = 0.0 if exhaustive else problem.least_gap(goal.tol, start_value)
    while ending is None:
        before = log.n_iter
        if at.steps is None:
            log.add(at.value, at.x)
        else:
            log.extend(at.steps)
        stop.remaining = limit - log.n_iter
        called_off = (
            callback and log.n_iter > max(before, 0) and callback(_progress(problem, log, at))
        )
        if show:
            show(_progress(problem, log, at))
        if goal.proof and not exhaustive and (at.doubt or at.value < COLLAPSED * start_value):
            doubts += 1  # the search is costly, so it is made at the 1st, 2nd, 4th, 8th, ... doubt
            if doubts.bit_count() == 1 and (ending := no_minimum(problem, at.x)):
                break
        if at.ending:
            ending = at.ending
        elif at.certificate.gap <= stop.allowed_at(at) and not exhaustive:
            ending = CONVERGED
        elif called_off:
            ending = CALLED_OFF
        elif stop.remaining <= 0:
            ending = RAN_ALL if exhaustive else _out_of_iterations(limit, at, stop, log, name)
        else:
            try:
                at = next(iterates)
            except StopIteration as end:
                ending = end.value or STALLED
    if exhaustive and ending is STALLED:  # a fixed point: every further iteration stays there
        log.add(at.value, at.x, stop.remaining)
        ending = RAN_ALL
    if problem.has_dual and goal.proof:
        at, ending = _last_word(cast(LinearProblem, problem), at, ending, goal, start_value)
    return Run(_result(problem, name, log, at, ending), at.x, at.certificate, ending)


def _result(problem: Problem, name: str, log: kernels.Log, at: Iterate, ending: Ending) -> Result:
    (x, value, gap, n_iter, n_passes), converged = _progress(problem, log, at), ending is CONVERGED
    values, passes, seconds, entries = log.columns()
    path = np.array([*map(problem.to_user, np.column_stack(entries))]) if entries else None
    return Result(
        x, value, gap, converged, ending.message, n_iter, n_passes, converged and problem.convex,
        History(values, passes, seconds, path), name, [], ending.status,
    )  # fmt: skip


def _progress(problem: Problem, log: kernels.Log, at: Iterate) -> Progress:
    value, gap = float(log.unit * at.value), float(abs(log.unit) * at.certificate.gap)
    return Progress(problem.to_user(at.x).copy(), value, gap, log.n_iter, log.n_passes)


def _checked_start(problem: Problem, value: float) -> float:
    if not math.isfinite(value):
        problem.check_values()
        raise ValueError(
            "The objective is not finite at the start. Choose an x0 inside its domain, or rescale "
            "values that overflow."
        )
    return abs(value)


def no_minimum(problem: Problem, x: Vector, thorough: bool = False) -> Ending | None:
    why = problem.has_dual and why_no_minimum(cast(LinearProblem, problem), x, thorough)
    return gave_up(Status.NO_MINIMUM, why, SeparationWarning) if why else None


def _out_of_iterations(
    limit: int, at: Iterate, stop: Stopping, log: kernels.Log, name: str
) -> Ending:
    gap, allowed = (abs(log.unit) * each for each in (at.certificate.gap, stop.allowed_at(at)))
    with_gap = f" with a gap of {gap:.1e}" if math.isfinite(gap) else ""
    return gave_up(
        Status.MAX_ITER,
        f"stopped at max_iter={limit}{with_gap}, where tol allows {allowed:.1e}. Raise max_iter"
        + (", or loosen tol" if name == "auto" else ", loosen tol, or use solver='auto'"),
    )


def _last_word(
    problem: LinearProblem, at: Iterate, ending: Ending, goal: Goal, start_value: float
) -> tuple[Iterate, Ending]:
    """Looks for separation where there is cause to, and says what kept a fit from its proof."""
    is_healthy = ending is CONVERGED and not at.certificate.is_degenerate
    if is_healthy or ending in (CALLED_OFF, RAN_ALL) or ending.status is Status.NO_MINIMUM:
        return at, ending
    ending = no_minimum(problem, at.x) or ending
    if ending.status not in (Status.MAX_ITER, Status.UNPROVEN):
        return at, ending
    is_exact = at.value <= problem.far_resolution(at.x)
    if is_exact or at.value < ABOUT_ZERO * start_value:
        # Beside F at a wild start any minimum would pass for zero, so the null model caps it.
        scale = min(start_value, problem.value(problem.penalty.project(problem.null_start())))
        floor = ABOUT_ZERO * scale * (goal.tol if problem.differentiable else 1)
        if is_exact:
            floor = max(floor, goal.tol * scale)
        if at.certificate.gap > floor >= at.value:
            at = at._replace(certificate=certify(problem, problem.at(at.x), floor))
        if at.certificate.gap <= floor:
            return at, CONVERGED
    if len(columns := at.certificate.columns):
        message = (
            f"{ending.message} float64 has too few digits for X's "
            f"{problem.backend.design.listed(columns)}: centre columns that lie far from zero, and "
            "replace one of two that are nearly equal by their difference."
        )
        ending = ending._replace(message=message)
    return at, ending

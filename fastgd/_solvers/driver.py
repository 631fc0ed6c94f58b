"""Runs a solver: stopping, history, progress, callbacks and warnings."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._diagnostics.separation import SEPARATED
from .._kernels import kernels
from .._problem.base import Problem
from .._problem.linear import LinearProblem
from .._types import Matrix, Vector
from .._warnings import SeparationWarning, warn
from .base import FLOOR, STALLED, Goal, Iterate, Solver
from .result import History, Result

CONVERGED = "Converged."
CALLED_OFF = "Stopped by the callback."
RAN_ALL = "Ran all max_iter iterations, as tol=0 asks."
SEARCHED = "Searched the whole grid. The minimum may lie between its points."


class Progress(NamedTuple):
    """What a callback is given after each iteration."""

    x: Vector
    value: float
    gap: float
    n_iter: int
    n_passes: float


Callback = Callable[[Progress], object]


class Uphill(Goal):
    """The goal of a run on −f, whose progress is shown in values of f."""


class _Log:
    """Rows of F, rows read, the time and, for small problems, x."""

    def __init__(self, problem: Problem, recorded: int) -> None:
        self.problem, self.recorded = problem, recorded
        self.start = np.array([0.0, problem.tally.rows, kernels.clock()])
        self.pieces: list[Matrix | list[list[float]]] = []
        self.n_iter = -1

    @property
    def n_passes(self) -> float:
        return float(self.problem.tally.rows - self.start[1]) / self.problem.rows_per_pass

    def row(self, at: Iterate) -> list[float]:
        return [at.value, self.problem.tally.rows, kernels.clock(), *at.x[: self.recorded]]

    def add(self, steps: Matrix | list[list[float]]) -> None:
        if len(steps):
            self.pieces.append(steps)
            self.n_iter += len(steps)

    def history(self) -> History:
        table = np.concatenate(self.pieces)
        value, rows, seconds = (table[:, :3] - self.start).T.copy()
        path = np.array([self.problem.to_user(x) for x in table[:, 3:]]) if self.recorded else None
        return History(value, rows / self.problem.rows_per_pass, seconds, path)


def solve(
    problem: Problem,
    x: Vector,
    solver: Solver,
    goal: Goal,
    callback: Callback | None = None,
    verbose: int = 0,
) -> Result:
    """Run from x, given in the user's coordinates as the result is. Gives no warning."""
    limit = solver._max_iter if goal.max_iter is None else goal.max_iter
    goal = replace(goal, remaining=limit, recorded=problem.size if problem.size <= 2 else 0)
    if callback is not None:
        goal.longest_batch = 1
    if verbose:
        from tqdm.auto import tqdm

        with tqdm(desc=repr(solver), total=goal.max_iter) as bar:

            def show(state: Progress) -> None:
                bar.set_postfix(
                    objective=f"{state.value:.9g}", gap=f"{state.gap:.1e}", refresh=False
                )
                bar.update(state.n_iter - bar.n)

            return _run(problem, x, solver, goal, callback, show)
    return _run(problem, x, solver, goal, callback, None)


def _run(
    problem: Problem,
    x: Vector,
    solver: Solver,
    goal: Goal,
    callback: Callback | None,
    show: Callback | None,
) -> Result:
    log, limit, doubts = _Log(problem, goal.recorded), goal.remaining, 0
    exhaustive = goal.tol == 0 and goal.atol == 0
    message = no_minimum = None
    sign = -1 if isinstance(goal, Uphill) else 1
    floor_is_checked = exhaustive
    iterates = solver._iterates(problem, problem.from_user(problem.clip(x)), goal)
    with closing(iterates), np.errstate(all="ignore"):
        at = next(iterates)
        start_value = _checked_start(problem, at.value)
        if not exhaustive:
            goal.floor = _floor(problem, goal, start_value)
        while message is None:
            before = log.n_iter
            log.add([log.row(at)] if at.steps is None else at.steps)
            goal.remaining = limit - log.n_iter
            called_off: object = False
            if callback or show:
                shown = problem.to_user(at.x).copy(), sign * at.value, at.gap
                state = Progress(*shown, log.n_iter, log.n_passes)
                called_off = callback and log.n_iter > max(before, 0) and callback(state)
                if show:
                    show(state)
            if not exhaustive and (at.doubt or abs(at.value) < 1e-4 * abs(start_value)):
                doubts += 1
                if goal.proof and doubts.bit_count() == 1:
                    no_minimum = problem.why_no_minimum(at.x)
            if not floor_is_checked and goal.tol * abs(at.value) < goal.floor:
                floor_is_checked = True
                goal.floor = _checked_floor(problem, goal, x, start_value)
            if no_minimum or (at.gap <= goal.allowed(at.value) and not exhaustive):
                message = no_minimum or CONVERGED
            elif called_off:
                message = CALLED_OFF
            elif goal.remaining <= 0:
                message = RAN_ALL if exhaustive else _out_of_iterations(limit, at, goal)
            else:
                try:
                    at = next(iterates)
                except StopIteration as end:
                    message = _gave_up(end.value, log, at, goal, exhaustive)
    unexplained = not no_minimum and message not in (CALLED_OFF, RAN_ALL)
    if goal.proof and unexplained and (problem.suspect or message != CONVERGED):
        message = problem.why_no_minimum(at.x) or message
    converged = message == CONVERGED
    return Result(
        problem.to_user(at.x), float(at.value), float(at.gap), converged, message, log.n_iter,
        log.n_passes, converged and problem.convex, log.history(), repr(solver),
    )  # fmt: skip


def _checked_start(problem: Problem, value: float) -> float:
    if not math.isfinite(value):
        problem.check_values()
        raise ValueError(
            "The objective is not finite at the start. Choose an x0 inside its domain, or rescale "
            "values that overflow."
        )
    return value


def _floor(problem: Problem, goal: Goal, scale: float) -> float:
    scale = abs(scale) if isinstance(problem, LinearProblem) else min(abs(scale), 1.0)
    return max(goal.tol * FLOOR * scale, problem.resolution())


def _checked_floor(problem: Problem, goal: Goal, start: Vector, start_value: float) -> float:
    """Beside F at a wild start, any minimum would pass for zero. So F(0) caps the floor."""
    if not isinstance(problem, LinearProblem) or not problem.weights(start).any():
        return goal.floor
    return _floor(problem, goal, min(start_value, problem.at(np.zeros(problem.size)).value))


def _out_of_iterations(limit: int, at: Iterate, goal: Goal) -> str:
    gap = f" with a gap of {at.gap:.1e}" if math.isfinite(at.gap) else ""
    return (
        f"Did not converge: stopped at max_iter={limit}{gap}, where tol allows "
        f"{goal.allowed(at.value):.1e}. Raise max_iter, loosen tol, or use solver='auto'."
    )


def _gave_up(reason: str, log: _Log, at: Iterate, goal: Goal, exhaustive: bool) -> str:
    if exhaustive and reason == STALLED:  # a fixed point: every further iteration stays there
        log.add(np.tile(log.row(at), (goal.remaining, 1)))
        return RAN_ALL
    return reason if reason == SEARCHED else f"Did not converge: {reason}."


def warn_if_short(result: Result) -> None:
    if result.message.startswith(SEPARATED):
        warn(result.message, SeparationWarning)
    elif result.message not in (CONVERGED, CALLED_OFF, RAN_ALL, SEARCHED):
        from sklearn.exceptions import ConvergenceWarning

        warn(result.message, ConvergenceWarning)

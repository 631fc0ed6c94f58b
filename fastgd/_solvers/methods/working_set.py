"""Solves a wide L1 problem on the few columns that matter, and checks the rest in one pass."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._problem.base import Point
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector
from ..base import STALLED, Goal, Iterate, Iterates, Solver
from ..driver import solve

FEWEST = 64  # columns that a round may add
DEAR = 0.1  # of a whole pass: a working set that costs so much may as well be a large one
NEARLY = 0.9  # of its L1 weight: a slope this large is likely to pass it
ROUGH, FAIR = 1e-2, 1e-5  # estimated gaps: while the set grows, and before a costly proof


def wants_working_sets(problem: LinearProblem) -> bool:
    if problem.l1 is None or problem.is_part or problem.sums.data.n_columns <= FEWEST:
        return False
    return problem.sums.hessian_cost > 4 * problem.sums.pass_cost or problem.size > 500


def pressure(problem: LinearProblem, point: Point) -> Vector:
    """For each column, its slope over its L1 weight: above 1, its weights should not be zero."""
    return np.where(problem.weights(point.x).any(axis=0), np.inf, problem.loads(point.gradient))


def choose_columns(problem: LinearProblem, ratio: Vector, share: float) -> Mask:
    """The columns in use, and those under most pressure. `share` is the last set's cost."""
    chosen, used = ratio > NEARLY, int(np.count_nonzero(ratio == np.inf))
    # With few rows for each column, a larger set would make a much harder problem.
    growth = 10 if share > DEAR and problem.sums.n_rows > 20 * used else 2
    most = max(growth * used, FEWEST)
    if np.count_nonzero(chosen) > most:
        chosen = np.zeros_like(chosen)
        chosen[np.argpartition(ratio, -most)[-most:]] = True
    chosen[ratio.argmax()] = True
    return chosen


def on_working_sets(problem: LinearProblem, x: Vector, goal: Goal, inner: Solver) -> Iterates:
    """An iteration solves the problem on one working set, roughly while columns are left out."""
    point = problem.at(x)
    yield Iterate(point.x, point.value)
    if not np.isfinite(point.gradient).all():
        problem.check_values()
    ratio, chosen, accuracy, share = pressure(problem, point), None, ROUGH, 0.0
    while True:
        if chosen is None or (ratio[~chosen] > 1).any():
            wanted = choose_columns(problem, ratio, share)
            # Near the end nothing is dropped, so that the sets cannot cycle.
            chosen = wanted if accuracy or chosen is None else wanted | chosen
            part, entries = problem.take_columns(np.flatnonzero(chosen))
        if accuracy < ROUGH or not (ratio[~chosen] > 1).any():
            accuracy = FAIR if accuracy == ROUGH and share > DEAR and goal.tol < FAIR else 0.0
        aim = Goal(goal.tol, goal.allowed(0)) if goal.allowed(point.value) else Goal(1e-14)
        if accuracy:
            aim = replace(aim, tol=max(aim.tol, accuracy), proof=False)
        rows_before = problem.tally.rows
        result = solve(part, point.x[entries], inner, aim)
        share = part.sums.pass_cost / problem.sums.pass_cost
        problem.tally.rows = rows_before + share * (problem.tally.rows - rows_before)
        problem.suspect |= part.suspect
        x = np.zeros(problem.size)
        x[entries] = result.x
        point = problem.at(x)
        ratio = pressure(problem, point)
        complete = not accuracy and not (ratio[~chosen] > 1).any()
        yield Iterate(point.x, point.value, result.gap if complete else np.inf)
        if complete:
            return STALLED

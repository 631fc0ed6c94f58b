"""Solves a wide L1 problem on the few columns that matter, and checks the rest in one pass."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._objectives.linear_problem import LinearProblem
from .._objectives.problem import Point
from .._types import Mask, Vector
from .base import STALLED, Goal, Iterate, Iterates, Solver
from .driver import solve

FEWEST = 64  # columns that a round may add
NEARLY = 0.9  # of its L1 weight: a slope this large is likely to pass it


def wants_working_sets(problem: LinearProblem) -> bool:
    if problem.l1 is None or problem.is_part or problem.sums.data.n_columns <= FEWEST:
        return False
    return problem.sums.hessian_cost > 4 * problem.sums.pass_cost or problem.size > 500


def pressure(problem: LinearProblem, point: Point) -> Vector:
    """For each column, its slope over its L1 weight: above 1, its weights should not be zero."""
    return np.where(problem.weights(point.x).any(axis=0), np.inf, problem.loads(point.gradient))


def choose_columns(ratio: Vector, threshold: float = NEARLY) -> Mask:
    """The columns in use, and as many again of those under most pressure."""
    chosen = ratio > threshold
    most = max(2 * int(np.count_nonzero(ratio == np.inf)), FEWEST)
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
    ratio, chosen, rough = pressure(problem, point), None, True
    while True:
        wanted = choose_columns(ratio)
        if chosen is None or (ratio[~chosen] > 1).any():
            # Near the end nothing is dropped, so that the sets cannot cycle.
            chosen = wanted if rough or chosen is None else wanted | chosen
            part, entries = problem.take_columns(np.flatnonzero(chosen))
        rough = rough and bool((ratio[~chosen] > 1).any())
        aim = Goal(goal.tol, goal.allowed(0)) if goal.allowed(point.value) else Goal(1e-14)
        if rough:
            aim = replace(aim, tol=max(aim.tol, 1e-2), proof=False)
        rows_before = problem.tally.rows
        result = solve(part, point.x[entries], inner, aim)
        share = part.sums.pass_cost / problem.sums.pass_cost
        problem.tally.rows = rows_before + share * (problem.tally.rows - rows_before)
        problem.suspect |= part.suspect
        x = np.zeros(problem.size)
        x[entries] = result.x
        point = problem.at(x)
        ratio = pressure(problem, point)
        complete = not rough and not (ratio[~chosen] > 1).any()
        yield Iterate(point.x, point.value, result.gap if complete else np.inf)
        if complete:
            return STALLED

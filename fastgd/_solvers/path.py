"""Solves one problem at a falling sequence of penalties."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._objectives.linear_problem import LinearProblem
from .._types import Vector
from .base import Goal, Solver
from .driver import CONVERGED, RAN_ALL, solve


class PathPoint(NamedTuple):
    x: Vector  # in the user's coordinates
    failure: str | None  # why the fit stopped short


def solve_path(
    unit: LinearProblem, alphas: Iterable[float], start: Vector, solver: Solver, goal: Goal
) -> Iterator[PathPoint]:
    """`unit` has the penalty of alpha = 1. Gives no warning."""
    x = start
    for alpha in alphas:
        result = solve(unit.with_penalty(alpha), x, solver, goal)
        x = result.x
        yield PathPoint(x, None if result.message in (CONVERGED, RAN_ALL) else result.message)

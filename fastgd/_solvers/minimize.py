"""The public entry to the solvers."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks
from .._objectives.function import Function
from .auto import Auto
from .base import DEFAULT_TOL, Goal, Solver
from .descent import GradientDescent
from .driver import Callback, solve, warn_if_short
from .lbfgs import LBFGS
from .newton import Newton
from .result import Result

SOLVERS: dict[str, type[Solver]] = {
    "auto": Auto,
    "gd": GradientDescent,
    "lbfgs": LBFGS,
    "newton": Newton,
}


def as_solver(solver: Any) -> Solver:
    if isinstance(solver, Solver):
        return solver
    return SOLVERS[_checks.choice("solver", solver, SOLVERS)]()


def checked_goal(tol: Any, atol: Any, max_iter: Any, random_state: Any) -> Goal:
    limit = None if max_iter is None else _checks.integer("max_iter", max_iter)
    return Goal(_checks.number("tol", tol), _checks.number("atol", atol), limit, random_state)


def minimize(
    f: Function,
    x0: Any = None,
    *,
    solver: str | Solver = "auto",
    tol: float = DEFAULT_TOL,
    atol: float = 0.0,
    max_iter: int | None = None,
    bounds: Any = None,
    callback: Callback | None = None,
    random_state: Any = None,
    verbose: int = 0,
) -> Result:
    """Find the minimum of a function."""
    method, goal = as_solver(solver), checked_goal(tol, atol, max_iter, random_state)
    x = np.zeros(f._size or 0) if x0 is None else f._vector(x0, "x0")
    problem = f._problem(len(x), bounds, method._own_coordinates)
    result = solve(problem, x, method, goal, callback, verbose)
    warn_if_short(result)
    return result

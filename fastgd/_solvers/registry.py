"""From a user's arguments to a solver and a goal."""

from typing import Any

from .. import _checks
from .base import Goal, Solver
from .methods.accelerated import Accelerated
from .methods.descent import GradientDescent
from .methods.grid import GridSearch
from .methods.lbfgs import LBFGS
from .methods.newton import Newton
from .methods.sgd import SGD
from .strategies.auto import Auto

SOLVERS: dict[str, Solver] = {
    "auto": Auto(),
    "gd": GradientDescent(),
    "accelerated": Accelerated(),
    "sgd": SGD(),
    "lbfgs": LBFGS(),
    "newton": Newton(),
    "grid": GridSearch(),
}


def as_solver(solver: Any) -> Solver:
    if not isinstance(solver, str) and isinstance(solver, Solver):
        return solver
    return SOLVERS[_checks.choice("solver", solver, SOLVERS)]


def checked_goal(tol: Any, atol: Any, max_iter: Any, random_state: Any) -> Goal:
    limit = None if max_iter is None else _checks.integer("max_iter", max_iter)
    return Goal(_checks.number("tol", tol), _checks.number("atol", atol), limit, random_state)

"""Solves one problem. The outer loop fits an `Estimated` parameter and the weights in turn."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backends.base import Backend
from .._problem.firth import FirthProblem
from .._problem.linear import LinearProblem
from .._solvers.base import gave_up
from .._solvers.driver import Run, solve
from .._solvers.results import Status
from .spec import Spec

MOST_ROUNDS, SETTLED = 100, 1e-7  # the second is a share of the parameter
MOST_AHEAD = 10  # times the last change: how far a secant may lead


class Solved(NamedTuple):
    problem: LinearProblem  # as it was solved, with the loss of the last round
    run: Run


def solve_one(
    spec: Spec, backend: Backend, start: Any = None, callback: Callable[..., Any] | None = None
) -> Solved:
    """It gives no warning, and may run on any thread."""
    if (parameter := spec.estimated) is None:
        return _solve(spec, backend, start, callback)
    value = first = null_value(spec, backend)
    if start is not None:
        problem, x = spec.prepare(parameter.at(backend, value), start)
        value = parameter.best(problem.backend, x, first)
    last = math.nan, math.nan
    for _ in range(MOST_ROUNDS):
        problem, run = solved = _solve(spec, parameter.at(backend, value), start, callback)
        is_cut_short = run.ending.status is Status.NO_MINIMUM and backend.design.absorbed
        if run.ending.status is Status.STOPPED or is_cut_short:  # the separated rows must go first
            return solved
        best, start = parameter.best(problem.backend, run.x, first), run.result.x
        if math.isclose(best, value, rel_tol=max(SETTLED, spec.goal.tol)):
            return solved
        # The secant method on log(best / value), wherever it leads on in the same direction.
        here = math.log(value), math.log(best) - math.log(value)
        ahead = (here[0] - last[0]) / (last[1] - here[1] or math.nan)
        value, last = (
            value * math.exp(ahead * here[1])
            if 0 < ahead < MOST_AHEAD and abs(here[1]) < 1
            else best,
            here,
        )
    unsettled = gave_up(Status.UNPROVEN, f"{parameter.name} has not settled. Give it a value")
    return Solved(problem, run.ended(unsettled) if run.result.converged else run)


def null_value(spec: Spec, backend: Backend) -> float:
    """The estimated parameter of the model with no columns."""
    problem = spec.at(0, 0).problem(backend)
    return spec.estimated.best(backend, problem.null_start())


def _solve(spec: Spec, backend: Backend, start: Any, callback: Any) -> Solved:
    problem, x = spec.prepare(backend, start)
    if spec.firth and not problem.penalty.is_smooth:
        raise ValueError("firth=True takes no infinite penalty_factor. Drop the column.")
    objective = FirthProblem(problem) if spec.firth else problem
    return Solved(problem, solve(objective, x, spec.solver, spec.goal, callback, spec.verbose))

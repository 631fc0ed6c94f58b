"""A piecewise-linear loss under L1, solved on the few columns that its dual point asks for."""

import numpy as np

from ..._problem.base import NO_GRADIENT, Point
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import STALLED, Iterate, Iterates, Solver, Stopping
from ..certificate import certify
from ..certificate.base import WorkingSet
from ..driver import solve
from .working_set import choose_columns, violations

FEWEST_COLUMNS = (
    150  # with fewer, a second run of the interior-point method costs more than it saves
)
MOST_SHARE = 0.6  # of the columns: a larger set may as well be all
DROPPING_ROUNDS = 8  # after these no column leaves, so that the sets cannot cycle


def suits_generation(problem: LinearProblem) -> bool:
    is_wide = problem.backend.n_columns > FEWEST_COLUMNS and problem.backend.has_rows
    return is_wide and problem.penalty.l1 is not None and problem.whole is None


def by_column_generation(
    problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver
) -> Iterates:
    """An iteration finds the exact minimum on one set of columns."""
    start = problem.at(x)
    yield Iterate(x, start.value)
    if not np.isfinite(start.gradient).all():
        problem.check_values()
    ratio, chosen = violations(problem, x, start.gradient), np.zeros(0, bool)
    for count in range(problem.size):
        wanted = choose_columns(problem, ratio, 0.0)
        chosen = wanted | chosen if count > DROPPING_ROUNDS else wanted
        columns = np.flatnonzero(chosen)
        if chosen.mean() > MOST_SHARE or not problem.backend.can_take(columns):
            break
        part, entries = problem.take_columns(columns)
        run = solve(part, x[entries], inner, stop.goal._replace(max_iter=None))
        x = np.zeros(problem.size)
        x[entries] = run.x
        point, evidence = (
            Point(x, run.result.value, NO_GRADIENT),
            WorkingSet(run.certificate, part, entries),
        )
        certificate = certify(problem, point, stop.allowed(point.value), evidence)
        yield Iterate(x, point.value, certificate._replace(columns=columns[certificate.columns]))
        if certificate.slopes is None:
            break
        if not ((ratio := violations(problem, x, certificate.slopes))[~chosen] > 1).any():
            break
    return STALLED

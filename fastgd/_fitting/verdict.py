"""Reviews a finished fit, and finds whatever its user should know."""

from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._backends.base import Backend
from .._diagnostics.collinearity import Dependence, find_dependence, shortest, unpenalised
from .._problem.linear import LinearProblem
from .._solvers.driver import CALLED_OFF, RAN_ALL, Run, no_minimum
from .._solvers.results import Result, Status
from .._warnings import CollinearityWarning, Finding

# How far F may rise, as a share of itself and of its resolution, for the shortest weights.
RISE, RESOLUTIONS = 1e-13, 1e6
SHORTEST = "the shortest that fit"


def review(problem: LinearProblem, run: Run, may_separate: bool) -> tuple[Result, list[Finding]]:
    """The result to keep. A healthy fit is passed without reading its data."""
    if run.ending in (CALLED_OFF, RAN_ALL):
        return run.result, []
    if may_separate and run.ending.status not in (Status.CONVERGED, Status.NO_MINIMUM):
        run = run.ended(no_minimum(problem, run.x, thorough=True) or run.ending)
    short = Finding(run.result.message, run.ending.category or ConvergenceWarning)
    findings = [short] * (not run.ending.is_expected)
    result, backend, is_bounded = run.result, problem.backend, problem.penalty.box[0] is not None
    is_wide = backend.width > backend.n_rows and (
        len(problem.penalty.unheld) > backend.outputs * problem.has_free_intercept
    )
    has_cause = run.certificate.is_degenerate or is_bounded or is_wide
    if not has_cause or result.status is Status.NO_MINIMUM:
        return result, findings
    problem, unit = problem.normalised()
    if (dependence := find_dependence(problem, unpenalised(problem, run.x))) is None:
        return result, findings
    chosen = "one choice among many"
    if problem.quadratic and result.converged:
        least = problem.penalty.project(shortest(backend, run.x, dependence))
        stored = problem.from_user(problem.to_user(least))
        rise = problem.value(stored) - result.value / unit
        if rise <= RISE * result.value / unit + RESOLUTIONS * problem.resolution():
            result, chosen = replace(result, x=problem.to_user(least)), SHORTEST
    return result, [*findings, _finding(backend, dependence, chosen, result.converged)]


def underdetermined(backend: Backend) -> list[Finding]:
    """What to say of the shortest weights that fit, if they outnumber the rows."""
    if backend.width <= backend.n_rows:
        return []
    return [
        _finding(backend, Dependence(np.arange(backend.n_columns), False, None), SHORTEST, True)
    ]


def _finding(backend: Backend, dependence: Dependence, chosen: str, converged: bool) -> Finding:
    right = "Predictions for rows like these are right, but the " if converged else "The "
    told = (
        f"{_describe(backend, dependence)} {right}coefficients are {chosen}. Drop a column of each "
        "dependent set, or penalise them (alpha > 0)."
    )
    return Finding(told, CollinearityWarning)


def _describe(backend: Backend, dependence: Dependence) -> str:
    columns = backend.design.listed(dependence.columns)
    if backend.width > backend.n_rows:
        return f"X has too few rows to determine its {columns}."
    if len(dependence.columns) == 1:
        return f"X's {columns} is constant."
    intercept = ", with the intercept," * dependence.with_intercept
    return f"X's {columns}{intercept} are constant or linearly dependent."

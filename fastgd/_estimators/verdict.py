"""Reviews a finished fit, and warns of whatever its user should know."""

from __future__ import annotations

from dataclasses import replace

from .._diagnostics.collinearity import Dependence, find_dependence, shortest, unpenalised
from .._diagnostics.separation import SEPARATED
from .._problem.linear import LinearProblem
from .._solvers.driver import CALLED_OFF, CONVERGED, RAN_ALL, warn_if_short
from .._solvers.result import Result
from .._warnings import CollinearityWarning, warn


def review(problem: LinearProblem, result: Result, may_separate: bool = True) -> Result:
    """The result to keep. A healthy fit is passed without reading its data."""
    if result.message in (CALLED_OFF, RAN_ALL):
        return result
    x, sums = problem.from_user(result.x), problem.sums
    if may_separate and result.message != CONVERGED and not result.message.startswith(SEPARATED):
        result = replace(result, message=problem.why_no_minimum(x, thorough=True) or result.message)
    warn_if_short(result)
    if not (problem.suspect or problem.lower is not None or sums.width > sums.n_rows):
        return result
    dependence = find_dependence(problem, unpenalised(problem, x))
    if dependence is None or result.message.startswith(SEPARATED):
        return result
    chosen = "one choice among many"
    if problem.quadratic and result.converged:
        short = problem.at(problem.clip(shortest(sums, x, dependence)))
        rounding = 1e-13 * result.value + 1e6 * problem.resolution()
        if short.value <= result.value + rounding:
            result, chosen = replace(result, x=problem.to_user(short.x)), "the shortest that fit"
    warn(
        f"{_describe(problem, dependence)} Predictions for rows like these are right, but the "
        f"coefficients are {chosen}. Drop a column of each dependent set, or penalise them "
        "(alpha > 0).",
        CollinearityWarning,
    )
    return result


def _describe(problem: LinearProblem, dependence: Dependence) -> str:
    columns = problem.sums.data.listed(dependence.columns)
    if problem.sums.width > problem.sums.n_rows:
        return f"X has too few rows to determine its {columns}."
    if len(dependence.columns) == 1:
        return f"X's {columns} is constant."
    intercept = ", with the intercept," * dependence.with_intercept
    return f"X's {columns}{intercept} are constant or linearly dependent."

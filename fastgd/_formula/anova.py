"""Tests of a formula's terms, and of one fit against a larger one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._estimators.linear import LinearRegression
from .._inference.estimates import NULL_TOL, null_loss
from .._inference.hypotheses import Test
from .._inference.summary import Summary
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .kept import Kept

OUTSIDE = 1e-6  # of a combination of the smaller fit's columns: what the larger one may not miss


def by_term(fit: Summary, kept: Kept) -> pd.DataFrame:
    """Type II: each term is tested in the model that lacks the interactions which contain it."""
    terms, tests = fit._terms or [], []
    factors = {name: set(term.factors) for name, term in kept.design.parsed.items()}
    measure = _Deviance(kept) if _has_likelihood_ratio(kept) else _Wald(fit)
    for term in terms:
        above = [t for t in terms if factors[t.name] > factors[term.name]]
        higher = {name for other in above for name in other.coefficients}
        count = len(set(term.coefficients) - kept.design.aliased) * (
            fit.coef.size // len(fit.names)
        )
        rise = measure(higher | set(term.coefficients)) - measure(higher)
        tests.append(Test.of(np.maximum(rise, 0), count, fit._test_df))
    return pd.DataFrame(tests, pd.Index([term.name for term in terms], name="term"))


def _has_likelihood_ratio(kept: Kept) -> bool:
    """For least squares the Wald test is the same, and needs no refit."""
    report = kept.report
    is_plain = not (report.is_sandwich or report.is_firth or report.fit.problem.penalty.ridge.any())
    return is_plain and not report.fit.problem.quadratic and report.fit.absorbed is None


class _Wald:
    """The χ² statistic of some coefficients."""

    def __init__(self, fit: Summary) -> None:
        self.fit = fit

    def __call__(self, names: set[str]) -> float:
        chosen = np.broadcast_to(np.isin(self.fit.names, list(names)), self.fit.coef.shape)
        test = self.fit._test_entries(chosen.ravel())
        return test.statistic * (1 if self.fit._test_df == np.inf else test.df) if test.df else 0.0


class _Deviance:
    """The scaled deviance of the fit without some coefficients."""

    def __init__(self, kept: Kept) -> None:
        self.report, self.known = kept.report, {frozenset[str](): kept.report.estimates.loss}

    def __call__(self, names: set[str]) -> float:
        if (key := frozenset(names)) not in self.known:
            self.known[key] = self._least(names)
        return 2 * self.known[key] / self.report.dispersion

    def _least(self, names: set[str]) -> float:
        problem, rows = self.report.fit.problem, self.report.backend
        is_kept = [name not in names for name in rows.schema.model_names]
        if not any(is_kept):
            return null_loss(rows, rows.intercept)
        part = problem.take_columns(np.flatnonzero(is_kept + [True] * rows.extras))[0]
        return solve(part, part.null_start(), Auto(), Goal(100 * NULL_TOL)).result.value


def anova(smaller: Any, larger: Any) -> Test:
    """Test a fit against a larger one that contains it.

    It is the likelihood-ratio test, or the F test where a dispersion is estimated. If the larger
    fit has robust errors, it is the Wald test of its added coefficients.

    Parameters
    ----------
    smaller, larger : FormulaFit
        From `fit`, on the same rows.

    Returns
    -------
    Test
    """
    if not (hasattr(smaller, "_kept") and hasattr(larger, "_kept")):
        raise ValueError("anova takes two fits from fastgd.fit, the smaller one first.")
    small, large = smaller._kept, larger._kept
    _require_same_data(small, large)
    df = round(large.report.n_parameters - small.report.n_parameters, 9)
    if df <= 0 or not _is_nested(small, large):
        raise ValueError(
            "The fits are not nested: the second must have all of the first one's terms, and more. "
            "Compare other fits by their aic."
        )
    if large.report.is_sandwich or large.report.is_firth:
        shared = set(small.summary.names)
        added = [name for name in large.summary.names if name not in shared]
        if len(added) * (larger.coef.size // len(larger.names)) != df:
            raise ValueError("Under these errors the smaller fit's terms must be the larger's own.")
        return larger.test(*added)
    if large.report.fit.problem.penalty.ridge.any() or small.report.fit.problem.penalty.ridge.any():
        raise ValueError("anova needs fits with no penalty.")
    rise = (smaller.deviance - larger.deviance) / larger.dispersion
    if not large.model._has_fixed_loss() and np.isfinite(larger.loglik):  # each has its own theta
        rise = 2 * (larger.loglik - smaller.loglik)
    return Test.of(max(rise, 0), df, larger._test_df)


def _require_same_data(small: Kept, large: Kept) -> None:
    if not small.index.equals(large.index):
        raise ValueError(
            f"The fits used other rows: {len(small.index):,} and {len(large.index):,} of them. "
            "Drop the rows with missing values first, and fit both to what is left."
        )
    if small.labels != large.labels or not np.array_equal(small.inputs.y, large.inputs.y):
        raise ValueError("The fits have another y, or used other rows.")
    if not np.array_equal(small.weights, large.weights):
        raise ValueError("The fits have other weights.")
    titles = [kept.summary.method.partition(";")[0] for kept in (small, large)]
    both_estimate = not (small.model._has_fixed_loss() or large.model._has_fixed_loss())
    if not both_estimate and (titles[0] != titles[1] or small.loss != large.loss):
        raise ValueError(f"The fits are not nested: they are other models, {titles}.")


def _is_nested(small: Kept, large: Kept) -> bool:
    """Whether the larger fit's columns span a random combination of the smaller one's."""
    rows = small.rows(small.inputs.X)
    rows = replace(rows, y=np.zeros(rows.n_rows), intercept=small.model.fit_intercept)
    sizes = np.sqrt(rows.moments(np.zeros(rows.width))[1] / rows.n_rows)
    mixed = rows.scores(np.random.default_rng(0).normal(size=rows.width) / sizes)[:, 0]
    for sign, offset in (1, small.inputs.offset), (-1, large.inputs.offset):
        mixed = mixed if offset is None else mixed + sign * offset
    model = LinearRegression(fit_intercept=large.model.fit_intercept, n_jobs=large.model.n_jobs)
    inputs = large.inputs._replace(y=mixed, offset=None)
    problem = model._problem(model._load(inputs, False), 0, 0).recentred()
    allowed = OUTSIDE**2 * large.weights @ mixed**2
    goal = Goal(0.01, allowed, proof=False)
    return solve(problem, problem.null_start(), Auto(), goal).result.value <= 2 * allowed

"""Tests of a formula's terms, and of one fit against a larger one."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._backends.cpu import CpuBackend
from .._inference.estimates import NULL_TOL, null_loss
from .._inference.hypotheses import Test
from .._losses import Squared
from .._penalties import Penalty
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import Mask
from .prediction import FormulaFit, loss_of

OUTSIDE = 1e-6  # of a combination of the smaller fit's columns: what the larger one may not miss


def by_term(fit: FormulaFit) -> pd.DataFrame:
    """Type II: each term is tested in the model that lacks the interactions which contain it."""
    terms, tests = fit._model.design.terms[: len(fit._terms)], []
    factors = [set(t.variable) if isinstance(t.variable, list) else {t.name} for t in terms]
    # For least squares the Wald test is the likelihood-ratio test, and needs no refit.
    if refits := not (fit._smoothing or fit._model.design.absorbed):
        report, problem = fit._report, fit._report.fit.problem
        refits = not (report.is_sandwich or report.is_firth)
        refits &= not (problem.quadratic or problem.penalty.ridge.any())

    @cache
    def without(places: frozenset[int]) -> np.ndarray:
        """The χ² statistic of these terms, and its degrees of freedom."""
        chosen = np.zeros(len(fit.names), dtype=bool)
        for j in places:
            chosen[fit._terms[j].start : fit._terms[j].stop] = True
        if not chosen.any() or not (test := fit._test_of(chosen)).df:
            return np.zeros(2)
        if refits:
            return np.array(
                [
                    2 * (_least_loss(fit, chosen) - report.estimates.loss) / report.dispersion,
                    test.df,
                ]
            )
        return np.array([test.statistic * (1 if fit._df == np.inf else test.df), test.df])

    for j, own in enumerate(factors):
        higher = frozenset(k for k, other in enumerate(factors) if other > own)
        rise, df = without(higher | {j}) - without(higher)
        tests.append(Test.of(np.maximum(rise, 0), int(df), fit._df))
    return pd.DataFrame(tests, pd.Index([term.name for term in terms], name="term"), Test._fields)


def _least_loss(fit: FormulaFit, dropped: Mask) -> float:
    """Without some of the summary's names. Aliased columns take part again."""
    rows, first = replace(fit._report.backend, data=fit._inputs.X), int(fit.has_intercept)
    if not len(columns := np.flatnonzero(~dropped[first : first + fit._inputs.X.n_columns])):
        return null_loss(rows, rows.intercept)
    thresholds = np.arange(fit._inputs.X.n_columns, rows.n_columns)
    return _least(rows.take_columns(np.append(columns, thresholds)), Goal(100 * NULL_TOL))


def _least(rows: Any, goal: Goal) -> float:
    problem = LinearProblem(rows, Penalty(np.zeros(rows.outputs * rows.width))).recentred()
    return solve(problem, problem.null_start(), Auto(), goal).result.value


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
    if not (hasattr(smaller, "formula") and hasattr(larger, "formula")):
        raise ValueError("anova takes two fits from fastgd.fit, the smaller one first.")
    _require_same_data(smaller, larger)
    small, large = smaller._report, larger._report
    df = round(large.n_parameters - small.n_parameters, 9)
    if df <= 0 or not _is_nested(smaller, larger):
        raise ValueError(
            "The fits are not nested: the second must have all of the first one's terms, and more. "
            "Compare other fits by their aic."
        )
    if small.is_sandwich and not large.is_sandwich:
        raise ValueError("The test takes the larger fit's errors, so give it the smaller one's.")
    if large.is_sandwich or large.is_firth:
        test = larger._test_of(~np.isin(larger.names, smaller.names))
        if test.df != df or not np.array_equal(smaller._inputs.offset, larger._inputs.offset):
            raise ValueError(
                "Under these errors the smaller fit's terms and offsets must be the larger's own. "
                "Test other restrictions with its contrast."
            )
        return test
    if large.fit.problem.penalty.ridge.any() or small.fit.problem.penalty.ridge.any():
        raise ValueError("anova needs fits with no penalty.")
    rise = (smaller.deviance - larger.deviance) / larger.dispersion
    if large.fit.spec.estimated and np.isfinite(larger.loglik):  # each has its own theta
        rise = 2 * (larger.loglik - smaller.loglik)
    return Test.of(max(rise, 0), df, larger._df)


def _require_same_data(*fits: FormulaFit) -> None:
    small, large = (fit._training for fit in fits)
    if not small.index.equals(large.index):
        raise ValueError(
            f"The fits used other rows: {len(small.index):,} and {len(large.index):,} of them. "
            "Fit both to the rows that both can use, such as data.loc[fit.residuals().index]."
        )
    if fits[0].classes != fits[1].classes or not np.array_equal(small.y, large.y):
        raise ValueError("The fits have another y, or used other rows.")
    if not np.array_equal(small.weights, large.weights):
        raise ValueError("The fits have other weights.")
    titles, specs = [f.method.partition(";")[0] for f in fits], [f._report.fit.spec for f in fits]
    both_estimate = all(spec.estimated for spec in specs) and specs[0].loss == specs[1].loss
    if not both_estimate and (titles[0] != titles[1] or loss_of(fits[0]) != loss_of(fits[1])):
        raise ValueError(f"The fits are not nested: they are other models, {titles}.")


def _is_nested(smaller: FormulaFit, larger: FormulaFit) -> bool:
    """Whether the larger fit's columns span a random combination of the smaller one's."""
    weights = larger._training.weights
    rows = CpuBackend(
        smaller._inputs.X, Squared(), 0 * weights, intercept=smaller.model.fit_intercept
    )
    sizes = np.sqrt(rows.moments(np.zeros(rows.width))[1] / rows.n_rows)
    draws = np.random.default_rng(0).normal(size=rows.width) / np.where(sizes > 0, sizes, 1)
    mixed = rows.scores(draws)[:, 0]
    for sign, offset in (1, smaller._inputs.offset), (-1, larger._inputs.offset):
        mixed = mixed if offset is None else mixed + sign * offset
    rows = CpuBackend(
        larger._inputs.X, Squared(), mixed, weights, intercept=larger.model.fit_intercept
    )
    allowed = OUTSIDE**2 * weights @ mixed**2
    return _least(rows, Goal(0.01, allowed, proof=False)) <= 2 * allowed

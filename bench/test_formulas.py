"""From a DataFrame to a table of results, beside statsmodels and pyfixest."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from floors import at_least
from numpy.testing import assert_allclose
from timing import seconds

import fastgd as fg

pytestmark = pytest.mark.filterwarnings("ignore")
FORMULA = "won ~ bs(age, df=5) + sex * income + region"


def people(n, levels=200):
    rng = np.random.default_rng(0)
    age, income, region = rng.uniform(18, 90, n), rng.normal(size=n), rng.integers(levels, size=n)
    is_man = rng.random(n) < 0.5
    z = np.sin(age / 15) + income * (0.3 + 0.4 * is_man) + rng.normal(size=levels)[region] / 2
    return pd.DataFrame(
        {
            "won": 1 * (z + rng.logistic(size=n) > 0),
            "age": age,
            "income": income,
            "sex": np.where(is_man, "m", "f"),
            "region": pd.Categorical(region),
        }
    )


def peak_of(call):
    tracemalloc.start()
    result, peak = call(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_a_formula_on_a_million_rows(lead, note):
    data = people(1_000_000)

    def theirs():
        fit = smf.logit(FORMULA, data, check_rank=False).fit(disp=0, tol=1e-4)
        return fit.bse["income"], fit.summary()

    (error, _), their_peak = peak_of(theirs)
    fit, our_peak = peak_of(lambda: fg.fit(FORMULA, data))
    assert_allclose(fit.std_err[fit.names.index("income")], error, rtol=1e-4)
    assert note("of its memory", our_peak / their_peak) <= 0.2
    at_least(lead(lambda: repr(fg.fit(FORMULA, data)), seconds(theirs, 1)), 48, 20)


def test_marginal_effects(lead):
    """statsmodels has no effect through a spline or an interaction, so the formula has neither."""
    data, formula = people(100_000, 50), "won ~ age + income + sex + region"
    fit, peer = fg.fit(formula, data), smf.logit(formula, data).fit(disp=0)
    assert_allclose(fit.margins().std_err[:2], peer.get_margeff().margeff_se[-2:], rtol=1e-5)
    at_least(lead(fit.margins, seconds(lambda: peer.get_margeff(dummy=True), 1)), 24, 10)


@pytest.mark.parametrize("model", ["squared", "poisson"])
def test_100_000_absorbed_levels(lead, model):
    pyfixest = pytest.importorskip("pyfixest")
    rng, n = np.random.default_rng(0), 1_000_000
    firm = rng.integers(100_000, size=n)
    X = rng.normal(size=(n, 5)) + (effect := rng.normal(size=100_000)[firm])[:, None]
    z = X @ [0.2, -0.2, 0.1, 0, -0.1] + effect / 2
    y = z + rng.normal(size=n) if model == "squared" else rng.poisson(np.exp(z))
    data, formula = pd.DataFrame(X, columns=[*"abcde"]).assign(y=y, firm=firm), "y ~ a+b+c+d+e"
    peer = pyfixest.feols if model == "squared" else pyfixest.fepois

    def ours():
        return fg.fit(formula, data, model, absorb="firm", cov="robust", groups="firm")

    def theirs():
        return peer(f"{formula} | firm", data, {"CRV1": "firm"}, lean=True, copy_data=False)

    assert_allclose(ours().coef, theirs().coef(), atol=1e-6)
    at_least(lead(ours, seconds(theirs)), {"squared": 1.1, "poisson": 2}[model], 1)

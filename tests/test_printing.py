"""Results print within 100 columns, and lose nothing by it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastgd as fg

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=(400, 3)) * [1e-7, 1, 1e7]
Y = RNG.integers(2, size=400)


@pytest.mark.parametrize("length", [1, 30, 150])
def test_every_result_fits_and_keeps_its_figures(length):
    name = "x" * length
    table = pd.DataFrame(NUMBERS, columns=[name, "b", "c"]).assign(y=Y, g=np.arange(400) % 3)
    fit = fg.fit(f"y ~ {name} * C(g) + b + c", table, cov="robust", groups=np.arange(400) % 40)
    many = fg.LogisticRegression().fit(NUMBERS, np.arange(400) % 25)
    results = [
        fit,
        fit.margins(by="g"),
        fit.contrast(np.eye(8)[:2]),
        fg.compare({f"model {k}": fit for k in range(12)}),
        fg.evaluate(many, NUMBERS, np.arange(400) % 25),
        many.result_,
        fg.path(fg.LogisticRegression(), NUMBERS, Y, 5),
    ]
    assert max(len(line) for result in results for line in repr(result).splitlines()) <= 100
    figures = [fit.coef, fit.std_err, fit.conf_int, fit.odds_ratio, fit.ratio_conf_int]
    assert {f"{value:.5g}" for own in figures for value in own.ravel()} <= set(repr(fit).split())
    assert all(f"model {k}" in repr(results[3]) for k in range(12))


def test_a_test_is_a_sentence_that_names_its_distribution():
    table = pd.DataFrame({"x": [0] * 4 + [1] * 4, "y": [1, 0, 0, 0, 1, 1, 1, 0]})
    wald = (2 * np.log(3)) ** 2 / (8 / 3)
    assert str(fg.fit("y ~ x", table).test("x")) == (
        f"Chi-squared is {wald:.4g} on 1 degree of freedom, and p = {stats.chi2.sf(wald, 1):.3g}."
    )
    squares = fg.fit("y ~ x", table, "squared")
    sentence = f"F is 2 on 1 and 6 degrees of freedom, and p = {stats.f.sf(2, 1, 6):.3g}."
    for test in squares.test("x"), squares.contrast({"x": 1}):
        assert str(test).endswith(sentence) and len(test) == 3
        assert str(pickle.loads(pickle.dumps(test))) == str(test)
    assert str(test).startswith("The estimate is 0.5 (standard error 0.3536, interval")

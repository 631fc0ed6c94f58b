"""The losses that only `Objective` has."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from statsmodels.datasets import engel
from support import LAYOUTS, problem

import fastgd as fg


def test_poisson_has_the_published_fit_of_dobsons_counts():
    # Dobson (1990), page 93, as in R's help for glm: the deviance is 5.1291.
    table = pd.DataFrame({"outcome": list("123") * 3, "treatment": np.repeat(list("123"), 3)})
    result = fg.minimize(fg.Objective(table, [18, 17, 15, 20, 10, 20, 25, 13, 12], "poisson"))
    assert_allclose(result.x, [3.0445, -0.4543, -0.2930, 0, 0], atol=5e-5)
    assert 2 * result.value == pytest.approx(5.1291, abs=5e-5)


@pytest.mark.parametrize("size", [1e-30, 1, 1e15, 1e100])
@pytest.mark.parametrize("exposure", [0, 1000, -1000])
def test_poisson_rates_of_two_groups_are_their_means(size, exposure):
    X, y = [[0], [0], [1], [1]], size * np.array([1, 3, 0, 12])
    result = fg.minimize(fg.Objective(X, y, "poisson", offset=np.full(4, exposure)))
    assert_allclose(result.x, [np.log(2 * size) - exposure, np.log(3)], rtol=1e-9)


def test_a_level_with_no_events_has_no_minimum():
    table = pd.DataFrame({"region": list("aabbcc")})
    with pytest.warns(fg.SeparationWarning, match=r"2 of 6 rows.*'region\[c\]'"):
        result = fg.minimize(fg.Objective(table, [1e7, 2e7, 3, 0, 0, 0], "poisson"))
    assert result.status == "no_minimum"
    with pytest.warns(fg.SeparationWarning, match="the intercept"):
        fg.minimize(fg.Objective(table, np.zeros(6), "poisson", alpha=1))


def test_a_wild_row_of_no_weight_does_not_overflow():
    X, y = problem("poisson", spread=0)
    expected = fg.minimize(fg.Objective(X[1:], y[1:], "poisson")).x
    X[0] = 1e9
    f = fg.Objective(X, y, "poisson", sample_weight=np.arange(len(y)) > 0)
    assert_allclose(fg.minimize(f).x, expected)


@pytest.mark.parametrize(
    ("quantile", "published"),
    [(0.25, [95.48354, 0.4741032]), (0.5, [81.48225, 0.5601806]), (0.75, [62.39659, 0.6440141])],
)
def test_quantiles_of_engels_data_are_the_published_ones(quantile, published):
    # Koenker's vignette for R's quantreg.
    data = engel.load_pandas().data
    f = fg.Objective(data[["income"]], data["foodexp"], "quantile", quantile=quantile)
    assert_allclose(fg.minimize(f).x, published, rtol=2e-7)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("quantile", [0.01, 0.3, 0.9])
@pytest.mark.parametrize(("alpha", "limit"), [(0, np.inf), (2, np.inf), (0.5, 0.1)])
def test_the_quantile_minimum_is_that_of_the_linear_programme(layout, quantile, alpha, limit):
    (X, y), n, d = problem("quantile", 80, 5, spread=0.5), 80, 5
    rows = np.hstack([np.ones((n, 1)), X, -X, np.eye(n), -np.eye(n)])
    cost = np.repeat([0, alpha, quantile, 1 - quantile], [1, 2 * d, n, n])
    box = [(None, None)] + [(0, limit)] * 2 * d + [(0, None)] * 2 * n
    best = optimize.linprog(cost, A_eq=rows, b_eq=y, bounds=box).fun
    f = fg.Objective(LAYOUTS[layout](X), y, "quantile", quantile=quantile, alpha=alpha, l1_ratio=1)
    upper = np.array([np.inf, *[limit] * d])
    result = fg.minimize(f, bounds=(-upper, upper))
    assert result.converged and result.value == pytest.approx(best, rel=1e-9)
    assert result.value - best <= result.gap + 1e-12 * best


@pytest.mark.parametrize(
    ("loss", "y", "parameters", "message"),
    [
        ("poisson", [1, -2], {}, "is -2 at row 1"),
        ("poisson", [1, 2], {"quantile": 0.5}, "has no parameter quantile"),
        ("quantile", [1, 2], {"quantile": 1}, "strictly between 0 and 1"),
        ("quantile", [1, 2], {"quantile": "median"}, "strictly between 0 and 1"),
    ],
)
def test_bad_targets_and_parameters_are_refused(loss, y, parameters, message):
    with pytest.raises(ValueError, match=message):
        fg.Objective([[0], [1]], y, loss, **parameters)

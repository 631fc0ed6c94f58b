"""Minima that ties, dependent columns and unlike units make hard to prove.

A fit that ends without its proof warns, which fails a test.
"""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import Lasso

import fastgd as fg

dependent = pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
seeds = pytest.mark.parametrize("seed", range(6))


def least_pinball(X, y, quantile):
    """By the dual linear programme."""
    A = np.c_[np.ones(len(y)), X].T
    return -optimize.linprog(-y, A_eq=A, b_eq=0 * A[:, 0], bounds=(quantile - 1, quantile)).fun


@seeds
@pytest.mark.parametrize("bounds", [None, (-1e4, np.inf)])
def test_huber_with_an_even_count_in_each_level_has_the_loss_of_the_medians(seed, bounds):
    rng = np.random.default_rng(seed)
    levels = np.repeat(np.arange(2 + seed), 2 * rng.integers(1, 30))
    y = 10.0 * rng.permutation(len(levels))  # so no residual at a median is within delta
    model = fg.LinearRegression(loss="huber", delta=1.1, bounds=bounds)
    model.fit(pd.DataFrame({"level": pd.Categorical(levels)}), y)
    residuals = y - pd.Series(y).groupby(levels).transform("median")
    assert model.result_.value == pytest.approx(1.1 * (residuals.abs() - 0.55).sum(), rel=1e-9)


@seeds
@pytest.mark.parametrize("towns", [8, 300])
def test_a_faint_group_lasso_on_nested_factors_predicts_the_means(seed, towns):
    rng = np.random.default_rng(seed)
    town = np.arange(towns * rng.integers(3, 9)) % towns
    X = pd.DataFrame({"town": town, "county": town // 2, "twin": town}, dtype="category")
    y = 10.0 ** (5 + seed % 3) * rng.lognormal(town % 5 / 5, 0.3)
    model = fg.LinearRegression(1, l1_ratio=1, penalty_groups="columns").fit(X, y)
    assert_allclose(model.predict(X), pd.Series(y).groupby(town).transform("mean"), rtol=1e-3)


@seeds
def test_a_group_that_is_all_but_zero_can_grow(seed):
    rng = np.random.default_rng(seed)
    X = np.eye(6)[rng.integers(6, size=60)]
    y = 1e4 * (X @ rng.normal(size=6) + rng.normal(size=60))
    model = fg.LinearRegression(1, l1_ratio=1, penalty_groups=range(6), warm_start=True).fit(X, y)
    model.coef_ = np.append(1e-14 * rng.normal(size=4), 1e4 * rng.normal(size=2))
    expected = fg.LinearRegression(1, l1_ratio=1).fit(X, y).result_.value
    assert model.fit(X, y).result_.value == pytest.approx(expected, rel=1e-8)


@dependent
@pytest.mark.parametrize("seed", range(12))
def test_dependent_dummies_are_flat_though_their_cells_share_their_rounding(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, 20_000)) < 0.5
    cell = rng.integers(3, size=20_000)
    X = np.c_[a, b, a & b, ~a & ~b, a == b, cell].astype(float)
    y = 5 * (cell == 1) * (a - 2.0 * b) + rng.normal(size=20_000)
    least = np.linalg.lstsq(np.c_[np.ones(len(y)), X[:, [0, 1, 2, 5]]], y)[1][0] / 2
    assert fg.LinearRegression().fit(X, y).result_.value == pytest.approx(least, rel=1e-10)


def test_a_balanced_design_with_no_effect_stays_on_its_bounds():
    X = np.eye(15)[np.arange(60) // 4, 1:]
    model = fg.LogisticRegression(0, bounds=(0, np.inf)).fit(X, np.arange(60) % 2)
    assert model.result_.value == pytest.approx(60 * np.log(2))


@pytest.mark.parametrize("unit", [1e6, 1e16])
@pytest.mark.parametrize("count", [1, 3])
def test_a_lasso_on_words_leaves_columns_in_large_units_as_good_as_free(unit, count):
    rng = np.random.default_rng(count)
    places = np.repeat(np.arange(800), 25), rng.zipf(1.2, 20_000) % 4500
    words = sparse.csr_array((np.ones(20_000), places), shape=(800, 4500))
    sizes = rng.lognormal(size=(800, count))
    y = words @ rng.normal(size=4500) / 10 + sizes.sum(axis=1) + rng.normal(size=800)
    model = fg.LinearRegression(2, l1_ratio=1).fit(sparse.hstack([words, unit * sizes], "csr"), y)
    basis = np.linalg.qr(np.c_[np.ones(800), sizes])[0]
    dense = words[:, np.unique(words.indices)].toarray()
    X, y = (each - basis @ (basis.T @ each) for each in (dense, y))
    peer = Lasso(2 / 800, fit_intercept=False, tol=1e-9, max_iter=10**5).fit(X, y)
    least = ((y - peer.predict(X)) ** 2).sum() / 2 + 2 * np.abs(peer.coef_).sum()
    assert model.result_.value == pytest.approx(least, rel=1e-7)


@seeds
@pytest.mark.parametrize(("n", "decimals"), [(40, 5), (150, 6), (400, 7), (2000, 8)])
def test_a_quantile_on_a_distance_in_two_units_is_within_its_gap(seed, n, decimals):
    rng, quantile = np.random.default_rng(seed), [0.5, 0.8][seed % 2]
    miles = rng.uniform(10, 90, n)
    X, y = np.c_[miles, (1.609344 * miles).round(decimals)], miles / 20 + rng.normal(size=n)
    model = fg.LinearRegression(loss="quantile", quantile=quantile).fit(X, y)
    exact = np.vectorize(Fraction)
    residuals = (exact(y) - exact(X) @ exact(model.coef_) - Fraction(model.intercept_)).astype(
        float
    )
    value = np.maximum(quantile * residuals, (quantile - 1) * residuals).sum()
    difference = (exact(X) @ exact([-1.609344, 1.0])).astype(float)
    least = least_pinball(np.c_[miles, difference / difference.std()], y, quantile)
    assert value - least <= model.result_.gap + 1e-12 * least


@pytest.mark.parametrize("n", [50, 3000, 20_000])
@pytest.mark.parametrize("zeros", [0.6, 0.9])
@pytest.mark.parametrize("kind", ["normal", "dummies", "by group"])
def test_a_median_of_mostly_zeros_takes_few_iterations(n, zeros, kind):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, 2)) if kind == "normal" else 1.0 * (rng.random((n, 2)) < 0.2)
    is_zero = rng.random(n) < zeros * (1 - X[:, 0] * (kind == "by group"))
    y = np.where(is_zero, 0, rng.integers(1, 4, n) if zeros > 0.7 else rng.exponential(size=n))
    result = fg.LinearRegression(loss="quantile").fit(X, y).result_
    assert result.value == pytest.approx(least_pinball(X, y, 0.5), rel=1e-8)
    assert result.n_iter < 40


@pytest.mark.parametrize(("n", "step"), [(30, 60), (100, 15), (500, 60), (1000, 1), (200, 600)])
def test_an_exact_parabola_in_epoch_seconds_is_fitted_to_the_rounding_of_its_squares(n, step):
    share = np.arange(n) / n
    t, y = 1.7e9 + step * np.arange(n), 3 * share - 7 * share**2
    rounding = 7 / (n * step) ** 2 * np.spacing(t[0] ** 2)
    assert_allclose(
        fg.LinearRegression().fit(X := np.c_[t, t**2], y).predict(X), y, 0, 8 * rounding
    )

"""Every loss, penalty, layout and solver ends within tol of an independent solver's minimum."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import LAYOUTS, objective, optimum, problem

import fastgd as fg

each_loss = pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared"])
PENALTIES = [(0, 0), (2, 0), (2, 0.5), (2, 1)]


def estimator(loss, *args, **options):
    return (fg.LinearRegression if loss == "squared" else fg.LogisticRegression)(*args, **options)


def assert_optimal(model, least, *args, **terms):
    loss, X, y, *penalty = args
    value = objective(loss, X, y, model.coef_, model.intercept_, *penalty, **terms)
    assert model.result_.converged
    assert model.result_.value == pytest.approx(value, rel=1e-11)
    assert least * (1 - 1e-6) <= value <= least * (1 + model.tol)


@cache
def solved(loss, n, d, *penalty):
    X, y = problem(loss, n, d, seed=d, spread=3 if d < 20 else 1, density=0.7 if d < 100 else 0.1)
    return X, y, optimum(loss, X, y, *penalty)


@each_loss
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", [(300, 7), (20_000, 10), (2000, 80), (150, 600)])
def test_auto_reaches_the_minimum(loss, layout, penalty, shape):
    penalty = (penalty[0] or 0.1 * (shape[1] > shape[0]), penalty[1])
    X, y, least = solved(loss, *shape, *penalty)
    model = estimator(loss, penalty[0], l1_ratio=penalty[1]).fit(LAYOUTS[layout](X), y)
    assert_optimal(model, least, loss, X, y, *penalty)


@each_loss
@pytest.mark.parametrize("solver", ["gd", "accelerated", "lbfgs", "newton"])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_each_solver_reaches_the_minimum(loss, solver, penalty):
    X, y, least = solved(loss, 300, 7, *penalty)
    model = estimator(loss, penalty[0], l1_ratio=penalty[1], solver=solver).fit(X, y)
    assert_optimal(model, least, loss, X, y, *penalty)


@each_loss
@pytest.mark.parametrize("layout", ["rows", "csc"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(("d", "intercept"), [(6, True), (6, False), (90, True)])
def test_factors_bounds_offsets_and_weights_combine(loss, layout, penalty, d, intercept):
    (X, y), rng = problem(loss, 900, d, spread=1), np.random.default_rng(1)
    y = rng.beta(1 + y, 2 - y) if loss == "logistic" else y
    terms = {
        "factors": rng.choice([0, 0.5, 3], d),
        "weights": rng.integers(4, size=900) * 1.0,
        "offset": rng.normal(size=(900, 3) if loss == "multinomial" else 900),
    }
    bounds = rng.choice([-np.inf, -0.05, 0, 0.01], d), rng.choice([0.05, np.inf], d)
    model = estimator(
        loss, penalty[0], l1_ratio=penalty[1], penalty_factor=terms["factors"], bounds=bounds,
        fit_intercept=intercept,
    ).fit(LAYOUTS[layout](X), y, terms["weights"], terms["offset"])  # fmt: skip
    assert ((bounds[0] <= model.coef_) & (model.coef_ <= bounds[1])).all()
    least = optimum(loss, X, y, *penalty, **terms, bounds=bounds, intercept=intercept)
    assert_optimal(model, least, loss, X, y, *penalty, **terms)


@pytest.mark.parametrize("layout", ["rows", "csr"])
def test_wide_ridge_reaches_the_dual_formula_in_few_passes(layout):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4500)) * rng.uniform(0.5, 2, 4500), rng.normal(size=60)
    centred = X - X.mean(axis=0)
    expected = centred.T @ np.linalg.solve(centred @ centred.T + 0.1 * np.eye(60), y - y.mean())
    model = fg.LinearRegression(0.1).fit(LAYOUTS[layout](X), y)
    assert_allclose(model.coef_, expected, atol=1e-6)
    assert model.result_.n_passes < 30


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("terms", [{"l1_ratio": 1}, {"bounds": (-0.1, np.inf)}], ids=str)
@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-9])
def test_tall_fits_with_kinks_are_within_tol_on_an_old_hessian(loss, terms, tol):
    X, y = problem(loss, 20_000, 15, spread=1)
    model = fg.LogisticRegression(20, tol=tol, **terms).fit(X, y)
    assert_optimal(model, optimum(loss, X, y, 20, **terms), loss, X, y, 20, model.l1_ratio)


def test_lasso_on_orthonormal_columns_is_soft_thresholding_with_exact_zeros():
    rng = np.random.default_rng(0)
    X, y = np.linalg.qr(rng.normal(size=(300, 100)))[0], rng.normal(size=300)
    expected = np.sign(X.T @ y) * np.maximum(np.abs(X.T @ y) - 1, 0)
    coef = fg.LinearRegression(1, l1_ratio=1, fit_intercept=False).fit(X, y).coef_
    assert_allclose(coef, expected, rtol=1e-8)


def test_proportions_give_the_model_of_their_trials():
    rng = np.random.default_rng(0)
    X, trials = rng.normal(size=(30, 2)), rng.integers(1, 9, 30)
    successes = rng.binomial(trials, 0.4)
    rows = np.repeat(np.r_[X, X], np.r_[successes, trials - successes], axis=0)
    expanded = fg.LogisticRegression().fit(rows, np.arange(len(rows)) < successes.sum())
    assert_allclose(
        fg.LogisticRegression().fit(X, successes / trials, trials).coef_, expanded.coef_
    )


def test_multinomial_coefficients_sum_to_zero_over_the_classes():
    model = fg.LogisticRegression(0).fit(*problem("multinomial", spread=0))
    assert_allclose(np.c_[model.intercept_, model.coef_].sum(axis=0), 0, atol=1e-12)

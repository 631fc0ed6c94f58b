"""`standardize`, `penalty_groups` and infinite penalty factors."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import LAYOUTS, losses, problem

import fastgd as fg

MODELS = {
    "squared": fg.LinearRegression,
    "logistic": fg.LogisticRegression,
    "multinomial": fg.LogisticRegression,
    "poisson": fg.GLM,
    "squared_hinge": fg.LinearSVC,
}
PLACES = LAYOUTS | {"dask": lambda X: da.from_array(X, chunks=(110, -1))}
GROUPS = np.array([0, 0, 1, 2, 1, 2])
each_model = pytest.mark.parametrize("loss", MODELS)


def assert_stationary(loss, X, y, coef, intercept, alpha, l1_ratio, groups, rtol=2e-3):
    """The conditions of the minimum, group by group."""
    w = np.atleast_2d(coef)
    slopes = losses(loss, X @ w.T + intercept, y)[1].T @ X + alpha * (1 - l1_ratio) * w
    for group in np.unique(groups):
        own, pull = w[:, groups == group], slopes[:, groups == group]
        strength = alpha * l1_ratio * np.sqrt(own.size)
        if own.any():
            assert_allclose(-pull / strength, own / np.linalg.norm(own), atol=rtol)
        else:
            assert np.linalg.norm(pull) <= strength * (1 + rtol)


@each_model
@pytest.mark.parametrize("place", ["rows", "csc", "table", "dask"])
def test_standardize_is_a_fit_to_scaled_columns(loss, place):
    (X, y), weights = problem(loss), 1 + np.arange(200) % 3
    scales = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    model = MODELS[loss](alpha=5, l1_ratio=0.5)
    expected = model.fit(X / scales, y, weights).coef_
    model.set_params(standardize=True).fit(PLACES[place](X), y, weights)
    assert_allclose(model.coef_ * scales, expected, atol=2e-5)


def test_standardize_leaves_levels_and_constants_alone():
    X = pd.DataFrame({"kind": list("aab") * 20, "one": 1.0})
    fits = [fg.LinearRegression(3, standardize=s).fit(X, np.arange(60) % 3) for s in (True, False)]
    assert_allclose(fits[0].coef_, fits[1].coef_, atol=1e-9)


@each_model
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_groups_meet_the_conditions_of_the_minimum(loss, place, l1_ratio):
    X, y = problem(loss, spread=0.5)
    model = MODELS[loss](alpha=12, l1_ratio=l1_ratio, penalty_groups=GROUPS)
    model.fit(PLACES[place](X), y)
    assert_stationary(loss, X, y, model.coef_, model.intercept_, 12, l1_ratio, GROUPS)


@pytest.mark.parametrize("solver", ["newton", "gd", "accelerated"])
@pytest.mark.parametrize("tol", [1e-2, 1e-5])
def test_the_gap_under_groups_is_at_least_the_true_one(solver, tol):
    X, y = problem(spread=0.3)
    model = fg.LogisticRegression(4, l1_ratio=1, penalty_groups=GROUPS)
    best = model.fit(X, y).result_.value
    result = model.set_params(solver=solver, tol=tol).fit(X, y).result_
    assert result.converged and result.value - best <= result.gap <= tol * best


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("n", "d"), [(300, 30), (80, 1500)])
def test_a_group_path_begins_where_the_first_group_enters(loss, n, d):
    (X, y), groups = problem(loss, n, d, spread=0.2), np.arange(d) // 5
    path = fg.path(MODELS[loss](l1_ratio=1, penalty_groups=groups), X, y, 12)
    assert not path.coefs[0].any() and path.coefs[1].any()
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert_stationary(loss, X, y, coef, intercept, alpha, 1, groups, rtol=0.01)


def test_orthonormal_groups_shrink_in_closed_form():
    y = np.array([3.0, 4, 0.5, 0.5])
    model = fg.LinearRegression(1, l1_ratio=1, penalty_groups=list("aabb"), fit_intercept=False)
    assert_allclose(model.fit(np.eye(4), y).coef_, y * [*[1 - 2**0.5 / 5] * 2, 0, 0])


def test_a_categorical_column_leaves_whole():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abcd"), 400) for name in ("signal", "noise")})
    y = (X.signal == "a") + rng.normal(size=400) / 2
    coef = fg.LinearRegression(15, l1_ratio=1, penalty_groups="columns").fit(X, y).coef_
    assert coef[:4].all() and not coef[4:].any()


@each_model
@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 2}, {"alpha": 2, "l1_ratio": 1}])
def test_an_infinite_factor_drops_its_column(loss, options):
    X, y = problem(loss, spread=0.5)
    model = MODELS[loss](**options, penalty_factor=[np.inf] + [1] * 5).fit(X, y)
    assert not model.coef_[..., 0].any()
    assert model.result_.value == pytest.approx(
        MODELS[loss](**options).fit(X[:, 1:], y).result_.value
    )


def test_a_held_weight_is_no_parameter_of_a_summary():
    X, y = problem("squared")
    held = fg.LinearRegression(penalty_factor=[np.inf] + [1] * 5).fit(X, y).summary(X, y)
    dropped = fg.LinearRegression().fit(X[:, 1:], y).summary(X[:, 1:], y)
    assert_allclose(np.delete(held.std_err, 1), dropped.std_err)
    assert held.df_resid == dropped.df_resid


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"penalty_groups": [0, 1]}, "penalty_groups"),
        ({"bounds": (0, None)}, "bounds cannot go"),
        ({"penalty_factor": [1, 2, 1, 1, 1, 1]}, "same within a group"),
        ({"solver": "lbfgs"}, "penalty_groups"),
        ({"solver": "sgd"}, "penalty_groups"),
        ({"loss": "quantile"}, "penalty_groups"),
    ],
)
def test_what_cannot_go_with_groups_is_named(options, cause):
    model = fg.LinearRegression(1, l1_ratio=1, penalty_groups=GROUPS).set_params(**options)
    with pytest.raises(ValueError, match=cause):
        model.fit(*problem("squared"))


@pytest.mark.parametrize("loss", ["squared", "multinomial", "poisson"])
@pytest.mark.parametrize("seed", range(12))
def test_weak_groups_converge_with_more_columns_than_rows(loss, seed):
    rng, d = np.random.default_rng(seed), 30 if seed % 3 else 300
    X, groups = rng.random((n := 8 + 3 * seed, d)), np.arange(d) // (1 + seed % 4)
    model = MODELS[loss](alpha=10 ** rng.uniform(-4, -1), l1_ratio=1, penalty_groups=groups)
    model.fit(X, y := np.arange(n) % 3)
    assert_stationary(loss, X, y, model.coef_, model.intercept_, model.alpha, 1, groups)

"""Quantile, Huber and support vector models."""

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import load_iris
from support import LAYOUTS, optimum, problem

import fastgd as fg


@pytest.mark.parametrize("layout", LAYOUTS)
def test_engels_upper_quartile_is_quantregs(layout):
    table = sm.datasets.engel.load_pandas().data
    model = fg.LinearRegression(loss="quantile", quantile=0.75)
    model.fit(LAYOUTS[layout](table[["income"]].to_numpy()), table.foodexp)
    assert_allclose([model.intercept_, *model.coef_], [62.396586, 0.644014], atol=6e-7)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e3, 1e8])
@pytest.mark.parametrize("place", ["rows", "csr", "dask"])
def test_huber_meets_its_equations_at_any_scale_of_y(scale, place):
    X, y = problem("huber", 500)
    scale = min(scale, 1e3) if place == "dask" else scale
    rows = da.from_array(X, chunks=(260, -1)) if place == "dask" else LAYOUTS[place](X)
    model = fg.LinearRegression(loss="huber", delta=1.35).fit(rows, y := y * scale)
    slopes = np.clip(y - X @ model.coef_ - model.intercept_, -1.35, 1.35)
    assert model.result_.converged
    assert (np.abs(slopes @ X) < 1e-4 * np.abs(slopes) @ np.abs(X)).all()


def test_hubers_errors_are_the_sandwich():
    X, y = problem("huber")
    model, A = fg.LinearRegression(loss="huber", delta=1).fit(X, y), sm.add_constant(X)
    inside = A[np.abs(residuals := y - model.predict(X)) < 1]
    moves = residuals.clip(-1, 1)[:, None] * A @ np.linalg.inv(inside.T @ inside)
    assert_allclose(model.summary(X, y).cov, moves.T @ moves, rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_support_vector_machine_is_liblinears(classes, penalty):
    X, y = problem("multinomial", spread=0.3, classes=classes)
    ours = fg.LinearSVC(2, l1_ratio=float(penalty == "l1"), fit_intercept=False).fit(X, y)
    peer = svm.LinearSVC(penalty, C=0.5, fit_intercept=False, tol=1e-10, max_iter=10**5)
    assert_allclose(ours.coef_, peer.fit(X, y).coef_, atol=1e-5)
    assert (ours.predict(X) == peer.predict(X)).all() and not hasattr(ours, "predict_proba")
    assert_allclose(ours.to_sklearn().decision_function(X), ours.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("alpha", [1e-6, 1e-2, 1])
def test_separable_classes_get_a_proven_margin(alpha):
    X, y = load_iris(return_X_y=True)
    result = fg.LinearSVC(alpha).fit(X, y == 0).result_
    assert result.converged
    assert result.value <= optimum("squared_hinge", X, 1 * (y == 0), alpha) * (1 + 1e-8)


def test_pairs_of_classes_vote():
    X, y = load_iris(return_X_y=True)
    model = fg.LinearSVC(multi_class="ovo").fit(X, y)
    assert_allclose(model.coef_[2], fg.LinearSVC().fit(X[y > 0], y[y > 0]).coef_[0], rtol=1e-6)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("layout", ["rows", "csr"])
@pytest.mark.parametrize("options", [{}, {"alpha": 30}, {"alpha": 300, "l1_ratio": 1}])
def test_a_tall_quantile_fit_is_that_of_its_warm_started_twin(layout, options):
    """A warm start never merges rows."""
    X, y = problem("quantile", 20_000, 4)
    X, inputs = LAYOUTS[layout](X + 1e6 * (X != 0) * [0, 0, 0, 1]), (np.arange(20_000) % 3, y % 1)
    model = fg.LinearRegression(loss="quantile", quantile=0.9, warm_start=True, **options)
    result = model.fit(X, y, *inputs).result_
    model.coef_ = model.coef_ + 1e-3
    assert result.converged and model.fit(X, y, *inputs).result_.converged
    assert result.value == pytest.approx(model.result_.value, rel=1e-8)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_delta_settles_where_a_penalty_alone_spoils_an_exact_fit(l1_ratio):
    """A small delta lets the penalty win, and the large residuals then ask for a large one."""
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X @ [3, -2, 1]
    model = fg.LinearRegression(1, l1_ratio=l1_ratio, loss="huber").fit(X, y)
    scale = np.median(np.abs(y - model.predict(X))) / 0.6745
    assert model.result_.converged and model.delta_ == pytest.approx(1.345 * scale, rel=1e-5)

"""The methods for more columns than rows. Each test checks that its method ran."""

from collections import Counter
from types import SimpleNamespace

import hard
import numpy as np
import pytest
from large import assert_ridge_minimum, assert_same_bits_on_any_threads, words
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from support import LAYOUTS, losses, objective

import fastgd as fg
from fastgd._data import dense
from fastgd._solvers.methods import coordinate
from fastgd._solvers.methods.progress import iterations_left
from fastgd._solvers.strategies import auto

METHODS = "by_coordinates", "in_row_space", "by_the_dual", "by_column_generation", "quasi_newton"


@pytest.fixture
def ran(monkeypatch):
    """The methods that have begun, in order."""
    names = []
    for name in METHODS:

        def spy(*given, name=name, method=getattr(auto, name), **named):  # noqa: B008
            names.append(name)
            return method(*given, **named)

        monkeypatch.setattr(auto, name, spy)
    return names


def wide(loss, n=90, d=700, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 1
    z = (X[:, :12] - X[:, 12:24]) @ rng.normal(size=(12, 4)) / 3
    y = {
        "squared": z[:, 0] + rng.normal(size=n),
        "poisson": rng.poisson(np.exp(z[:, 0] / 3)),
        "multinomial": (z + rng.gumbel(size=z.shape)).argmax(axis=1),
    }.get(loss, (z[:, 0] > rng.logistic(size=n)).astype(int))
    return X, y, rng.integers(4, size=n) * 1.0


def estimator(loss, *given, **options):
    if loss == "poisson":
        return fg.GLM(loss, alpha=given[0], **options)
    kinds = {"squared": fg.LinearRegression, "squared_hinge": fg.LinearSVC}
    return kinds.get(loss, fg.LogisticRegression)(*given, **options)


def worst_violation(loss, X, y, fit, alpha, share, weights=1.0, offset=0.0, size=1):
    """Of the conditions for a minimum, as a share of the corner's slope. Groups have this size."""
    w, corner = np.ravel(fit.coef_), alpha * share * np.sqrt(size)
    r = weights * losses(loss, (X @ w + fit.intercept_ + offset)[:, None], y)[1][:, 0]
    g, w = (X.T @ r + alpha * (1 - share) * w).reshape(-1, size), w.reshape(-1, size)
    lengths = np.linalg.norm(w, axis=1, keepdims=True)
    left = np.linalg.norm(g + corner * w / np.where(lengths > 0, lengths, 1), axis=1)
    level = abs(r.sum()) * np.any(fit.intercept_)
    return max((left - corner * (lengths[:, 0] == 0)).max(), level) / corner


@pytest.mark.parametrize("layout", ["rows", "columns", "strided"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", "squared_hinge"])
def test_l2_is_solved_in_the_space_of_the_rows(loss, intercept, layout, ran):
    X, y, weights = wide(loss)
    X[1] = X[0]
    model = estimator(loss, 0.5, fit_intercept=intercept).fit(LAYOUTS[layout](X), y, weights)
    assert ran[0] == "in_row_space" and model.result_.n_iter == 1
    r = weights[:, None] * losses(loss, X @ np.atleast_2d(model.coef_).T + model.intercept_, y)[1]
    value = objective(loss, X, y, model.coef_, model.intercept_, 0.5, weights=weights)
    assert model.result_.converged and model.result_.value == pytest.approx(value, rel=1e-10)
    assert ((r.T @ X + 0.5 * model.coef_) ** 2).sum() < 1e-5 * value
    assert intercept * np.abs(r.sum(axis=0)).max() < 1e-4


def test_lbfgs_hands_over_to_the_rows_when_it_is_slow(ran):
    X, y, _ = wide("logistic", 700, 2500)
    X *= np.geomspace(0.1, 100, 2500)
    model = fg.LogisticRegression(0.01).fit(X, y)
    assert ran[:2] == ["quasi_newton", "in_row_space"]
    assert_ridge_minimum("logistic", X, y, model)
    assert (np.diff(model.result_.history.value) <= 0).all()


@pytest.mark.parametrize("form", ["csr", "csc", "float32", "csr64", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
def test_an_svm_on_text_is_solved_in_the_dual(intercept, form, ran):
    X, y = words(600, 4000, 40, counts=False)
    weights = np.arange(600.0) % 3 if form == "weighted" else np.ones(600)
    given = X.astype("f4") if form == "float32" else LAYOUTS.get(form, sparse.csr_array)(X)
    model = fg.LinearSVC(0.5, fit_intercept=intercept).fit(given, y, weights)
    assert ran == ["by_the_dual"]
    X = given.astype(float)
    other = fg.LinearSVC(0.5, fit_intercept=intercept, solver="lbfgs", tol=1e-12).fit(X, y, weights)
    ours, least = (
        objective("squared_hinge", X, y, m.coef_, m.intercept_, 0.5, weights=weights)
        for m in (model, other)
    )
    assert model.result_.converged and ours - least <= model.result_.gap <= 1e-8 * least


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("share", [1, 0.2])
@pytest.mark.parametrize("layout", ["rows", "columns", "csr", "far"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_l1_and_groups_are_solved_by_coordinates(loss, layout, share, size, ran):
    X, y, weights = wide(loss)
    offset, groups = np.linspace(0, 1, len(y)), np.arange(700) // size if size > 1 else None
    X = X + 1000 * (layout == "far") * (np.arange(700) % 7 == 0)
    model = estimator(loss, 8 / share, l1_ratio=share, penalty_groups=groups, tol=1e-10)
    model.fit(LAYOUTS.get(layout, np.asarray)(X), y, weights, offset)
    assert ran[0] == "by_coordinates" and model.result_.converged
    assert 5 < np.count_nonzero(model.coef_) < 600
    assert worst_violation(loss, X, y, model, 8 / share, share, weights, offset, size) < 1e-3


@pytest.mark.parametrize("room", [2**25, 40 * 96 * 8])
@pytest.mark.parametrize(("share", "size"), [(1, 1), (0.1, 1), (1, 4)])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_every_fit_of_a_wide_path_is_a_minimum(loss, share, size, room, monkeypatch):
    """With little room, the copies of the columns run out on the way."""
    X, y, _ = wide(loss, d=1200)
    rounds, method = [], coordinate.Screened.round
    monkeypatch.setattr(coordinate.Screened, "round", lambda *a: rounds.append(1) or method(*a))
    monkeypatch.setattr(dense, "PACKED_BYTES", room)
    groups = np.arange(1200) // size if size > 1 else None
    alphas = np.abs(X.T @ (y - y.mean())).max() / share * np.geomspace(1, 0.02, 25)
    model = estimator(loss, l1_ratio=share, penalty_groups=groups, tol=1e-10)
    path = fg.path(model, X, y, alphas)
    assert rounds or (loss, share, size) == ("squared", 1, 1)  # whose Newton steps are cheap
    for alpha, coef, intercept in zip(alphas, path.coefs, path.intercepts, strict=True):
        fit = SimpleNamespace(coef_=coef, intercept_=intercept)
        assert worst_violation(loss, X, y, fit, alpha, share, size=size) < 1e-3


@pytest.mark.parametrize("layout", ["rows", "csr"])
@pytest.mark.parametrize("quantile", [0.5, 0.8])
def test_a_wide_quantile_lasso_is_the_linear_programme(quantile, layout, ran):
    X, y, weights = wide("squared", 60, 500)
    model = fg.LinearRegression(6, l1_ratio=1, loss="quantile", quantile=quantile)
    model.fit(LAYOUTS[layout](X), y, weights)
    prices = np.r_[np.full(1000, 6), quantile * weights, (1 - quantile) * weights, 0, 0]
    A = np.c_[X, -X, np.eye(60), -np.eye(60), np.ones(60), -np.ones(60)]
    least = optimize.linprog(prices, A_eq=A, b_eq=y).fun
    r = y - model.predict(X)
    value = weights @ np.maximum(quantile * r, (quantile - 1) * r) + 6 * np.abs(model.coef_).sum()
    assert ran == ["by_column_generation"] and model.result_.converged
    assert value == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_wide_least_squares_of_one_sign_is_lawson_and_hansons(sign):
    rng = np.random.default_rng(0)
    X = np.abs(rng.normal(size=(80, 500)))
    y = X[:, :10].sum(axis=1) + rng.normal(size=80)
    bounds = (0, None) if sign > 0 else (None, 0)
    model = fg.LinearRegression(bounds=bounds, fit_intercept=False).fit(X, sign * y)
    assert model.result_.converged
    assert_allclose(sign * model.coef_, optimize.nnls(X, y)[0], atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_threads_change_no_bit_and_a_nan_is_named(loss, options):
    X, y, _ = wide(loss, 150, 3000)
    text, labels = words(3000, 20_000, 40, counts=False)
    for rows, targets in ((X, y), (text, labels)):
        assert_same_bits_on_any_threads(estimator(loss, 2.0, **options), rows, targets)
    X[7, 11] = text.data[text.indptr[7]] = np.nan
    for rows, targets in ((X, y), (text, labels)):
        with pytest.raises(ValueError, match="NaN at row 7"):
            estimator(loss, 2.0, **options).fit(rows, targets)


def test_no_claim_on_a_hard_wide_problem_is_false():
    verdicts = Counter()
    for seed in range(14, 44):
        case = hard.draw(seed, losses=hard.MORE_LOSSES if seed % 2 else hard.LOSSES, wide=True)
        verdicts[hard.verdict(case)] += 1
    assert verdicts == {"converged": 30}


def test_the_forecast_of_a_steady_rate_is_exact():
    assert iterations_left([2.0**-k for k in range(10)], 2.0**-29) == pytest.approx(20)
    assert iterations_left([1.0] * 10, 0.5) == np.inf

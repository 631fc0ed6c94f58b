import numpy as np
import pytest
from scipy import optimize, sparse
from statsmodels.datasets import stackloss

import fastgd as fg


def fit(X, y, sample_weight=None, offset=None, **options):
    return fg.LinearRegression(loss="absolute", **options).fit(X, y, sample_weight, offset)


def linear_programme(X, y, weights, l1, lower, upper):
    """The minimum, over [b, w, |w|, positive residuals, negative residuals]."""
    (n, d), scale = X.shape, np.abs(X).max(axis=0) + ~X.any(axis=0)
    rows = np.hstack([np.ones((n, 1)), X / scale, np.zeros((n, d)), np.eye(n), -np.eye(n)])
    sizes = np.zeros((2 * d, rows.shape[1]))
    sizes[:, 1 : 1 + 2 * d] = np.kron([[1, -1], [-1, -1]], np.eye(d))
    box = [(None, None), *zip(lower * scale, upper * scale, strict=True)]
    cost = np.concatenate([np.zeros(1 + d), l1 / scale, weights, weights])
    box += [(0, None)] * (d + 2 * n)
    return optimize.linprog(cost, sizes, np.zeros(2 * d), rows, y, box).fun


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([5, 30, 120]), rng.choice([1, 4, 12])
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < rng.choice([0.3, 1]))
    y = X @ rng.normal(size=d) + rng.standard_t(1.5, n)
    if seed % 3 == 0:  # ties, and so degenerate vertices
        X, y = X.round(), y.round()
    scale = 10.0 ** rng.integers(-4, 5, d)
    weights = np.r_[1, rng.integers(0, 4, n - 1)] * rng.choice([1e-3, 1.0, 1e3])
    lower, upper = np.full(d, -np.inf), np.full(d, np.inf)
    if seed % 2:
        lower = rng.choice([-np.inf, -0.3, 0, 0.2], d) / scale
        upper = rng.choice([np.inf, 0.2, 1], d) / scale
    alpha = rng.choice([0, 0.01, 2]) * weights.max()
    return X * scale, y, weights, rng.normal(size=n) * (seed % 5 == 0), alpha, lower, upper


def test_stack_loss_has_its_published_coefficients():
    # R's quantreg::rq on the data of Brownlee (1965).
    data = stackloss.load_pandas()
    model = fit(data.exog.to_numpy(), data.endog.to_numpy())
    published = [-39.68985507, 0.83188406, 0.57391304, -0.06086957]
    np.testing.assert_allclose([model.intercept_, *model.coef_], published, rtol=0, atol=5e-9)


@pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
@pytest.mark.parametrize("seed", range(60))
def test_minimum_is_that_of_the_linear_programme(seed):
    X, y, weights, offset, alpha, lower, upper = random_problem(seed)
    layout = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array][seed // 2 % 4]
    model = fit(layout(X), y, weights, offset, alpha=alpha, l1_ratio=1, bounds=(lower, upper))
    residuals = y - offset - X @ model.coef_ - model.intercept_
    value = weights @ np.abs(residuals) + alpha * np.abs(model.coef_).sum()
    best = linear_programme(X, y - offset, weights, np.full(len(lower), alpha), lower, upper)
    rounding = 1e-14 * weights @ (np.abs(y) + np.abs(X) @ np.abs(model.coef_))
    assert model.result_.converged
    assert value == pytest.approx(best, rel=1e-8, abs=rounding)
    assert ((lower <= model.coef_) & (model.coef_ <= upper)).all()


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", [(40, 3), (12, 30)])
def test_minimum_under_l2_is_the_maximum_of_the_dual(shape, l1_ratio):
    rng = np.random.default_rng(0)
    X, y, alpha = rng.normal(size=shape), 3 * rng.normal(size=shape[0]), 2.0

    def negated_dual(u):
        pull = X.T @ u
        w = (pull - np.clip(pull, -alpha * l1_ratio, alpha * l1_ratio)) / (alpha * (1 - l1_ratio))
        return alpha * (1 - l1_ratio) * w @ w / 2 - y @ u, X @ w - y

    dual = optimize.minimize(
        negated_dual, np.zeros(len(y)), jac=True, method="SLSQP", bounds=[(-1, 1)] * len(y),
        constraints=optimize.LinearConstraint(np.ones(len(y)), 0, 0), tol=1e-13,
    )  # fmt: skip
    model = fit(X, y, alpha=alpha, l1_ratio=l1_ratio)
    assert model.result_.value == pytest.approx(-dual.fun, rel=1e-8)


def test_fit_passes_through_as_many_rows_as_it_has_coefficients():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(500, 6)), rng.standard_cauchy(500)
    assert (np.abs(y - fit(X, y).predict(X)) < 1e-13).sum() == 7


@pytest.mark.parametrize("tol", [1e-2, 1e-8, 1e-12])
@pytest.mark.parametrize("l1_ratio", [0.7, 1])
def test_l1_gives_exact_zeros_and_bounds_are_met_exactly(tol, l1_ratio):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 10))
    y = 3 * X[:, 0] - 2 * X[:, 1] + rng.laplace(size=300)
    coef = fit(X, y, alpha=70, l1_ratio=l1_ratio, bounds=(-0.7, None), tol=tol).coef_
    assert coef[0] > 1
    assert coef[1:].tolist() == [-0.7] + 8 * [0]


def test_gross_outliers_leave_an_exact_line_alone():
    x = np.arange(50.0)
    y = np.where(x % 10 == 3, 1e12, 2 * x + 1)
    model = fit(x[:, None], y)
    np.testing.assert_allclose([model.intercept_, *model.coef_], [1, 2], rtol=1e-11)


def test_start_at_the_minimum_needs_no_iteration():
    rng = np.random.default_rng(3)
    f = fg.Objective(rng.normal(size=(80, 4)), rng.normal(size=80), "absolute", alpha=3, l1_ratio=1)
    again = fg.minimize(f, fg.minimize(f).x)
    assert (again.converged, again.n_iter) == (True, 0)

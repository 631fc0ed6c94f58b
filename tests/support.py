"""Seeded problems, the same values in every layout, and an independent judge of an answer."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import optimize, sparse
from scipy.special import expit, log_ndtr, logsumexp, softmax, xlogy


def wide_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "table": pd.DataFrame,
    "csr64": lambda X: wide_indices(sparse.csr_array(X)),
}


def problem(loss="logistic", n=200, d=6, seed=0, spread=2.0, density=0.7, classes=3):
    """X with columns scaled by up to 10**±spread, and a noisy y for the loss."""
    rng = np.random.default_rng(seed)
    Z = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1))) * (rng.random((n, d)) < density)
    z = Z @ rng.normal(size=(d, classes)) / np.sqrt(d)
    if loss in ("logistic", "probit", "cloglog", "squared_hinge"):
        y = (rng.random(n) < expit(z[:, 0] + 0.3)).astype(int)
    elif loss == "multinomial":
        y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    elif loss == "poisson":
        y = rng.poisson(np.exp(z[:, 0] / 2 + 0.5))
    elif loss in ("gamma", "tweedie", "negative_binomial"):
        y = np.exp(z[:, 0] / 2 + 0.5) * rng.gamma(2, 0.5, n)
        y = y if loss == "gamma" else rng.poisson(y)
    else:
        y = z[:, 0] + 2 + rng.standard_t(3, size=n)
    return Z * 10 ** rng.uniform(-spread, spread, d), y


def losses(loss, z, y, quantile=0.5, power=1.5, theta=1.0, delta=1.35):
    """Each row's loss and its derivative, for scores z of shape (n, outputs)."""
    if loss == "multinomial":
        hot = np.eye(z.shape[1])[y]
        return logsumexp(z - (z * hot).sum(axis=1, keepdims=True), axis=1), softmax(z, axis=1) - hot
    z = z[:, 0]
    if loss == "logistic":
        return y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z), (expit(z) - y)[:, None]
    if loss == "squared":
        return (z - y) ** 2 / 2, (z - y)[:, None]
    if loss == "poisson":
        return np.exp(z) - y * z + xlogy(y, y) - y, (np.exp(z) - y)[:, None]
    if loss == "gamma":
        return z - np.log(y) + y * np.exp(-z) - 1, (1 - y * np.exp(-z))[:, None]
    if loss == "tweedie":
        a, b = 1 - power, 2 - power
        rising, falling = np.exp(b * z), y * np.exp(a * z)
        return y**b / (a * b) - falling / a + rising / b, (rising - falling)[:, None]
    if loss == "negative_binomial":
        log_sum = np.logaddexp(z, np.log(theta))
        value = xlogy(y, y) - y * z + (y + theta) * (log_sum - np.log(y + theta))
        return value, ((y + theta) * np.exp(z - log_sum) - y)[:, None]
    if loss == "probit":
        yes, no, density = log_ndtr(z), log_ndtr(-z), -(z**2 + np.log(2 * np.pi)) / 2
        slope = (1 - y) * np.exp(density - no) - y * np.exp(density - yes)
        return -y * yes - (1 - y) * no, slope[:, None]
    if loss == "cloglog":
        mean = np.exp(z)
        p = -np.expm1(-mean)
        return (1 - y) * mean - xlogy(y, p), ((1 - y) * mean - y * np.exp(z - mean) / p)[:, None]
    if loss == "huber":
        slope = np.clip(z - y, -delta, delta)
        return slope * (z - y - slope / 2), slope[:, None]
    if loss == "squared_hinge":
        shortfall = np.maximum(0, 1 - (2 * y - 1) * z)
        return shortfall**2, (-2 * (2 * y - 1) * shortfall)[:, None]
    if loss == "quantile":
        slope = np.where(y > z, quantile, quantile - 1)
        return slope * (y - z), -slope[:, None]
    return np.abs(z - y), np.sign(z - y)[:, None]


def objective(
    loss, X, y, coef, intercept, alpha=0.0, l1_ratio=0.0, factors=1.0, weights=1.0, offset=0.0
):
    """F in plain NumPy."""
    w = np.atleast_2d(coef)
    z = X @ w.T + intercept + (np.reshape(offset, (len(y), -1)) if np.ndim(offset) else 0)
    penalty = (factors * (l1_ratio * np.abs(w) + (1 - l1_ratio) / 2 * w**2)).sum()
    return (weights * losses(loss, z, y)[0]).sum() + alpha * penalty


def optimum(
    loss, X, y, alpha=0.0, l1_ratio=0.0, factors=1.0, weights=1.0, offset=0.0,
    bounds=(-np.inf, np.inf), intercept=True,
):  # fmt: skip
    """F* for a smooth loss by SciPy's L-BFGS-B, on scaled columns, with w split as w⁺ − w⁻."""
    (n, d), k = X.shape, y.max() + 1 if loss == "multinomial" else 1
    scale = np.sqrt((X**2).sum(axis=0) + alpha * factors * (1 - l1_ratio) + 1e-300)
    offset = np.reshape(offset, (n, -1)) if np.ndim(offset) else 0
    l1, l2 = alpha * factors * l1_ratio, alpha * factors * (1 - l1_ratio)

    def value_gradient(u):
        plus, minus = u[k:].reshape(2, k, d) / scale
        w = plus - minus
        value, slope = losses(loss, X @ w.T + u[:k] / np.sqrt(n) + offset, y)
        slope = slope * np.reshape(weights, (-1, 1))
        pull = slope.T @ X + l2 * w
        total = (weights * value).sum() + (l1 * (plus + minus) + l2 / 2 * w**2).sum()
        sides = np.array([l1 + pull, l1 - pull]) / scale
        return total, np.concatenate([slope.sum(axis=0) / np.sqrt(n), sides.ravel()])

    lower, upper = (np.tile(side * scale, k) for side in bounds)
    free = np.full(k, np.inf if intercept else 0)
    box = optimize.Bounds(
        np.concatenate([-free, np.maximum(lower, 0), np.maximum(-upper, 0)]),
        np.concatenate([free, np.maximum(upper, 0), np.maximum(-lower, 0)]),
    )
    u, options = np.clip(0, box.lb, box.ub), {"ftol": 1e-16, "gtol": 1e-11, "maxcor": 30}
    for _ in range(2):
        u = optimize.minimize(value_gradient, u, jac=True, bounds=box, options=options).x
    return value_gradient(u)[0]


SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))


def with_checks(estimators, **options):
    """scikit-learn's own mark. Its older releases give pytest a generator, which that refuses, and
    1.6.0 gives sparse rows to estimators whose tags say that they take none.
    """
    from sklearn.utils.estimator_checks import parametrize_with_checks

    mark = parametrize_with_checks(estimators, **options)
    cases = list(mark.args[1])
    if SKLEARN < (1, 7):
        cases = [
            case for case in cases if not _ignores_the_sparse_tag(*getattr(case, "values", case))
        ]
    return pytest.mark.parametrize(mark.args[0], cases, **mark.kwargs)


def _ignores_the_sparse_tag(estimator, check):
    is_sparse = check.func.__name__ == "check_sample_weight_equivalence_on_sparse_data"
    return is_sparse and not estimator.__sklearn_tags__().input_tags.sparse

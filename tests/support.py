"""Seeded problems, the same values in every layout, and an independent judge of an answer."""

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import expit, logsumexp, softmax, xlogy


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
    if loss == "logistic":
        y = (rng.random(n) < expit(z[:, 0] + 0.3)).astype(int)
    elif loss == "multinomial":
        y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    elif loss == "poisson":
        y = rng.poisson(np.exp(z[:, 0] / 2 + 0.5))
    else:
        y = z[:, 0] + 2 + rng.standard_t(3, size=n)
    return Z * 10 ** rng.uniform(-spread, spread, d), y


def losses(loss, z, y, quantile=0.5):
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

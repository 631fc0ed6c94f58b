"""Text-like problems, and checks of a minimum that need no second solver."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support import losses, objective


def words(n, d, length, classes=2, seed=0, counts=True):
    """Rows of Zipf-distributed words, and labels that depend on them."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1.0, d + 1)
    rows = np.repeat(np.arange(n), rng.poisson(length, n))
    columns = rng.permutation(d)[rng.choice(d, len(rows), p=shares / shares.sum())]
    X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, d))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    X.data = np.where(rng.random(X.nnz) < 0.98, 1, X.data) if counts else rng.random(X.nnz)
    z = X @ rng.normal(size=(d, classes))
    return X, (z - z.mean(axis=0) + rng.gumbel(size=z.shape)).argmax(axis=1)


def slopes(loss, X, y, model, weights=1.0):
    """The loss's, for the weights and for the intercepts."""
    r = losses(loss, X @ np.atleast_2d(model.coef_).T + model.intercept_, y)[1]
    r = r * np.reshape(weights, (-1, 1))
    return (X.T @ r).T, r.sum(axis=0)


def assert_ridge_minimum(loss, X, y, model, weights=1.0):
    """The penalty alone bounds the gap by ‖gradient‖² / 2α, given the intercepts."""
    result, (g, g0) = model.result_, slopes(loss, X, y, model, weights)
    value = objective(loss, X, y, model.coef_, model.intercept_, model.alpha, weights=weights)
    assert result.converged
    assert result.value == pytest.approx(value, rel=1e-12)
    assert ((g + model.alpha * model.coef_) ** 2).sum() / (2 * model.alpha) < 1e-6 * value
    assert np.abs(g0).max() < 1e-4 * np.sqrt(value)


def assert_same_bits_on_any_threads(model, *data):
    assert_array_equal(*(model.set_params(n_jobs=n).fit(*data).coef_ for n in (1, 3)))

"""Single kernels, beside NumPy and beside the machine's read bandwidth."""

import numpy as np
import pytest
from floors import at_least
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits
from timing import seconds
from workloads import dense, documents, embeddings, hashed

import fastgd as fg
from fastgd import reference
from fastgd._backends.cpu import CpuBackend
from fastgd._data import as_data
from fastgd._kernels import kernels
from fastgd._losses import Logistic, Multinomial


@pytest.mark.parametrize(
    ("n", "d", "target"), [(128, 8, 5), (10_000, 32, 3), (1_000_000, 8, 3), (500_000, 100, 2)]
)
def test_gradient_descent_against_the_reference(lead, n, d, target):
    work, steps, step = dense(n, d), min(max(10**8 // (n * d), 20), 2000), 1 / (n * d)
    X, y = work.X, work.y * 1.0
    f = fg.Objective(X, y, fit_intercept=False)

    def ours():
        return fg.minimize(f, solver=fg.GradientDescent(step), tol=0, max_iter=steps).x

    def numpys():
        return reference.gradient_descent(X, y, np.zeros(d), step, steps)

    assert_allclose(ours(), numpys(), rtol=1e-10)
    at_least(lead(ours, seconds(numpys, 5)), 14 if n == 128 else 2.9, target)


BANDWIDTHS = {
    "C": {8: 0.62, 25: 0.78, 100: 1.08, 800: 1.12, 4000: 0.76},
    "F": {8: 0.96, 25: 0.89, 100: 0.99, 800: 0.5, 4000: 0.32},
}


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("d", [8, 25, 100, 800, 4000])
def test_a_pass_against_the_read_bandwidth(benchmark, note, d, order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.random((10**8 // d, d)), order=order)
    y, w, flat = (X[:, 0] > 0.5) * 1.0, rng.normal(size=d) / d, X.ravel(order)
    f = fg.Objective(X, y, fit_intercept=False)
    assert_allclose(f.gradient(w), reference.gradient(X, y, w), rtol=1e-8, atol=1e-6)
    bandwidth = note("GB/s, BLAS dot", X.nbytes / 1e9 / seconds(lambda: flat @ flat, 8))
    seconds(lambda: f.gradient(w))
    benchmark(f.gradient, w)
    share = (X.nbytes + y.nbytes) / 1e9 / benchmark.stats["min"] / bandwidth
    at_least(note("of the bandwidth", share), BANDWIDTHS[order][d], 0.8)


SPARSE = {
    "text": lambda: documents(50_000, 50_000),
    "short documents": lambda: documents(300_000, 50_000, 15),
    "hashed fields": lambda: hashed(500_000, 2**20, 15),
}


@pytest.mark.parametrize("kind", SPARSE)
def test_a_sparse_pass_against_scipys_two_products(lead, kind):
    """On one thread, and on the packed copy where a fit would make one."""
    work = SPARSE[kind]()
    data, w = as_data(work.X), np.full(work.X.shape[1], 0.1)
    columns = data.packing_order()
    data, columns = (
        (data, slice(None)) if columns is None else (data.take_columns(columns), columns)
    )
    rows, x = CpuBackend(data, Logistic(), work.y * 1.0, intercept=False), w[columns]
    assert_allclose(
        rows.value_gradient(x)[1], reference.gradient(work.X, work.y, w)[columns], atol=1e-7
    )
    at_least(
        lead(lambda: rows.value_gradient(x), seconds(lambda: work.X.T @ (work.X @ w))),
        {"text": 1.7, "short documents": 1.3, "hashed fields": 2.8}[kind],
        2,
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_many_class_pass_against_two_matrix_products(lead, dtype):
    """On one thread. The pass also takes the softmax, which BLAS is spared."""
    work, w = embeddings(30_000, 384, 100), np.full((100, 384), 0.01)
    X, same = work.X.astype(dtype), w.astype(dtype)
    rows = CpuBackend(as_data(X), Multinomial(), work.y * 1.0, intercept=False, outputs=100).rows
    with threadpool_limits(1):
        blas = seconds(lambda: (X @ same.T).T @ X)
    at_least(
        lead(lambda: kernels.value_gradient(rows, w.ravel(), dtype is np.float32), blas),
        0.67 if dtype is np.float32 else 0.96,
        0.8,
    )


def test_a_hessian_against_numpys(lead):
    work, w = dense(100_000, 100), np.full(100, 0.01)
    f = fg.Objective(work.X, work.y, fit_intercept=False)

    def numpys():
        p = reference.sigmoid(work.X @ w)
        scaled = work.X * np.sqrt(p * (1 - p))[:, None]
        return scaled.T @ scaled

    assert_allclose(f.hessian(w), numpys(), atol=1e-8)
    at_least(lead(lambda: f.hessian(w), seconds(numpys)), target=1)


def test_the_sigmoid_against_the_reference(lead):
    z = np.linspace(-30, 30, 100_000)
    assert_allclose(fg.sigmoid(z), reference.sigmoid(z), rtol=1e-14)
    at_least(lead(lambda: fg.sigmoid(z), seconds(lambda: reference.sigmoid(z))), target=1)

"""Single kernels, beside NumPy and beside the machine's read bandwidth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from timing import seconds
from workloads import dense, documents

import fastgd as fg
from fastgd import reference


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
    assert lead(ours, seconds(numpys, 5)) >= target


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
    assert (
        note("of the bandwidth", (X.nbytes + y.nbytes) / 1e9 / benchmark.stats["min"] / bandwidth)
        >= 0.8
    )


def test_a_sparse_pass_against_the_reference(lead):
    work, w = documents(50_000, 50_000), np.full(50_000, 0.1)
    f = fg.Objective(work.X, work.y, fit_intercept=False)
    assert_allclose(f.gradient(w), reference.gradient(work.X, work.y, w), atol=1e-9)
    assert lead(lambda: f.gradient(w), seconds(lambda: reference.gradient(work.X, work.y, w))) > 1


def test_a_hessian_against_numpys(lead):
    work, w = dense(100_000, 100), np.full(100, 0.01)
    f = fg.Objective(work.X, work.y, fit_intercept=False)

    def numpys():
        p = reference.sigmoid(work.X @ w)
        scaled = work.X * np.sqrt(p * (1 - p))[:, None]
        return scaled.T @ scaled

    assert_allclose(f.hessian(w), numpys(), atol=1e-8)
    assert lead(lambda: f.hessian(w), seconds(numpys)) > 1


def test_the_sigmoid_against_the_reference(lead):
    z = np.linspace(-30, 30, 100_000)
    assert_allclose(fg.sigmoid(z), reference.sigmoid(z), rtol=1e-14)
    assert lead(lambda: fg.sigmoid(z), seconds(lambda: reference.sigmoid(z))) > 1

"""The product of matrices and the reduction to a band, against NumPy."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigvals_banded

from fastgd._kernels import runnable


@pytest.fixture(params=runnable())
def kernels(request):
    return import_module(f"fastgd._kernels._{request.param}")


@pytest.mark.parametrize("seed", range(12))
def test_a_product_of_any_strides_is_numpys_on_any_threads(kernels, seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.choice([1, 7, 25, 130, 270], 3)
    A, B = rng.normal(size=(rows, depth)), rng.normal(size=(depth, 2 * columns))
    A = [A, np.asfortranarray(A), A[::-1], A.astype(np.float32)][seed % 4]
    B = [B[:, :columns], B[:, ::2].astype(np.float32, order="F"), B.astype(int)[:, ::2]][seed % 3]
    out = kernels.product(A, B, 1, np.ones((rows, columns)))
    assert_allclose(out, 1 + A.astype(float) @ B, atol=1e-12)
    assert_array_equal(kernels.product(A, B, 3, np.ones((rows, columns))), out)
    assert_allclose(kernels.product(A, A.T, 2, symmetric=True), A.astype(float) @ A.T, atol=1e-11)


@pytest.mark.parametrize("size", [1, 2, 16, 17, 33, 49, 100, 211])
@pytest.mark.parametrize("unit", [1, 1e-250, 1e250])
def test_one_band_solves_every_shifted_system(kernels, size, unit):
    rng = np.random.default_rng(size)
    X, sides = rng.normal(size=(size // 2 + 1, size)), rng.normal(size=(size, size % 29 + 1))
    X[:, 3::7], alphas = 0, np.array([0.5, 30.0])
    expected = np.stack([np.linalg.solve(X.T @ X + a * np.eye(size), sides) for a in alphas], 1)
    solutions = []
    for threads in 1, 3:
        band = kernels.Band(unit * X.T @ X, threads)
        band.rotate(rotated := sides.copy())
        solutions.append(band.solve(unit * alphas, rotated))
        band.rotate(solutions[-1].reshape(size, -1), back=True)
    assert_array_equal(*solutions)
    assert_allclose(unit * solutions[0], expected, atol=1e-11)
    forms = np.einsum("ik,iak->ak", sides, expected)
    assert_allclose(unit * band.inverse_forms(unit * alphas, rotated), forms, rtol=1e-11)
    eigenvalues = eigvals_banded(band.lower_diagonals() / unit, lower=True)
    assert_allclose(eigenvalues, np.linalg.eigvalsh(X.T @ X), atol=1e-10)

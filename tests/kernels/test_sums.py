"""The sums over rows, against NumPy, at sizes that leave every vector and tile remainder."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from support import LAYOUTS, losses, problem

import fastgd as fg
from fastgd import reference

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
SIZES = [(n, d) for n in range(1, 18) for d in (1, 5)]
SIZES += [(n, d) for n in (1, 37) for d in range(1, 35)]
SIZES += [(255, 49), (257, 67), (513, 130), (9, 4099), (35, 8200)]


def row_hessians(loss, z):
    if loss == "multinomial":
        p = softmax(z, axis=1)
        return p[:, :, None] * (np.eye(z.shape[1]) - p[:, None, :])
    h = {"logistic": expit(z) * expit(-z), "squared": 1 + 0 * z, "absolute": 0 * z}[loss]
    return h[:, :, None]


@each_layout
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared", "absolute"])
def test_value_gradient_and_hessian_equal_numpys(layout, dtype, loss):
    for seed, (n, d) in enumerate(SIZES):
        rng = np.random.default_rng(seed)
        X, y = problem(loss, n, d, seed, spread=0, classes=2 + seed % 10)
        X, k = X.astype(dtype), max(y.max() + 1, 2) if loss == "multinomial" else 1
        s, offset = rng.random(n) + 0.1, rng.normal(size=(n, k))
        A, x = np.column_stack([np.ones(n), X]), rng.normal(size=(k, d + 1)) / np.sqrt(d)
        extras = {"sample_weight": s, "offset": offset}
        if seed % 2:
            s, offset, extras = np.ones(n), 0, {}
        f = fg.Objective(LAYOUTS[layout](X), y, loss, **extras)
        values, slopes = losses(loss, A @ x.T + offset, y)
        value, gradient = f.value_and_gradient(x.ravel())
        assert value == pytest.approx(s @ values, rel=1e-12)
        assert_allclose(gradient, ((s * slopes.T) @ A).ravel(), rtol=1e-11, atol=1e-12)
        if d < 200:
            h = s[:, None, None] * row_hessians(loss, A @ x.T + offset)
            H = np.block([[A.T * h[:, a, b] @ A for b in range(k)] for a in range(k)])
            assert_allclose(f.hessian(x.ravel()), H, rtol=1e-11, atol=1e-12)
            v = rng.normal(size=x.size)
            product = f._problem(x.size, None, False).hessian_product(x.ravel(), v)
            assert_allclose(product, H @ v, rtol=1e-10, atol=1e-11)


@each_layout
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (128, 8), (259, 17), (1031, 33), (9001, 13)])
def test_a_thousand_fixed_steps_equal_the_reference_on_any_number_of_threads(layout, shape):
    X, y = problem("logistic", *shape, spread=0)
    step, ends = 1 / X.size, []
    expected = reference.gradient_descent(X, y, np.zeros(shape[1]), step, 1000)
    for n_jobs in (1, 2, 3):
        f = fg.Objective(LAYOUTS[layout](X), y, fit_intercept=False, n_jobs=n_jobs)
        ends.append(fg.minimize(f, solver=fg.GradientDescent(step), tol=0, max_iter=1000).x)
        assert np.abs(ends[-1] - expected).max() <= 1e-12 * np.abs(expected).max()
        assert_array_equal(ends[-1], ends[0])


@each_layout
@pytest.mark.parametrize(
    ("loss", "n", "d", "l1_ratio"),
    [("logistic", 60_000, 12, 0), ("logistic", 2000, 400, 0), ("logistic", 400, 1500, 1),
     ("multinomial", 5000, 30, 0), ("squared", 3000, 300, 0.5)],
)  # fmt: skip
def test_a_fit_has_the_same_bits_on_any_number_of_threads(layout, loss, n, d, l1_ratio):
    X, y = problem(loss, n, d, spread=0.5)
    kind = fg.LinearRegression if loss == "squared" else fg.LogisticRegression
    X = LAYOUTS[layout](X)
    fits = [kind(3.0, l1_ratio=l1_ratio, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 3, 2)]
    for fit in fits[1:]:
        assert_array_equal(fit.coef_, fits[0].coef_)


def test_float32_rows_are_summed_in_float64():
    X, y = np.full((3_000_000, 1), 0.1, np.float32), np.zeros(3_000_000)
    slope = fg.Objective(X, y, fit_intercept=False).gradient([0.0])[0]
    assert slope == pytest.approx(float(X[0, 0]) * len(X) / 2, rel=1e-12)


def test_sigmoid_is_within_four_ulp_of_the_exact_value():
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.normal(size=2000) * scale for scale in (1e-8, 1, 10, 300)])
    z = np.concatenate([z, np.linspace(-746, -700, 301)])
    with localcontext(prec=50):
        exact = np.array([float(1 / (1 + (-Decimal(value)).exp())) for value in z])
    assert (np.abs(fg.sigmoid(z) - exact) <= 4 * np.spacing(exact)).all()


def test_sigmoid_is_nan_only_for_nan():
    z = [-np.inf, -1e308, -0.0, 5e-324, 1e308, np.inf, np.nan]
    assert_array_equal(fg.sigmoid(z), [0, 0, 0.5, 0.5, 1, 1, np.nan])


@pytest.mark.parametrize("n", range(19))
def test_sigmoid_writes_its_output_and_nothing_else(n):
    z, room = np.linspace(-3, 3, n), np.full(n + 16, 7.0)
    fg.sigmoid(z, out=room[8 : 8 + n])
    assert_allclose(room, np.r_[[7] * 8, expit(z), [7] * 8], rtol=1e-15)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0)])
@pytest.mark.parametrize("kind", [np.zeros, sparse.csr_array, sparse.csc_array])
def test_empty_data_is_refused(kind, shape):
    with pytest.raises(ValueError, match="X is empty"):
        fg.Objective(kind(shape), np.zeros(shape[0]))


CORRUPTIONS = {
    "index past the end": lambda X: X.indices.__setitem__(3, 10**6),
    "negative index": lambda X: X.indices.__setitem__(0, -1),
    "falling pointers": lambda X: X.indptr.__setitem__(2, 0),
    "negative pointer": lambda X: X.indptr.__setitem__(0, -5),
    "pointer past the end": lambda X: X.indptr.__setitem__(-1, 10**6),
    "short pointers": lambda X: setattr(X, "indptr", X.indptr[:-1]),
    "short values": lambda X: setattr(X, "data", X.data[:-2]),
    "short indices": lambda X: setattr(X, "indices", X.indices[:-2]),
    "float indices": lambda X: setattr(X, "indices", X.indices * 1.0),
}


@pytest.mark.parametrize("layout", ["csr", "csc", "csr64"])
@pytest.mark.parametrize("fault", CORRUPTIONS)
def test_a_corrupt_sparse_structure_is_refused(layout, fault):
    X, y = problem(n=30, density=1)
    model, X = fg.LogisticRegression().fit(X, y), LAYOUTS[layout](X)
    CORRUPTIONS[fault](X)
    for call in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            call()

"""The methods that only larger problems get, held to NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from large import assert_ridge_minimum, assert_same_bits_on_any_threads, slopes, words
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from support import losses, objective, problem

import fastgd as fg
from fastgd._backends.cpu import CpuBackend
from fastgd._data import as_data
from fastgd._kernels import kernels
from fastgd._losses import Multinomial
from fastgd._solvers.certificate import certify
from fastgd._solvers.methods import lbfgs


def clusters(n, d, classes):
    rng = np.random.default_rng(0)
    y, mixing = np.arange(n) % classes, rng.normal(size=(d, d)) * np.geomspace(1, 0.05, d)[:, None]
    return (rng.normal(size=(classes, d))[y] / 3 + rng.normal(size=(n, d))) @ mixing + 1, y


@pytest.mark.parametrize("form", ["csr", "csc", "float32", "weighted"])
@pytest.mark.parametrize(("classes", "counts"), [(2, True), (2, False), (9, False)])
def test_wide_sparse_data_with_empty_columns(classes, counts, form):
    X, y = words(12_000, 200_000, 12, classes, counts=counts)
    given = X.tocsc() if form == "csc" else X.astype("f4") if form == "float32" else X
    weights = np.arange(len(y)) % 3 if form == "weighted" else np.ones(len(y))
    model = fg.LogisticRegression(1, tol=1e-10).fit(given, y, weights)
    loss = "logistic" if classes == 2 else "multinomial"
    assert_ridge_minimum(loss, given.astype(float), y, model, weights)
    assert not model.coef_[:, np.diff(X.tocsc().indptr) == 0].any()


def test_an_empty_column_keeps_its_bound_and_a_nan_its_place():
    X, y = words(12_000, 200_000, 12)
    empty = int(np.argmin(np.diff(X.tocsc().indptr)))
    model = fg.LogisticRegression(bounds=({empty: 0.5}, None), tol=1e-4).fit(X, y)
    assert model.coef_[0, empty] == 0.5
    X.data[X.indptr[70]] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row 70, column {X.indices[X.indptr[70]]}"):
        fg.LogisticRegression().fit(X, y)


def test_one_hot_fields_need_few_passes():
    rng, sizes = np.random.default_rng(0), [3, 8, 20, 60, 200, 3000]
    X = sparse.hstack(
        [
            sparse.eye_array(k, format="csr")[(k * rng.random(100_000) ** 3).astype(int)]
            for k in sizes
        ]
    )
    y = rng.random(100_000) < expit(X @ rng.normal(size=X.shape[1]) / 2 - 1)
    model = fg.LogisticRegression(tol=1e-6).fit(X.tocsr(), y)
    assert model.result_.converged
    assert model.result_.n_passes < 45


@pytest.mark.parametrize("form", ["float64", "float32", "columns", "1e30", "1e-30"])
def test_many_classes_reach_the_float64_minimum_in_few_passes(form):
    X, y = clusters(6000, 101, 23)
    unit = float(form) if form[0] == "1" else 1.0
    X = X.astype("f4") if form == "float32" else np.asfortranarray(X) if form == "columns" else X
    model = fg.LogisticRegression(unit**2, tol=1e-11).fit(X * unit if unit != 1 else X, y)
    assert_ridge_minimum("multinomial", X.astype(float) * unit, y, model)
    assert model.result_.n_passes < 130


@pytest.mark.parametrize("seed", range(6))
def test_the_certificate_never_sees_a_float32_gradient(seed, monkeypatch):
    (X, y), seen = clusters(20_000, 12 + 9 * seed, 4 + seed), []

    def spy(problem, point, *rest):
        seen.append(np.abs(problem.smooth(point.x)[1] - point.gradient).max())
        return certify(problem, point, *rest)

    monkeypatch.setattr(lbfgs, "certify", spy)
    fg.LogisticRegression(solver="lbfgs", tol=10.0 ** -(4 + seed)).fit(X, y)
    assert max(seen) < 1e-9


def test_a_run_that_is_cut_short_reports_its_exact_value():
    X, y = clusters(6000, 101, 23)
    with pytest.warns(match="max_iter"):
        model = fg.LogisticRegression(max_iter=5).fit(X, y)
    value = objective("multinomial", X, y, model.coef_, model.intercept_, 1)
    assert model.result_.value == pytest.approx(value, rel=1e-13)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("n", "d", "classes"), [(1, 5, 2), (97, 16, 4), (203, 131, 13), (35, 70, 6)]
)
def test_a_rough_pass_has_the_digits_of_float32(n, d, classes, order):
    (X, y), x = clusters(n, d, classes), np.random.default_rng(1).normal(size=(classes, d + 1)) / d
    data = as_data(np.asarray(X, order=order))
    rows = CpuBackend(data, Multinomial(), y * 1.0, outputs=classes).rows
    values, r = losses("multinomial", X @ x[:, 1:].T + x[:, 0], y)
    value, gradient = kernels.value_gradient(rows, x.ravel(), True)
    expected = r.T @ np.c_[np.ones(n), X]
    assert value == pytest.approx(values.sum(), rel=1e-5)
    assert_allclose(gradient, expected.ravel(), atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("size", "sides"), [(1, 1), (16, 5), (83, 12)])
def test_many_sides_are_solved_as_numpy_solves_them(size, sides):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(size + 200, size)), rng.normal(size=(sides, size))
    assert_allclose(np.triu(kernels.gram_of_rows(A, 2)), np.triu(A.T @ A), atol=1e-11)
    factor, solved = kernels.Cholesky(size, 2), b.copy()
    factor.factor(A.T @ A, 0)
    factor.solve_rows(solved)
    assert_allclose(solved, np.linalg.solve(A.T @ A, b.T).T, atol=1e-13)


def assert_l1_minimum(loss, X, y, model, lower=-np.inf):
    """Each slope must lie within the subgradients of the penalty."""
    w, l1 = np.atleast_2d(model.coef_), model.alpha * model.l1_ratio
    g = slopes(loss, X, y, model)[0] + (model.alpha - l1) * w
    excess = np.where(w == 0, np.maximum(np.abs(g) - l1, 0), np.abs(g + l1 * np.sign(w)))
    assert model.result_.converged
    assert w.min() >= lower
    assert excess[(w > lower) | (g - l1 < 0)].max() < 2e-3 * l1


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"l1_ratio": 0.9}, {"bounds": (-0.3, None)}]
)
@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_l1_on_short_documents(loss, options, counts):
    X, y = words(3000, 5000, 8, counts=counts)
    kind = fg.LogisticRegression if loss == "logistic" else fg.LinearRegression
    model = kind(0.3, **{"l1_ratio": 1, "tol": 1e-10} | options).fit(X, y)
    assert_l1_minimum(loss, X, y, model, options.get("bounds", [-np.inf])[0])


@pytest.mark.filterwarnings("ignore:.* was deprecated in version 1.10")  # C, and liblinear
@pytest.mark.parametrize("seed", range(3))
def test_a_weak_l1_penalty_on_dependent_words_gets_below_liblinear(seed):
    X, y = words(4000, 6000, 4, seed=seed)
    options = {"C": 100, "l1_ratio": 1, "fit_intercept": False}
    model = fg.LogisticRegression(**options).fit(X, y)
    peer = linear_model.LogisticRegression(solver="liblinear", random_state=0, **options).fit(X, y)
    ours, theirs = (objective("logistic", X, y, m.coef_, 0, 0.01, 1) for m in (model, peer))
    assert model.result_.converged
    assert ours <= theirs


@pytest.mark.parametrize("quirk", ["plain", "repeated columns", "nearly exact", "elastic net"])
@pytest.mark.parametrize(("n", "d"), [(4000, 150), (120, 1500)])
def test_a_lasso_path_has_no_gap_by_its_dual(n, d, quirk):
    X, y = problem("squared", n, d, spread=0.5)
    if quirk == "repeated columns":
        X[:, 1::7] = X[:, :-1:7]
    if quirk == "nearly exact":
        y = X[:, :9].sum(axis=1) + 1e-4 * y
    share = 0.7 if quirk == "elastic net" else 1.0
    top = np.abs(X.T @ (y - y.mean())).max()
    alphas = top * np.geomspace(1, 1e-6 if n > d else 1e-2, 60)
    path = fg.path(fg.LinearRegression(l1_ratio=share), X, y, alphas)
    fine = fg.path(fg.LinearRegression(l1_ratio=share, tol=1e-12), X, y, alphas)
    A, t = X - X.mean(axis=0), y - y.mean()
    for alpha, w, b, v in zip(alphas, path.coefs, path.intercepts, fine.coefs, strict=True):
        l1, l2, used = alpha * share, alpha * (1 - share), v != 0
        slope = (A.T @ (t - A @ v) - l2 * v - l1 * np.sign(v))[used]
        v[used] += np.linalg.lstsq(A[:, used].T @ A[:, used] + l2 * np.eye(used.sum()), slope)[0]
        # Any v gives a lower bound: its residual, scaled to be a dual point. The ridge term counts
        # as more rows of least squares.
        r = t - A @ v
        scale = min(l1 / np.abs(A.T @ r - l2 * v).max(), 1)
        least = scale * r @ t - scale**2 * (r @ r + l2 * v @ v) / 2
        assert objective("squared", X, y, w, b, alpha, share) < least * (1 + 2e-8)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_many_points_are_valued_in_one_pass(loss):
    X, y = problem(loss)
    offset = np.random.default_rng(0).normal(size=(len(y), 3) if loss == "multinomial" else len(y))
    f = fg.Objective(X, y, loss, offset=offset)
    points = np.random.default_rng(1).normal(size=(150, f._sums.outputs, 7)) / 50
    expected = [objective(loss, X, y, x[:, 1:], x[:, 0], offset=offset) for x in points]
    assert_allclose(f._sums.values_at(points.reshape(150, -1)), expected, rtol=1e-13)


@pytest.mark.parametrize("kind", ["hashed", "sparse classes", "dense classes", "pairs", "folds"])
def test_threads_change_no_bit(kind):
    model, data = {
        "hashed": lambda: (fg.LogisticRegression(), words(40_000, 200_000, 12)),
        "sparse classes": lambda: (fg.LogisticRegression(), words(9000, 9000, 20, 7, counts=False)),
        "dense classes": lambda: (fg.LogisticRegression(), clusters(6000, 101, 23)),
        "pairs": lambda: (fg.LogisticRegression(multi_class="ovo"), clusters(6000, 60, 5)),
        "folds": lambda: (fg.LogisticRegressionCV(12, l1_ratios=[0, 1]), clusters(3000, 40, 2)),
    }[kind]()
    assert_same_bits_on_any_threads(model, *data)

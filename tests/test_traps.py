"""Faults that users have reported against other libraries, each with its right outcome."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold
from support import LAYOUTS, objective, optimum, problem

import fastgd as fg

# One positive in four at x = 0, and three in four at x = 1.
X, Y = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([1, 0, 0, 0, 1, 1, 1, 0])
SLOPE = 2 * np.log(3)
each_solver = pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "gd", "accelerated"])
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def slope(X, y=Y, **options):
    return fg.LogisticRegression(0, tol=1e-14 if options else 1e-8, **options).fit(X, y).coef_[0, 0]


def test_the_table_has_its_closed_form():
    summary = fg.LogisticRegression(0).fit(X, Y).summary(X, Y)
    assert_allclose([*summary.coef, summary.std_err[1]], [-np.log(3), SLOPE, np.sqrt(8 / 3)])


@each_layout
def test_raw_breast_cancer_converges(layout):
    data, y = load_breast_cancer(return_X_y=True)
    model = fg.LogisticRegression().fit(LAYOUTS[layout](data), y)
    assert model.result_.value == pytest.approx(optimum("logistic", data, y, 1), rel=1e-8)


@each_solver
@each_layout
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1e100, 0), (1, 1.7e9)])
def test_the_slope_follows_the_columns_units(solver, layout, scale, shift):
    found = slope(LAYOUTS[layout](X * scale + shift), solver=solver)
    assert found * scale == pytest.approx(SLOPE, rel=1e-6)


@each_solver
@each_layout
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_column_whose_square_is_no_float_is_refused(solver, layout, scale):
    with pytest.raises(ValueError, match=r"column 0 has values of size 1e.200"):
        slope(LAYOUTS[layout](X * scale), solver=solver)


@each_solver
def test_separated_classes_warn_and_stay_finite(solver):
    with pytest.warns(fg.SeparationWarning, match="column 0"):
        model = fg.LogisticRegression(0, solver=solver).fit(np.c_[1:7], [0, 0, 0, 1, 1, 1])
    assert np.isfinite(model.coef_).all() and not model.result_.converged


@pytest.mark.parametrize(("scheme", "k"), [("multinomial", 2), ("multinomial", 3), ("ovr", 3),
                                           ("ovo", 3)])  # fmt: skip
def test_huge_scores_give_probabilities(scheme, k):
    model = fg.LogisticRegression(multi_class=scheme).fit(np.c_[0:12], np.arange(12) * k // 12)
    far = np.array([[-1000.0], [1000]]) / np.abs(model.coef_).max()
    with np.errstate(all="raise"):
        p, logs = model.predict_proba(far), model.predict_log_proba(far)
    assert_allclose([p[0, -1], p[1, 0]], 0, atol=1e-9)
    assert p.min() >= 0 and np.isfinite(logs).all()
    assert_allclose(p.sum(axis=1), 1)


def newton_minimum(data, y, start):
    """Plain Newton steps in NumPy, for alpha = 1, with the line search that outliers need."""
    A = np.column_stack([np.ones(len(y)), data])
    x, l2 = np.r_[start.intercept_, start.coef_[0]], np.sign(np.arange(A.shape[1]))

    def value(x):
        return objective("logistic", data, y, x[1:], x[0], 1)

    for _ in range(3):
        p = fg.reference.sigmoid(A @ x)
        h = p * (1 - p) * (np.abs(p - y) > 1e-4)  # a saturated row hides its column's slope
        step = np.linalg.solve(A.T * h @ A + np.diag(l2), A.T @ (y - p) - l2 * x)
        x = min([x, x + step, x + step / 8], key=value)
    return value(x)


def test_float32_with_millions_of_rows_reaches_the_float64_minimum():
    data, y = problem(n=2_000_000, d=3)
    model = fg.LogisticRegression().fit(data := data.astype(np.float32), y)
    assert model.result_.value == pytest.approx(newton_minimum(data * np.ones(3), y, model), 1e-8)


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs"])
@pytest.mark.parametrize("code", [-999_999_999, 999_999_999])
def test_a_missing_value_code_does_not_stop_the_fit_early(solver, code):
    data, y = problem(n=300_000, d=4, spread=0)
    data[1234, 1] = code
    model = fg.LogisticRegression(solver=solver).fit(data, y)
    assert model.result_.value == pytest.approx(newton_minimum(data, y, model), rel=1e-8)


@pytest.mark.parametrize("layout", ["rows", "columns", "csr"])
def test_sorted_rows_and_a_column_of_three_rows_do_not_fool_the_sampling(layout):
    data, y = problem(n=1_000_000, d=5, spread=1)
    data, y = data[np.argsort(y)], np.sort(y)
    data[:, 0] = 0
    data[[17, 900_001, 999_998], 0] = 50
    model = fg.LogisticRegression().fit(LAYOUTS[layout](data), y)
    assert model.result_.value == pytest.approx(newton_minimum(data, y, model), rel=1e-8)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_integer_weights_are_repeated_rows_in_paths_too(loss, class_weight):
    (data, y), counts = problem(loss, 120, spread=0.5), np.arange(120) % 4
    model = fg.LogisticRegression(l1_ratio=0.5, class_weight=class_weight, tol=1e-12)
    rows = np.repeat(np.arange(120), counts)
    weighted, repeated = fg.path(model, data, y, 8, counts), fg.path(model, data[rows], y[rows], 8)
    assert_allclose(weighted.alphas, repeated.alphas)
    assert_allclose(weighted.coefs, repeated.coefs, atol=1e-7)
    assert_allclose(model.fit(data, y, counts).coef_.copy(), model.fit(data[rows], y[rows]).coef_)


def test_class_weight_by_string_label_is_the_matching_sample_weight():
    model = fg.LogisticRegression(class_weight={"yes": 3}).fit(X, np.where(Y, "yes", "no"))
    assert_allclose(model.coef_, fg.LogisticRegression().fit(X, Y, 1 + 2 * Y).coef_)


@each_solver
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_intercept_is_free_under_a_huge_alpha(solver, l1_ratio):
    data, y = problem()[0], np.arange(200) % 10 == 0
    model = fg.LogisticRegression(1e30, l1_ratio=l1_ratio, solver=solver).fit(data, y)
    assert_allclose(model.predict_proba(data)[:, 1], 0.1)


def untidy(data, kind):
    """Each entry as two halves in shuffled order, with stored zeros."""
    rng, lines = np.random.default_rng(0), data if kind is sparse.csr_array else data.T
    indices = [rng.permutation(np.r_[np.tile(np.flatnonzero(v), 2), np.flatnonzero(v == 0)[:1]])
               for v in lines]  # fmt: skip
    values = np.concatenate([line[at] / 2 for line, at in zip(lines, indices, strict=True)])
    pointers = np.cumsum([0, *map(len, indices)])
    return kind((values, np.concatenate(indices), pointers), shape=data.shape)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_an_untidy_sparse_matrix_gives_the_same_model_and_stays_as_it_is(kind):
    data, y = problem(density=0.4)
    data[5], data[:, 2] = 0, 0
    matrix = untidy(data, kind)
    before = matrix.copy()
    model = fg.LogisticRegression().fit(matrix, y)
    assert_allclose(model.coef_, fg.LogisticRegression().fit(data, y).coef_, rtol=1e-9)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(matrix, name), getattr(before, name))


def unaligned(data):
    return np.frombuffer(b"x" + data.tobytes(), offset=1).reshape(data.shape)


@pytest.mark.parametrize(
    "form",
    [sparse.coo_array, sparse.lil_array, sparse.csr_matrix, sparse.dok_array, unaligned,
     lambda a: a[::-1].copy()[::-1], lambda a: a[:, ::-1].copy()[:, ::-1], np.ndarray.tolist,
     lambda a: a.astype(">f8"), lambda a: a.astype(object), "memory map"],
)  # fmt: skip
def test_any_form_of_x_gives_the_same_model(form, tmp_path):
    data, y = problem()
    np.save(tmp_path / "X.npy", data)
    given = np.load(tmp_path / "X.npy", mmap_mode="r") if form == "memory map" else form(data)
    model = fg.LogisticRegression().fit(given, y)
    assert_allclose(model.coef_, fg.LogisticRegression().fit(data, y).coef_, rtol=1e-9)


def test_y_as_a_column_gives_the_same_model():
    with pytest.warns(UserWarning, match="column-vector"):
        assert slope(X, Y[:, None]) == pytest.approx(SLOPE)


@pytest.mark.parametrize("layout", ["rows", "columns", "strided"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_x_is_not_copied(layout, l1_ratio):
    data, y = problem(n=100_000, d=50)
    data, model = LAYOUTS[layout](data), fg.LogisticRegression(l1_ratio=l1_ratio)
    tracemalloc.start()
    model.fit(data, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10 + 32 * len(y)


@each_solver
@pytest.mark.parametrize("shape", [(200, 6), (30_000, 30), (100, 400)])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_from_the_optimum_takes_one_iteration_at_most(solver, shape, l1_ratio):
    data, y = problem("logistic", *shape, spread=0)
    model = fg.LogisticRegression(3, l1_ratio=l1_ratio, warm_start=True, tol=1e-11).fit(data, y)
    assert model.set_params(solver=solver, tol=1e-8).fit(data, y).n_iter_[0] <= 1
    with pytest.raises(ValueError, match="the columns changed"):
        model.fit(data[:, 1:], y)
    with pytest.raises(ValueError, match="the classes changed"):
        model.fit(data, y + 1)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [([False, True], "boolean"), ([3, 7], "Int64"), (["n", "y"], "category"),
     (["n", "y"], "string")],
)  # fmt: skip
def test_pandas_labels_come_back_from_predict(labels, dtype):
    y = pd.Series([labels[k] for k in Y], dtype=dtype)
    assert fg.LogisticRegression(0).fit(X, y).predict([[0], [1]]).tolist() == labels


@each_layout
@pytest.mark.parametrize("extra", [X, 0 * X, 0 * X + 5])
def test_a_constant_or_duplicate_column_changes_no_prediction(layout, extra):
    data = LAYOUTS[layout](np.c_[X, extra])
    with pytest.warns(fg.CollinearityWarning, match=r"\b1\b"):
        free = fg.LogisticRegression(0).fit(data, Y)
    for model in (free, fg.LogisticRegression(1e-9).fit(data, Y)):
        assert_allclose(model.predict_proba(data)[:, 1], 0.25 + X[:, 0] / 2, rtol=1e-6)


@pytest.mark.parametrize("scheme", ["multinomial", "ovr", "ovo"])
def test_a_class_may_be_missing_from_a_fold(scheme):
    data, y = problem("multinomial", 90)
    y[:3] = 3
    model = fg.LogisticRegressionCV(4, cv=KFold(3), multi_class=scheme).fit(data, y)
    assert np.isfinite(model.scores_).all() and model.predict_proba(data).shape == (90, 4)


def test_subnormal_numbers_survive_a_fit():
    slope(X)
    assert sys.float_info.min / 4 * 4 == sys.float_info.min


@pytest.mark.parametrize(
    ("weights", "message"),
    [(Y - 0.5, "negative at row 1"), (np.where(Y, 1, np.nan), "NaN at row 1"), (0 * Y, "is zero")],
)
def test_bad_weights_are_named(weights, message):
    for model in (fg.LogisticRegression(), fg.LinearRegression(), fg.LogisticRegressionCV()):
        with pytest.raises(ValueError, match=message):
            model.fit(X, Y, weights)

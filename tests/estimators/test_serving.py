"""Predictions for a few rows, which take ways of their own."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import LAYOUTS, problem

import fastgd as fg

pl = pytest.importorskip("polars")  # it has no wheel for free-threaded Python


def with_random_weights(X, classes):
    model = fg.LogisticRegression(tol=0, max_iter=1).fit(X, np.arange(X.shape[0]) % classes)
    rng = np.random.default_rng(0)
    model.coef_ = rng.normal(size=model.coef_.shape) * (rng.random(model.coef_.shape) < 0.5)
    return model


@pytest.mark.parametrize("stored", ["plain", "sparsified", "by columns", "float32"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("classes", [3, 70])
def test_any_number_of_rows_gets_numpys_scores(classes, layout, stored):
    X = problem(n=140, d=2001, density=0.01)[0]
    X[1] = 0
    model = with_random_weights(X, classes)
    model.coef_ = model.coef_.astype("f4" if stored == "float32" else "f8", "CF"[stored[0] == "b"])
    expected = X @ model.coef_.T + model.intercept_
    model = model.sparsify() if stored == "sparsified" else model
    for rows in (slice(1), slice(1, 2), slice(3), slice(None)):
        assert_allclose(
            model.decision_function(LAYOUTS[layout](X[rows])), expected[rows], atol=1e-11
        )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_few_rows_of_a_table_get_the_scores_that_they_get_among_many(convert, alpha):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": pd.Categorical(rng.choice(list("abcdefg"), 300)),
            "x": rng.normal(size=300).astype("f4"),
            "code": pd.Categorical(rng.integers(4, size=300)),
            "flag": rng.random(300) < 0.5,
            "word": rng.choice(["no", "yes"], 300),
            "count": rng.integers(5, size=300),
        }
    )
    model = fg.LinearRegression(alpha).fit(convert(table), rng.normal(size=300))
    assert_allclose(
        model.predict(convert(table[:9])), model.predict(convert(table))[:9], atol=1e-13
    )
    with pytest.warns(UserWarning, match="unseen in the fit: 'maybe'"):
        model.predict(convert(table[:1].assign(word="maybe")))
    with pytest.raises(ValueError, match="row 0, column 'x'"):
        model.predict(convert(table[:1].assign(x=np.nan)))


def test_a_sparse_model_makes_a_small_pickle():
    X = sparse.random_array((200, 2**20), density=2e-5, format="csr", rng=0)
    model = fg.LogisticRegression(0.3, l1_ratio=1).fit(X, np.arange(200) % 2).sparsify()
    stored = pickle.dumps(model)
    assert 0 < model.coef_.nnz < 200
    assert len(stored) < 10_000
    assert_array_equal(pickle.loads(stored).result_.x, model.result_.x)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_precision_number_is_read_exactly(dtype, order):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(values.astype(np.float32))
    X = np.asarray(np.resize(values[finite], (1771, 37)), order=order)
    model = with_random_weights(np.eye(37), 37)
    model.coef_, model.intercept_ = np.eye(37), np.zeros(37)
    assert_array_equal(model.decision_function(X), X.astype(np.float64))
    X[40, 3] = np.inf
    with pytest.raises(ValueError, match="infinity at row 40, column 3"):
        model.predict(X)


def stream(model, X, y, rows=50):
    for start in range(0, len(y), rows):
        model.partial_fit(X[start : start + rows], y[start : start + rows], classes=np.unique(y))
    return model


def wide_rows(n, classes):
    """1,000 columns in use, alone and scattered among 100,000."""
    rng = np.random.default_rng(0)
    narrow = sparse.random_array((n, 1000), density=0.01, format="csr", rng=0)
    y = (narrow @ rng.normal(size=(1000, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    return (
        narrow,
        sparse.csr_array((narrow.data, 100 * narrow.indices, narrow.indptr), (n, 10**5)),
        y,
    )


@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, {}), (2, {"l1_ratio": 1}), (2, {"alpha": 30, "fit_intercept": False}), (3, {}),
     (3, {"multi_class": "ovo"})],
)  # fmt: skip
def test_a_stream_learns_as_much_when_most_columns_are_empty(classes, options):
    narrow, wide, y = wide_rows(6000, classes)
    plain, lazy = (stream(fg.LogisticRegression(**options), X, y) for X in (narrow, wide))
    exact = fg.LogisticRegression(**options).fit(narrow, y).coef_
    assert np.count_nonzero(lazy.coef_) == np.count_nonzero(lazy.coef_[:, ::100])
    errors = [np.linalg.norm(coef - exact) for coef in (plain.coef_, lazy.coef_[:, ::100])]
    assert errors[1] < 1.1 * errors[0]


def test_a_wide_stream_changes_no_earlier_model():
    _, X, y = wide_rows(3000, 2)
    model = stream(fg.LogisticRegression(), X[:500], y[:500])
    coef, kept, twin = model.coef_, model.coef_.copy(), copy.copy(model)
    broken = X[:5].copy()
    broken.data[0] = np.nan
    with pytest.raises(ValueError, match=f"row 0, column {broken.indices[0]}"):
        model.partial_fit(broken, y[:5])
    for each in (model, twin):  # small batches, and then one that is not
        stream(each, X[500:900], y[500:900]).partial_fit(X, y)
    assert_array_equal(model.coef_, twin.coef_)
    assert_array_equal(coef, kept)

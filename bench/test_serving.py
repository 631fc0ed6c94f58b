"""One row of a large model, beside scikit-learn."""

import os
import sys
from subprocess import check_output

import numpy as np
import pandas as pd
import pytest
from floors import at_least
from numpy.testing import assert_allclose
from scipy import sparse
from timing import seconds
from workloads import dense, hashed

import fastgd as fg

RELEASE = os.environ.get("FASTGD_BENCH_RELEASE")


def with_random_weights(X, classes):
    """A model for X's columns, which need not be a good one."""
    rng = np.random.default_rng(0)
    model = fg.LogisticRegression(tol=0, max_iter=1).fit(X, np.arange(X.shape[0]) % classes)
    model.coef_ = rng.normal(size=model.coef_.shape) / 30
    return model


def mixed_frame(n, d):
    X = np.random.default_rng(0).integers(3, size=(d, n))
    return pd.DataFrame({f"x{j}": X[j].astype(["f8", "i8", "f4", "?"][j % 4]) for j in range(d)})


ROWS = {
    "sparse, 262,144 columns, 20 classes": lambda: (hashed(100, 2**18, 30).X, 20),
    "dense, 768 columns, 1,000 classes": lambda: (dense(1000, 768).X, 1000),
    "mixed frame, 4,000 columns": lambda: (mixed_frame(100, 4000), 2),
}


@pytest.mark.parametrize("kind", ROWS)
def test_one_row(lead, kind):
    X, classes = ROWS[kind]()
    model, row = with_random_weights(X, classes), X[:1]
    peer = model.to_sklearn()
    if sparse.issparse(X):  # as scikit-learn's own fit leaves it, and as its product wants it
        peer.coef_ = np.asfortranarray(peer.coef_)
    assert_allclose(model.predict_proba(row), peer.predict_proba(row), atol=1e-12)
    at_least(
        lead(lambda: model.predict_proba(row), seconds(lambda: peer.predict_proba(row))),
        {"sparse": 12, "dense": 2.4, "mixed frame": 27}[kind.split(",")[0]],
        3,
    )


@pytest.mark.parametrize("kind", ["sparse", "sparsified", "categories"])
def test_one_row_takes_no_longer_for_a_larger_model(benchmark, note, kind):
    def server(size):
        if kind == "categories":
            X = pd.DataFrame({"x": np.arange(size) % 7, "id": pd.Categorical(np.arange(size))})
        else:
            X = hashed(100, size, 30).X
        model, row = with_random_weights(X, 3), X[:1]
        model = model.sparsify() if kind == "sparsified" else model
        return lambda: model.predict_proba(row)

    base = seconds(server(2**13))
    benchmark(server(2**20))
    assert note("times the time", benchmark.stats["min"] / base) < 1.5


def twenty_columns():
    """A model of floats, whole numbers, text and categories, and its table."""
    rng = np.random.default_rng(0)
    kinds = [
        lambda: rng.normal(size=2000),
        lambda: rng.integers(90, size=2000),
        lambda: rng.choice([*"abcdefg"], 2000),
        lambda: pd.Categorical(rng.choice([*"abcdefg"], 2000)),
    ]
    X = pd.DataFrame({f"c{j}": kinds[j % 4]() for j in range(20)})
    return fg.LogisticRegression().fit(X, rng.integers(2, size=2000)), X


def test_a_dict_row_takes_at_most_twice_a_numpy_row(benchmark, note):
    (model, X), array = twenty_columns(), dense(2000, 20).X
    plain, row, numbers = with_random_weights(array, 2), X.to_dict("records")[0], array[:1]
    base = seconds(lambda: plain.predict_proba(numbers))
    benchmark(lambda: model.predict_proba(row))
    assert note("times the time", benchmark.stats["min"] / base) <= 2


@pytest.mark.skipif(not RELEASE, reason="FASTGD_BENCH_RELEASE must name a folder that has 0.1.0")
def test_a_dataframe_of_one_row_takes_a_fifth_of_the_first_releases_time(benchmark, note):
    code = "from test_serving import *; model, X = twenty_columns(); row = X[:1]; "
    code += "print(seconds(lambda: model.predict_proba(row)))"
    paths = {"PYTHONPATH": os.path.dirname(__file__)}
    base = float(check_output([sys.executable, "-c", code], cwd=RELEASE, env=os.environ | paths))
    model, X = twenty_columns()
    benchmark(model.predict_proba, X[:1])
    assert note("times the time", benchmark.stats["min"] / base) <= 0.2

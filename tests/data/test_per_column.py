"""Arguments that have a value for each column, and tables as users really hold them."""

import tracemalloc

import dask.dataframe as dd
import formulaic
import numpy as np
import pandas as pd
import patsy
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from support import problem

import fastgd as fg

pl = pytest.importorskip("polars")  # it has no wheel for free-threaded Python

X, Y = problem("squared", 60, 3, spread=0)
PLACES = [lambda table: table, lambda table: dd.from_pandas(table, 2)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("by_label", "by_position"),
    [
        ({"bounds": ({1: 9}, None)}, {"bounds": ([9, -np.inf, -np.inf], None)}),
        ({"penalty_factor": pd.Series([5, 0, 50], [3, 1, 2])}, {"penalty_factor": [0, 50, 5]}),
        ({"penalty_factor": pd.Series([5, 0, 50])}, {"penalty_factor": [5, 0, 50]}),
        ({"bounds": [(9, None), (None, 0), (1, 2)]}, {"bounds": ([9, -99, 1], [99, 0, 2])}),
    ],
)
def test_numbered_columns_go_by_their_labels(by_label, by_position, place):
    model = fg.LinearRegression(1, **by_label).fit(place(pd.DataFrame(X, columns=[1, 2, 3])), Y)
    assert_allclose(model.coef_, fg.LinearRegression(1, **by_position).fit(X, Y).coef_, atol=1e-7)


def test_numbered_columns_in_another_order_are_refused():
    table = pd.DataFrame(X)
    with pytest.raises(ValueError, match="in another order"):
        fg.LinearRegression().fit(table, Y).predict(table[[2, 0, 1]])


def test_a_polars_row_of_deviations_is_a_penalty_factor():
    table = pl.DataFrame(X, schema=list("abc"))
    model = fg.LinearRegression(9, penalty_factor=table.std()[:, ::-1]).fit(table, Y)
    plain = fg.LinearRegression(9, penalty_factor=X.std(axis=0, ddof=1)).fit(X, Y)
    assert_allclose(model.coef_, plain.coef_)


@pytest.mark.parametrize(
    "bounds",
    [[(0, 10), (0, 10)], ((0, 10), (0, 10)), [(0, None), (None, 7)], [(0, 10)] * 3, [(0, 10)],
     np.array([[0, 10], [0, 9]]), optimize.Bounds([0, 0], [10, 10])],
)  # fmt: skip
def test_scipys_forms_of_bounds_are_read_as_scipy_reads_them(bounds):
    assert_allclose(fg.minimize(fg.Function(lambda x: ((x - 5) ** 2).sum()), bounds=bounds).x, 5)


def test_two_pairs_that_make_sense_both_ways_are_refused():
    f = fg.Function(lambda x: ((x - 5) ** 2).sum())
    with pytest.raises(ValueError, match="or SciPy's"):
        fg.minimize(f, bounds=[(0, 1), (2, 3)])
    assert_allclose(fg.minimize(f, bounds=[(0, 1), (0, 4)]).x, [1, 4])
    assert_allclose(fg.minimize(f, bounds=([None, 6], [2, None])).x, [2, 6])
    assert_allclose(fg.minimize(f, bounds=([0, 1], [2, 3])).x, [2, 3])


@pytest.mark.parametrize("place", PLACES)
def test_without_an_intercept_the_first_category_keeps_every_level(place):
    table, y = pd.DataFrame({"g": list("aabb"), "h": list("uvuv")}), np.array([10, 12, 20, 22])
    model = fg.LinearRegression(fit_intercept=False)
    assert_allclose(model.fit(place(table[["g"]]), y).predict(table[["g"]]), [11, 11, 21, 21])
    assert model.fit(place(table), y).coef_names_.tolist() == ["g[a]", "g[b]", "h[v]"]
    assert model.fit(place(table.assign(one=1)), y).coef_names_.tolist() == ["g[b]", "h[v]", "one"]


def test_a_bound_on_a_category_with_no_baseline_is_refused():
    table, y = pd.DataFrame({"g": list("aaaabbbb")}), [0, 0, 0, 1, 0, 1, 1, 1]
    model = fg.LogisticRegression(1e-6, bounds=(None, {"g": 0}))
    with pytest.raises(ValueError, match="penalty_factor of 0"):
        model.fit(table, y)
    assert_allclose(
        model.set_params(penalty_factor={"g": 0}).fit(table, y).predict_proba(table), 0.5
    )


def test_sparse_columns_stay_sparse():
    matrix = sparse.random_array((20_000, 300), density=0.002, rng=0, format="csc")
    columns = {
        j: pd.arrays.SparseArray(matrix[:, [j]].toarray()[:, 0], fill_value=0) for j in range(300)
    }
    table, y = pd.DataFrame(columns), np.arange(20_000) % 7
    table[300], table[301] = np.sin(y), pd.Categorical(np.arange(20_000) % 2)
    tracemalloc.start()
    model = fg.LinearRegression(1).fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    whole = sparse.hstack([matrix, np.sin(y)[:, None], np.eye(2)[np.arange(20_000) % 2]])
    assert_allclose(
        model.predict(table), fg.LinearRegression(1).fit(whole, y).predict(whole), atol=1e-3
    )
    assert peak < 8 * 20_000 * 300 / 3


@pytest.mark.parametrize("kind", [pa.table, pa.record_batch])
def test_arrows_batches_and_newer_types_are_read(kind):
    table = pd.DataFrame({"x": X[:, 0].round(3), "g": list("abc") * 20})
    arrow = {
        "x": pa.array(table.x).cast(getattr(pa, "decimal64", pa.decimal128)(12, 3)),
        "g": pa.array(list(table.g), pa.string_view()),
    }
    model = fg.LinearRegression().fit(kind(arrow), Y)
    assert_allclose(model.coef_, fg.LinearRegression().fit(table, Y).coef_)
    assert_allclose(model.predict(kind(arrow)[:2]), model.predict(table[:2]))


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse", "patsy"])
def test_a_formulas_matrix_keeps_its_names(output):
    table, formula = pd.DataFrame(X, columns=list("abc")), "0 + a + b:c"
    if output == "patsy":
        matrix = patsy.dmatrix(formula, table)
    else:
        matrix = formulaic.model_matrix(formula, table, output=output)
    model = fg.LinearRegression().fit(matrix, Y)
    assert model.summary(matrix, Y).names == ["intercept", "a", "b:c"]
    assert_allclose(
        model.predict(matrix), np.c_[X[:, 0], X[:, 1] * X[:, 2]] @ model.coef_ + model.intercept_
    )

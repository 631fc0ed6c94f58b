"""Dask input on the local scheduler."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from support import objective, optimum, problem

import fastgd as fg

LOSSES = ["logistic", "multinomial", "squared"]


def model_for(loss, alpha=1.0, **options):
    return (fg.LinearRegression if loss == "squared" else fg.LogisticRegression)(alpha, **options)


def cut(values, rows):
    return da.from_array(values, chunks=(rows, *values.shape[1:]), asarray=False)


def with_unknown_sizes(array):
    return array[da.ones(len(array), dtype=bool, chunks=array.chunks[:1])]


class Rounds(Callback):
    count = 0

    def _start(self, graph):
        self.count += 1


def assert_same_model(model, X, y, *rest):
    expected = clone(model).set_params(tol=1e-12).fit(X, y, *rest)
    assert model.result_.converged
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-8)
    assert_allclose(
        model.decision_function(X) if hasattr(model, "classes_") else model.predict(X),
        expected.decision_function(X) if hasattr(model, "classes_") else expected.predict(X),
        atol=2e-3,
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("block", [np.asarray, sparse.csr_array])
def test_a_fit_with_weights_and_offsets_reaches_scipys_optimum(loss, l1_ratio, block):
    X, y = problem(loss, n=900, spread=1)
    rng = np.random.default_rng(1)
    weights = rng.integers(3, size=900)
    offset = rng.normal(size=(900, 3) if loss == "multinomial" else 900)
    model = model_for(loss, 3.0, l1_ratio=l1_ratio)
    model.fit(cut(X, 250).map_blocks(block), cut(y, 250), cut(weights, 250), cut(offset, 250))
    terms = {"alpha": 3.0, "l1_ratio": l1_ratio, "weights": weights, "offset": offset}
    value = objective(loss, X, y, model.coef_, model.intercept_, **terms)
    assert value == pytest.approx(optimum(loss, X, y, **terms), rel=1e-8)


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "gd"])
def test_other_solvers_take_partitions(solver):
    X, y = problem(n=600, d=3)
    model = fg.LogisticRegression(solver=solver).fit(cut(X, 300), cut(y, 300))
    assert_same_model(model, X, y)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("order", ["shuffled", "by label", "by column"])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_tall_data_takes_at_most_eight_rounds(loss, order, l1_ratio):
    X, y = problem(loss, n=40_000, d=10)
    rows = np.argsort(
        {"shuffled": 0 * y, "by label": y, "by column": X[:, 0]}[order], kind="stable"
    )
    X, y = X[rows], y[rows]
    with Rounds() as rounds:
        model = model_for(loss, l1_ratio=l1_ratio).fit(cut(X, 4000), cut(y, 4000))
    assert rounds.count <= 8
    assert_same_model(model, X, y)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_wide_sparse_data_needs_no_full_hessian(l1_ratio):
    rng = np.random.default_rng(0)
    X = sparse.random_array((600, 15_000), density=0.002, rng=rng, format="csr")
    y = rng.random(600) < expit(X @ rng.normal(size=15_000))
    model = fg.LogisticRegression(0.6, l1_ratio=l1_ratio).fit(cut(X, 300), cut(y, 300))
    assert model.coef_.any()
    assert_same_model(model, X, y)


sizes = st.lists(st.integers(0, 60), max_size=4).map(
    lambda cuts: tuple(np.diff([0, *sorted(cuts), 60]).tolist())
)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(sizes, sizes, sizes, st.booleans(), st.booleans())
def test_any_chunking_gives_the_same_model(rows, y_rows, weight_rows, unknown, y_in_memory):
    X, y = problem("multinomial", n=60, d=3, spread=0)
    weights = np.arange(60) // 10
    arguments = [da.from_array(X, chunks=(rows, 2)), cut(y, y_rows), cut(weights, weight_rows)]
    if unknown:
        arguments = list(map(with_unknown_sizes, arguments))
    if y_in_memory:
        arguments[1] = y.tolist()
    model = fg.LogisticRegression().fit(*arguments)
    assert_same_model(model, X, y, weights)
    offset = np.outer(weights, [0, 1, 2])
    lazy = model.predict_proba(arguments[0], cut(offset, y_rows))
    assert_allclose(lazy.compute(), model.predict_proba(X, offset))


def test_the_bits_do_not_depend_on_the_scheduler():
    X, y = problem(n=3000)
    threaded = fg.LogisticRegression().fit(cut(X, 100), cut(y, 100))
    with dask.config.set(scheduler="sync"):
        serial = fg.LogisticRegression().fit(cut(X, 100), cut(y, 100))
    assert_array_equal(threaded.coef_, serial.coef_)


def towns(n=1200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": np.sort(rng.choice(list("abcde"), n))[::-1],
            "time": 1.7e9 + rng.normal(size=n),
            "size": pd.Categorical.from_codes(rng.integers(3, size=n), ["S", "M", "L", "XL"]),
        }
    )
    scores = table["time"] - 1.7e9 + (table["town"] == "b")
    return table.assign(
        y=np.where(rng.random(n) < expit(scores), "yes", "no"), weight=1 + rng.random(n)
    )


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("town_type", [str, "category"])
def test_parquet_files_that_each_lack_levels_give_the_in_memory_model(tmp_path, alpha, town_type):
    table, inputs = towns(), ["town", "time", "size"]
    for k, rows in enumerate([slice(0, 300), slice(0, 0), slice(300, 310), slice(310, None)]):
        table[rows].to_parquet(tmp_path / f"{k}.parquet")
    lazy = dd.read_parquet(tmp_path).astype({"town": town_type})
    model = fg.LogisticRegression(alpha).fit(lazy[inputs], lazy["y"], lazy["weight"])
    expected = fg.LogisticRegression(alpha).fit(table[inputs], table["y"], table["weight"])
    assert_array_equal(model.coef_names_, expected.coef_names_)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_array_equal(model.predict(lazy[inputs]).compute(), expected.predict(table[inputs]))
    assert model.score(lazy[inputs], lazy["y"]) == expected.score(table[inputs], table["y"])


def test_rows_stay_with_their_labels_through_a_shuffle():
    table = towns().assign(y=lambda t: t["time"] - 1.7e9)
    lazy = dd.from_pandas(table, npartitions=5).shuffle("size", ignore_index=True)
    assert fg.LinearRegression().fit(lazy[["time"]], lazy["y"]).coef_ == pytest.approx([1])


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0, 1: 1, 2: 3}, {0: 2}])
def test_class_weights_hold_where_each_partition_has_one_class(class_weight):
    X, y = problem("multinomial", n=300)
    X, y = X[np.argsort(y)], np.sort(y)
    rows = tuple(np.bincount(y).tolist())
    model = fg.LogisticRegression(class_weight=class_weight).fit(cut(X, rows), cut(y, rows))
    assert_same_model(model, X, y)


def test_proportions_may_lie_in_one_partition_only():
    X, y = problem(n=200)
    y = np.where(np.arange(200) < 100, y, 0.25 + y / 2)
    assert_same_model(fg.LogisticRegression().fit(cut(X, 100), cut(y, 100)), X, y)


def test_bounds_and_a_warm_start_hold():
    X, y = problem(n=2000)
    model = fg.LogisticRegression(bounds=(0, None), warm_start=True).fit(cut(X, 500), cut(y, 500))
    assert_same_model(model, X, y)
    assert model.coef_.min() == 0 and model.fit(cut(X, 500), cut(y, 500)).n_iter_ <= 1


@pytest.mark.parametrize("loss", LOSSES)
def test_predictions_are_lazy_and_outlast_a_refit(loss):
    X, y = problem(loss)
    model = model_for(loss).fit(X, y)
    names = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    methods = [getattr(model, name) for name in names if hasattr(model, name)]
    with Rounds() as rounds:
        lazy = [method(cut(X, 70)) for method in methods]
    assert rounds.count == 0
    assert model.score(cut(X, 70), cut(y, 50), abs(y) + 1) == pytest.approx(
        model.score(X, y, abs(y) + 1)
    )
    expected = [method(X) for method in methods]
    model.fit(X, y[::-1])
    for result, values in zip(lazy, expected, strict=True):
        assert (result.shape, result.dtype) == (values.shape, values.dtype)
        assert_allclose(result.compute(), values)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_separated_classes_are_named(loss):
    X, y = problem(loss, n=600, d=3)
    rare = (y == 1) & (np.arange(600) % 9 == 0)
    with pytest.warns(fg.SeparationWarning, match="column 3"):
        model = fg.LogisticRegression(0).fit(cut(np.column_stack([X, rare]), 200), cut(y, 200))
    assert not model.result_.converged
    with pytest.warns(fg.SeparationWarning):
        model.fit(cut(X, 200), X[:, 0] > 0)


def test_a_large_but_finite_optimum_is_no_separation():
    X, y = problem(n=600, d=3, spread=0)
    X[0] *= 500
    y[0] = fg.LogisticRegression().fit(X[1:], y[1:]).predict(X[:1])[0]
    assert_same_model(fg.LogisticRegression(0).fit(cut(X, 200), cut(y, 200)), X[:], y)


def test_bad_values_are_named_by_partition_row_and_column():
    X, y = problem()
    broken = X.copy()
    broken[130, 2] = np.nan
    for arguments, message in [
        ((cut(broken, 100), cut(y, 100)), "partition 1: X has NaN at row 30, column 2"),
        ((cut(X, 100), cut(y, 100), cut(broken[:, 2] ** 2, 100)), "partition 1: sample_weight"),
        ((cut(X, 100), cut(y, 100), cut(0 * y, 100)), "Every sample_weight is zero"),
        ((cut(X, 100), cut(y[1:], 100)), "X has 200 rows but y has 199"),
        ((cut(X, 100), cut(0 * y, 100)), "only one class"),
        ((cut(X, 100), None), "y is None"),
        ((cut(X[:, 0], 100), y), "2D array"),
        ((cut(X, 100)[cut(y, 100) > 5], cut(y, 100)[cut(y, 100) > 5]), "X is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            fg.LogisticRegression().fit(*arguments)


def test_wrong_columns_are_refused_before_anything_is_computed():
    table = towns()
    model = fg.LogisticRegression().fit(table[["town", "size"]], table["y"])
    with pytest.raises(ValueError, match="missing:\n- size"):
        model.predict(dd.from_pandas(table[["town"]], npartitions=2))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("firth=True", fg.LogisticRegression(firth=True).fit),
        ("loss='absolute'", fg.LinearRegression(loss="absolute").fit),
        ("multi_class='ovo'", fg.LogisticRegression(multi_class="ovo").fit),
        ("A scoring function", fg.LogisticRegressionCV(scoring=lambda *_: 0).fit),
        ("A cv of the type list", fg.LogisticRegressionCV(cv=[([0], [1])]).fit),
    ],
)
def test_what_dask_cannot_do_is_refused_by_name(name, call):
    X, y = problem("multinomial")
    with pytest.raises(ValueError, match=f"{name} is not supported on Dask"):
        call(cut(X, 100), cut(y, 100))


def weighted_problem(loss):
    (X, y), rng = problem(loss, n=600, spread=1), np.random.default_rng(1)
    X[:, 0] += 1e4
    offset = rng.normal(size=(600, 3) if loss == "multinomial" else 600)
    return X, y, {"sample_weight": rng.integers(3, size=600), "offset": offset}


@pytest.mark.parametrize("loss", LOSSES)
def test_an_objective_has_the_in_memory_derivatives_and_minimum(loss):
    X, y, extras = weighted_problem(loss)
    f = fg.Objective(X, y, loss, alpha=2, l1_ratio=0.5, **extras)
    extras = {name: cut(values, 170) for name, values in extras.items()}
    g = fg.Objective(cut(X, 250), cut(y, 250), loss, alpha=2, l1_ratio=0.5, **extras)
    best = fg.minimize(f)
    assert g.value(best.x) == pytest.approx(best.value)
    assert_allclose(g.gradient(best.x / 2), f.gradient(best.x / 2))
    assert_allclose(g.hessian(best.x), f.hessian(best.x), rtol=1e-6)
    assert g.is_strict == f.is_strict
    for solver in ("auto", "accelerated"):
        assert fg.minimize(g, solver=solver).value == pytest.approx(best.value, rel=1e-8)
    with pytest.raises(ValueError, match="solver='sgd' is not supported on Dask"):
        fg.minimize(g, solver="sgd")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("cov", ["model", "robust"])
def test_a_summary_is_the_in_memory_one(loss, cov):
    X, y, extras = weighted_problem(loss)
    options = {"cov": cov, "weight_kind": "frequency"}
    expected = model_for(loss, 0).fit(X, y, **extras).summary(X, y, **extras, **options)
    data = cut(X, 250), cut(y, 250), *(cut(values, 250) for values in extras.values())
    summary = model_for(loss, 0, tol=1e-12).fit(*data).summary(*data, **options)
    for name in ("coef", "std_err", "loglik", "null_loglik", "bic"):
        assert_allclose(getattr(summary, name), getattr(expected, name), rtol=1e-6)


def test_dependent_columns_are_named():
    X, y = problem(n=600)
    with pytest.warns(fg.CollinearityWarning, match="columns 1 and 6"):
        fg.LogisticRegression(0).fit(cut(np.c_[X, X[:, 1]], 250), cut(y, 250))


def test_only_the_selected_columns_are_read_from_parquet(tmp_path):
    X, y = problem(d=20)
    dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), 2).to_parquet(tmp_path)
    table, widths = dd.read_parquet(tmp_path), []
    with Callback(
        posttask=lambda key, result, *_: widths.append(len(getattr(result, "columns", "")))
    ):
        model = fg.LogisticRegression().fit(table[["x0", "x3"]], table.y)
    assert max(widths) == 2
    assert_allclose(model.coef_, fg.LogisticRegression().fit(X[:, [0, 3]], y).coef_, 1e-4)

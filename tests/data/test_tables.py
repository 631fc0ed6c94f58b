import datetime
import decimal
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.linear_model
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import fastgd as fg
from fastgd._data.frames import as_table
from fastgd._design import Design

pl = pytest.importorskip("polars")  # it has no wheel for free-threaded Python


def shop(n=600, seed=0, shops=7):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(rng.integers(3, size=n), ["S", "M", "L"]),
            "price": rng.normal(size=n),
            "shop": rng.choice([f"s{k:03}" for k in range(shops)], n),
            "age": rng.integers(18, 80, n, dtype=np.int16),
            "member": rng.random(n) < 0.3,
        }
    )
    scores = table["price"] + (table["size"] == "L") - (table["shop"] < "s003")
    return table, (rng.random(n) < expit(scores.to_numpy())).astype(int)


def one_hot(table, drop_first=False):
    parts = [
        column if column.dtype.kind in "biuf" else pd.get_dummies(column, drop_first=drop_first)
        for _, column in table.items()
    ]
    return np.column_stack(parts).astype(float)


def as_polars(table):
    return pl.from_pandas(table).with_columns(pl.col("size").cast(pl.Enum(["S", "M", "L"])))


def in_chunks(table):
    whole = pa.Table.from_pandas(table)
    return pa.concat_tables([whole[:100], whole[100:]])


FORMS = {
    "pandas": lambda table: table,
    "object": lambda table: table.astype({"shop": object, "price": object, "member": object}),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow-backed": lambda table: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": as_polars,
    "polars categorical": lambda table: as_polars(table).cast({"shop": pl.Categorical}),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow in chunks": in_chunks,
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
def test_a_table_gives_scikit_learns_model_of_its_one_hot_matrix(form):
    table, y = shop()
    model = fg.LogisticRegression().fit(form(table), y)
    peer = sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    peer.fit(one_hot(table), y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-7)
    assert_allclose(model.predict_proba(form(table)), peer.predict_proba(one_hot(table)), atol=1e-7)
    assert list(model.feature_names_in_) == list(table) and model.n_features_in_ == 5
    assert list(model.coef_names_[:5]) == ["size[S]", "size[M]", "size[L]", "price", "shop[s000]"]


@every_form
def test_without_a_penalty_coefficients_are_differences_from_the_first_level(form):
    table, _ = shop()
    y = table["price"].to_numpy()
    model = fg.LinearRegression().fit(form(table), 2.0 * (table["size"] == "M") + y)
    assert list(model.coef_names_[:4]) == ["size[M]", "size[L]", "price", "shop[s001]"]
    assert_allclose(model.coef_, [2, 0, 1] + [0] * 8, atol=1e-9)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.integers(1, 700),
    st.lists(st.sampled_from(["f8", "f4", "i1", 2, 3, 40]), min_size=1, max_size=12),
    st.sampled_from(["logistic", "multinomial", "squared"]),
    st.booleans(),
)
def test_sums_over_a_table_equal_those_over_its_one_hot_matrix(n, kinds, loss, penalised):
    rng = np.random.default_rng(n)
    columns = [
        np.char.add("k", rng.integers(kind, size=n).astype(str))
        if isinstance(kind, int)
        else (3 * rng.normal(size=n)).astype(kind)
        for kind in [*kinds, "f4"]
    ]
    table = pd.DataFrame({f"c{j}": column for j, column in enumerate(columns)})
    y = rng.integers(3 if loss == "multinomial" else 2, size=n)
    options = {"alpha": float(penalised), "sample_weight": rng.random(n)}
    matrix = one_hot(table, drop_first=not penalised)
    f, expected = fg.Objective(table, y, loss, **options), fg.Objective(matrix, y, loss, **options)
    x = rng.normal(size=expected._size) / 4
    assert_allclose(f.value(x), expected.value(x))
    assert_allclose(f.gradient(x), expected.gradient(x), atol=1e-9)
    assert_allclose(f.hessian(x), expected.hessian(x), atol=1e-9)

    rows = rng.integers(n, size=n // 2 + 1)
    chosen = np.unique(rng.integers(matrix.shape[1], size=5))
    part, same = (g._sums.take_rows(rows).take_columns(chosen) for g in (f, expected))
    x = x[: part.outputs * part.width]
    assert_array_equal(part.data.block(slice(None)), matrix[rows][:, chosen])
    assert_array_equal(part.data.magnitudes(), np.abs(matrix[rows][:, chosen]).max(axis=0))
    assert_allclose(part.hessian(x), same.hessian(x), atol=1e-9)
    assert_allclose(part.moments(x), same.moments(x), atol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_solvers_reach_the_optimum_of_a_table_with_many_levels(solver, l1_ratio):
    table, y = shop(4000, shops=300)
    options = {"alpha": 0.5, "l1_ratio": l1_ratio}
    best = fg.minimize(fg.Objective(one_hot(table), y, **options), solver="newton", tol=1e-11)
    model = fg.LogisticRegression(solver=solver, **options).fit(table, y)
    assert model.result_.value == pytest.approx(best.value, rel=1e-8)


def test_thousands_of_levels_take_few_passes():
    rng = np.random.default_rng(0)
    codes = {f"c{size}": rng.integers(size, size=60_000) for size in (5, 50, 5000)}
    scores = sum(rng.normal(size=5000)[column] / 2 for column in codes.values())
    y = rng.random(60_000) < expit(scores)
    result = fg.LogisticRegression().fit(pd.DataFrame(codes).astype("category"), y).result_
    assert result.converged and result.n_passes < 30


def test_a_timestamp_column_keeps_its_slope_beside_categories():
    table, y = shop()
    plain = fg.LogisticRegression(0).fit(table, y)
    shifted = fg.LogisticRegression(0).fit(
        table.assign(age=table["age"].astype(int) + 17 * 10**8), y
    )
    assert_allclose(shifted.coef_, plain.coef_, rtol=1e-6)


def test_levels_that_never_occur_get_no_coefficient():
    table, y = shop()
    rows = (table["size"] != "S").to_numpy()
    model = fg.LogisticRegression(0).fit(table[rows], y[rows])
    assert list(model.coef_names_[:2]) == ["size[L]", "price"]


@every_form
def test_an_unseen_level_adds_nothing_and_warns(form):
    table, y = shop()
    model = fg.LogisticRegression().fit(table, y)
    matrix = one_hot(table)
    matrix[3, 4:11] = 0
    table.loc[3, "shop"] = "new"
    with pytest.warns(UserWarning, match="'shop'.*unseen.*'new'"):
        scores = model.decision_function(form(table))
    assert_allclose(scores, matrix @ model.coef_[0] + model.intercept_)


def test_levels_are_matched_by_value_whatever_their_order_or_type():
    table, y = shop()
    table["age"] = (table["age"] // 20).astype("category")
    model = fg.LogisticRegression(0).fit(table, y)
    other = table.astype({"age": float, "shop": "category"})
    other["size"] = other["size"].cat.set_categories(["XL", "L", "M", "S"])
    assert_allclose(model.predict_proba(other[5:9]), model.predict_proba(table)[5:9])


def test_binned_columns_are_named_by_interval_and_stored_as_text():
    table, y = shop()
    table = pd.DataFrame({"age": pd.cut(table["age"], [0, 40, 100])})
    model = fg.LogisticRegression(0).fit(table, y)
    assert list(model.coef_names_) == ["age[(40, 100]]"]
    assert b"pandas" not in pickle.dumps(model)
    old = (table["age"].cat.codes == 1).to_numpy()
    assert_allclose(model.predict_proba(table)[old, 1], y[old].mean())


@every_form
@pytest.mark.parametrize("name", ["size", "price", "shop"])
def test_a_missing_value_is_named_by_row_and_column(form, name):
    table, y = shop()
    model = fg.LogisticRegression().fit(table, y)
    table.loc[207, name] = None
    with pytest.raises(ValueError, match=f"row 207, column '{name}'"):
        model.predict(form(table))
    with pytest.raises(ValueError, match=f"row 207, column '{name}'"):
        model.fit(form(table), y)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "value", [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1), [1], b"a", {"a": 1}]
)
def test_a_type_without_meaning_is_refused_by_name(make, value):
    with pytest.raises(ValueError, match="column 'odd' has the type"):
        fg.LogisticRegression().fit(make({"x": [1.0, 2.0], "odd": [value] * 2}), [0, 1])


def test_a_mix_of_text_and_numbers_is_refused_by_name():
    with pytest.raises(ValueError, match=r"column 'odd' has the type object \(mixed"):
        fg.LogisticRegression().fit(pd.DataFrame({"odd": ["a", 1]}), [0, 1])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_decimals_are_numbers(make):
    table = make({"x": [decimal.Decimal(text) for text in ("0.5", "1.5", "2.5")]})
    assert fg.LinearRegression().fit(table, [1, 3, 5]).coef_ == pytest.approx([2])


def test_other_columns_at_prediction_are_refused_by_name():
    table, y = shop()
    model = fg.LogisticRegression().fit(table, y)
    with pytest.raises(ValueError, match="missing:\n- age"):
        model.predict(table.drop(columns="age"))
    with pytest.raises(ValueError, match="price is where size was"):
        model.predict(table[["price", "size", "shop", "age", "member"]])
    with pytest.raises(ValueError, match="'age' holds categories"):
        model.predict(table.astype({"age": str}))
    with pytest.raises(ValueError, match="must be a table"):
        model.predict(one_hot(table))
    with pytest.raises(ValueError, match="price is where size was"):
        model.predict(as_polars(table[["price", "size", "shop", "age", "member"]]).lazy())


@pytest.mark.parametrize("model", [fg.LogisticRegression(), fg.LinearRegression()])
def test_column_names_pass_scikit_learns_check(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_a_refit_on_an_array_forgets_the_names():
    table, y = shop()
    model = fg.LogisticRegression().fit(table, y).fit(one_hot(table)[:, 3:5], y)
    assert not hasattr(model, "feature_names_in_") and list(model.coef_names_) == ["x0", "x1"]
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(table[["price", "age"]])


def test_a_categorical_column_without_a_penalty_has_a_baseline():
    table, y = shop()
    model = fg.LogisticRegression(1e12, penalty_factor={"size": 0}).fit(table, y)
    assert list(model.coef_names_[:4]) == ["size[M]", "size[L]", "price", "shop[s000]"]
    shares = pd.Series(y).groupby(table["size"], observed=True).transform("mean")
    assert_allclose(model.predict_proba(table)[:, 1], shares, atol=1e-5)


@pytest.mark.parametrize(
    "lower",
    [{"shop": 0}, [-np.inf, -np.inf, 0, -np.inf, -np.inf], pd.Series({"shop": 0.0})],
    ids=["dict", "list", "series"],
)
def test_a_bound_covers_every_level(lower):
    table, y = shop()
    model = fg.LogisticRegression(bounds=(lower, None), fit_intercept=False).fit(table, y)
    lowest = dict.fromkeys(range(4, 11), 0)
    expected = fg.LogisticRegression(bounds=(lowest, None), fit_intercept=False)
    assert_allclose(model.coef_, expected.fit(one_hot(table), y).coef_, atol=1e-6)
    assert model.coef_[0, 4:11].min() == 0


def as_data(table):
    return Design.learn(table := as_table(table)).encode(table)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "form",
    [
        lambda X: pd.DataFrame(X, copy=False),
        lambda X: pd.DataFrame(
            {f"c{j}": column.copy() for j, column in enumerate(X.T)}, copy=False
        ),
        lambda X: pl.DataFrame(X),
        lambda X: pa.table({f"c{j}": column.copy() for j, column in enumerate(X.T)}),
    ],
)
def test_numeric_columns_are_read_in_place(form):
    X = np.random.default_rng(0).normal(size=(20_000, 20))
    table = form(X)
    assert_array_equal(as_data(table).block(slice(None)), X)
    assert peak_bytes(lambda: as_data(table)) < X.nbytes / 20


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2"])
def test_narrow_matrices_give_the_float64_model_with_no_whole_copy(dtype, order):
    rng = np.random.default_rng(0)
    low = -100 if dtype[0] in "if" else 0
    X = rng.integers(low, 2 if dtype == "?" else 100, (10_000, 60)).astype(dtype, order=order)
    y = rng.integers(2, size=len(X))
    expected, model = fg.LogisticRegression().fit(X.astype(float), y), fg.LogisticRegression()
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 8 * X.size / 4
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-8)


def test_a_model_that_used_a_stored_index_still_gets_it():
    pl = pytest.importorskip("polars")
    columns = {"x": np.sin(np.arange(20)), "__index_level_0__": np.arange(20.0)}
    y = columns["x"] + 2 * columns["__index_level_0__"]
    model, table = fg.LinearRegression().fit(pd.DataFrame(columns), y), pl.DataFrame(columns)
    assert model.predict(table) == pytest.approx(y)
    assert model.predict(table[3:4]) == pytest.approx(y[3:4])
    assert model.score(table, y) == pytest.approx(1)

"""Dicts, and tables of one row, get what the same rows get in a large table."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastgd as fg

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 200),
        "city": RNG.choice(["Oslo", "Lima", "Pune"], 200),
        "income": RNG.gamma(2, size=200),
        "owns": RNG.random(200) < 0.5,
        "code": pd.Categorical(RNG.choice([30, 4, 7], 200)),
    }
)
Y, ROWS = RNG.integers(3, size=200), X.to_dict("records")
MODELS = [
    fg.LogisticRegression(),
    fg.LogisticRegression(0),
    fg.LogisticRegression(multi_class="ovo"),
    fg.OrdinalRegression(),
    fg.GLM(),
    fg.LinearRegression(9, l1_ratio=1),
    fg.LinearSVC(),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_each_form_of_a_row_gets_the_tables_answer(model):
    model, pl = clone(model).fit(X, Y), pytest.importorskip("polars")
    for method in filter(None, (getattr(model, m, None) for m in ("predict", "predict_proba"))):
        expected = method(X)
        assert_allclose(method(ROWS), expected, 1e-12)
        for k, row in enumerate(ROWS[:9]):
            shuffled = {"id": "a1"} | dict(reversed(row.items()))
            tables = X[k : k + 1], pl.DataFrame([row]), pa.Table.from_pylist([row])
            for form in row, [row], shuffled, X.iloc[k].to_dict(), *tables:
                assert_allclose(method(form), expected[k : k + 1], 1e-12)


def test_a_dict_follows_weights_that_were_changed_or_made_sparse():
    model = fg.LinearRegression(1).fit(X, Y)
    before = model.predict(ROWS[0])
    model.coef_[0] += 1
    assert_allclose(model.predict(ROWS[0]), before + X.age[0])
    assert_allclose(model.sparsify().predict(ROWS[0]), before + X.age[0])


def test_odd_values_are_treated_as_in_a_table():
    model, row = fg.LogisticRegression(0).fit(X, Y), ROWS[0]
    odd = row | {
        "age": np.int8(row["age"]),
        "income": Decimal(row["income"]),
        "code": row["code"] * 1.0,
    }
    assert_allclose(model.predict_proba(odd), model.predict_proba(X[:1]))
    with pytest.warns(UserWarning, match="unseen in the fit: 'Rome'"):
        found = model.predict_proba(row | {"city": "Rome"})
        assert_allclose(found, model.predict_proba(X[:2].assign(city="Rome"))[:1])


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"income": None}, "NaN at row 0, column 'income'"),
        ({"income": pd.NA}, "NaN at row 0, column 'income'"),
        ({"income": np.inf}, "inf.* column 'income'"),
        ({"city": None}, "missing value.*'city'"),
        ({"age": "41"}, "'age' holds categories"),
        ({"age": np.str_("41")}, "'age' holds categories"),
        ({"age": pd.Timestamp(2020, 1, 1)}, "'age' has the type datetime"),
        ({"age": np.timedelta64(5, "ns")}, "'age' has the type timedelta"),
        ({"code": "4"}, "'code' holds text"),
        ({"age": [1, 2]}, "A dict is one row"),
        ({"city": ["Oslo"]}, "A dict is one row"),
    ],
)
def test_a_bad_value_is_refused_by_name(change, told):
    with pytest.raises(ValueError, match=told):
        fg.LogisticRegression().fit(X, Y).predict(ROWS[0] | change)


def test_a_missing_key_and_columns_in_another_order_are_refused():
    model, row = fg.LogisticRegression().fit(X, Y), dict(ROWS[1])
    row["Income"] = row.pop("income")
    with pytest.raises(ValueError, match=r"Row 1 lacks the key 'income'\. It has 'Income'"):
        model.predict([ROWS[0], row])
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:1, ::-1])


def test_dicts_give_named_columns_formulas_and_arrays_their_values():
    rates = fg.GLM().fit(X.assign(y=Y), "y", exposure="income")
    assert_allclose(rates.predict(ROWS[0]), rates.predict(X)[:1])
    assert_allclose(rates.predict(ROWS), rates.predict(X))
    assert rates.score(ROWS, Y) == pytest.approx(rates.score(X, Y))
    fit = fg.fit("y ~ city * log(age) + code", X.assign(y=Y), "poisson", exposure="income")
    assert_allclose(fit.predict(ROWS[3]), fit.predict()[3:4])
    assert_array_equal(np.isnan(fit.predict([ROWS[0], ROWS[0] | {"city": None}])), [False, True])
    line = fg.LinearRegression().fit([[0], [1]], [1, 3])
    assert_allclose(line.predict({"x0": 2}), [5])


@pytest.mark.filterwarnings("ignore:.*unseen")
@pytest.mark.parametrize(
    "model",
    [
        fg.LogisticRegression(0, missing="indicator"),
        fg.AdditiveClassifier(
            {"owns": "linear"}, interactions=[("age", "city"), ("code", "income")]
        ),
    ],
    ids=str,
)
def test_gaps_bins_and_pairs_of_a_dict(model):
    rows = X.assign(income=X.income.mask(X.age < 25), city=X.city.mask(X.age > 70))
    model = clone(model).fit(rows, (X.age // 30 + (X.city == "Oslo") + (Y == 0)) % 3)
    rows = rows.assign(
        age=rows.age.mask(X.index < 5), city=rows.city.mask(X.index % 9 == 0, "Rome")
    )
    with_none = rows.astype(object).where(rows.notna(), None)
    for forms in rows.to_dict("records"), with_none.to_dict("records"), [[k] for k in X.index]:
        found = [model.predict_proba(v if type(v) is dict else rows.loc[v])[0] for v in forms]
        assert_allclose(found, model.predict_proba(rows), 1e-11)
    for value in np.inf, "41":
        with pytest.raises(ValueError, match="'age'"):
            model.predict(ROWS[0] | {"age": value})


def test_a_gap_in_one_row_changes_no_other_rows_level():
    ids = pd.Categorical.from_codes(np.arange(200) % 4 - 1, 2**60 + np.arange(3))
    rows = pd.DataFrame({"band": pd.cut(X.age, [20, 30, 50, 80]), "id": ids})
    y = Y + X.age / 9 + ids.codes
    middle = "(30, 50]"
    assert rows[:30].isna().any().all() and middle in {*map(str, rows.band.cat.categories)}
    for model in fg.LinearRegression(1, missing="indicator"), fg.AdditiveRegressor():
        assert_allclose(model.fit(rows, y).predict(rows[:30]), model.predict(rows)[:30])
        model.fit(bands := rows[["band"]], y)
        assert_allclose(model.predict(bands.to_dict("records")), model.predict(bands))
    for terms in "band", "I(band == middle)", "age | band:owns":
        fit = fg.fit(f"y ~ {terms}", whole := X.assign(band=rows.band, y=y), "squared")
        assert_allclose(fit.predict(whole.to_dict("records")), fit.predict(whole))

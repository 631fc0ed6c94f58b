"""Arguments that have a value for each row, as users really hold them."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import problem

import fastgd as fg

X, Y = problem(n=60, d=3, spread=0)
PER_ROW = {"y": Y, "sample_weight": 1.0 + np.arange(60) % 3, "offset": np.arange(60) / 60}
MODELS = [fg.LogisticRegression(), fg.LinearRegression(), fg.LogisticRegressionCV(3)]


@pytest.mark.parametrize("name", PER_ROW)
@pytest.mark.parametrize("model", MODELS)
def test_a_masked_value_is_refused(model, name):
    masked = np.ma.array(PER_ROW[name], mask=np.arange(60) == 7)
    with pytest.raises(ValueError, match=f"{name} has a masked value at index 7"):
        model.fit(X, **PER_ROW | {name: masked})


def test_a_masked_target_is_refused_on_dask():
    y = da.from_array(np.ma.array(Y, mask=np.arange(60) == 7), 30)
    with pytest.raises(ValueError, match="y has a masked value"):
        fg.LogisticRegression().fit(da.from_array(X, (30, 3)), y)


def test_a_nan_among_strings_is_missing_but_the_word_is_a_class():
    with pytest.raises(ValueError, match="missing value, nan, at row 2"):
        fg.LogisticRegression().fit(X, ["a", "b", np.nan] * 20)
    assert fg.LogisticRegression().fit(X, ["a", "nan"] * 30).classes_.tolist() == ["a", "nan"]


@pytest.mark.parametrize("name", PER_ROW)
@pytest.mark.parametrize("model", MODELS)
def test_an_index_in_another_order_is_refused(model, name):
    with pytest.raises(ValueError, match=f"X and {name} have the same index in another order"):
        model.fit(pd.DataFrame(X), **PER_ROW | {name: pd.Series(PER_ROW[name])[::-1]})


@pytest.mark.filterwarnings("error")
def test_an_equal_or_an_unrelated_index_is_taken():
    table, y = pd.DataFrame(X)[::-1], pd.Series(Y)[::-1]
    same, other = (fg.LogisticRegression().fit(table, v) for v in (y, y.set_axis(range(100, 160))))
    assert_allclose(same.coef_, other.coef_)


@pytest.mark.parametrize("place", [np.asarray, lambda a: da.from_array(a, (4, *a.shape[1:]))])
def test_a_cell_of_no_trials_is_ignored(place):
    trials, successes = np.array([4.0, 0, 4, 0, 0, 4]), np.array([1, 0, 3, 0, 0, 1])
    with np.errstate(invalid="ignore"):
        data = np.array([[0.0], [5], [1], [5], [5], [0]]), successes / trials, trials
    assert_allclose(fg.LogisticRegression(0).fit(*map(place, data)).coef_, [[np.log(9)]])


def test_numbers_stored_as_text_are_refused():
    with pytest.raises(ValueError, match="'price' holds numbers as text"):
        fg.LogisticRegression().fit(pd.DataFrame({"price": np.linspace(-1, 1, 60).astype(str)}), Y)


def test_malformed_dia_and_lil_matrices_are_refused():
    dia, lil = sparse.dia_array(X), sparse.lil_array(X)
    dia.offsets, lil.data[3] = dia.offsets[:2], [1.0] * 99
    for broken, message in [(dia, "does not match"), (lil, "do not match")]:
        with pytest.raises(ValueError, match=message):
            fg.LogisticRegression().fit(broken, Y)


def test_a_masked_value_is_refused_by_score_evaluate_and_dask():
    model, y = fg.LogisticRegression().fit(X, Y), np.ma.array(Y, mask=np.arange(60) == 7)
    hidden = da.from_array(np.ma.array(X, mask=X[7, 2] == X), (30, 2))
    for call in (
        lambda: model.score(X, y),
        lambda: fg.evaluate(model, X, y),
        lambda: model.fit(da.from_array(X, (30, 3)), y),
        lambda: model.fit(da.from_array(X, (30, 3)), da.from_array(y, 20)),
        lambda: model.fit(hidden, Y),
    ):
        with pytest.raises(ValueError, match=r"masked value|NaN at row"):
            call()


def test_every_call_refuses_an_index_in_another_order():
    table, y = pd.DataFrame(X), pd.Series(Y)[::-1]
    model = fg.LogisticRegression().fit(table, Y)
    for call in (
        lambda: model.score(table, y),
        lambda: model.predict(table, offset=y),
        lambda: model.partial_fit(table, Y, sample_weight=y),
        lambda: fg.evaluate(model, table, y),
        lambda: fg.path(model, table, y, 2),
        lambda: fg.Objective(table, y),
        lambda: fg.LogisticRegressionCV(2, cv=2).fit(table, Y, groups=y + np.arange(60) % 5),
    ):
        with pytest.raises(ValueError, match="same index in another order"):
            call()


def test_rows_that_dask_has_sorted_keep_their_targets():
    table = pd.DataFrame(X).assign(y=Y, weight=PER_ROW["sample_weight"]).sample(50, random_state=0)
    rows, model = dd.from_pandas(table[[0, 1, 2]], 4), fg.LogisticRegression()
    expected = model.fit(table[[0, 1, 2]], table.y, table.weight).coef_
    assert_allclose(model.fit(rows, table.y, table.weight).coef_, expected, 1e-6)
    with pytest.raises(ValueError, match="Dask may have sorted"):
        model.fit(rows, table.y.to_numpy())
    with pytest.raises(ValueError, match="index in different orders"):
        model.fit(dd.from_pandas(table[[0, 1, 2]], 4, sort=False), dd.from_pandas(table.y, 4))

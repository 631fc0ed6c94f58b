"""``missing="indicator"`` is the model of a table that was filled and marked by hand."""

import pickle

import dask.array
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import fastgd as fg

rng = np.random.default_rng(0)
N = 240
X = pd.DataFrame(
    {
        "age": np.where(rng.random(N) < 0.2, np.nan, rng.normal(40, 9, N)),
        "whole": rng.normal(size=N),
        "city": np.array(["Lima", "Oslo", "Pune", None])[rng.integers(4, size=N)],
    }
)
Z = X.age.fillna(50) / 9 + X.whole + X.city.isna() + rng.logistic(size=N) - 5
WEIGHTS = rng.integers(0, 4, N)


def by_hand(table, mean=None):
    mean = X.age.mean() if mean is None else mean
    own = {"age": table.age.fillna(mean), "lacks": table.age.isna(), "whole": table.whole}
    return pd.DataFrame(own).assign(city=table.city.fillna("~") if "city" in table else 0.0)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fg.LogisticRegression(), Z > 0),
        (fg.LogisticRegression(0), np.digitize(Z, [-1, 1])),
        (fg.LinearRegression(), Z),
        (fg.LinearRegression(5, l1_ratio=1, standardize=True), Z),
        (fg.GLM("gamma"), np.exp(Z / 4)),
        (fg.LinearSVC(), Z > 0),
        (fg.OrdinalRegression(), np.digitize(Z, [-1, 1])),
        (fg.LogisticRegressionCV(alphas=4, cv=3, scoring="roc_auc"), Z > 0),
        (fg.LinearRegressionCV(alphas=4, cv=3), Z),
    ],
)
def test_every_estimator_fits_the_filled_table(model, y):
    ours, theirs = clone(model).set_params(missing="indicator").fit(X, y), model.fit(by_hand(X), y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(by_hand(X), y))
    assert list(ours.coef_names_[[1, -1]]) == ["age[missing]", "city[missing]"]
    assert len(ours.feature_importances_) == ours.n_features_in_ == 3


def test_weights_count_as_repeated_rows_in_the_mean():
    model, rows = fg.LinearRegression(missing="indicator"), np.arange(N).repeat(WEIGHTS)
    expected = fg.LinearRegression().fit(by_hand(X, X.age[rows].mean()), Z, WEIGHTS)
    assert_allclose(model.fit(X, Z, WEIGHTS).coef_, expected.coef_)


def test_a_value_that_is_missing_only_in_new_rows_gets_the_mean():
    model = pickle.loads(pickle.dumps(fg.LinearRegression(missing="indicator").fit(X, Z)))
    expected = model.predict(X.assign(whole=X.whole.mean()))
    assert_allclose(model.predict(X.assign(whole=np.nan)), expected)
    assert_allclose([model.predict(X[k : k + 1])[0] for k in range(20)], model.predict(X)[:20])
    known = X.dropna()
    with pytest.warns(UserWarning, match="unseen"):
        assert np.isfinite(model.fit(known, Z[known.index]).predict(X)).all()


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda table: table.to_numpy().tolist(),
        sparse.csr_array,
        lambda table: table.astype("Float64"),
        lambda table: pa.Table.from_pandas(table),
        lambda table: dask.array.from_array(table.to_numpy(), chunks=(50, 2)),
    ],
)
def test_storage_means_nothing(convert):
    numbers = X[["age", "whole"]]
    model = fg.LinearRegression(1, missing="indicator").fit(convert(numbers), Z.to_numpy())
    expected = fg.LinearRegression(1).fit(by_hand(numbers), Z)
    assert_allclose(model.coef_, expected.coef_[:3], rtol=1e-6)
    assert_allclose(model.predict(convert(numbers)), expected.predict(by_hand(numbers)), rtol=1e-5)


def test_partitions_share_one_mean_even_if_one_has_no_value():
    table = X.assign(y=Z).sort_values("age").reset_index(drop=True)
    parts = dd.from_pandas(table, npartitions=8)
    model, expected = (fg.LinearRegression(missing="indicator").fit(t, "y") for t in (parts, table))
    assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    assert model.score(parts, "y") == pytest.approx(expected.score(table, "y"))


def test_a_stream_adds_the_indicator_when_it_is_first_needed():
    known, model = X.dropna(), fg.LinearRegression(1, missing="indicator", random_state=0)
    assert len(model.partial_fit(known, Z[known.index]).coef_) == 5
    for _ in range(30):
        model.partial_fit(X, Z)
    assert list(model.coef_names_[[1, -1]]) == ["age[missing]", "city[missing]"]
    assert model.coef_[1] > 0.5


def test_a_bound_leaves_the_indicator_free():
    model = fg.LinearRegression(missing="indicator", bounds=({}, {"age": 0})).fit(X, Z)
    assert model.coef_[0] == 0 and model.coef_[1] > 0.5


def test_the_summary_is_that_of_the_filled_table():
    ours = fg.LinearRegression(missing="indicator").fit(X, Z).summary(X, Z)
    assert_allclose(
        ours.std_err, fg.LinearRegression().fit(by_hand(X), Z).summary(by_hand(X), Z).std_err
    )


def test_errors_name_the_setting():
    for table in (X[["age"]], X[["city"]], X[["age"]].to_numpy()):
        with pytest.raises(ValueError, match="missing='indicator'"):
            fg.LinearRegression().fit(table, Z)
    with pytest.raises(ValueError, match="infinity at row 0, column 'whole'"):
        fg.LinearRegression(missing="indicator").fit(X.assign(whole=np.inf), Z)
    with pytest.raises(ValueError, match="missing must be"):
        fg.LinearRegression(missing="drop").fit(X, Z)
    with pytest.raises(ValueError, match="no encoder"):
        fg.LinearRegression(missing="indicator").fit(X, Z).to_sklearn()

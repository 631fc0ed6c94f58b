"""The additive estimators on partitions, against the same in memory."""

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sources import clicks, each_source, written

import fastgd as fg
from fastgd._fitting.additive import tallies

pytestmark = pytest.mark.usefixtures("small_batches")


def lazily(table):
    return pyarrow.dataset.dataset(pa.table(table))


def assert_same_model(model, lazy, table, *named, **more):
    expected = clone(model).fit(table, *named, **more)
    assert model.fit(lazy, *named, **more).term_names_ == expected.term_names_
    assert_allclose(model.edf_, expected.edf_, atol=1e-3)
    assert_allclose(model.contributions(table), expected.contributions(table), atol=1e-3)


def crossed(n=1200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    y = np.sin(2 * table["a"]) + 2 * (table["a"] > 0) * (table["b"] > 0) + rng.normal(size=n) / 3
    return table.assign(y=y)


@each_source
def test_a_source_gives_the_classifier_of_memory(tmp_path, source):
    table = clicks()
    table.loc[table.index % 9 == 0, "age"], table.loc[1400:1420, "town"] = np.nan, None
    model = fg.AdditiveClassifier(interactions=None)
    assert_same_model(model, source(written(table, tmp_path, [0.3])), table, "clicked", "n")


def test_a_pair_is_found_as_in_memory():
    table = crossed().assign(n=lambda t: 0.5 + t.index % 3)
    assert_same_model(model := fg.AdditiveRegressor(), lazily(table), table, "y", "n")
    assert model.term_names_ == ["a", "b", "a:b"]


def test_each_kind_of_term_is_that_of_memory():
    table, rng = crossed(), np.random.default_rng(1)
    table = table.assign(c=rng.normal(size=1200), code=table.index // 10, years=1 + table.index % 2)
    table["y"] = rng.poisson(np.exp(table["y"] / 2) * table["years"])
    terms = {"b": [-1, 0, 1], "c": "linear", "code": "levels"}
    model = fg.AdditiveRegressor("poisson", terms, monotonic_cst={"b": 1}, interactions=None)
    assert_same_model(model, lazily(table), table, "y", exposure="years")


def test_many_classes_in_an_array_are_fitted_as_in_memory():
    table, model = crossed(600), fg.AdditiveClassifier(class_weight="balanced", interactions=None)
    X, y = table[["a", "b"]].to_numpy(), np.digitize(table["y"], [0, 1])
    model.fit(da.from_array(X, (400, -1)), da.from_array(y, 400))
    assert_allclose(model.predict_proba(X), clone(model).fit(X, y).predict_proba(X), atol=1e-3)


def test_large_whole_weights_are_read_as_in_memory():
    rows = crossed(30_000).assign(y=lambda t: t["y"] > 0.5).round(0)
    tally, model = rows.value_counts().reset_index(), fg.AdditiveClassifier(interactions=None)
    assert_same_model(model, lazily(tally), tally, "y", "count")
    with pytest.raises(ValueError, match="depends on what these weights mean"):
        model.fit(lazily(pd.concat([tally, tally], ignore_index=True)), "y", "count")


def test_cut_points_from_bins_give_nearly_the_same_curve(monkeypatch):
    monkeypatch.setattr(tallies, "BINS", 500)
    table, model = crossed().drop(columns="b"), fg.AdditiveRegressor()
    errors = model.fit(lazily(table), "y").predict(table) - clone(model).fit(table, "y").predict(
        table
    )
    assert 0 < errors.std() < 0.03 * table["y"].std()

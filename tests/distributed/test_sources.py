"""Fits and predictions on each kind of source."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as theirs
from sklearn.base import clone
from sources import SOURCES, clicks, each_source, written

import fastgd as fg
from fastgd import linear_model

pytestmark = pytest.mark.usefixtures("small_batches")


@each_source
def test_a_source_gives_the_model_of_its_rows_in_memory(tmp_path, source):
    table = clicks()
    lazy, named = source(written(table, tmp_path)), ("clicked", "n")
    model = fg.LogisticRegression(tol=1e-12).fit(lazy, *named)
    X = table.drop(columns=list(named))
    expected = clone(model).fit(X, table["clicked"], table["n"])
    assert_array_equal(model.coef_names_, expected.coef_names_)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.feature_importances_, expected.feature_importances_, atol=1e-6)
    fg.save(model, tmp_path / "model")
    model = fg.load(tmp_path / "model")
    (tmp_path / "model").unlink()
    assert_allclose(model.predict_proba(lazy), expected.predict_proba(X), atol=1e-6)
    assert_array_equal(np.asarray(model.predict(lazy)), expected.predict(X))
    assert model.score(lazy, *named) == pytest.approx(expected.score(X, table["clicked"], table.n))


@each_source
def test_a_hive_folder_is_a_column_and_gaps_get_the_mean_of_all_files(tmp_path, source):
    table = clicks().drop(columns="n")
    table.loc[(table["town"] == "Ys") | (table.index % 7 == 0), "age"] = np.nan
    table.to_parquet(tmp_path, partition_cols=["town"], index=False)
    table = table[["age", "time", "clicked", "town"]]
    model = fg.LogisticRegression(missing="indicator", tol=1e-12).fit(source(tmp_path), "clicked")
    expected = clone(model).fit(table, "clicked")
    assert_allclose(model.predict_proba(table), expected.predict_proba(table), atol=1e-6)
    with pytest.raises(ValueError, match=r"^In .*NaN at row \d+, column 'age'"):
        fg.LogisticRegression().fit(source(tmp_path), "clicked")


@each_source
def test_an_offset_and_an_exposure_go_by_name(tmp_path, source):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0.5, 2, (900, 3)), columns=['a "b".c', "known", "^years$"])
    table["claims"] = rng.poisson(np.exp(table.iloc[:, 0] - table["known"]) * table["^years$"])
    lazy, named = source(written(table, tmp_path)), {"offset": "known", "exposure": "^years$"}
    model = fg.GLM("poisson", alpha=0, tol=1e-12).fit(lazy, "claims", **named)
    X, y, given = table.iloc[:, :1], table["claims"], {k: table[v] for k, v in named.items()}
    expected = clone(model).fit(X, y, **given)
    assert_allclose(model.predict(lazy), expected.predict(X, **given), 1e-6)
    assert_allclose(model.contributions(table), expected.contributions(X, **given), atol=1e-6)
    assert model.score(lazy, "claims") == pytest.approx(expected.score(X, y, **given))
    assert_allclose(
        model.summary(lazy, "claims").std_err, expected.summary(X, y, **given).std_err, 1e-6
    )


def test_a_prediction_reads_no_column_that_the_model_leaves_out(tmp_path):
    polars, table = pytest.importorskip("polars"), clicks()
    model = fg.LogisticRegression().fit(table, "clicked", "n")
    unreadable = polars.col("clicked").cast(polars.Int64)
    lazy = SOURCES["polars"](written(table, tmp_path)).with_columns(unreadable)
    assert_allclose(model.predict_proba(lazy), model.predict_proba(table))
    with pytest.raises(ValueError, match="The Polars LazyFrame could not be read: conversion"):
        model.score(lazy, "clicked")


def test_the_bits_depend_neither_on_the_files_nor_on_the_threads(tmp_path):
    table, fit = clicks(), lambda X, jobs: fg.LogisticRegression(n_jobs=jobs).fit(X, "clicked")
    one, many = written(table, tmp_path / "one", ()), written(table, tmp_path / "many")
    expected = fit(SOURCES["arrow"](one), 1).coef_
    assert_array_equal(fit(SOURCES["arrow"](many).scanner(), 2).coef_, expected)


@each_source
@pytest.mark.parametrize("change", ["rows", "value", "pairing", "level"])
def test_a_source_that_changes_is_named_and_leaves_the_model(tmp_path, reads, source, change):
    table = clicks().sample(frac=1, random_state=0, ignore_index=True)
    model = fg.LogisticRegression().fit(table[:500], "clicked")
    before, last = pickle.dumps(model), table[750:].copy()
    if change == "rows":
        last = last[1:]
    elif change == "pairing":
        last["clicked"] = last["clicked"].to_numpy()[::-1]
    else:
        last.loc[800, "age" if change == "value" else "town"] = 41 if change == "value" else "Ur"
    lazy = source(written(table, tmp_path, [0.5]))
    reads.after[2] = lambda: last.to_parquet(tmp_path / "1.parquet", index=False)
    # An engine that has kept the file's old footer cannot read it at all.
    with pytest.raises(ValueError, match=r"^The .* (changed between|could not be read).*\.parquet"):
        model.fit(lazy, "clicked")
    assert pickle.dumps(model) == before


def test_a_sample_with_no_seed_is_refused_but_a_shuffle_is_not(tmp_path):
    lazy = SOURCES["duckdb"](written(table := clicks(), tmp_path))
    with pytest.raises(ValueError, match="The DuckDB relation changed between two reads"):
        fg.LogisticRegression().fit(lazy.order("random()").limit(1000), "clicked")
    model = fg.LogisticRegression(tol=1e-12).fit(lazy.order("random()"), "clicked")
    assert_allclose(model.coef_, clone(model).fit(table, "clicked").coef_, atol=1e-6)


@each_source
@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_file_is_named(tmp_path, source, damage):
    lazy, file = source(written(clicks(), tmp_path)), tmp_path / "3.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[:999] if damage == "cut short" else b"PAR1" + b"\xff" * 96 + whole[100:])
    with pytest.raises(ValueError, match=r"could not be read, since the file '.*3.parquet' is dam"):
        (model := fg.LogisticRegression()).fit(lazy, "clicked")
    assert not hasattr(model, "coef_")


def test_text_is_taken_for_numbers_only_if_all_partitions_say_so():
    table = pd.DataFrame({"size": ["1.5"] * 4 + ["S", "M", "L", "S"], "y": np.arange(8.0)})
    model = fg.LinearRegression(1).fit(dd.from_pandas(table, npartitions=2), "y")
    assert_allclose(model.coef_, clone(model).fit(table, "y").coef_)
    with pytest.raises(ValueError, match="holds numbers as text"):
        model.fit(dd.from_pandas(table[:5], npartitions=2), "y")


def test_ordered_classes_keep_the_order_of_a_lazy_enum():
    polars, (x, noise) = pytest.importorskip("polars"), np.random.default_rng(0).random((2, 300))
    names = np.array(["low", "mid", "high"])
    y = polars.Series(names[np.digitize(x + noise, [0.8, 1.2])], dtype=polars.Enum(names))
    table = polars.DataFrame({"x": x, "y": y})
    model = fg.OrdinalRegression().fit(table.lazy(), "y")
    assert_allclose(model.thresholds_, clone(model).fit(table, "y").thresholds_, 1e-4)


@pytest.mark.parametrize("kind", ["dataset", "scanner", "duckdb", "dask"])
@pytest.mark.parametrize("names", [["low", "mid", "high"], ["low", "high"]])
def test_ordered_classes_keep_the_order_of_an_engines_type(tmp_path, kind, names):
    x, noise = np.random.default_rng(0).random((2, 300))
    ranks = np.digitize(x + noise, [0.8, 1.2][: len(names) - 1])
    table = pd.DataFrame({"x": x, "y": pd.Categorical.from_codes(ranks, names, ordered=True)})
    lazy = pa.dataset.dataset(written(table.sort_values("y"), tmp_path))
    if kind == "dask":
        lazy = dd.from_pandas(table, npartitions=3)
    elif kind != "dataset":
        lazy = lazy.scanner() if kind == "scanner" else pytest.importorskip(kind).from_df(table)
    model, expected = fg.OrdinalRegression().fit(lazy, "y"), fg.OrdinalRegression()
    assert_allclose(model.coef_, expected.fit(x[:, None], ranks).coef_, 1e-4)


@pytest.mark.parametrize(
    "source",
    [*SOURCES.values(), pq.read_table, lambda folder: SOURCES["polars"](folder).collect()],
    ids=[*SOURCES, "arrow in memory", "polars in memory"],
)
def test_the_index_that_pandas_stores_is_no_column(tmp_path, source):
    table = clicks()[["age", "clicked"]].sample(900, random_state=0)  # its index tells the label
    table.to_parquet(tmp_path / "0.parquet")
    model = fg.LogisticRegression(tol=1e-12).fit(given := source(tmp_path), "clicked")
    expected = theirs.LogisticRegression(tol=1e-10).fit(X := table[["age"]], table["clicked"])
    assert_allclose(model.predict_proba(given), expected.predict_proba(X), atol=1e-5)
    X.to_parquet(tmp_path / "0.parquet")
    model.fit(X, table["clicked"])
    assert_allclose(model.predict_proba(source(tmp_path)), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("blank", [pa.null(), pa.float64(), pa.string()])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "model", [fg.LogisticRegression(missing="indicator", tol=1e-12), fg.AdditiveClassifier()]
)
def test_a_partition_with_no_value_in_a_column_takes_the_others_kind(model, place, blank):
    table = clicks(450)[["age", "town", "clicked"]].sample(frac=1, random_state=0)
    parts = [table[k : k + 150] for k in (0, 150, 300)]
    empty = pa.nulls(150, blank).to_pandas(types_mapper={pa.string(): pd.StringDtype()}.get).array
    parts[place] = parts[place].assign(age=empty, town=empty)
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_map(pd.DataFrame.copy, parts, meta=table[:0], enforce_metadata=False)
    table = table.mask((np.arange(450) // 150 == place)[:, None] & [True, True, False])
    found = clone(model).fit(lazy, "clicked").predict_proba(lazy).compute()
    assert_allclose(found, clone(model).fit(table, "clicked").predict_proba(table), atol=1e-5)


@pytest.mark.parametrize("kind", ["polars", "duckdb", "arrow"])
def test_files_that_differ_in_a_type_are_named(tmp_path, kind):
    for k, size in enumerate([[1, 2], ["S", "M"]]):
        pq.write_table(pa.table({"size": size, "y": [0.5, 1]}), tmp_path / f"{k}.parquet")
    with pytest.raises(ValueError, match=r"'size' has the type int64 in '.*0.parquet', but string"):
        fg.LinearRegression().fit(SOURCES[kind](tmp_path), "y")


@each_source
@pytest.mark.parametrize(("name", "options"), [("LinearRegression", {}), ("RidgeCV", {"cv": 3})])
def test_scikit_learns_least_squares_take_a_source(tmp_path, source, name, options):
    table = clicks(300)[["age", "n"]]
    model = getattr(linear_model, name)(**options).fit(source(written(table, tmp_path)), "n")
    expected = getattr(theirs, name)(**options).fit(table[["age"]], table["n"])
    assert_allclose(model.coef_, expected.coef_, 1e-6, strict=True)


@pytest.mark.parametrize("source", [*SOURCES.values(), pq.read_table], ids=[*SOURCES, "memory"])
def test_decimals_are_numbers_in_every_role(tmp_path, source):
    rng = np.random.default_rng(0)
    x, y, known, years = rng.integers(1, 5, (4, 300)) / 4
    table = pa.table({"x": x, "y": y, "known": known, "years": years})
    decimals = pa.schema(dict.fromkeys(table.column_names, pa.decimal128(5, 2)))
    pq.write_table(table.cast(decimals), tmp_path / "0.parquet")
    shares = fg.LogisticRegression(0).fit(source(tmp_path), "y", "years", "known")
    assert_allclose(shares.coef_, clone(shares).fit(x[:, None], y, years, known).coef_, 1e-4)
    rates = fg.GLM().fit(source(tmp_path), "y", offset="known", exposure="years")
    expected = fg.GLM().fit(x[:, None], y, offset=known + np.log(years))
    assert_allclose(rates.coef_, expected.coef_, 1e-4)


def test_classes_that_are_whole_decimals_can_be_saved(tmp_path):
    lazy = pytest.importorskip("duckdb").sql("SELECT range, (range // 9)::HUGEINT y FROM range(27)")
    fg.save(fg.LogisticRegression().fit(lazy, "y"), tmp_path / "model")
    assert_array_equal(fg.load(tmp_path / "model").predict(lazy), np.arange(27) // 9, strict=True)


def test_names_that_duckdb_cannot_tell_apart_are_refused():
    lazy = pytest.importorskip("duckdb").sql('SELECT range a, range % 2 "A", 1 y FROM range(9)')
    with pytest.raises(ValueError, match="has the column 'A' twice"):
        fg.LinearRegression().fit(lazy, "y")


def test_what_a_lazy_table_cannot_do_is_refused_by_name():
    table, model = pa.table(clicks(60)), fg.LogisticRegression()
    lazy = pa.dataset.dataset(table)
    for message, call in {
        "pass its name: y='column'": lambda: model.fit(lazy, np.arange(60) % 2),
        "y='click' names no column": lambda: model.fit(lazy, "click"),
        "0 sample": lambda: model.fit(pa.dataset.dataset(table[:0]), "clicked"),
        "0 feature": lambda: model.fit(pa.dataset.dataset(table.select(["n"])), "n"),
        "partial_fit is not supported": lambda: fg.LinearRegression().partial_fit(lazy, "n"),
        "needs a table in memory": lambda: fg.fit("n ~ age", lazy, "poisson"),
        "missing:\n- clicked": lambda: model.fit(lazy, "n").predict(lazy.scanner(columns=["age"])),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()

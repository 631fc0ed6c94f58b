"""Paths, searches, evaluations and clustered errors on partitions, against the same in memory."""

import threading
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from sources import SOURCES, clicks, each_source, written
from support import problem

import fastgd as fg
from fastgd import linear_model
from fastgd._backends.partitioned import batches, folds
from fastgd._backends.partitioned.sharing import answer_of, together
from fastgd._data.histogram import Histogram
from fastgd._fitting.partitioned import path
from fastgd._inference import clusters, evaluation

pytestmark = pytest.mark.usefixtures("small_batches")


def lazily(table):
    return pyarrow.dataset.dataset(pa.table(table))


def table_of(loss, n=1000, d=3):
    X, y = problem(loss if loss != "counts" else "squared", n=n, d=d, spread=1)
    rng = np.random.default_rng(0)
    if loss == "counts":
        y = rng.poisson(rng.gamma(2, np.exp(X[:, 0] / X[:, 0].std() / 2)))
    return pd.DataFrame(X).add_prefix("x").assign(y=y, n=rng.integers(3, size=n))


def assert_same_search(model, lazy, table, *named, atol=1e-4, **more):
    expected = clone(model).fit(table, *named, **more)
    model.fit(lazy, *named, **more)
    assert_allclose(model.alphas_, expected.alphas_, 1e-6)
    assert_allclose(model.scores_, expected.scores_, 1e-4, atol)
    assert model.alpha_ == pytest.approx(expected.alpha_)
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-8)


@each_source
def test_a_search_of_files_sorted_by_label_is_that_of_memory(tmp_path, source):
    lazy = source(written(table := clicks(), tmp_path, [0.3]))
    assert_same_search(fg.LogisticRegressionCV(4, cv=3), lazy, table, "clicked", "n")


@pytest.mark.parametrize(
    ("loss", "model"),
    [
        ("logistic", fg.LogisticRegressionCV(l1_ratios=[0, 1], standardize=True)),
        ("logistic", fg.LogisticRegressionCV(class_weight="balanced", scoring="roc_auc")),
        ("logistic", fg.LogisticRegressionCV(bounds=(0, None), scoring="neg_brier_score")),
        ("logistic", fg.LogisticRegressionCV(solver="newton", cv=KFold(2))),
        ("multinomial", fg.LogisticRegressionCV(l1_ratios=[0.5], scoring="f1_macro")),
        ("squared", fg.LinearRegressionCV(l1_ratios=[1], penalty_groups=[0, 0, 1], scoring="r2")),
        ("squared", fg.LinearRegressionCV(scoring="neg_mean_absolute_error", fit_intercept=False)),
        ("squared", fg.LinearRegressionCV(loss="huber", delta=1.0)),
        ("counts", fg.GLMCV("poisson", scoring="neg_root_mean_squared_error")),
    ],
    ids=str,
)
def test_each_kind_of_search_is_that_of_memory(loss, model):
    model, table = clone(model).set_params(alphas=[300, 0.03, 3], tol=1e-11), table_of(loss)
    assert_same_search(model, lazily(table), table, "y", "n")


def test_a_search_may_estimate_theta_and_have_an_offset():
    table = table_of("counts", n=500).assign(n=lambda t: t["n"] + 1.0)
    model = fg.GLMCV("negative_binomial", alphas=[30, 1], cv=2)
    assert_same_search(model, lazily(table), table, "y", exposure="n")


def test_a_search_takes_several_targets_and_few_alphas_at_a_time(monkeypatch):
    monkeypatch.setattr(path, "MOST_FITS", 12)
    X, y = problem("squared", n=300)
    Y, model = np.column_stack([y, X[:, 0] + y[::-1]]), fg.LinearRegressionCV(5, cv=3)
    expected = clone(model).fit(X, Y)
    model.fit(da.from_array(X, (200, -1)), da.from_array(Y, (200, -1)))
    assert_allclose(model.scores_, expected.scores_, 1e-6)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_fold_may_lack_a_class():
    table = table_of("multinomial", n=700).drop(columns="n")
    table.loc[650, "y"] = 3
    assert_same_search(fg.LogisticRegressionCV([10, 1], cv=3), lazily(table), table, "y")


def test_scikit_learns_names_search_too():
    table, model = table_of("squared"), linear_model.LassoCV(cv=3)
    expected = clone(model).fit(table, "y")
    assert_allclose(model.fit(lazily(table), "y").mse_path_, expected.mse_path_, 1e-4)


@pytest.mark.parametrize(
    "given",
    [
        {"cv": StratifiedKFold(3, shuffle=True, random_state=0)},
        {"groups": "id"},
        {"groups": "firm"},
    ],
    ids=str,
)
def test_a_rows_fold_does_not_depend_on_its_partition(monkeypatch, given):
    monkeypatch.setattr(folds, "MOST_BALANCED", 100)
    table, scores = table_of("logistic").sort_values("y", ignore_index=True), []
    if groups := given.get("groups"):
        table[groups] = (table.index % (1000 if groups == "id" else 7)).astype(str)
    for rows in 170, 1000:
        monkeypatch.setattr(batches, "MOST_ROWS", rows)
        model = fg.LogisticRegressionCV([1], cv=given.get("cv", 3), tol=1e-13)
        scores.append(model.fit(lazily(table), "y", groups=groups).scores_)
    assert_allclose(*scores, 1e-6)
    assert np.ptp(scores) > 0 and model.predict(table).shape == (1000,)


def test_groups_get_the_folds_of_scikit_learn():
    table = table_of("squared")
    table["firm"] = np.sqrt(table.index).astype(int)
    assert_same_search(fg.LinearRegressionCV(3), lazily(table), table, "y", groups="firm")


def test_rows_that_come_in_another_order_each_time_keep_their_folds(tmp_path):
    table = table_of("squared").assign(id=lambda t: t.index)
    lazy = SOURCES["duckdb"](written(table, tmp_path)).order("random()")
    assert_same_search(fg.LinearRegressionCV(2), lazy, table, "y", groups="id")
    first, second = (fg.LinearRegressionCV([1]).fit(lazy, "y").scores_ for _ in range(2))
    assert_allclose(first, second)
    assert first.mean() == pytest.approx(
        fg.LinearRegressionCV([1]).fit(table, "y").scores_.mean(), 0.02
    )
    with pytest.raises(ValueError, match="changed between two reads: groups has other values"):
        fg.LinearRegressionCV(2, cv=2).fit(
            lazy.select("x0, y, random() < 0.5 AS id"), "y", groups="id"
        )
    with pytest.raises(ValueError, match="groups must hold labels of one kind, none missing"):
        fg.LinearRegressionCV(2).fit(lazy.select("x0, y, if(n, 'a', NULL) AS g"), "y", groups="g")
    with pytest.raises(ValueError, match="DuckDB relation gives its rows in another order"):
        fg.LinearRegressionCV(2).fit(lazy.select("n, sign(y) AS y"), "y")


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_search_reads_at_most_four_times_as_often_as_a_fit(monkeypatch, reads, loss, l1_ratio):
    monkeypatch.setattr(batches, "MOST_ROWS", 15_000)
    lazy = lazily(table_of(loss, n=30_000))
    kind = "LinearRegression" if loss == "squared" else "LogisticRegression"
    getattr(fg, kind)(l1_ratio=l1_ratio).fit(lazy, "y")
    one_fit = len(reads)
    assert getattr(fg, f"{kind}CV")(l1_ratios=[l1_ratio]).fit(lazy, "y").scores_.shape == (5, 1, 20)
    assert len(reads) - one_fit <= 4 * one_fit


def test_a_search_that_fails_leaves_no_thread_behind(tmp_path, reads):
    lazy, before = SOURCES["arrow"](written(clicks(), tmp_path)), threading.active_count()
    reads.after[5] = (tmp_path / "2.parquet").unlink
    with pytest.raises(ValueError, match=r"could not be read.*2\.parquet"):
        fg.LogisticRegressionCV([10, 1]).fit(lazy, "clicked")
    assert threading.active_count() <= before


def test_jobs_within_jobs_share_their_reads_and_end_at_an_error():
    class Reader(list):
        def answers(self, questions):
            self.append(len(questions))
            return [2 * question for question in questions]

    def job(k):
        return together(lambda j: 12 // (answer_of(reader, j) - 2 * k), range(4, 6 + k % 2))

    reader = Reader()
    assert together(job, [1, 2]) == [[2, 1, 1], [3, 2]] and reader == [5]
    with pytest.raises(ZeroDivisionError):
        together(job, [1, 4])


@pytest.mark.parametrize(
    ("loss", "model"),
    [
        ("logistic", fg.LogisticRegression(l1_ratio=1)),
        ("logistic", fg.LinearSVC()),
        ("multinomial", fg.OrdinalRegression()),
        ("squared", fg.LinearRegression(l1_ratio=0.5)),
    ],
    ids=str,
)
def test_a_path_is_that_of_memory(loss, model):
    table, model = table_of(loss), clone(model).set_params(tol=1e-12)
    found, expected = (fg.path(model, X, "y", 6, "n") for X in (lazily(table), table))
    assert_allclose(found.alphas, expected.alphas)
    assert_allclose(found.coefs, expected.coefs, atol=1e-5)
    assert_allclose(found.intercepts, expected.intercepts, atol=1e-5)
    assert_array_equal(found.coefs == 0, expected.coefs == 0)


@pytest.mark.parametrize("source", [lazily, partial(dd.from_pandas, npartitions=2)])
def test_progress_shows_the_fits_and_the_reads(capsys, source):
    fg.LinearRegressionCV(2, cv=2, verbose=1).fit(source(table_of("squared")), "y")
    shown = capsys.readouterr().err
    assert "4/4" in shown and "0/2" in shown and "partition/s" in shown


FIGURES = ["accuracy", "precision", "support", "confusion", "cost", "log_loss", "roc_auc", "brier"]


@each_source
@pytest.mark.parametrize(
    ("y", "kind"),
    [
        ("clicked", fg.LogisticRegression),
        ("town", fg.LogisticRegression),
        ("clicked", fg.LinearSVC),
    ],
)
def test_an_evaluation_is_that_of_memory_in_one_read(tmp_path, reads, source, y, kind):
    table = clicks().assign(n=lambda t: t["n"] * ~t.index.isin(range(450, 465)))
    model = kind().fit(table.drop(columns=[y, "n"]), table[y])
    found = fg.evaluate(model, source(written(table, tmp_path)), y, "n")
    expected = fg.evaluate(model, table.drop(columns=[y, "n"]), table[y], table["n"])
    for name in FIGURES:
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-9)
    for ours, theirs in zip(found._curves or (), expected._curves or (), strict=True):
        assert_allclose(ours, theirs)
    assert len(reads) == 1


def test_the_area_from_bins_is_near_the_exact_one(monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_BINS", 1024)
    model = fg.LogisticRegression().fit(table := table_of("logistic", n=6000), "y")
    exact = metrics.roc_auc_score(table["y"], model.decision_function(table))
    assert 0 < abs(fg.evaluate(model, lazily(table), "y").roc_auc - exact) < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_a_histogram_does_not_depend_on_how_its_values_are_cut(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(900).round(seed) + 1e9 * (seed % 2)
    whole = Histogram.of(values, np.ones((900, 1)), 50)
    a, b, c = (Histogram.of(own, np.ones((len(own), 1)), 50) for own in np.split(values, [9, 400]))
    for ours, theirs in zip(c.merged(a).merged(b)[:3], whole, strict=False):
        assert_array_equal(ours, theirs)
    inside = (whole.lows[:, None] <= values) & (values <= whole.highs[:, None])
    assert_array_equal(inside.sum(axis=1), whole.sums[:, 0])
    assert 10 < len(inside) <= 50


@pytest.mark.filterwarnings("ignore:The two-way clustered covariance")
@each_source
@pytest.mark.parametrize("groups", ["firm", ["firm", "day"]], ids=str)
def test_clustered_errors_are_those_of_memory(tmp_path, monkeypatch, source, groups):
    monkeypatch.setattr(clusters, "MOST_HELD", 7 * 150)  # so that the cells take two reads
    table, rng = clicks().query("town != 'Ys'"), np.random.default_rng(1)
    model = fg.LogisticRegression(0).fit(table, "clicked")
    labels = {
        "firm": rng.choice(list("abcdefghijklmnop"), 1490),
        "day": rng.integers(12, size=1490),
    }
    labels = pd.DataFrame(labels, table.index)[np.ravel(groups)]
    lazy = source(written(table.join(labels), tmp_path))
    found = model.summary(lazy, "clicked", cov="robust", groups=groups)
    expected = model.summary(table, "clicked", cov="robust", groups=labels.to_numpy(str))
    assert_allclose(found.std_err, expected.std_err, 1e-6)
    assert found.df_resid == expected.df_resid


def test_groups_may_be_a_column_of_the_model_or_an_array_beside_dask():
    table = table_of("squared").assign(n=lambda t: t.index % 20)
    model, options = fg.LinearRegression().fit(table, "y"), {"cov": "robust"}
    expected = model.summary(table, "y", groups=table["n"], **options).std_err
    for X in table, lazily(table):
        assert_allclose(model.summary(X, "y", groups="n", **options).std_err, expected)
    X, y = da.from_array(table.drop(columns="y").to_numpy(), (300, -1)), table["y"].to_numpy()
    for groups in table["n"].to_numpy(), da.from_array(table["n"].to_numpy(), 450):
        assert_allclose(model.summary(X, y, groups=groups, **options).std_err, expected)

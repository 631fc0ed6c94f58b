"""Many classes, costs, evaluation and export."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics, multiclass
from support import LAYOUTS, problem

import fastgd as fg
from fastgd._model.links import coupled

X, Y = problem("multinomial", 400, spread=0, classes=4)
EXACT = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
PEERS = {
    "multinomial": EXACT,
    "ovr": multiclass.OneVsRestClassifier(EXACT),
    "ovo": multiclass.OneVsOneClassifier(EXACT),
}


@pytest.mark.parametrize("layout", ["rows", "columns", "csr", "csc"])
@pytest.mark.parametrize("scheme", PEERS)
def test_each_scheme_scores_as_scikit_learns(scheme, layout):
    data, peer = LAYOUTS[layout](X), PEERS[scheme].fit(X, Y)
    model = fg.LogisticRegression(multi_class=scheme).fit(data, Y)
    assert_allclose(model.decision_function(data), peer.decision_function(X), atol=1e-6)
    assert_array_equal(model.predict(data), peer.predict(X))
    assert_allclose(np.exp(model.predict_log_proba(data)).sum(axis=1), 1)
    if scheme != "ovo":
        assert_allclose(model.predict_proba(data), peer.predict_proba(X), atol=1e-7)


def test_one_against_the_rest_in_shared_passes_gives_each_class_its_own_minimum():
    data, y = problem("multinomial", 100_000, 60, spread=1)
    results = fg.LogisticRegression(multi_class="ovr").fit(data, y).result_
    assert len({result.n_passes for result in results}) == 1
    for k, result in enumerate(results):
        alone = fg.LogisticRegression(solver="newton", tol=1e-12).fit(data, y == k)
        assert result.value == pytest.approx(alone.result_.value, rel=1e-8)


def test_coupling_recovers_probabilities_from_their_pairwise_odds():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    assert_allclose(coupled(np.log(p[:, second] / p[:, first]), 5), p)


def test_costs_move_the_threshold():
    model = fg.LogisticRegression(costs=[[0, 1], [4, 0]]).fit(X, Y == 0)
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 1 / 5)
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.parametrize("y", [Y, np.where(Y == 0, "yes", "no")])
def test_evaluation_has_scikit_learns_metrics(y):
    weights = np.arange(len(y)) % 3
    model = fg.LogisticRegression().fit(X, y)
    report, predicted = fg.evaluate(model, X, y, weights), model.predict(X)
    extra = {"sample_weight": weights}
    assert report.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **extra))
    assert report.cost == pytest.approx(1 - report.accuracy)
    assert report.log_loss == pytest.approx(metrics.log_loss(y, model.predict_proba(X), **extra))
    assert_allclose(report.recall, metrics.recall_score(y, predicted, average=None, **extra))
    expected = metrics.confusion_matrix(y, predicted, normalize="true", **extra)
    assert_allclose(report.confusion, expected)
    assert f"{report.accuracy:.3f}"[:4] in str(report)


@pytest.mark.parametrize("scheme", PEERS)
def test_exported_model_predicts_the_same(scheme):
    model = fg.LogisticRegression(multi_class=scheme).fit(X, Y)
    assert_allclose(model.to_sklearn().decision_function(X), model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("kind", [fg.LogisticRegression, fg.LinearRegression])
def test_exported_model_takes_the_same_table_of_categories(kind, alpha):
    table = pd.DataFrame({"a": X[:, 0], "k": np.array(["z", "b", "m"])[np.arange(400) % 3]})
    table["c"] = pd.Categorical(np.arange(400) % 4, [3, 0, 2, 1])
    table["b"] = X[:, 1]
    model = kind(alpha).fit(table, Y % 2)
    method = "predict" if kind is fg.LinearRegression else "predict_proba"
    assert_allclose(getattr(model.to_sklearn(), method)(table), getattr(model, method)(table))

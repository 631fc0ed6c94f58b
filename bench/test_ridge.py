"""Ridge regression for many alphas, targets and folds, against scikit-learn."""

import numpy as np
import pytest
from floors import at_least
from numpy.testing import assert_allclose
from ridge import columns, race
from sklearn import linear_model
from timing import seconds

import fastgd as fg

ALPHAS = np.geomspace(1e4, 1e-2, 20)


def problem(n, d, targets):
    rng = np.random.default_rng(0)
    Y = (X := columns(rng, "neighbours", n, d)) @ rng.standard_normal((d, targets))
    return X, np.squeeze(Y / Y.std() + rng.standard_normal(Y.shape))


def test_five_folds_of_200_targets(lead):
    X, Y = problem(4000, 768, 200)
    model = fg.LinearRegressionCV(ALPHAS)
    peer = linear_model.RidgeCV(ALPHAS, cv=5, scoring="neg_mean_squared_error")
    taken = seconds(lambda: peer.fit(X, Y), 1)
    assert_allclose(model.fit(X, Y).coef_, peer.coef_, atol=1e-8)
    at_least(lead(lambda: model.fit(X, Y), taken))


@pytest.mark.parametrize(("n", "d"), [(20_000, 100), (1500, 700), (300, 5000)])
def test_leaving_one_out(lead, n, d):
    X, y = problem(n, d, 1)
    model, peer = fg.linear_model.RidgeCV(ALPHAS), linear_model.RidgeCV(ALPHAS)
    assert model.fit(X, y).best_score_ == pytest.approx(peer.fit(X, y).best_score_)
    at_least(lead(lambda: model.fit(X, y), seconds(lambda: peer.fit(X, y))))


def test_jobs_drawn_at_random(benchmark, note):
    times = benchmark.pedantic(lambda: np.array([race(seed)[1:] for seed in range(1000, 1036)]))
    leads = times[:, 1] / times[:, 0]
    note("at worst", leads.min())
    at_least(note("geometric mean", np.exp(np.log(leads).mean())), target=3)

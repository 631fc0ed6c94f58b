"""The steps and the grids that are chosen for the user, and what fixed steps say when they end."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from support import problem

import fastgd as fg


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"l1_ratios": [1]}, {"loss": "huber", "delta": 0.1}])
@pytest.mark.parametrize("kind", ["twins", "small unit"])
def test_the_grid_reaches_a_signal_in_a_weak_direction(kind, options, seed):
    rng = np.random.default_rng(seed)
    Z, size = rng.normal(size=([150, 600, 5000][seed], 6)), 10.0 ** -(2 + seed)
    X = (
        Z[:, :1] + size * Z * [0, 1, 1, 1, 1, 1]
        if kind == "twins"
        else Z * [1, size**2, 1, 1, 1, 1]
    )
    y = Z[:, 0] + Z[:, 1] + 0.1 * rng.normal(size=len(Z))
    assert fg.LinearRegressionCV(**options).fit(X, y).score(X, y) > 0.99  # 1 − 0.1² / 2 at best


def test_so_does_a_classifiers():
    Z = np.random.default_rng(0).normal(size=(500, 5))
    X, y = Z[:, :1] + 1e-3 * Z * [0, 1, 1, 1, 1], Z[:, 1] + 0.3 * Z[:, 2] ** 3 > 0
    plain = fg.LogisticRegression(0).fit(X, y).score(X, y)
    assert fg.LogisticRegressionCV().fit(X, y).score(X, y) > plain - 0.02


def test_weak_directions_of_noise_leave_the_grid_alone():
    Z = np.random.default_rng(0).normal(size=(500, 6))
    X, y = Z[:, :1] + 1e-4 * Z[:, :5], Z[:, 0] + Z[:, 5]
    assert fg.LinearRegressionCV().fit(X, y).alphas_.min() > 1e-5 * len(X)


def log_of_days(seed, n=20_000):
    """Codes of the day, which comes in order, and of three fields that have many rare levels."""
    rng = np.random.default_rng(seed)
    codes = np.c_[np.arange(n) * 20 // n, rng.zipf(1.1, (n, 3)) % 700]
    z = 0.7 * rng.normal(size=20)[codes[:, 0]] + 0.2 * rng.normal(size=700)[codes[:, 1:]].sum(
        axis=1
    )
    columns = (codes + 700 * np.arange(4)).ravel()
    X = sparse.csr_array((np.ones(4 * n), columns, 4 * np.arange(n + 1)), (n, 2800))
    return codes, X, z + rng.logistic(size=n) > 0


@pytest.mark.parametrize(("seed", "columns"), [(0, 2800), (1, 2800), (2, 2**17)])
def test_a_stream_in_time_order_predicts_its_next_batch_better_than_any_constant(seed, columns):
    _, X, y = log_of_days(seed)
    X.resize(len(y), columns)
    model, chances = fg.LogisticRegression(), []
    for start in range(0, len(y) - 100, 100):
        model.partial_fit(X[start : start + 100], y[start : start + 100], [False, True])
        chances.append(model.predict_proba(X[start + 100 : start + 200])[:, 1])
    assert log_loss(y[100:], np.concatenate(chances)) < log_loss(y, np.full(len(y), y.mean()))


@pytest.mark.parametrize("loss", ["absolute", "quantile"])
@pytest.mark.parametrize("starts_there", [False, True])
def test_fixed_steps_that_swing_about_a_corner_have_not_diverged(loss, starts_there):
    best = fg.minimize(f := fg.Objective(*problem("absolute", spread=0), loss))
    with pytest.warns(ConvergenceWarning, match="keep crossing"):
        result = fg.minimize(f, best.x * starts_there, solver=fg.GradientDescent(1e-4))
    assert result.status == "unproven" and result.value < 1.001 * best.value


def test_fixed_steps_that_leave_the_start_far_below_them_have():
    f = fg.Objective(*problem("absolute", spread=0), "absolute", alpha=1)
    with pytest.warns(ConvergenceWarning, match="too large"):
        assert fg.minimize(f, solver=fg.GradientDescent(5)).status == "diverged"


@pytest.mark.parametrize("solver", [fg.GradientDescent(0.1), fg.Accelerated(0.1)])
@pytest.mark.parametrize("f", [lambda x: (x @ x) ** 2 - x @ x, lambda x: np.cos(x).sum() - 2])
def test_fixed_steps_stop_at_once_on_a_summit_of_height_zero(solver, f):
    with pytest.warns(ConvergenceWarning, match="better points nearby"):
        assert fg.minimize(fg.Function(f), [0.0, 0.0], solver=solver).n_iter == 0

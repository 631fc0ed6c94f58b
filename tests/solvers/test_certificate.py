"""Inputs on which a proof of convergence is easily fooled."""

import warnings

import dask.array as da
import hard
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import LinearConstraint
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from support import optimum, problem

import fastgd as fg
from fastgd._diagnostics.existence import why_no_minimum

L, R = fg.LogisticRegression, fg.LinearRegression
each_solver = pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs"])


def timestamps(span):
    """A start and an end, and a y that depends on the duration."""
    rng = np.random.default_rng(0)
    start, duration = np.round(1.7e12 + rng.uniform(0, span, 500)), rng.integers(0, 5, 500)
    return np.c_[start, start + duration], duration + rng.normal(size=500)


def on_the_duration(kind, X, y, options):
    """The same fit. The weights are nearly (−w, w), so the duration pays the penalty twice."""
    options = options | {"penalty_factor": [0, 2], "bounds": None}
    return kind(**options).fit(np.c_[X[:, 0] - X[0, 0], X[:, 1] - X[:, 0]], y)


@each_solver
@pytest.mark.parametrize("span", [1e7, 1e9, 1e11])
@pytest.mark.parametrize("kind", [L, R])
@pytest.mark.parametrize(
    "options", [{"alpha": 1}, {"alpha": 1, "l1_ratio": 1}, {"alpha": 0, "bounds": (-5, 5)}]
)
def test_the_difference_of_two_timestamps_is_found(solver, span, kind, options):
    X, y = timestamps(span)
    y = y > 2 if kind is L else y
    model, expected = kind(solver=solver, **options).fit(X, y), on_the_duration(kind, X, y, options)
    assert model.result_.status == "converged"
    assert np.ravel(model.coef_)[1] == pytest.approx(np.ravel(expected.coef_)[1], rel=1e-3)
    assert model.result_.value == pytest.approx(expected.result_.value, rel=1e-6)


def test_a_path_finds_it_too():
    X, y = timestamps(1e9)
    path = fg.path(R(l1_ratio=1), X, y, [100, 10, 1])
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        expected = on_the_duration(R, X, y, {"alpha": alpha, "l1_ratio": 1})
        assert coef[1] == pytest.approx(expected.coef_[1], rel=1e-3)


def test_dask_finds_it_too():
    X, y = timestamps(1e9)
    model = R(1).fit(da.from_array(X, chunks=(200, 2)), y)
    assert model.coef_[1] == pytest.approx(
        on_the_duration(R, X, y, {"alpha": 1}).coef_[1], rel=1e-3
    )


@pytest.mark.parametrize(("l1_ratio", "columns"), [(0, 5000), (1, 5000), (1, 300)])
def test_it_is_found_or_said_to_be_missed_among_many_columns(l1_ratio, columns):
    X, y = timestamps(1e9)
    others = sparse.random_array((500, columns), density=0.002, rng=0) / 100
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = R(1, l1_ratio=l1_ratio, max_iter=300).fit(sparse.hstack([X, others], "csr"), y)
    assert model.result_.converged == (not caught)
    assert model.result_.value < 230 or not model.result_.converged


@pytest.mark.parametrize("solver", ["gd", "accelerated", "sgd"])
def test_a_first_order_method_that_misses_it_says_so(solver):
    with pytest.warns(ConvergenceWarning):
        assert not R(1, solver=solver, max_iter=200).fit(*timestamps(1e9)).result_.converged


def test_beyond_float64_the_fit_is_unproven_and_names_the_columns():
    X, y = timestamps(1e14)
    with pytest.warns(ConvergenceWarning, match="columns 0 and 2"):
        model = R(1).fit(np.insert(X, 1, np.cos(np.arange(500)), axis=1), y)
    assert model.result_.status == "unproven" and model.coef_[2] == pytest.approx(1, abs=0.05)


def test_a_weak_direction_is_found_beside_a_strong_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 300))
    y = 1e5 * X[:, 2] + X[:, 1] + rng.normal(size=5000)
    best = np.linalg.lstsq(np.c_[np.ones(5000), X], y)[1][0] / 2
    X[:, 0] *= 1e8
    X[:, 1] += X[:, 0]
    assert R().fit(X, y).result_.value == pytest.approx(best, rel=1e-7)


def test_raw_powers_of_the_year_fit_as_centred_ones_do():
    t = np.arange(1990, 2021.0)
    X, y = t[:, None] ** np.arange(1, 6), np.sin((t - 1990) / 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = R().fit(X, y)
    assert [w.category for w in caught] == [ConvergenceWarning] * (not model.result_.converged)
    assert_allclose(model.predict(X), np.polyval(np.polyfit(t - 2005, y, 5), t - 2005), atol=2e-3)


@pytest.mark.parametrize("place", [np.asarray, sparse.csr_array, da.from_array])
@pytest.mark.parametrize("wild", [0, 1e30])
def test_a_wild_row_of_no_weight_changes_nothing(place, wild):
    rng = np.random.default_rng(0)
    t = rng.integers(0, 10, 500)
    X, y = (1.7e12 + t)[:, None], t + rng.normal(size=500)
    X[0], centred = wild, t[1:] - t[1:].mean()
    model = R(1).fit(place(X), y, np.arange(500) > 0)
    assert model.coef_[0] == pytest.approx(centred @ y[1:] / (centred @ centred + 1), rel=1e-6)


@pytest.mark.parametrize("outlier", [1e6, 1e12, 1e18])
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_an_outlier_does_not_move_a_median(outlier, tol):
    X, y = np.repeat([[0], [1]], 5, axis=0), [1, 2, 3, 40, 50, 1, 2, 3, 40, outlier]
    assert_allclose(R(loss="absolute", tol=tol).fit(X, y).predict([[0], [1]]), 3, rtol=1e-9)


@each_solver
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("size", [3e3, 1e12])
def test_offsets_that_rule_out_a_class_leave_the_fit_of_the_other_rows(solver, loss, size):
    X, y = problem(loss, 1000, 4)
    certain = (np.arange(1000) % 3 == 0) & (y == 0)
    offset = -size * certain[:, None] * (np.arange(y.max() + 1) > 0)
    model = L(solver=solver).fit(X, y, offset=offset if loss == "multinomial" else offset[:, 1])
    assert model.result_.value == pytest.approx(
        optimum(loss, X[~certain], y[~certain], 1), rel=1e-8
    )


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "gd", "accelerated", "sgd"])
@pytest.mark.parametrize("level", [0, 7])
def test_a_constant_target_is_fitted_without_a_warning(solver, level):
    model = R(solver=solver).fit([[1], [2], [3]], [level] * 3)
    assert model.result_.converged and model.predict([[9]]) == pytest.approx(level, abs=1e-12)


@pytest.mark.parametrize(("scale", "weight"), [(1e-139, 1e-60), (1e-139, 1e-250), (1e130, 1e100)])
@pytest.mark.parametrize("kind", [L, R])
def test_extreme_units_and_weights_change_nothing(scale, weight, kind):
    X, y = problem(spread=0)
    model, expected = kind(0).fit(X * scale, y, np.full(len(y), weight)), kind(0).fit(X, y)
    assert_allclose(model.coef_ * scale, expected.coef_, rtol=1e-9)
    assert model.result_.value == pytest.approx(weight * expected.result_.value, rel=1e-12, abs=0)


@pytest.mark.parametrize("solver", ["sgd", "gd"])
def test_a_loose_tolerance_is_proven_early(solver):
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    result, best = L(solver=solver, tol=0.1).fit(X, y).result_, optimum("logistic", X, y, 1)
    assert result.n_iter < 100 and result.value - best <= result.gap <= 0.1 * best


@each_solver
def test_a_tiny_fit_reaches_rounding_level(solver):
    X, y = [[0]] * 4 + [[1]] * 4, [1, 0, 0, 0, 1, 1, 1, 0]
    assert L(0, solver=solver).fit(X, y).coef_[0, 0] == pytest.approx(np.log(9), rel=1e-10)


@pytest.mark.filterwarnings("ignore")
def test_the_status_says_why_a_run_ended():
    f, (X, y) = fg.quadratic([[2.0]], [-2.0]), problem()
    results = {
        "converged": fg.minimize(f),
        "max_iter": fg.minimize(f, solver=fg.GradientDescent(0.01), max_iter=2),
        "unproven": fg.minimize(f, solver=fg.GridSearch(3), bounds=(0, 5)),
        "diverged": fg.minimize(f, solver=fg.GradientDescent(5)),
        "no_minimum": L(0).fit(X, X[:, 0] > 0).result_,
        "infeasible": fg.minimize(f, constraints=LinearConstraint([1], 3), bounds=(0, 1)),
        "stopped": fg.minimize(fg.Objective(X, y), callback=lambda at: True),
    }
    assert [result.status for result in results.values()] == list(results) == list(fg.Status)


def test_the_error_of_a_measured_slope_may_exceed_its_typical_size():
    assert not hard.verdict(hard.draw(2523)).startswith("WRONG")


@pytest.mark.parametrize("seed", range(12))
def test_the_rounding_of_a_far_column_and_its_multiple_is_no_separation(seed):
    X, y = problem(d=3, seed=seed, spread=0)
    X[:, 1] += 10.0 ** (3 + seed % 4)
    objective = fg.Objective(np.c_[X, 3 * X[:, 1]], y)._problem(5, None, True)
    assert why_no_minimum(objective, np.array([0, 0, 3e13, 0, -1e13]), thorough=True) is None

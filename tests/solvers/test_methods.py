"""Each method against its NumPy version, its known rate, and what a user can watch of it."""

from itertools import permutations

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from support import LAYOUTS, objective, optimum, problem

import fastgd as fg
from fastgd import reference

X, Y = problem(n=80, d=5, spread=0.3)
START, BOX = np.zeros(5), (-0.2, 0.3)
SOLVERS = ["auto", "gd", "accelerated", "sgd", "lbfgs", "newton"]


def value(w):
    return objective("logistic", X, Y, w, 0)


def gradient(w):
    return reference.gradient(X, Y, w)


def hessian(w):
    return X.T * (expit(X @ w) * expit(-X @ w)) @ X


def steps(f, solver, count, **options):
    path = [START]
    fg.minimize(
        f, START, solver=solver, tol=0, max_iter=count, callback=lambda at: path.append(at.x),
        **options,
    )  # fmt: skip
    return np.array(path)


@pytest.fixture(params=["compiled", "python"])
def penalised(request):
    """The loss plus an L1 term of a given weight."""
    if request.param == "compiled":
        return lambda l1: fg.Objective(X, Y, alpha=l1, l1_ratio=1, fit_intercept=False)
    plain = fg.Function(value, gradient)
    return lambda l1: plain + l1 * fg.norm(1) if l1 else plain


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_steepest_descent_follows_the_reference(penalised, norm):
    path = steps(penalised(0), fg.GradientDescent(1e-3, norm), 50)
    assert_allclose(path, reference.steepest_descent(gradient, START, 1e-3, 50, norm), atol=1e-10)


@pytest.mark.parametrize(("l1", "bounds"), [(0, None), (4, None), (0, BOX), (4, BOX)])
def test_proximal_and_accelerated_descent_follow_the_reference(penalised, l1, bounds):
    path = steps(penalised(l1), fg.GradientDescent(2e-3), 40, bounds=bounds)
    expected = reference.proximal_descent(gradient, START, 2e-3, 40, l1, bounds)
    assert_allclose(path, expected, atol=1e-10)
    path = steps(penalised(l1), fg.Accelerated(2e-3), 40, bounds=bounds)
    expected = reference.accelerated_descent(value, gradient, START, 2e-3, 40, l1, bounds)
    assert_allclose(path, expected, atol=1e-10)


def test_subgradient_steps_follow_the_reference():
    y = X.sum(axis=1) + Y
    path = steps(fg.Objective(X, y, "absolute", fit_intercept=False), fg.GradientDescent(1e-3), 30)
    expected = reference.steepest_descent(lambda w: X.T @ np.sign(X @ w - y), START, 1e-3, 30)
    assert_allclose(path, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("solver", "method"),
    [
        ("gd", lambda n: reference.line_search_descent(value, gradient, START, n)),
        (
            fg.GradientDescent(norm=1),
            lambda n: reference.line_search_descent(value, gradient, START, n, 1),
        ),
        ("accelerated", lambda n: reference.accelerated_descent(value, gradient, START, None, n)),
        ("lbfgs", lambda n: reference.lbfgs(value, gradient, START, n)),
        ("newton", lambda n: reference.newton(value, gradient, hessian, START, n)),
    ],
)
def test_methods_with_a_line_search_follow_the_reference(solver, method):
    count = 4 if solver == "newton" else 10
    path = steps(fg.Function(value, gradient, hessian), solver, count)
    assert_allclose(path, method(count), atol=1e-10)


def test_newton_on_an_objective_follows_the_reference():
    path = steps(fg.Objective(X, Y, fit_intercept=False), "newton", 4)
    assert_allclose(path, reference.newton(value, gradient, hessian, START, 4), atol=1e-10)


def test_grid_search_picks_the_references_point():
    f, box = fg.Objective(X, Y, fit_intercept=False), (-np.ones(5), np.ones(5))
    result = fg.minimize(f, solver=fg.GridSearch(5), bounds=box)
    assert_allclose(result.x, reference.grid_search(value, box, 5), atol=1e-10)
    with pytest.raises(ValueError, match="needs 10,510,100,501 evaluations"):
        fg.minimize(f, solver="grid", bounds=box)


@pytest.mark.parametrize("condition", [1e3, 1e4, 1e5])
def test_acceleration_needs_about_the_square_root_of_plain_descents_iterations(condition):
    curvatures = np.geomspace(1, condition, 20)
    f = fg.Objective(np.diag(curvatures**0.5), np.ones(20), "squared", fit_intercept=False)
    digits = np.log(1e6)

    def e_folds(method, most):
        """Iterations for each factor e by which F falls."""
        values = fg.minimize(f, solver=method(1 / condition), tol=0, max_iter=most).history.value
        return np.flatnonzero(values < 1e-6 * values[0])[0] / digits

    assert 0.3 < e_folds(fg.GradientDescent, int(digits * condition)) / condition <= 0.5
    assert e_folds(fg.Accelerated, 10_000) < 1.5 * np.sqrt(condition)


def test_ascent_on_the_log_likelihood_mirrors_descent():
    f, solver = fg.Objective(X, Y), fg.GradientDescent(2e-3)
    down, up = fg.minimize(f, solver=solver), fg.maximize(-f, solver=solver)
    assert_array_equal(up.x, down.x)
    assert_array_equal(up.history.value, -down.history.value)
    assert up.is_global


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared"])
def test_stochastic_descent_needs_no_tuning_on_unscaled_columns(loss, l1_ratio, layout):
    data, y = problem(loss, 3000, 8, spread=3)
    f = fg.Objective(LAYOUTS[layout](data), y, loss, alpha=2, l1_ratio=l1_ratio)
    result = fg.minimize(f, solver="sgd", tol=0, max_iter=10)
    assert result.value == pytest.approx(optimum(loss, data, y, 2, l1_ratio), rel=2e-3)


def test_stochastic_descent_on_one_batch_is_plain_descent():
    path = steps(fg.Objective(X, Y, fit_intercept=False), fg.SGD(2e-3, len(X)), 20)
    assert_allclose(path, reference.steepest_descent(gradient, START, 2e-3, 20), atol=1e-10)


def test_an_epoch_of_stochastic_descent_is_the_references_in_some_order():
    def of_rows(w, rows):
        return reference.gradient(X[list(rows)], Y[list(rows)], w)

    end = steps(fg.Objective(X[:4], Y[:4], fit_intercept=False), fg.SGD(0.1, 2), 1)[-1]
    orders = ([order[:2], order[2:]] for order in permutations(range(4)))
    ends = [reference.stochastic_descent(of_rows, START, 0.1, batches)[-1] for batches in orders]
    assert sum(np.allclose(end, each, 0, 1e-14) for each in ends) == 4  # orders of the same batches


def test_shuffling_follows_its_seed():
    f = fg.Objective(X, Y)
    a, b, c = (fg.minimize(f, solver="sgd", tol=0, max_iter=2, random_state=s).x for s in (1, 1, 2))
    assert (a == b).all() and (a != c).any()


@pytest.mark.parametrize("method", [fg.GradientDescent, fg.Accelerated, fg.SGD])
def test_a_diverging_run_stops_early_and_suggests_a_step_that_works(method):
    f = fg.Objective(X, Y, "squared")
    with pytest.warns(ConvergenceWarning, match="step=5 is too large"):
        result = fg.minimize(f, solver=method(5))
    assert result.n_iter < 50 and not result.converged
    suggested = float(result.message.split("Try step=")[1].split(",")[0])
    values = fg.minimize(f, solver=method(suggested), tol=0, max_iter=500).history.value
    assert values[-100:].mean() < values[0] / 2  # a fixed stochastic step hovers above the minimum


def test_tune_step_marks_exactly_the_steps_past_two_over_the_curvature():
    trials = fg.tune_step(fg.quadratic([[10.0]], [-10.0]), [0.21, 0.19, 0.1, 0.001])
    assert (trials.diverged, trials.best) == ([True, False, False, False], 0.1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_history_and_callback_see_each_iteration_and_true_stops(solver, capsys):
    f, seen = fg.Objective(X, Y), []

    def watch(at):
        seen.append(f.value(at.x))
        return len(seen) == 2

    result = fg.minimize(f, solver=solver, callback=watch, verbose=1)
    assert (result.n_iter, result.converged) == (2, False)
    assert_allclose(result.history.value, [80 * np.log(2), *seen], rtol=1e-12)
    assert "objective=" in capsys.readouterr().err


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tol_of_zero_runs_exactly_max_iter(solver):
    result = fg.minimize(fg.Objective(X, Y), "random", solver=solver, tol=0, max_iter=60)
    assert (result.n_iter, len(result.history.value)) == (60, 61)


def test_pictures_draw_the_run():
    f = fg.quadratic([[1, 0], [0, 8]], [-1, -8])
    result = fg.minimize(f, [3, 3], solver=fg.GradientDescent(0.1), tol=0, max_iter=9)
    line = fg.plot.convergence(result, x="passes").lines[0]
    assert_array_equal(line.get_xydata().T, [result.history.passes, result.history.value])
    drawn = [line.get_xydata() for line in fg.plot.descent(f, result).lines]
    assert any(np.array_equal(points, result.history.x) for points in drawn)
    pyplot.close("all")

"""Solvers on a user's own function: they reach the minimum, and never claim one falsely."""

import math

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, rosen, rosen_der, rosen_hess
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import fastgd as fg

SMOOTH = ["auto", "newton", "lbfgs", "accelerated", "gd"]
each_solver = pytest.mark.parametrize("solver", SMOOTH)

WELLS = fg.Function(
    lambda x: x[0] ** 4 - 2 * x[0] ** 2 + x[0] / 2, lambda x: 4 * x**3 - 4 * x + 0.5
)
DEEP, HILL, SHALLOW = np.sort(np.roots([4, 0, -4, 0.5]))


@each_solver
def test_rosenbrock_reaches_one_one(solver):
    result = fg.minimize(fg.Function(rosen, rosen_der), [-1.2, 1], solver=solver, atol=1e-14)
    assert result.converged
    assert not result.is_global
    assert result.value <= 1e-14


@pytest.mark.parametrize("solver", SMOOTH[:3])
@pytest.mark.parametrize("derivatives", [(), (rosen_der,), (rosen_der, rosen_hess)])
def test_rosenbrock_reaches_rounding_level_with_or_without_derivatives(solver, derivatives):
    result = fg.minimize(fg.Function(rosen, *derivatives), np.zeros(5), solver=solver)
    np.testing.assert_allclose(result.x, 1, atol=1e-8)


@pytest.mark.parametrize("solver", SMOOTH[:3])
def test_a_thousand_variables_need_no_hessian(solver):
    curvature = np.geomspace(1, 100, 1000)
    f = fg.Function(
        lambda x: curvature @ np.cosh(x - 1), lambda x: curvature * np.sinh(x - 1)
    )  # fmt: skip
    result = fg.minimize(f, np.zeros(1000), solver=solver)
    assert result.value <= curvature.sum() * (1 + 1e-8)
    assert result.n_passes < 1000


@each_solver
@pytest.mark.parametrize(("start", "end"), [(1.2, SHALLOW), (-1.2, DEEP)])
def test_double_well_ends_in_the_well_where_it_starts(solver, start, end):
    result = fg.minimize(WELLS, [start], solver=solver)
    assert result.x[0] == pytest.approx(end, abs=1e-4)
    assert not result.is_global


def test_several_starts_find_the_deeper_well_and_repeat():
    runs = [fg.minimize(WELLS, [1.2], bounds=(-2, 2), starts=5, random_state=3) for _ in range(2)]
    assert runs[0].x[0] == pytest.approx(DEEP)
    assert runs[0].converged
    assert not runs[0].is_global
    assert np.array_equal(runs[0].history.x, runs[1].history.x)


def test_starts_outside_the_domain_are_passed_over():
    f = fg.Function(lambda x: x[0] - np.log(x[0]))
    assert fg.minimize(f, bounds=(-3, 3), starts=6).x == pytest.approx([1])


def test_random_start_lies_inside_the_bounds_and_follows_its_seed():
    def start(seed):
        bounds = [5, -np.inf], [6, -7]
        f = fg.quadratic(np.eye(2))
        return fg.minimize(f, "random", bounds=bounds, random_state=seed).history.x[0]

    assert 5 < start(1)[0] < 6
    assert start(1)[1] < -7
    assert np.array_equal(start(1), start(1))
    assert not np.array_equal(start(1), start(2))


@each_solver
@pytest.mark.parametrize(
    ("value", "start", "least"),
    [
        (lambda x: (x[0] ** 2 - 1) ** 2 + 1, [0], 1),  # a hilltop
        (lambda x: x[0] ** 2 + x[1] ** 4 - 2 * x[1] ** 2, [1, 0], -1),  # a saddle on the way
        (lambda x: 3 * x[0] ** 4 + 4 * x[0] ** 3 + 2, [0], 1),  # an inflection
        (lambda x: 3 * x[0] ** 4 + 4 * x[0] ** 3 + 2, [0.01], 1),
        (lambda x: x[0] ** 6 - 1.5 * x[0] ** 4, [0], -0.5),  # a hilltop with no curvature
    ],
)
def test_flat_spots_are_not_taken_for_minima(solver, value, start, least):
    result = fg.minimize(fg.Function(value), start, solver=solver)
    assert result.converged
    assert result.value == pytest.approx(least, rel=1e-8)


def test_saddle_among_many_variables_is_left():
    signs = np.r_[-1.0, np.ones(599)]
    f = fg.Function(
        lambda x: signs @ x**2 + x[0] ** 4 / 2, lambda x: 2 * signs * x + (signs < 0) * 2 * x**3
    )
    assert fg.minimize(f, np.zeros(600)).value == pytest.approx(-0.5, rel=1e-8)


def test_fixed_steps_stay_on_a_saddle_and_say_so():
    f = fg.Function(lambda x: x[0] ** 2 + x[1] ** 4 - 2 * x[1] ** 2 + 1)
    with pytest.warns(ConvergenceWarning, match="saddle"):
        result = fg.minimize(f, [1, 0], solver=fg.GradientDescent(0.1))
    assert result.x[1] == 0


@each_solver
@pytest.mark.parametrize(
    ("f", "start"),
    [
        (fg.affine([1, 2]), [0, 0]),
        (fg.quadratic([[1, 0], [0, -1]]), [1, 0]),
        (fg.quadratic([[1, -1], [-1, 1]], [1, 1]), [1, 0]),
        (fg.exp(fg.affine([1])), [0]),
        (fg.exp(fg.affine([1])) + 1, [0]),
        (-fg.log(fg.affine([1])), [1]),
        (fg.Function(lambda x: x[0] ** 3), [1]),
    ],
)
def test_function_with_no_minimum_says_so(solver, f, start):
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        result = fg.minimize(f, start, solver=solver)
    assert not result.converged
    assert not result.is_global


@pytest.mark.parametrize(
    ("f", "constraints"),
    [
        (fg.quadratic(np.eye(2)), ()),
        (fg.affine([2, 0]) - abs(fg.affine([1, 1])), ()),
        (fg.affine([1, 1]), LinearConstraint([1, -1], 0, 0)),
    ],
)
def test_maximize_speaks_of_a_maximum(f, constraints):
    with pytest.warns(ConvergenceWarning, match="no maximum"):
        fg.maximize(f, [1, 1], constraints=constraints)


@each_solver
@pytest.mark.parametrize(
    ("value", "gradient", "start", "least"),
    [
        (lambda x: np.cosh(x[0]), np.sinh, [70], 1),  # 1e30 at the start
        (lambda x: x[0] ** 4 + 1, lambda x: 4 * x**3, [3], 1),
        (lambda x: (x[0] - 1e12) ** 2 + 1, lambda x: 2 * (x - 1e12), [0], 1),
        (lambda x: 1e-30 * ((x[0] - 2) ** 2 + 1), lambda x: 2e-30 * (x - 2), [0], 1e-30),
        (lambda x: max(x[0], 0) ** 2 + 1, lambda x: 2 * np.maximum(x, 0), [3], 1),  # a plateau
        (lambda x: (x[0] + x[1]) ** 2 + 1, lambda x: np.full(2, 2 * x.sum()), [3, 1], 1),
        (lambda x: x @ x + 1, lambda x: 2 * x, [0, 0], 1),  # already there
        (lambda x: x @ x, lambda x: 2 * x, [0, 0], 0),
        (lambda x: x[0] ** 2 - 0.2 * x[0] + 0.01, lambda x: 2 * x - 0.2, [1], 0),  # cancels
    ],
)
def test_awkward_minima_are_reached_within_tol(solver, value, gradient, start, least):
    result = fg.minimize(fg.Function(value, gradient), start, solver=solver)
    assert result.converged
    assert result.value - least <= (1e-8 * least or 1e-16)


@each_solver
def test_wrong_gradient_gives_no_false_convergence(solver):
    f = fg.Function(lambda x: (x[0] - 1) ** 2 + 1, lambda x: 2 * (x - 1.5))
    with pytest.warns(ConvergenceWarning, match="check_gradient"):
        assert not fg.minimize(f, [3], solver=solver).converged


@pytest.mark.parametrize("solver", SMOOTH[:3])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_undeclared_kink_gives_no_false_convergence(solver):
    f = fg.Function(lambda x: abs(x[0] - x[1]) + 0.01 * (x[0] + x[1] - 4) ** 2 + 1)
    result = fg.minimize(f, [0.3, -1], solver=solver, max_iter=200)
    assert not result.converged or result.value <= 1 + 1e-8


@each_solver
def test_function_is_never_called_outside_its_bounds(solver):
    f = fg.Function(lambda x: math.sqrt(x[0]) ** 4 + x[0] + (x[1] - 2) ** 2 + 1)
    result = fg.minimize(f, [3, 0], solver=solver, bounds=([0, -5], [5, 1]))
    assert result.value == pytest.approx(2, rel=1e-8)


@each_solver
def test_affine_function_ends_in_a_corner_of_its_box(solver):
    result = fg.minimize(fg.affine([1, -2]), solver=solver, bounds=(-3, 4))
    assert result.x.tolist() == [-3, 4]
    assert result.is_global


@each_solver
def test_l1_norm_in_a_sum_gives_exact_zeros(solver):
    result = fg.minimize(fg.quadratic(np.eye(3), [-3, 0.5, 2]) + fg.norm(1), solver=solver)
    np.testing.assert_allclose(result.x, [2, 0, -1], atol=1e-3)
    assert result.x[1] == 0
    assert result.is_global


@pytest.mark.parametrize("solver", SMOOTH[:3])
def test_objective_plus_a_quadratic_is_ridge_on_raw_columns(solver):
    X, y = load_breast_cancer(return_X_y=True)
    ridge = fg.minimize(fg.Objective(X[:, :12], y, alpha=2))
    custom = fg.Objective(X[:, :12], y) + fg.quadratic(np.diag([0.0, *[2] * 12]))
    result = fg.minimize(custom, solver=solver)
    assert result.is_global
    assert result.value == pytest.approx(ridge.value, rel=1e-8)


def test_subgradient_steps_admit_that_they_prove_nothing():
    f = fg.norm(np.inf).compose([[1.0], [1.0], [1.0]], [-1, -2, -7])
    with pytest.warns(ConvergenceWarning, match="subgradient"):
        assert fg.minimize(f, solver="gd").x == pytest.approx([4])
    with pytest.raises(ValueError, match="solver='gd'"):
        fg.minimize(f, solver="newton")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("rosen", [0, 0]), {}, "fg.Function"),
        ((WELLS,), {}, "Give x0"),
        ((WELLS, "zeros"), {}, "x0 must be"),
        ((WELLS, []), {}, "x0 must be"),
        ((WELLS, [np.nan]), {}, "x0 has NaN"),
        ((WELLS, [0]), {"starts": 3}, "starts=3 needs bounds"),
        ((WELLS, [0]), {"starts": 0}, "starts must be"),
        ((WELLS, [0]), {"callback": 3}, "callback must be"),
        ((WELLS, [0]), {"solver": "sgd"}, "Objective"),
        ((WELLS, "random"), {"bounds": (0, 1), "random_state": "a"}, "random_state must be"),
        ((fg.log(fg.affine([1])),), {}, "not finite at the start"),
        ((fg.Function(lambda x: x), [1, 2]), {}, "must return one number"),
        ((fg.Function(np.sum, lambda x: 1.0), [1, 2]), {}, r"gradient.*shape \(2,\)"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        fg.minimize(*arguments, **options)


def test_a_bare_callable_is_a_function():
    assert fg.minimize(rosen, [-1.2, 1], bounds=Bounds(-5, 5)).x == pytest.approx([1, 1])
    assert fg.maximize(lambda x: 3 - (x[0] - 2) ** 2, [0]).value == pytest.approx(3)


def test_a_pair_for_each_variable_is_read_as_scipy_reads_it():
    result = fg.minimize(lambda x: np.sum((x - 5) ** 2), [1, 1], bounds=[(0, 10), (0, 10)])
    assert result.x == pytest.approx([5, 5])


@pytest.mark.parametrize("f", [rosen, lambda x: x[0] * x[1], fg.norm(2), lambda x: x @ [1, 2]])
@pytest.mark.parametrize("bounds", [(-2, 2), Bounds(-2, 2)])
def test_scalar_bounds_do_not_tell_the_number_of_variables(f, bounds):
    with pytest.raises(ValueError, match="number of variables"):
        fg.check_convexity(f, bounds)
    with pytest.raises(ValueError, match="number of variables"):
        fg.minimize(f, solver="grid", bounds=bounds)
    assert fg.minimize(lambda x: (x - 1) ** 2, solver=fg.GridSearch(5), bounds=bounds).x == [1]


def cancer(columns):
    X, y = load_breast_cancer(return_X_y=True)
    return fg.Objective(scale(X)[:, :columns], y)


def test_swings_that_die_away_are_no_divergence():
    """Fixed steps converge to a minimum just if they are below 2 over its largest curvature."""
    f = cancer(5)
    limit = 2 / np.linalg.eigvalsh(f.hessian(fg.minimize(f).x))[-1]
    assert limit > 0.05
    assert fg.minimize(f, solver=fg.GradientDescent(0.05), max_iter=30_000).converged
    with pytest.warns(ConvergenceWarning, match="diverged"):
        fg.minimize(f, solver=fg.GradientDescent(1.2 * limit))


def test_tune_step_climbs_a_concave_function():
    down, up = fg.tune_step(f := cancer(2), (1, 0.01, 1e-4)), fg.tune_step(-f, (1, 0.01, 1e-4))
    assert (up.best, up.diverged) == (down.best, down.diverged) == (0.01, [True, False, False])
    assert [r.value for r in up.results] == [-r.value for r in down.results]

    def hill(x):
        return 1 - (x[0] - 1) ** 2

    assert fg.tune_step(hill, x0=[0], maximize=True).best == 0.1
    with pytest.warns(UserWarning, match="maximize=True"):
        fg.tune_step(hill, x0=[0])


def test_sgd_takes_the_mean_loss():
    f, options = cancer(2), {"tol": 0, "max_iter": 5}
    assert fg.minimize(f / 569, solver="sgd", tol=1e-3).value <= fg.minimize(f).value / 569 * 1.001
    whole = fg.minimize(f / 569, solver=fg.SGD(0.5, batch_size=569), **options)
    assert whole.x == pytest.approx(
        fg.minimize(f, solver=fg.GradientDescent(0.5 / 569), **options).x
    )

"""Bounds and constraints, on published problems and on ones with a closed form."""

import numpy as np
import pytest
from published import HOCK_SCHITTKOWSKI, INF, positive
from scipy import sparse
from scipy.optimize import LinearConstraint, NonlinearConstraint
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

import fastgd as fg


def solve_published(number, solver):
    value, constraints, bounds, start, optimum = HOCK_SCHITTKOWSKI[number]
    result = fg.minimize(
        fg.Function(value), start, solver=solver, bounds=bounds, constraints=constraints
    )
    assert result.converged
    assert not result.is_global
    assert result.value == pytest.approx(optimum, rel=1e-8, abs=1e-15)
    for c in constraints:
        values = c.A @ result.x if isinstance(c, LinearConstraint) else np.array(c.fun(result.x))
        assert (values >= c.lb - 1e-6).all()
        assert (values <= c.ub + 1e-6).all()
    return result


@pytest.mark.parametrize("number", HOCK_SCHITTKOWSKI)
def test_hock_schittkowski_problems_reach_their_published_optima(number):
    solve_published(number, "auto")


@pytest.mark.parametrize("solver", ["lbfgs", "newton", "accelerated", "gd"])
def test_each_smooth_solver_serves_under_constraints(solver):
    solve_published(14, solver)


def test_multipliers_of_the_rosen_suzuki_problem_are_the_published_ones():
    (multipliers,) = solve_published(43, "auto").multipliers
    np.testing.assert_allclose(multipliers, [-1, 0, -2], atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_quadratic_with_equalities_solves_its_kkt_system_in_any_units(seed, unit):
    rng = np.random.default_rng(seed)
    root, b = rng.normal(size=(8, 6)), rng.normal(size=6)
    A, target = rng.normal(size=(2, 6)) * [[unit], [1]], rng.normal(size=2) * [unit, 1]
    H = root.T @ root
    exact = np.linalg.solve(np.block([[H, A.T], [A, np.zeros((2, 2))]]), np.r_[-b, target])
    constraint = LinearConstraint(sparse.csr_array(A), target, target)
    result = fg.minimize(unit * fg.quadratic(H, b), constraints=constraint)
    assert result.is_global
    np.testing.assert_allclose(result.x, exact[:6], atol=1e-6)
    np.testing.assert_allclose(result.multipliers[0], unit * exact[6:], rtol=1e-5)


def test_linear_programme_ends_at_its_vertex_with_its_shadow_prices():
    limits = LinearConstraint([[1, 0], [0, 2], [3, 2]], ub=[4, 12, 18])
    result = fg.maximize(fg.affine([3, 5]), bounds=(0, None), constraints=[limits])
    assert result.is_global
    assert result.value == pytest.approx(36, rel=1e-8)
    np.testing.assert_allclose(result.multipliers[0], [0, 1.5, 1], atol=1e-6)


def test_ball_around_the_weights_is_ridge_with_the_multiplier_as_alpha():
    X, y = load_breast_cancer(return_X_y=True)
    ridge = fg.minimize(fg.Objective(X[:, :6], y, alpha=3))
    size = fg.quadratic(np.diag([0.0, *[1] * 6]))
    ball = NonlinearConstraint(size, -INF, size(ridge.x))
    result = fg.minimize(fg.Objective(X[:, :6], y), constraints=ball)
    assert result.is_global
    assert result.multipliers[0] == pytest.approx([3], rel=1e-5)
    np.testing.assert_allclose(result.x, ridge.x, rtol=1e-5, atol=1e-7)


def test_outside_of_a_ball_is_not_known_to_be_convex():
    outside = NonlinearConstraint(fg.norm(2), 1, INF)
    result = fg.minimize(fg.quadratic(np.eye(2), [-0.5, 0]), [2, 1], constraints=outside)
    assert result.converged
    assert not result.is_global
    np.testing.assert_allclose(result.x, [1, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("f", "constraints", "bounds"),
    [
        (fg.quadratic(np.eye(2)), LinearConstraint([[1, 1], [1, 1]], [2, -INF], [INF, 1]), None),
        (fg.quadratic(np.eye(2)), LinearConstraint([1, 1], 3), (0, 1)),
        (fg.affine([1, 1]), NonlinearConstraint(lambda x: x @ x, -INF, -1), None),
        (fg.affine([1, 0]), LinearConstraint([[0, 1], [0, 1]], [2, -INF], [INF, 1]), None),
    ],
)
def test_problem_with_no_feasible_point_says_so(f, constraints, bounds):
    with pytest.warns(ConvergenceWarning, match=r"no feasible point.*constraints\[0\]"):
        result = fg.minimize(f, constraints=constraints, bounds=bounds)
    assert not result.converged
    assert not result.is_global


@pytest.mark.parametrize(
    "constraint",
    [
        LinearConstraint([0, 1], 1, 2),
        LinearConstraint([1, -1], 0, 0),
        NonlinearConstraint(lambda x: x[1] ** 2, -INF, 1),
    ],
)
def test_problem_with_no_minimum_says_so(constraint):
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        assert not fg.minimize(fg.affine([1, 0]), constraints=constraint).converged


@pytest.mark.parametrize("seed", range(20))
def test_a_slope_along_oblique_equalities_has_no_minimum(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 6)
    A = rng.normal(size=(rng.integers(1, n), n))
    f, b = fg.affine(rng.normal(size=n)), rng.normal(size=len(A))
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        fg.minimize(f, constraints=LinearConstraint(A, b, b))


def test_a_far_minimum_within_constraints_is_found():
    limits = LinearConstraint([[1, -1], [1, 1]], [0, -2e9], [0, INF])
    assert fg.minimize(fg.affine([1, 0]), constraints=limits).x == pytest.approx([-1e9, -1e9])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": {"type": "eq"}}, "LinearConstraint or NonlinearConstraint"),
        ({"constraints": LinearConstraint([1, 1, 1], 0)}, "3 columns, but x has 2"),
        ({"constraints": LinearConstraint([1, 1], 2, 1)}, "allows no value"),
        ({"constraints": positive(lambda x: np.log(x[0]))}, "not finite at the start"),
        ({"constraints": NonlinearConstraint(np.sum, 0, 1, jac=np.sum)}, "jac must return"),
        ({"constraints": LinearConstraint([1, 1], 0), "solver": "grid"}, "no constraints"),
    ],
)
def test_bad_constraints_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fg.minimize(fg.quadratic(np.eye(2)), **options)

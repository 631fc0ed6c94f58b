"""Functions with kinks: known ones are rounded off, and unknown ones give no false claim."""

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint, linprog
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

import fastgd as fg

may_warn = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def least_residuals(A, y, p):
    """min ‖Aw − y‖ for p = 1 or infinity, as a linear programme."""
    slack = np.eye(len(y)) if p == 1 else np.ones((len(y), 1))
    costs = np.r_[np.zeros(A.shape[1]), np.ones(slack.shape[1])]
    return linprog(
        costs, np.block([[A, -slack], [-A, -slack]]), np.r_[y, -y], bounds=(None, None)
    ).fun


def diabetes(columns=10):
    X, y = load_diabetes(return_X_y=True)
    return np.c_[np.ones(len(y)), X[:, :columns]], y


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs"])
def test_a_composed_norm_is_left_at_its_tip(solver):
    X, y = load_breast_cancer(return_X_y=True)
    f = fg.Objective(scale(X), y) + 100 * fg.norm(2).compose(np.eye(31)[1:])
    result = fg.minimize(f, solver=solver)
    # The same stationary point is ridge's, at alpha = 100 / ‖w‖.
    ridge = fg.minimize(fg.Objective(scale(X), y, alpha=100 / np.linalg.norm(result.x[1:])))
    assert result.is_global
    assert result.value == pytest.approx(f(ridge.x), rel=1e-8) == pytest.approx(182.4423487)


def test_a_minimum_at_the_tip_of_a_norm_is_proven():
    f = fg.quadratic(np.eye(3), [-1, -1, -2]) + 2 * fg.norm(2).compose(np.eye(3)[:2])
    result = fg.minimize(f, [3, -1, 0])
    assert result.is_global and result.value == pytest.approx(-2, rel=1e-8)


@pytest.mark.parametrize("p", [1, np.inf])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_norms_of_residuals_reach_the_linear_programmes_optimum(p, unit):
    A, y = diabetes()
    result = fg.minimize(fg.norm(p).compose(A, -unit * y))
    assert result.is_global
    assert result.value == pytest.approx(unit * least_residuals(A, y, p), rel=1e-8)


U, V = fg.affine([1, 0]), fg.affine([0, 1])


@pytest.mark.parametrize(
    ("f", "least"),
    [
        (fg.norm(np.inf) + 1, 1),
        (fg.norm(np.inf), 0),
        (abs(U - V) + 0.01 * (U + V - 4) ** 2 + 1, 1),
        (fg.maximum(U**2 + V**4, (2 - U) ** 2 + (2 - V) ** 2, 2 * fg.exp(V - U)), 1.952224494),
        (fg.maximum(0, 2 - U) + fg.norm(1) / 2, 1),
        (fg.exp(fg.norm(1)) - U, 1),
    ],
)
def test_known_kinks_take_few_passes(f, least):
    """The fourth is problem CB2 of Charalambous and Bandler."""
    result = fg.minimize(f, np.ones(2))
    assert result.is_global and result.n_passes < 5000
    assert result.value == pytest.approx(least, rel=1e-8, abs=1e-15)


@may_warn
@pytest.mark.parametrize("has_gradient", [True, False])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize("columns", [1, 3, 10])
def test_unknown_kinks_give_no_false_claim(columns, solver, has_gradient):
    A, y = diabetes(columns)
    gradient = (lambda w: np.sign(A @ w - y) @ A) if has_gradient else None
    f = fg.Function(lambda w: np.abs(A @ w - y).sum(), gradient)
    result = fg.minimize(f, np.zeros(A.shape[1]), solver=solver, max_iter=500)
    assert not result.converged or result.value <= least_residuals(A, y, 1) * (1 + 1e-8)


@may_warn
@pytest.mark.parametrize("start", [[0, 10, 20], [0, 100, 200], [0, 1000, 20], [0.6, 5000, 1.3]])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
def test_a_plateau_of_box_function_is_no_minimum(solver, start):
    t = np.arange(1, 11) / 10

    def box(x):
        return np.sum(
            (np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))) ** 2
        )

    result = fg.minimize(box, start, solver=solver)
    assert not result.converged or result.value < 1e-15


@pytest.mark.parametrize("norm", [fg.norm(1), lambda x: np.abs(x).sum()])
@pytest.mark.parametrize("size", [2, 3, 5, 8])
def test_projection_on_the_l1_ball_is_a_soft_threshold(norm, size):
    point = np.random.default_rng(size).normal(size=size)
    level = ((np.sort(np.abs(point))[::-1].cumsum() - 0.5) / np.arange(1, size + 1)).max()
    f, ball = fg.quadratic(np.eye(size), -point), NonlinearConstraint(norm, -np.inf, 0.5)
    result = fg.minimize(f, constraints=ball)
    assert result.converged
    assert result.x == pytest.approx(point - point.clip(-level, level), abs=1e-6)

"""Atoms and their combinations: values, derivatives and curvature."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime

import fastgd as fg

A, B, M = np.array([[2.0, 1], [1, 3]]), np.array([1.0, -2]), np.array([[1.0, 2], [0, 1], [3, 1]])
BOWL, PLANE = fg.quadratic(A, B, 4), fg.affine(B, 5)
BOX = ([0.1, 0.1], [1, 1])


def bowl(x):
    return x @ A @ x / 2 + B @ x + 4


CASES = {
    "affine": (PLANE, lambda x: B @ x + 5, "affine"),
    "quadratic": (BOWL, bowl, "convex"),
    "saddle": (fg.quadratic([[1, 0], [0, -1]]), lambda x: (x[0] ** 2 - x[1] ** 2) / 2, "unknown"),
    "sum": (3 * BOWL + PLANE, lambda x: 3 * bowl(x) + B @ x + 5, "convex"),
    "negation": (-BOWL, lambda x: -bowl(x), "concave"),
    "difference": (BOWL - fg.norm(2), lambda x: bowl(x) - np.hypot(*x), "unknown"),
    "1-norm": (fg.norm(1), lambda x: abs(x).sum(), "convex"),
    "max-norm": (fg.norm(np.inf), lambda x: abs(x).max(), "convex"),
    "composed": (fg.norm(3).compose(M, [1, 0, 2]), lambda x: np.linalg.norm(M @ x + [1, 0, 2], 3),
                 "convex"),
    "exp": (fg.exp(BOWL), lambda x: np.exp(bowl(x)), "convex"),
    "exp of concave": (fg.exp(-BOWL), lambda x: np.exp(-bowl(x)), "unknown"),
    "log": (fg.log(PLANE), lambda x: np.log(B @ x + 5), "concave"),
    "log of convex": (fg.log(BOWL), lambda x: np.log(bowl(x)), "unknown"),
    "sqrt": (fg.sqrt(20 - BOWL), lambda x: np.sqrt(20 - bowl(x)), "concave"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_value_derivatives_and_curvature(name):
    (f, formula, curvature), x = CASES[name], np.array([0.7, -0.4])
    assert f.value(x) == pytest.approx(formula(x), rel=1e-13)
    assert_allclose(f.gradient(x), approx_fprime(x, formula), rtol=1e-5, atol=1e-7)
    assert_allclose(f.hessian(x), approx_fprime(x, f.gradient), rtol=1e-5, atol=1e-7)
    assert f.directional_derivative(x, B) == pytest.approx(f.gradient(x) @ B)
    assert f.curvature == curvature
    if curvature == "convex":
        assert fg.check_convexity(f, BOX).convex


def test_strictness_needs_curvature_in_every_direction():
    assert BOWL.is_strict and (-BOWL).is_strict and (BOWL + fg.norm(1)).is_strict
    assert not any(f.is_strict for f in (PLANE, fg.norm(2), fg.quadratic([[1, 1], [1, 1]])))


def test_a_counterexample_has_its_chord_below_the_function():
    f = fg.Function(lambda x: x[0] ** 2 + np.sin(4 * x[1]))
    verdict = fg.check_convexity(f, BOX)
    a, b = verdict.counterexample
    assert not verdict.convex and f((a + b) / 2) > (f(a) + f(b)) / 2


def test_check_gradient_tells_a_wrong_derivative_from_a_right_one():
    assert fg.check_gradient(fg.Function(bowl, lambda x: A @ x + B), [1, 2]) < 1e-8
    assert fg.check_gradient(fg.Function(bowl, lambda x: A @ x), [1, 2]) > 0.1


@pytest.mark.parametrize(
    "X", [M, sparse.csc_array(M), pd.DataFrame({"a": [1, 0, 3], "b": ["u", "v", "v"]})]
)
def test_an_objective_can_be_sent_to_another_process(X):
    f, x = 2 * fg.Objective(X, [1, 2, 4], "squared") + BOWL.compose(M.T), [1.0, 2, 3]
    assert_allclose(pickle.loads(pickle.dumps(f)).gradient(x), f.gradient(x), rtol=0)

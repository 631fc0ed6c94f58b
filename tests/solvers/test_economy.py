"""How often a function is called, beside SciPy at tol=1e-10. With -s it prints the counts."""

import warnings

import numpy as np
import pytest
from published import HOCK_SCHITTKOWSKI, INF, MORE_GARBOW_HILLSTROM, derivative
from scipy import optimize
from scipy.optimize import Bounds, NonlinearConstraint

import fastgd as fg


class Counted:
    def __init__(self, value, has_gradient):
        self.calls = 0
        self.value = self.counting(value)
        self.gradient = self.counting(derivative(value)) if has_gradient else None

    def counting(self, function):
        def call(x):
            self.calls += 1
            return function(x)

        return call


def race(name, value, has_gradient, start, method, **limits):
    """Our result, and both counts."""
    ours, theirs = Counted(value, has_gradient), Counted(value, has_gradient)
    with warnings.catch_warnings(action="ignore"):
        result = fg.minimize(fg.Function(ours.value, ours.gradient), start, **limits)
        optimize.minimize(theirs.value, start, (), method, theirs.gradient, tol=1e-10, **limits)
    print(f"{name:>22} {ours.calls:7} {theirs.calls:6} {result.status} {result.value:.9g}")
    return result, (ours.calls, theirs.calls)


def assert_few(counts, has_gradient):
    ours, theirs = np.transpose(counts)
    ratios = np.median(ours) / np.median(theirs), np.median(ours / theirs)
    print("ratio of the medians, and median of the ratios:", np.round(ratios, 2))
    assert max(ratios) <= (2 if has_gradient else 3)  # our differences have twice the digits


@pytest.mark.parametrize("has_gradient", [True, False])
def test_more_garbow_hillstrom_problems_take_few_more_calls_than_bfgs(has_gradient):
    counts, unproven = [], 0
    for name, (residuals, start, minima) in MORE_GARBOW_HILLSTROM.items():

        def value(x, residuals=residuals):
            return np.sum(np.square(residuals(x)))

        result, calls = race(name, value, has_gradient, start, "BFGS")
        is_right = any(result.value == pytest.approx(least, 1e-5, 1e-15) for least in minima)
        assert is_right or not result.converged, name
        counts, unproven = [*counts, calls], unproven + (not result.converged)
    assert unproven <= (0 if has_gradient else 2)
    assert_few(counts, has_gradient)


@pytest.mark.parametrize("has_gradient", [True, False])
def test_hock_schittkowski_problems_take_few_more_calls_than_slsqp(has_gradient):
    counts = []
    for number, (value, given, bounds, start, optimum) in HOCK_SCHITTKOWSKI.items():
        constraints = [
            NonlinearConstraint(
                c.fun, c.lb, c.ub, lambda x, c=c: np.atleast_2d(derivative(c.fun)(x))
            )
            if has_gradient and hasattr(c, "fun")
            else c
            for c in given
        ]
        if bounds is not None:
            lower, upper = bounds
            bounds = Bounds(-INF if lower is None else lower, INF if upper is None else upper)
        limits = {"bounds": bounds, "constraints": constraints}
        result, calls = race(number, value, has_gradient, start, "SLSQP", **limits)
        assert result.converged and result.value == pytest.approx(optimum, 1e-8, 1e-15), number
        counts.append(calls)
    assert_few(counts, has_gradient)


@pytest.mark.parametrize("bounds", [None, (-5, 5)])
@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs"])
def test_passes_count_the_calls_for_finite_differences(solver, bounds):
    rosen = Counted(optimize.rosen, False)
    assert fg.minimize(rosen.value, [-1.2, 1], solver=solver, bounds=bounds).n_passes == rosen.calls


@pytest.mark.parametrize("norm", [fg.norm(1), lambda x: np.abs(x).sum()])
def test_the_corner_of_an_l1_ball_takes_few_calls(norm):
    f = Counted(lambda x: x @ x / 2 - 3 * x[0] - x[1], True)
    ball = NonlinearConstraint(norm, -INF, 1)
    result = fg.minimize(fg.Function(f.value, f.gradient), [0, 0], constraints=ball)
    assert result.converged and f.calls < 1000
    assert result.x == pytest.approx([1, 0], abs=1e-8)
    assert result.multipliers[0] == pytest.approx([2])

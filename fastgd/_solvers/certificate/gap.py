"""Measures F − F* at a point, for methods that cannot tell by themselves."""

from __future__ import annotations

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..preconditioners.diagonal import Diagonal, Factored

MOST_FACTORED = 4000  # coefficients; solvers that have a choice factor no larger matrix
ITERATION_COST = 5e4  # of Python, in the units of `Sums.pass_cost`


def factor_cost(problem: LinearProblem) -> float:
    """In the units of `Sums.pass_cost`; infinite for a matrix that is too large."""
    return problem.size**2 * (problem.size / 60 + 12) if problem.size <= MOST_FACTORED else np.inf


def newton_cost(problem: LinearProblem) -> float:
    return problem.sums.hessian_cost + factor_cost(problem)


def newton_price(problem: LinearProblem) -> float:
    """A Newton iteration's cost, in iterations of L-BFGS."""
    return newton_cost(problem) / (problem.sums.pass_cost + ITERATION_COST)


def prefers_factor(problem: Problem, passes: float) -> bool:
    """Whether the exact Hessian's factor costs less than so many passes, or next to nothing."""
    if not isinstance(problem, LinearProblem):
        return problem.size <= 500
    return newton_cost(problem) < passes * problem.sums.pass_cost + 2e7


def conjugate_gradients(
    problem: Problem, point: Point, metric: Diagonal, accuracy: float, enough: float = np.inf
) -> tuple[Vector, bool]:
    """The Newton step on the entries that no kink holds, and whether it reached `accuracy`.

    Stops early once the step promises more than `enough`.
    """
    slope = problem.least_slope(point)
    movable = (slope != 0) | ~problem.at_kink(point.x)
    step, residual = np.zeros(problem.size), -slope
    direction = metric.solve(residual, movable)
    first = size = kernels.dot(residual, direction)
    promised = 0.0
    for _ in range(min(10 * problem.size + 20, 2000)):
        if size <= accuracy * first:
            return step, True
        product = problem.hessian_product(point.x, direction) * movable
        curvature = kernels.dot(direction, product)
        if not curvature > 0:
            return (step if promised else direction), False
        step = step + size / curvature * direction
        residual = residual - size / curvature * product
        promised += size * size / curvature
        if promised > enough:
            break
        preconditioned = metric.solve(residual, movable)
        size, previous = kernels.dot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
    return step, False


def measure_gap(problem: Problem, point: Point, allowed: float) -> float:
    """A bound on the gap from a Newton step. It is only worked out in full near `allowed`."""
    if not problem.differentiable or not np.isfinite(point.gradient).all():
        return np.inf
    if not problem.convex and problem.is_saddle(point):
        return np.inf
    if not prefers_factor(problem, 200):
        metric = Diagonal(problem, point.x)
        if (gap := metric.gap(point, allowed)) <= allowed:
            return gap
        step, solved = conjugate_gradients(problem, point, metric, 1e-8, 100 * allowed)
        decrement = -kernels.dot(problem.least_slope(point), step)
        if not solved and decrement <= allowed:
            return np.inf
    elif problem.has_kinks:
        model = kernels.QuadraticModel(problem.size, *problem.terms, problem.threads)
        step = model.step(problem.newton_matrix(point.x), point.gradient, point.x)
        problem.suspect |= model.deficient
        decrement = -kernels.dot(point.gradient, step)
        if problem.l1 is not None:
            decrement -= kernels.dot(problem.l1, np.abs(point.x + step) - np.abs(point.x))
        if not model.exact:
            return np.inf
    else:
        return Factored(problem, point).gap(point, np.inf)
    safe = decrement > allowed or problem.step_is_safe(point.x, step)
    return abs(decrement) + problem.gauge_gap(point.x) if safe else np.inf

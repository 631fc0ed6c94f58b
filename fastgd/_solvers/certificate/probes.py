"""Looks around a point of a `Function`, of which derivatives tell only part of the story."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._functions.problem import FunctionProblem
from ..._kernels import kernels
from ..._problem.base import Point
from ..._types import Matrix, Vector
from ..preconditioners.diagonal import Diagonal
from .gap import conjugate_gradients, prefers_factor

AXES = 3  # of least curvature, and as many at random
KRYLOV = 30  # vectors among which a large Hessian's least curvature is sought
SCOUTED = 60  # Newton steps
BOTTOMLESS = -1e200


def newton_step(problem: FunctionProblem, point: Point) -> Vector:
    if not prefers_factor(problem, 0):
        return conjugate_gradients(problem, point, Diagonal(problem, point.x), 1e-8)[0]
    model = kernels.QuadraticModel(problem.size, *problem.terms, 1)
    return model.step(problem.newton_matrix(point.x), point.gradient, point.x)


def noise(problem: FunctionProblem, point: Point) -> float:
    """How much F changes when x changes in its last few digits."""
    shakes = np.random.default_rng(0).normal(size=(8, problem.size)) * 2e-15
    changes = [_value(problem, point.x * (1 + shake)) - point.value for shake in shakes]
    return max((abs(change) for change in changes if np.isfinite(change)), default=0.0)


def lower_point(problem: FunctionProblem, point: Point, margin: float) -> Vector | None:
    """A point that is lower by over `margin`, with no rise on the way to it.

    It exposes a saddle, an inflection, a wrong gradient, and a valley too flat for the Hessian.
    """
    margin = max(margin, 1e-14 * abs(point.value))
    reach = 1e6 * np.maximum(np.abs(point.x), 1)
    for move in _first_moves(problem, point, margin):
        lowest, best = point.value, point.x
        for _ in range(60):
            if not (move.any() and (np.abs(move) < reach).all()):
                break
            value = _value(problem, point.x + move)
            if not -np.inf < value <= lowest + margin:
                break
            if value < lowest:
                lowest, best = value, problem.clip(point.x + move)
            move = 4 * move
        if lowest < point.value - margin:
            return best
    return None


def _value(problem: FunctionProblem, x: Vector) -> float:
    try:
        return problem.value(problem.clip(x))
    except (ArithmeticError, ValueError):  # a probe may leave the function's domain
        return np.nan


def _first_moves(problem: FunctionProblem, point: Point, margin: float) -> Iterator[Vector]:
    yield newton_step(problem, point)
    rng = np.random.default_rng(0)
    curvatures, axes = _flattest_axes(problem, point, rng)
    if problem.convex:
        axes = axes[curvatures < 1e-6]
    moves = list(axes * np.sqrt(margin or 1e-30))
    if not problem.convex:
        moves += list(1e-7 * np.maximum(np.abs(point.x), 1) * rng.normal(size=(AXES, problem.size)))
    for move in moves:
        yield _inwards(problem, point.x, move)
        yield _inwards(problem, point.x, -move)


def _inwards(problem: FunctionProblem, x: Vector, move: Vector) -> Vector:
    if problem.lower is None or problem.upper is None:
        return move
    return np.where(x <= problem.lower, abs(move), np.where(x >= problem.upper, -abs(move), move))


def _flattest_axes(
    problem: FunctionProblem, point: Point, rng: np.random.Generator
) -> tuple[Vector, Matrix]:
    """The least curvatures, relative to the variables' own, and a row for each one's axis."""
    if prefers_factor(problem, 0):
        matrix, scale = problem.balanced_hessian(point)
        curvatures, axes = np.linalg.eigh(matrix)
        return curvatures[:AXES], axes.T[:AXES] / scale
    free = ~problem.at_kink(point.x) | (point.gradient == 0)
    basis, products = np.empty((0, problem.size)), np.empty((0, problem.size))
    v = rng.normal(size=problem.size) * free
    for _ in range(KRYLOV):  # Lanczos's method
        length = np.linalg.norm(v)
        for _ in range(2):
            v = v - (basis @ v) @ basis
        if not 1e-8 * length < np.linalg.norm(v) < np.inf:
            break
        basis = np.vstack([basis, v / np.linalg.norm(v)])
        v = np.nan_to_num(problem.hessian_product(point.x, basis[-1]), posinf=0, neginf=0) * free
        products = np.vstack([products, v])
    curvatures, rotation = np.linalg.eigh(basis @ products.T)
    largest = np.abs(curvatures).max(initial=0) or 1.0
    return curvatures[:AXES] / largest, rotation.T[:AXES] @ basis / np.sqrt(largest)


def runs_away(problem: FunctionProblem, x: Vector, near: bool) -> bool:
    """Whether F falls for ever from x. `near` says that x passes for a minimum.

    Newton steps shrink on the way to a minimum. Where there is none, they keep their length or
    grow, until rounding stops them far away.
    """
    moves: list[float] = []
    try:
        walker = kernels.Stepper(problem.oracle(), x, *problem.terms)
        start_value = walker.value
        for _ in range(SCOUTED):
            point = Point(walker.x, walker.value, walker.gradient)
            size = np.abs(point.x).max()
            if point.value < BOTTOMLESS or (size > 1e100 and point.value < start_value):
                return True
            step = newton_step(problem, point)
            if np.abs(step).max() <= 1e-9 * size:
                return False
            if not walker.search(step, 1.0, np.inf if near else 0.9):
                return bool(size > 1e9 and np.abs(step).max() > 1e-6 * size and not near)
            moves.append(np.abs(walker.x - point.x).max())
            if walker.length < 1e-6 or (near and moves[-1] < 0.98 * moves[-2:][0]):
                return False
    except (ArithmeticError, ValueError):
        return False
    steady = min(moves[-10:]) >= 0.98 * min(moves[-30:-10]) and moves[-1] > 1e-3 * sum(moves)
    return bool(steady and walker.value <= start_value)

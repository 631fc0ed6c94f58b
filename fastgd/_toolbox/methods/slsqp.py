"""SciPy's sequential quadratic programming, on our problems."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..._problem.base import Problem
from ..._solvers.base import Iterate
from ..._types import Vector
from ..functions.constraints import Constraint

ACCURACY = 1e-10  # SLSQP's is absolute, so it is given functions with slopes in this range:
GENTLEST, STEEPEST = 0.1, 1e3
IDLE, STILL = 10, 1e-5  # so many iterates within this share of x's size are going nowhere


class _Circling(Exception):
    """SLSQP never settles at a kink."""


def run_slsqp(
    problem: Problem,
    constraints: list[Constraint],
    x: Vector,
    limit: int,
    accuracy: float = ACCURACY,
    is_polishing: bool = False,
) -> tuple[list[Iterate], bool]:
    """The iterates, and whether SciPy takes the last for a minimum.

    A run that `is_polishing` gets precise gradients, and goes on however short its steps are.
    """
    from scipy import optimize

    path: list[Iterate] = []
    values: dict[bytes, float] = {}
    lower, upper = problem.penalty.box
    is_exact = problem.has_gradient or is_polishing  # or else SciPy's differences serve

    def objective(x: Vector) -> Any:
        x = problem.penalty.project(x)
        value, gradient = problem.smooth(x) if is_exact else (problem.value(x), None)
        values[x.tobytes()] = value
        return weight * value if gradient is None else (weight * value, weight * gradient)

    def record(x: Vector) -> None:
        if np.isfinite(x := problem.penalty.project(x)).all():
            value = values.get(x.tobytes())
            path.append(Iterate(x.copy(), problem.value(x) if value is None else value))
        recent = [at.x for at in path[-IDLE:]]
        still = STILL * np.maximum(np.abs(x), 1)
        if not is_polishing and len(recent) == IDLE and (np.ptp(recent, axis=0) < still).all():
            raise _Circling

    problem.use_forward_differences(not is_exact)
    weight = _weights(problem.smooth(x)[1][None])[0]
    problem.use_forward_differences(False)
    try:
        result = optimize.minimize(
            objective, x, method="SLSQP", jac=is_exact or None, callback=record,
            bounds=None if lower is None else optimize.Bounds(lower, upper),
            constraints=[side for c in constraints for side in _sides(c, problem, x)],
            options={"ftol": accuracy, "maxiter": limit},
        )  # fmt: skip
    except _Circling:
        return path, True
    except (ArithmeticError, ValueError):  # a trial point lay outside a function's domain
        return [], False
    if not (path and np.array_equal(path[-1].x, result.x)):
        with suppress(_Circling):
            record(result.x)
    return [at for at in path if np.isfinite(at.value)], bool(result.success)


def _weights(jacobian: np.ndarray) -> Vector:
    slopes = np.linalg.norm(jacobian, axis=1)
    return np.where((slopes > 0) & (slopes < np.inf), slopes.clip(GENTLEST, STEEPEST) / slopes, 1)


def _sides(c: Constraint, problem: Problem, start: Vector) -> list[dict[str, Any]]:
    """In SciPy's form, as functions that must be zero or must not be negative."""
    weights, is_equal = _weights(c.jacobian(start)), c.lower == c.upper
    inside = problem.penalty.project

    def side(kind: str, rows: np.ndarray, limit: Vector, factors: Vector) -> dict[str, Any]:
        return {
            "type": kind,
            "fun": lambda x: ((c.values(inside(x)) - limit) * factors)[rows],
            "jac": lambda x: (c.jacobian(inside(x)) * factors[:, None])[rows],
        }

    sides = [
        ("eq", is_equal, c.lower, weights),
        ("ineq", ~is_equal & np.isfinite(c.lower), c.lower, weights),
        ("ineq", ~is_equal & np.isfinite(c.upper), c.upper, -weights),
    ]
    return [side(*each) for each in sides if each[1].any()]

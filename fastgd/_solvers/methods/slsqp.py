"""The first try at a small problem with constraints: SciPy's sequential quadratic programming."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np

from ..._functions.lagrangian import Constraint, Lagrangian, with_bounds
from ..._problem.base import Problem
from ..._types import Vector
from ..base import Goal, Iterate
from .cuts import finish_at_kinks
from .few_calls import finish

MOST_VARIABLES, MOST_ROWS = 100, 1000  # an iteration costs their cube
ITERATIONS, ITERATIONS_PER_VARIABLE = 200, 5
ACCURACY = 1e-10  # SLSQP's is absolute, so it is given functions with slopes in this range:
GENTLEST, STEEPEST = 0.1, 1e3
NEARLY_MET, FARTHEST = 1e-6, 1e4  # of a constraint's scale, and of the start's size
IDLE, STILL = 10, 1e-5  # so many iterates within this share of x's size are going nowhere


class _Circling(Exception):
    """SLSQP never settles at a kink."""


def by_slsqp(lagrangian: Lagrangian, x: Vector, goal: Goal) -> Generator[Iterate, None, Vector]:
    """Returns where the careful method should start, and leaves it a guess at the multipliers."""
    problem, constraints = lagrangian.problem, lagrangian.constraints
    if len(lagrangian.lower) > MOST_ROWS:
        return x
    limit = min(goal.remaining, ITERATIONS + ITERATIONS_PER_VARIABLE * len(x))
    path, has_converged = _run(lagrangian, x, limit, ACCURACY)
    end = path[-1].x if path else x
    model, certificate = finish(problem, with_bounds(constraints, problem), end, goal)
    multipliers = None if model is None else model.multipliers[: len(lagrangian.lower)]
    if certificate.gap == np.inf and (found := finish_at_kinks(lagrangian, end, goal)):
        model, certificate, multipliers = found
    is_proven = certificate.gap < np.inf
    if not (
        is_proven or has_converged or len(path) >= goal.remaining or _is_fair(lagrangian, x, end)
    ):
        return x
    if not is_proven and path and goal.allowed(path[-1].value) < ACCURACY:  # a flat minimum of 0
        accuracy = goal.allowed(path[-1].value) * ACCURACY
        path += _run(lagrangian, end, min(limit, goal.remaining - len(path)), accuracy)[0]
        end, multipliers = path[-1].x, None
    yield from path[: -1 if is_proven else None]
    if multipliers is not None:
        lagrangian.multipliers = multipliers
    if model is not None and is_proven:
        yield Iterate(end := model.x, model.value, certificate)
    return end


def _is_fair(lagrangian: Lagrangian, start: Vector, end: Vector) -> bool:
    """Whether a run that was cut short is worth going on from."""
    sizes, values = np.maximum(np.abs(end), 1), lagrangian.values(end)
    misses = np.maximum(lagrangian.lower - values, values - lagrangian.upper)
    is_feasible = (misses <= NEARLY_MET * np.abs(lagrangian.jacobian(end)) @ sizes).all()
    return bool(is_feasible and sizes.max() < FARTHEST * max(np.abs(start).max(), 1))


def _run(
    lagrangian: Lagrangian, x: Vector, limit: int, accuracy: float
) -> tuple[list[Iterate], bool]:
    """The iterates, and whether SciPy takes the last for a minimum."""
    from scipy import optimize

    problem, path, values = lagrangian.problem, [], {}
    lower, upper = problem.penalty.box
    is_exact = problem.has_gradient or accuracy < ACCURACY  # or else SciPy's differences serve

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
        still = STILL * np.maximum(np.abs(x), 1) * (accuracy == ACCURACY)
        if len(recent) == IDLE and (np.ptp(recent, axis=0) < still).all():
            raise _Circling

    problem.set_rough(not is_exact)
    weight = _weights(problem.smooth(x)[1][None])[0]
    problem.set_rough(False)
    try:
        result = optimize.minimize(
            objective, x, method="SLSQP", jac=is_exact or None, callback=record,
            bounds=None if lower is None else optimize.Bounds(lower, upper),
            constraints=[side for c in lagrangian.constraints for side in _sides(c, problem, x)],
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
    weights, is_equal, inside = (
        _weights(c.jacobian(start)),
        c.lower == c.upper,
        problem.penalty.project,
    )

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

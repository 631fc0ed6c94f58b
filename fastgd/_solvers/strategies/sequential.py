"""The first try at a small problem with constraints: SLSQP, finished on a `LocalModel`."""

from collections.abc import Generator

import numpy as np

from ..._functions.lagrangian import Lagrangian, with_bounds
from ..._types import Vector
from ..base import Goal, Iterate
from ..methods.cuts import finish_at_kinks
from ..methods.few_calls import finish
from ..methods.slsqp import ACCURACY, run_slsqp

MOST_VARIABLES, MOST_ROWS = 100, 1000  # an iteration costs their cube
ITERATIONS, ITERATIONS_PER_VARIABLE = 200, 5
NEARLY_MET, FARTHEST = 1e-6, 1e4  # of a constraint's scale, and of the start's size


def by_slsqp(lagrangian: Lagrangian, x: Vector, goal: Goal) -> Generator[Iterate, None, Vector]:
    """Returns where the careful method should start, and leaves it a guess at the multipliers."""
    problem, constraints = lagrangian.problem, lagrangian.constraints
    if len(lagrangian.lower) > MOST_ROWS:
        return x
    limit = min(goal.remaining, ITERATIONS + ITERATIONS_PER_VARIABLE * len(x))
    path, has_converged = run_slsqp(problem, constraints, x, limit)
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
        path += run_slsqp(
            problem, constraints, end, min(limit, goal.remaining - len(path)), accuracy
        )[0]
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

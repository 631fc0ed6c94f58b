"""The first try at a small problem with constraints: SLSQP, finished on a `LocalModel`."""

from collections.abc import Generator

import numpy as np

from ..._solvers.base import Iterate, Stopping
from ..._types import Vector
from ..certificate.probes import ESCAPED
from ..functions.constraints import Constraint, with_bounds
from ..functions.lagrangian import Lagrangian
from .cuts import finish_at_kinks
from .few_calls import finish, suits
from .slsqp import ACCURACY, run_slsqp

MOST_VARIABLES, MOST_ROWS = 100, 1000  # an iteration costs their cube
ITERATIONS, ITERATIONS_PER_VARIABLE = 200, 5
NEARLY_MET, MOST_GROWTH = 1e-6, 1e4  # of a constraint's scale, and of the start's size
STRIDE, ON_RAY = 1e3, 1e-12  # between the points of a ray; and what they may miss, of their scale
CLOSE = 1e-3  # a model that has strayed further from SLSQP's end tells nothing of the multipliers


def by_slsqp(
    lagrangian: Lagrangian, x: Vector, stop: Stopping
) -> Generator[Iterate, None, Vector | None]:
    """Returns where the careful method should start, and leaves it a guess at the multipliers.

    Returns None if F falls for ever within the constraints.
    """
    problem, constraints = lagrangian.problem, lagrangian.constraints
    rows = len(lagrangian.multipliers)
    if rows > MOST_ROWS or not suits(problem, stop, MOST_VARIABLES):
        return x
    limit = min(stop.remaining, ITERATIONS + ITERATIONS_PER_VARIABLE * len(x))
    path, has_converged = run_slsqp(problem, constraints, x, limit)
    far = MOST_GROWTH * max(np.abs(x).max(), 1)
    outer = [k for k, at in enumerate(path) if k and np.abs(at.x).max() > far]
    if outer and _falls_for_ever(lagrangian, path[outer[0] - 1].x, path[outer[0]].x):
        yield from path[: outer[0] + 1]
        return None
    end = path[-1].x if path else x
    model, certificate = finish(problem, with_bounds(constraints, problem), end, stop)
    multipliers = lagrangian.multipliers if model is None else model.multipliers[:rows]
    if certificate.gap == np.inf and (found := finish_at_kinks(lagrangian, end, stop)):
        model, certificate, multipliers = found
    if model is not None and certificate.gap < np.inf:
        lagrangian.multipliers = multipliers
        yield from path[:-1]
        yield Iterate(model.x, model.value, certificate)
        return model.x
    left = stop.remaining - len(path)
    if not (path and (has_converged or not left or _is_fair(lagrangian.joined, x, end))):
        return x
    if (allowed := stop.allowed(path[-1].value)) < ACCURACY:  # as at a flat minimum of zero
        limit, accuracy = min(limit, left), allowed * ACCURACY
        path += run_slsqp(problem, constraints, end, limit, accuracy, is_polishing=True)[0]
    elif model is not None and np.allclose(model.x, end, CLOSE, CLOSE):
        lagrangian.multipliers = multipliers
    yield from path
    return path[-1].x


def _is_fair(limits: Constraint, start: Vector, end: Vector) -> bool:
    """Whether a run that was cut short is worth going on from."""
    is_near = max(np.abs(end).max(), 1) < MOST_GROWTH * max(np.abs(start).max(), 1)
    return bool(is_near and _is_feasible(limits, end, NEARLY_MET))


def _is_feasible(limits: Constraint, x: Vector, share: float) -> bool:
    scale = np.abs(limits.jacobian(x)) @ np.maximum(np.abs(x), 1)
    return bool((limits.misses(limits.values(x)) <= share * scale).all())


def _falls_for_ever(lagrangian: Lagrangian, before: Vector, x: Vector) -> bool:
    """Along the ray through both points. Far out, rounding would hide the slope from any method."""
    problem, step = lagrangian.problem, x - before
    value, escaped = problem.value(x), ESCAPED * np.abs(x).max()
    while step.any() and np.abs(step).max() < escaped:
        step = STRIDE * step
        trial = problem.penalty.project(x + step)
        try:
            last, value = value, problem.value(trial)
            if not (value < last and _is_feasible(lagrangian.joined, trial, ON_RAY)):
                return False
        except (ArithmeticError, ValueError):  # outside a function's domain
            return False
    return bool(step.any())

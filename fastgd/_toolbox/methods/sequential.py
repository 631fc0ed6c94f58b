"""The first try at a small problem with constraints: SLSQP, finished on a `LocalModel`."""

from collections.abc import Generator

import numpy as np

from ..._solvers.base import Iterate, Stopping
from ..._types import Vector
from ..functions.constraints import Constraint, with_bounds
from ..functions.lagrangian import Lagrangian
from .cuts import finish_at_kinks
from .few_calls import finish, suits
from .slsqp import ACCURACY, run_slsqp

MOST_VARIABLES, MOST_ROWS = 100, 1000  # an iteration costs their cube
ITERATIONS, ITERATIONS_PER_VARIABLE = 200, 5
NEARLY_MET, MOST_GROWTH = 1e-6, 1e4  # of a constraint's scale, and of the start's size
CLOSE = 1e-3  # a model that has strayed further from SLSQP's end tells nothing of the multipliers


def by_slsqp(lagrangian: Lagrangian, x: Vector, stop: Stopping) -> Generator[Iterate, None, Vector]:
    """Returns where the careful method should start, and leaves it a guess at the multipliers."""
    problem, constraints = lagrangian.problem, lagrangian.constraints
    rows = len(lagrangian.multipliers)
    if rows > MOST_ROWS or not suits(problem, stop, MOST_VARIABLES):
        return x
    limit = min(stop.remaining, ITERATIONS + ITERATIONS_PER_VARIABLE * len(x))
    path, has_converged = run_slsqp(problem, constraints, x, limit)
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
    sizes, misses = np.maximum(np.abs(end), 1), limits.misses(limits.values(end))
    is_feasible = (misses <= NEARLY_MET * np.abs(limits.jacobian(end)) @ sizes).all()
    return bool(is_feasible and sizes.max() < MOST_GROWTH * max(np.abs(start).max(), 1))

"""The first try at a small problem: L-BFGS, finished on a `LocalModel`.

It calls the function little. Where it proves nothing, a more careful method takes over.
"""

from collections.abc import Generator

import numpy as np

from ..._problem.base import Problem
from ..._solvers.base import DEFAULT_TOL, Iterate, Stopping
from ..._solvers.certificate.base import UNPROVEN, Certificate
from ..._solvers.methods.limited_memory import LimitedMemory, first_length
from ..._types import Vector
from ..certificate.local_model import LocalModel, Tolerances
from ..functions.constraints import Constraint, with_bounds

MOST_VARIABLES = 30  # a model costs a gradient or more for each variable
ITERATIONS, ITERATIONS_PER_VARIABLE = 200, 30
HANDOVER = 1e-9  # of F, or of its fall so far: an estimated gap at which Newton's steps take over
RUNAWAY = 1e8  # times the start's size: a run that gets so far may have no minimum
FINE = 1e-2  # of the gap that tol allows: the model's must be below
TOLERANCES = Tolerances(activity=1e-6, feasibility=1e-12)
NEWTON_STEPS, LEAST_GAIN = 6, 10  # they go on while each is so many times shorter than the last


def suits(problem: Problem, stop: Stopping, most: int = MOST_VARIABLES) -> bool:
    is_plain = problem.differentiable and problem.penalty.l1 is None
    return is_plain and problem.size <= most and not stop.goal.is_exhaustive


def by_lbfgs(problem: Problem, x: Vector, stop: Stopping) -> Generator[Iterate, None, Vector]:
    """Returns where the careful method should start."""
    problem.use_forward_differences(True)
    search = LimitedMemory(problem, x)
    start = point = search.point
    yield Iterate(x, start.value)
    for count in range(ITERATIONS + ITERATIONS_PER_VARIABLE * len(x)):
        movable = problem.movable(point)
        solve = movable.__mul__
        estimate = search.aim(solve, search.scale_of(solve))
        level = max(abs(point.value), HANDOVER * min(start.value - point.value, 1.0))
        if count and estimate <= HANDOVER * level:
            break
        if not search.advance(1.0 if count else first_length(estimate)):
            break
        point = search.point
        if np.abs(point.x).max() > RUNAWAY * max(np.abs(x).max(), 1):
            problem.use_forward_differences(False)
            return x
        yield Iterate(point.x, point.value)
    problem.use_forward_differences(False)
    model, certificate = finish(problem, with_bounds([], problem), point.x, stop)
    if model is None or not (model.value <= point.value or certificate.gap < np.inf):
        return point.x
    yield Iterate(model.x, model.value, certificate)
    return model.x


def finish(
    problem: Problem,
    limits: Constraint,
    x: Vector,
    stop: Stopping,
    tolerances: Tolerances = TOLERANCES,
) -> tuple[LocalModel | None, Certificate]:
    """Newton's steps on the active set. There is no model where F does not curve upwards."""
    try:
        model = LocalModel(problem, limits, x, tolerances)
        for count in range(NEWTON_STEPS):
            length = np.abs(model.step).max()
            if not length or (count and model.is_within(_gap(model, stop))):
                break
            model.advance()
            if np.abs(model.step).max() > length / LEAST_GAIN:
                break
        return model, model.certificate(_gap(model, stop))
    except (ArithmeticError, ValueError, RuntimeError):  # SciPy's, or outside the function's domain
        return None, UNPROVEN


def _gap(model: LocalModel, stop: Stopping) -> float:
    return max(FINE * DEFAULT_TOL * abs(model.value), stop.floor)

"""Proximal Newton by coordinate descent, for L1 on sparse data."""

import numpy as np

from ..._backends.cpu import in_memory
from ..._kernels import kernels
from ..._problem.base import Point
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import STALLED, Goal, Iterate, Iterates
from ..certificate import certify
from ..certificate.base import UNPROVEN

MOST_IDLE = 25  # iterations in a row that lower neither F nor the gap by much
RESCALE = 0.01  # of F: after a larger fall, the certificate is given new scales


def suits_coordinates(problem: LinearProblem) -> bool:
    backend, l1 = problem.backend, problem.penalty.l1
    if l1 is None or backend.outputs > 1 or backend.intercept != problem.has_free_intercept:
        return False
    return in_memory(backend, "Descent").data.is_sparse and bool(problem.weights(l1).all())


def by_coordinates(
    problem: LinearProblem, x: Vector, goal: Goal, columns: kernels.SparseColumns
) -> Iterates:
    rows = in_memory(problem.backend, "Descent").rows
    stepper = kernels.CoordinateStepper(problem.oracle(), x, problem.penalty.kernel, rows, columns)
    yield Iterate(x, stepper.value)
    stepper.relative, stepper.absolute = goal.tol / (1 + goal.tol), goal.allowed(0)
    scaling, scaled_at, least, idle = None, np.inf, np.inf, 0
    while idle < MOST_IDLE:
        before = stepper.value
        pause, steps = stepper.advance(1, goal.recorded)
        point, certificate = Point(stepper.x, stepper.value, stepper.gradient), UNPROVEN
        gain, allowed = before - point.value, goal.allowed(point.value)
        if not goal.proof:
            certificate = certificate._replace(gap=abs(gain))
        elif gain < RESCALE * point.value and not goal.is_exhaustive:
            if scaling is None or scaled_at - point.value > RESCALE * point.value:
                scaling, scaled_at = problem.scaling(point.x), point.value
            certificate = certify(problem, point, allowed, scaling)
        idle = 0 if gain > allowed or certificate.estimate < least / 2 else idle + 1
        least = least if idle else certificate.estimate
        yield Iterate(point.x, point.value, certificate, steps)
        if pause == kernels.Pause.STUCK:
            break
    return STALLED

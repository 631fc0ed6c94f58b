"""Proximal Newton by coordinate descent, for L1 on sparse data."""

import numpy as np

from ..._backends.cpu import in_memory
from ..._backends.rows import with_rows
from ..._kernels import kernels
from ..._problem.base import Point, Scaling
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import STALLED, Iterate, Iterates, Stopping, resumed
from ..certificate import certify
from ..certificate.base import UNPROVEN, Nearby
from .newton import exact_newton

MOST_IDLE = 60  # iterations in a row that lower neither F nor the gap by much
NEWTON_RUN = 4  # Newton steps with a whole Hessian, which take over once as much has been spent
MANY_PRODUCTS = 400  # in one iteration: a sign that the slopes will take long to settle
RESCALE = 0.01  # of F: after a larger fall, the certificate is given new scales


def suits_coordinates(problem: LinearProblem) -> bool:
    backend, l1 = problem.backend, problem.penalty.l1
    if l1 is None or backend.outputs > 1 or backend.intercept != problem.has_free_intercept:
        return False
    return with_rows(backend, "Descent").data.is_sparse and bool(problem.weights(l1).all())


def by_coordinates(
    problem: LinearProblem, x: Vector, stop: Stopping, columns: kernels.SparseColumns
) -> Iterates:
    rows = in_memory(problem.backend, "Descent").rows
    stepper = kernels.CoordinateStepper(problem.oracle(), x, problem.penalty.kernel, rows, columns)
    yield Iterate(x, stepper.value)
    stepper.relative, stepper.absolute = stop.goal.relative, stop.allowed(0)
    scaling, scaled_at, least, idle = None, np.inf, np.inf, 0
    nearby, has_looked = None, False
    budget = NEWTON_RUN * problem.newton_cost / problem.backend.pass_cost  # in products
    while idle < MOST_IDLE and budget > 0:
        before = stepper.value
        pause, steps = stepper.advance(1, stop.recorded)
        point, certificate = Point.of(stepper), UNPROVEN
        gain, allowed = before - point.value, stop.allowed(point.value)
        if not stop.goal.proof:
            certificate = certificate._replace(gap=abs(gain))
        elif gain < RESCALE * point.value and not stop.goal.is_exhaustive:
            if scaling is None or scaled_at - point.value > RESCALE * point.value:
                scaling, scaled_at = problem.scaling(point.x), point.value
            certificate = certify(problem, point, allowed, scaling)
            if not has_looked and stepper.products > MANY_PRODUCTS and certificate.gap > allowed:
                has_looked, nearby = True, _nearby(problem, point, allowed / 2, scaling)
            if nearby is not None and certificate.gap > allowed:
                certificate = certify(problem, point, allowed, nearby)
        budget -= stepper.products
        idle = 0 if gain > allowed or certificate.estimate < least / 2 else idle + 1
        least = least if idle else certificate.estimate
        yield Iterate(point.x, point.value, certificate, steps)
        if pause == kernels.Pause.STUCK:
            break
    if budget == np.inf:
        return STALLED
    return (yield from resumed(exact_newton(problem, stepper.x, stop, reuse=True)))


def _nearby(
    problem: LinearProblem, start: Point, allowed: float, scaling: Scaling
) -> Nearby | None:
    from .central_path import central_points  # SciPy is slow to import

    for point in central_points(problem, start, allowed):
        if (certificate := certify(problem, point, allowed, scaling)).gap <= allowed:
            return Nearby(point.value, certificate)
    return None

"""The one judge of convergence. docs/certificate.md derives it.

A solver proposes a point, and may offer evidence that it has at hand. Poor evidence can make the
gap larger, but never smaller.
"""

import math

from ..._problem.base import Curvature, Point, Problem, Scaling
from ..._problem.linear import LinearProblem
from .base import UNPROVEN, Certificate, Duals, Nearby, Step, WorkingSet
from .duals import from_duals, from_fewer_columns
from .estimates import estimate
from .hessian import from_hessian, looking_ahead
from .measured import from_measurements
from .piecewise import Slopes, from_slopes
from .products import from_penalty, from_products, from_step, from_working_set

FACTOR_PASSES = 200  # what conjugate gradients may well need


def certify(
    problem: Problem,
    point: Point,
    allowed: float,
    evidence: Curvature | Scaling | Slopes | WorkingSet | Nearby | Step | Duals | None = None,
    measure: bool = False,
) -> Certificate:
    """Bounds F − F* at the point, working no harder than it takes to meet the `allowed` gap.

    With `measure`, a Hessian is not trusted even at first, and the certificate's step leads on.
    """
    if not math.isfinite(point.value):
        return UNPROVEN
    if not isinstance(problem, LinearProblem):
        return estimate(problem, point, allowed, evidence)
    if point.value <= allowed:  # F is never negative
        return Certificate(point.value, point.value, is_degenerate=True)
    match evidence:
        case Curvature():
            return from_hessian(problem, point, allowed, evidence)
        case Scaling():
            return from_penalty(problem, point, allowed, evidence)
        case Nearby():
            return evidence.certificate_at(point.value)
        case Step():
            return from_step(problem, point, evidence.step)
        case Slopes():
            return from_slopes(problem, point, allowed, evidence)
        case Duals():
            return from_duals(problem, point, evidence)
        case WorkingSet() if not problem.differentiable:
            return from_fewer_columns(problem, point, evidence)
        case WorkingSet():
            return from_working_set(problem, point, allowed, evidence)
    if not problem.differentiable:
        return estimate(problem, point, allowed, None)
    can_factor = problem.newton_cost < math.inf
    if measure and can_factor:
        return from_measurements(problem, point, allowed)
    if not problem.prefers_factor(FACTOR_PASSES):
        certificate = from_products(problem, point, allowed)
        if certificate is not None or not can_factor:
            return certificate or UNPROVEN
    return looking_ahead(problem, point, allowed)

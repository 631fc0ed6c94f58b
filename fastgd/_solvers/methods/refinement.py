"""Finishes a fit whose last digits a Hessian's factor cannot reach, by the certificate's steps.

Under L1 or bounds this is an active-set method: a step ends where an entry becomes active.
"""

import numpy as np

from ..._backends.cpu import in_memory
from ..._kernels import kernels
from ..._problem.base import Curvature, Point
from ..._problem.linear import LinearProblem
from ..._problem.precise import affine, small_design
from ..._types import EPSILON, Matrix, Vector
from ..base import NO_STEPS, STALLED, Iterate, Iterates, Relay, Stopping
from ..certificate import certify
from ..certificate.base import UNPROVEN

MOST_IDLE = 5  # steps in a row that lower neither F nor the gap
MOST_UNBOUNDED = 60  # the same while there is no gap, as when a saturated row must be driven out
MOST_STEPS = 200  # and two for each entry, which may enter and leave
FAST = 16  # polishing goes on while each step cuts the gap by this factor
NOISE = 4  # times the rounding of the scores, times the residuals: a change in F that means nothing
ILL_CONDITIONED = 1e-3  # a Hessian's least pivot, below which the gradient's rounding costs digits


def refined(steps: Iterates, problem: LinearProblem, stop: Stopping) -> Iterates:
    """Takes over from a method that stalls, or that meets a weak direction or rounding."""
    # The certificate's steps ignore a group's curvature.
    if not stop.goal.proof or stop.goal.is_exhaustive or not problem.penalty.is_separable:
        return (yield from steps)
    for at in (relay := Relay(steps)):
        if at.certificate.least_pivot < ILL_CONDITIONED and problem.quadratic:
            at = _with_last_digits(problem, at, stop)
        yield at
        if at.certificate.is_measured or 0 < at.certificate.rounding**2 > stop.allowed(at.value):
            break
    if relay.ending is not STALLED:
        return relay.ending
    return (yield from _refine(problem, at.x, stop))


def _with_last_digits(problem: LinearProblem, at: Iterate, stop: Stopping) -> Iterate:
    """Iterative refinement: one more step of a small least-squares fit, in extended precision."""
    allowed, penalty = stop.allowed(at.value), problem.penalty
    is_plain = penalty.is_smooth and problem.backend.has_rows and stop.goal.polishes(problem)
    if not (is_plain and at.certificate.gap <= allowed):
        return at
    rows = in_memory(problem.backend, "Refinement")
    if (A := small_design(rows)) is None:
        return at
    offset = np.zeros(rows.n_rows) if rows.offset is None else rows.offset
    residuals = affine(offset, np.c_[A, rows.targets[0]], np.append(at.x, -1.0))
    weighted = residuals if rows.weights is None else rows.weights * residuals
    gradient, matrix = affine(penalty.ridge * at.x, A.T, weighted), problem.hessian(at.x)
    point = problem.at(at.x + penalty.kernel.quadratic_model(1).step(matrix, gradient, at.x))
    certificate = certify(problem, point, allowed, Curvature(matrix, point.x))
    return at._replace(x=point.x, certificate=certificate) if certificate.gap <= allowed else at


def _refine(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    lowest, least_gap, idle = np.inf, np.inf, 0
    steps: Matrix | None = NO_STEPS  # the first point was counted by the method before
    for left in reversed(range(MOST_STEPS + 2 * problem.size)):
        x = problem.representable(problem.sum_to_zero(x))
        stepper = kernels.Stepper(problem.oracle(), x, problem.penalty.kernel)
        point = Point(x, stepper.value, stepper.gradient)
        certificate = certify(problem, point, stop.allowed(point.value), measure=True)
        stepper.noise = NOISE * certificate.rounding * np.sqrt(2 * point.value)
        noise = max(stepper.noise, kernels.sum_error * point.value)
        gains_digits = FAST * certificate.rounding**2 < certificate.gap < least_gap / FAST
        goes_on = gains_digits and stop.remaining > 1 and stop.goal.polishes(problem)
        shown = UNPROVEN if goes_on else certificate
        yield Iterate(x, point.value, shown, steps, doubt=certificate.gap == np.inf)
        idle = 0 if point.value < lowest - noise or certificate.gap < least_gap / 2 else idle + 1
        lowest, least_gap = min(lowest, point.value), min(least_gap, certificate.gap)
        most_idle = MOST_IDLE if certificate.gap < np.inf else MOST_UNBOUNDED
        if certificate.step is None or idle > most_idle or not left:
            break
        # A little further than the corner, so that rounding cannot leave the entry just short.
        length = min(1.0, problem.penalty.longest_step(x, certificate.step) * (1 + 4 * EPSILON))
        if not stepper.search(certificate.step, length, kernels.wolfe):
            break
        x, steps = stepper.x, None
    if shown is not certificate:
        yield Iterate(x, point.value, certificate, NO_STEPS)
    return STALLED

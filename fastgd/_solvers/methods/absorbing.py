"""Newton's method with the absorbed levels eliminated from each step."""

import math

import numpy as np

from ..._backends.cpu import CpuBackend, in_memory
from ..._kernels import kernels
from ..._problem.absorption import Absorption, newton_step
from ..._problem.connections import EXACT
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import NO_STEPS, STALLED, Iterate, Iterates, Stopping
from ..certificate import certify
from ..certificate.base import UNPROVEN, Nearby, Step

ROUGH = 1e-4  # of a residual: what a solve may leave, while the minimum is far
NEAR = 1e-3  # of F: after a step that gains less, the next may be the last
SLOW = 0.1  # of the last decrement: under separation each is about 1/e of it
ARMIJO, HALVINGS, MOST_FRUITLESS = 1e-4, 60, 3


def suits_absorbing(problem: LinearProblem) -> bool:
    penalty = problem.penalty
    return bool(problem.backend.design.absorbed) and penalty.is_smooth and not penalty.ridge.any()


def absorbing_newton(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    rows, point = in_memory(problem.backend, "absorb"), problem.at(x)
    yield Iterate(x, point.value)
    if (problem.quadratic or rows.loss.ratio == "rate_ratio") and not x[1:].any():
        point = min(point, problem.at(_from_targets(rows)), key=lambda own: own.value)
        yield Iterate(point.x, point.value, steps=NO_STEPS if point.x is x else None)
    last, fruitless = math.inf, 0
    while fruitless < MOST_FRUITLESS:
        is_near = problem.quadratic or last <= NEAR * point.value
        step = newton_step(rows, point.x, EXACT if is_near else ROUGH)
        decrement, allowed = abs(kernels.dot(point.gradient, step)), stop.allowed(point.value)
        before, is_due = point, (is_near and decrement <= 2 * allowed) or point.value <= allowed
        certificate = certify(problem, point, allowed, Step(step)) if is_due else UNPROVEN
        for length in 0.5 ** np.arange(HALVINGS):
            trial = problem.at(point.x + length * step)
            noise = kernels.sum_error * point.value
            if trial.value <= point.value - ARMIJO * length * decrement + noise:
                point = trial
                break
        if certificate.gap < math.inf:  # the step doubles the digits that the gap has proved
            certificate = certify(problem, point, allowed, Nearby(before.value, certificate))
        doubt = not problem.quadratic and SLOW * last < decrement < 10 * NEAR * point.value
        last, fruitless = decrement, fruitless + (point.value >= before.value - noise)
        yield Iterate(point.x, point.value, certificate, doubt=doubt)
    return STALLED


def _from_targets(rows: CpuBackend) -> Vector:
    """A start near each y. Under the log link a step lowers a score by about 1 at most."""
    y, weights = rows.targets[0], rows.row_weights
    if rows.loss.is_quadratic:
        return Absorption.of(rows).fitted(weights, y if rows.offset is None else y - rows.offset)
    means = np.maximum(y, 0.5 * y[y > 0].min(initial=np.inf) if y.any() else 1)
    target = np.log(means) + y / means - 1 - (0 if rows.offset is None else rows.offset)
    return Absorption.of(rows).fitted(weights * means**2 / rows.loss.variance(means), target, ROUGH)

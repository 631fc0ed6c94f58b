"""Piecewise-linear losses: Mehrotra's interior-point method, and then a step onto the vertex."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, require_hessian_fits
from ..._problem.linear import LinearProblem
from ..._problem.piecewise import Residuals
from ..._problem.precise import small_design
from ..._types import Mask, Vector
from ..base import NO_STEPS, STALLED, Iterate, Iterates, Stopping, resumed
from ..certificate import certify
from ..certificate.base import UNPROVEN
from ..certificate.piecewise import Slopes
from .newton import exact_newton

MOST_STEPS = 500
MOST_STALLS = 8  # steps at rounding level before giving up
BOLD_STEPS = 30  # after these, shorter steps keep the method from cycling
BOLD, CAUTIOUS = 0.999, 0.8  # of the way to a limit
TRUST = 10  # the predictor's second-order term counts in full once its step is 1 / TRUST long
VERTEX_GAP = 1e-8  # relative; from here on the residuals that vanish at the minimum stand out
NEWTON_GAP = 1e-13  # relative; from here on the rows inside a rounded corner are known


class Interior(NamedTuple):
    """r = over − under, and low + below = u = high − above. All but x and u are positive.

    At the minimum over·above = under·below = 0. A step is a tuple of the same kind.
    """

    x: Vector
    over: Vector
    under: Vector
    u: Vector
    above: Vector
    below: Vector

    def products(self) -> float:
        return kernels.dot(self.over, self.above) + kernels.dot(self.under, self.below)

    def moved(self, step: Interior, primal: float, dual: float) -> Interior:
        lengths = 3 * [primal] + 3 * [dual]
        return Interior(*(a + t * d for a, t, d in zip(self, lengths, step, strict=True)))

    def room(self, step: Interior, inside: float, together: bool) -> tuple[float, float]:
        """The longest primal and dual steps, up to 1, that go `inside` of the way to a limit."""
        rates = [float((step[k] / self[k]).min()) for k in (1, 2, 4, 5)]
        primal, dual = (inside / max(-min(pair), inside) for pair in (rates[:2], rates[2:]))
        return (min(primal, dual),) * 2 if together else (primal, dual)


def centred_start(form: Residuals, x: Vector) -> Interior:
    """A point near x where every product is its row's share of F."""
    typical, (lower, upper) = form.mean_residual(x), form.problem.penalty.box
    if lower is not None and upper is not None:
        margin = np.minimum(typical / form.scale / len(x), (upper - lower) / 2)
        x = np.clip(x, lower + margin, upper - margin)
    product, residual = form.mean_residual(x) * form.share, form.target - form.times(x)
    least, size = product / (form.high - form.low), np.abs(residual)
    lesser = least + 2 * least * (least / (np.hypot(2 * least, size) + size))
    over, under = lesser + np.maximum(residual, 0), lesser + np.maximum(-residual, 0)
    above, below = product / over, product / under
    u = np.where(residual > 0, form.high - above, form.low + below)
    return Interior(x, over, under, u, above, below)


def predictor_corrector(form: Residuals, at: Interior, inside: float) -> Interior:
    ridge, together = form.ridge, bool(form.ridge.any() or np.any(form.give))
    over_rate, under_rate = at.over / at.above, at.under / at.below
    weights = 1 / (over_rate + under_rate + form.give)
    inverse, residual = form.inverse(weights, ridge), at.over - at.under + form.give * at.u
    drift = form.target - form.times(at.x) - residual  # what the updates have lost
    drift *= np.abs(drift) > form.rounding(at.x, residual)

    def newton(over: Vector, under: Vector) -> Interior:
        """The step that changes `over` and `under` by so much, where the slopes stand still."""
        wish = weights * (drift + under - over)
        dx = inverse.solve(form.imbalance(at.x, at.u + wish))
        du = wish - weights * form.times(dx)
        return Interior(dx, over + over_rate * du, under - under_rate * du, du, -du, du)

    guess = newton(-at.over, -at.under)
    lengths = at.room(guess, inside, together)
    progress = at.moved(guess, *lengths).products() / at.products()
    aim = form.share * (min(progress, 1.0) ** 3 * at.products() / (2 * form.share.sum()))
    trust = min(TRUST * min(lengths), 1.0)  # a guess that was cut short overstates the second order
    step = newton(
        (aim - trust * guess.over * guess.above) / at.above - at.over,
        (aim - trust * guess.under * guess.below) / at.below - at.under,
    )
    return at.moved(step, *at.room(step, inside, together))


def path_following(form: Residuals, x: Vector) -> Iterator[tuple[Interior, Interior, float]]:
    """Each step's two ends, and the sum of the products after it, for as long as that is sound."""
    at = centred_start(form, x)
    for count in range(MOST_STEPS):
        before, at = at, predictor_corrector(form, at, BOLD if count < BOLD_STEPS else CAUTIOUS)
        if not 0 < (products := at.products()) < np.inf:
            return
        yield before, at, products


def tight_rows(before: Interior, after: Interior) -> Mask:
    """Tapia's indicator: the residuals that fell faster than their slopes neared a limit."""
    residual = (after.over + after.under) / (before.over + before.under)
    return residual < np.minimum(after.above, after.below) / np.minimum(before.above, before.below)


def interior_point(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    require_hessian_fits(problem.size)
    if not np.isfinite((start := problem.at(x)).value):
        yield Iterate(x, start.value)
    yield from _to_a_vertex(form := Residuals(problem), start, stop)
    if not stop.goal.is_exhaustive and form.inverse(form.share, 0 * form.ridge).weak:
        form.dense = small_design(form.rows)  # columns nearly cancel, so go again with more digits
        if form.dense is not None:
            yield from resumed(_to_a_vertex(form, form.at(x), stop))
    return STALLED


def _to_a_vertex(form: Residuals, point: Point, stop: Stopping) -> Iterates:
    problem, (x, start_value, _), certificate = form.problem, point, UNPROVEN
    # A warm start may be the vertex already, and so may a constant that most targets equal.
    if problem.weights(x).any() or 2 * np.count_nonzero(form.target != form.times(x)) < len(
        form.low
    ):
        certificate = certify(problem, point, 0.0, Slopes(form, x, form.slopes_at(x)))
        is_exact = certificate.gap <= VERTEX_GAP * form.share.sum() * form.median_residual(x)
        certificate = certificate if is_exact else UNPROVEN
    yield (best := Iterate(x, point.value, certificate))
    goal, stalls, noise = stop.goal, 0, 0.0
    # Only a vertex has exact zeros, so a loose tol does not end an L1 fit sooner.
    tol = goal.tol if problem.penalty.is_smooth else min(goal.tol, VERTEX_GAP)
    for before, at, products in path_following(form, x):
        if stalls > MOST_STALLS:
            break
        point, certificate = form.at(problem.penalty.project(at.x)), UNPROVEN
        rounding = max(kernels.sum_error * point.value, problem.resolution())
        if products <= max(tol * point.value, goal.atol, rounding):
            vertex = form.at(problem.representable(form.vertex(at.x, tight_rows(before, at))))
            is_lower = vertex.value <= point.value + rounding
            point = vertex if is_lower else point
            # F may be mostly an outlier's, so the other rows are judged by their own size.
            bulk = min(point.value, form.share.sum() * (median := form.median_residual(point.x)))
            if median == np.inf and point.value <= VERTEX_GAP * start_value:
                noise = max(noise, point.value)  # every residual is rounding
            stalls += products <= max(kernels.sum_error * bulk, rounding * (bulk == point.value))
            if is_lower or stalls or problem.penalty.is_smooth:
                allowed = max(stop.allowed(point.value), noise)
                found = certify(problem, point, allowed, Slopes(form, at.x, at.u))
                if found.gap <= max(best.certificate.gap, allowed):
                    best = Iterate(point.x, point.value, found)
                if stalls or products <= max(tol * bulk, goal.atol) or stop.remaining == 1:
                    certificate = found
        yield Iterate(point.x, point.value, certificate._replace(noise=noise))
    yield Iterate(best.x, best.value, best.certificate._replace(noise=noise), NO_STEPS)
    return STALLED


def then_newton(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    """For a rounded corner that few rows lie in, which leaves Newton's method no curvature."""
    yield Iterate(x, value := problem.value(x))
    for _, at, products in path_following(Residuals(problem), x):
        yield Iterate(x := problem.penalty.project(at.x), value := problem.value(x))
        if products <= max(NEWTON_GAP * value, problem.resolution()):
            break
    return (yield from resumed(exact_newton(problem, x, stop, polish=stop.goal.polishes(problem))))

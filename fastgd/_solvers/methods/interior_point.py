"""The absolute loss: Mehrotra's interior-point method, and then a step onto the vertex."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._kernels import kernels
from ..._problem.base import require_hessian_fits
from ..._problem.inverse import Inverse
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector
from ..base import STALLED, Goal, Iterate, Iterates

MOST_STEPS = 500
PATIENCE = 8  # steps at rounding level before giving up
BOLD_STEPS = 30  # after these, shorter steps keep the method from cycling
VERTEX_GAP = 1e-8  # relative; from here on the kinks that hold at the minimum stand out


class Kinks:
    """F(x) = ½ Σ l2ⱼxⱼ² + Σᵢ max(lowᵢ·rᵢ, highᵢ·rᵢ), with residuals r = target − Ax.

    A has the data's rows, and then a row for each L1 term and bound, scaled like the data's. A
    bound is a slope steeper than any that the rest of F can have.
    """

    def __init__(self, problem: LinearProblem) -> None:
        sums = problem.sums
        if sums.weights is not None and not sums.weights.all():
            sums = sums.take_rows(np.flatnonzero(sums.weights))
        assert sums.y is not None
        weights = np.ones(sums.n_rows) if sums.weights is None else sums.weights
        self.problem, self.n_rows, self.sums = problem, sums.n_rows, sums.squares(weights)
        squares = self.sums.moments(np.zeros(problem.size))[1]
        if not (np.isfinite(squares).all() and squares.all()):
            problem.check_values(flat=True)
        self.scale = scale = np.sqrt(np.where(squares > 0, squares / weights.sum(), 1.0))

        zero, endless = np.zeros(problem.size), np.full(problem.size, np.inf)
        l1 = zero if problem.l1 is None else problem.l1 / scale
        lower = -endless if problem.lower is None else problem.lower * scale
        upper = endless if problem.upper is None else problem.upper * scale
        pull = problem.l2 * np.abs(problem.clip(zero)) / scale
        wall = 2 * (weights.sum() + l1 + pull)
        present = np.concatenate([l1 > 0, np.isfinite(lower), np.isfinite(upper)])
        self.entries = np.tile(np.arange(problem.size), 3)[present]
        self.corners = np.concatenate([zero, *(b for b in problem.terms[1:] if b is not None)])
        self.corners = self.corners[np.flatnonzero(present)]

        def stack(of_rows: Vector, *of_entries: Vector) -> Vector:
            return np.concatenate([of_rows, np.concatenate(of_entries)[present]])

        self.target = stack(
            sums.y - (0 if sums.offset is None else sums.offset), zero, lower, upper
        )
        self.low, self.high = stack(-weights, -l1, zero, -wall), stack(weights, l1, wall, zero)
        self.slack = np.minimum(self.high, -self.low)  # zero for a bound
        # Each row's share of the gap. A weight then acts exactly as repeated rows do.
        self.share = np.concatenate([weights, np.full(len(self.entries), weights.mean())])

    def times(self, x: Vector) -> Vector:
        return np.concatenate([self.sums.predict(x)[:, 0], (self.scale * x)[self.entries]])

    def transposed(self, u: Vector) -> Vector:
        by_entry = np.bincount(self.entries, u[self.n_rows :], self.problem.size)
        return self.sums.transposed_product(u[: self.n_rows]) + self.scale * by_entry

    def inverse(self, weights: Vector, l2: Vector) -> Inverse:
        """Of Aᵀ diag(weights) A + diag(l2)."""
        size, rows = self.problem.size, self.sums.squares(weights[: self.n_rows])
        extra = l2 + self.scale**2 * np.bincount(self.entries, weights[self.n_rows :], size)
        return Inverse.of(rows, np.zeros(size), extra, None, self.problem.shift)

    def drift(self, x: Vector, residual: Vector) -> Vector:
        """What an updated residual lacks of the true one, where that is more than rounding."""
        drift, noise = (
            self.target - self.times(x) - residual,
            np.abs(self.target) + np.abs(residual),
        )
        noise[: self.n_rows] += kernels.dot(self.scale, np.abs(x))
        return drift * (np.abs(drift) > 2e-15 * noise)

    def imbalance(self, x: Vector, u: Vector) -> Vector:
        """Zero where the slopes u balance the L2 term."""
        return self.transposed(u) - self.problem.l2 * x

    def lower_bound(self, x: Vector, u: Vector) -> float:
        """The dual's value, once the slopes u are balanced and shrunk into their ranges."""
        l2, typical = self.problem.l2, self.typical_residual(x)
        u = np.clip(u, self.low, self.high)
        give = np.where(self.slack > 0, self.slack, np.abs(u))
        inverse = self.inverse(give, typical * l2)
        self.problem.suspect |= inverse.nullity > 0
        terms = self.scale * self.share.sum() + l2 * np.abs(x)
        terms += self.scale * np.bincount(self.entries, np.abs(u[self.n_rows :]), len(x))
        if self.problem.shift is not None:  # X was rounded before it lost its shift
            terms[1:] += 1e-2 * np.abs(self.problem.shift) * self.share.sum()
        for _ in range(2):
            step = inverse.solve(self.imbalance(x, u))
            x, u = x + typical * step, u - give * self.times(step)
            u = np.where(self.slack > 0, u, np.clip(u, self.low, self.high))
        if not (np.abs(self.imbalance(x, u)) <= 1e-13 * terms).all():
            return 0.0
        excess = (np.abs(u) / self.slack).max(where=self.slack > 0, initial=1.0)
        value = kernels.dot(u, self.target - self.times(x)) + kernels.dot(l2 * x, x) / 2
        return max(value / excess, 0.0)

    def typical_residual(self, x: Vector) -> float:
        return self.problem.at(self.problem.clip(x)).value / float(self.share.sum())

    def vertex(self, x: Vector, tight: Mask) -> Vector:
        """A point near x at which the `tight` residuals are zero."""
        held = tight[self.n_rows :]
        x, stiffness = x.copy(), np.zeros(len(x))
        stiffness[self.entries[held]] = (
            1e30 * self.share.sum() * self.scale[self.entries[held]] ** 2
        )
        weights = self.share * tight
        inverse = self.inverse(weights, stiffness)
        for _ in range(2):
            x[self.entries[held]] = self.corners[held]
            x += inverse.solve(self.transposed(weights * (self.target - self.times(x))))
        x[self.entries[held]] = self.corners[held]
        return self.problem.clip(x)

    def slopes_at(self, x: Vector) -> Vector:
        """The slopes that prove x to be the minimum, if it is one and a plain vertex."""
        residual = self.target - self.times(x)
        tight = np.abs(residual) <= 1e-9 * self.typical_residual(x)
        u = np.where(tight, 0.0, np.where(residual > 0, self.high, self.low))
        weights = (self.high - self.low) * tight
        step = self.inverse(weights, np.zeros(len(x))).solve(self.imbalance(x, u))
        return np.clip(u - weights * self.times(step), self.low, self.high)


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


def centred_start(kinks: Kinks, x: Vector) -> Interior:
    """A point near x where every product is its row's share of F."""
    problem, typical = kinks.problem, kinks.typical_residual(x)
    if problem.lower is not None and problem.upper is not None:
        margin = np.minimum(typical / kinks.scale / len(x), (problem.upper - problem.lower) / 2)
        x = np.clip(x, problem.lower + margin, problem.upper - margin)
    product, residual = kinks.typical_residual(x) * kinks.share, kinks.target - kinks.times(x)
    least, size = product / (kinks.high - kinks.low), np.abs(residual)
    lesser = least + 2 * least * (least / (np.hypot(2 * least, size) + size))
    over, under = lesser + np.maximum(residual, 0), lesser + np.maximum(-residual, 0)
    above, below = product / over, product / under
    u = np.where(residual > 0, kinks.high - above, kinks.low + below)
    return Interior(x, over, under, u, above, below)


def predictor_corrector(kinks: Kinks, at: Interior, inside: float) -> Interior:
    l2, together = kinks.problem.l2, bool(kinks.problem.l2.any())
    over_rate, under_rate = at.over / at.above, at.under / at.below
    weights = 1 / (over_rate + under_rate)
    inverse, drift = kinks.inverse(weights, l2), kinks.drift(at.x, at.over - at.under)

    def newton(over: Vector, under: Vector) -> Interior:
        """The step that changes `over` and `under` by so much, where the slopes stand still."""
        wish = weights * (drift + under - over)
        dx = inverse.solve(kinks.imbalance(at.x, at.u + wish))
        du = wish - weights * kinks.times(dx)
        return Interior(dx, over + over_rate * du, under - under_rate * du, du, -du, du)

    guess = newton(-at.over, -at.under)
    lengths = at.room(guess, inside, together)
    progress = at.moved(guess, *lengths).products() / at.products()
    aim = kinks.share * (min(progress, 1.0) ** 3 * at.products() / (2 * kinks.share.sum()))
    trust = min(10 * min(lengths), 1.0)  # a guess that was cut short overstates the second order
    step = newton(
        (aim - trust * guess.over * guess.above) / at.above - at.over,
        (aim - trust * guess.under * guess.below) / at.below - at.under,
    )
    return at.moved(step, *at.room(step, inside, together))


def tight_rows(before: Interior, after: Interior) -> Mask:
    """Tapia's indicator: the residuals that fell faster than their slopes neared a limit."""
    residual = (after.over + after.under) / (before.over + before.under)
    return residual < np.minimum(after.above, after.below) / np.minimum(before.above, before.below)


def least_absolute(problem: LinearProblem, x: Vector, goal: Goal) -> Iterates:
    require_hessian_fits(problem.size)
    start = problem.at(x)
    if not np.isfinite(start.value):
        yield Iterate(x, start.value)
    kinks, bound = Kinks(problem), 0.0
    if problem.weights(x).any() and start.value > 0:
        bound = kinks.lower_bound(x, kinks.slopes_at(x))
    yield Iterate(x, start.value, max(start.value - bound, 0.0))
    at, stalls = centred_start(kinks, x), 0
    # Only a vertex has exact zeros, so a loose tol does not end an L1 fit sooner.
    exact = replace(goal, tol=min(goal.tol, VERTEX_GAP)) if problem.has_kinks else goal
    for count in range(MOST_STEPS):
        before, at = at, predictor_corrector(kinks, at, 0.999 if count < BOLD_STEPS else 0.8)
        if stalls > PATIENCE or not 0 < at.products() < np.inf:
            break
        point, gap = problem.at(problem.clip(at.x)), np.inf
        rounding = max(1e-15 * point.value, problem.resolution())
        stalls += at.products() <= rounding
        if at.products() <= max(exact.allowed(point.value), rounding):
            bound = max(bound, kinks.lower_bound(at.x, at.u))
            vertex = problem.at(kinks.vertex(at.x, tight_rows(before, at)))
            if vertex.value <= point.value + rounding:
                point, gap = vertex, max(vertex.value - bound, 0.0)
            elif stalls or not problem.has_kinks:
                gap = max(point.value - bound, 0.0)
            if point.value <= 1e-15 * kinks.share.sum() * kernels.dot(kinks.scale, np.abs(point.x)):
                gap = 0.0  # a perfect fit, to the rounding of its scores
        yield Iterate(point.x, point.value, gap)
    return STALLED

"""The duality gap of a piecewise-linear loss, from a slope for each residual."""

from typing import NamedTuple

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point
from ..._problem.linear import LinearProblem
from ..._problem.piecewise import Residuals
from ..._types import EPSILON, Vector
from .base import Certificate
from .measured import weakest_columns

BALANCED = 1e-13  # of its terms: an imbalance that two corrections leave only by rounding
NEAR = 1e-4  # of F: a smaller gap may be due to slopes that were corrected out of their ranges
LEAST_ROOM = 1e-8  # of its range, for a slope at a limit


class Slopes(NamedTuple):
    """A guess u at the dual variables, which about balances the ridge term at x."""

    residuals: Residuals
    x: Vector
    u: Vector


def from_slopes(
    problem: LinearProblem, point: Point, allowed: float, evidence: Slopes
) -> Certificate:
    """All slopes share the correction. If that is not enough, those with the most room take it."""
    form, x, u = evidence
    u = np.clip(u, form.low, form.high)
    first, nullity = _balanced(problem, point, Slopes(form, x, u), form.slack)
    if not 0 < allowed < first.gap < NEAR * point.value:
        return first
    room = np.minimum(u - form.low, form.high - u) + LEAST_ROOM * form.slack
    second, lost = _balanced(problem, point, Slopes(form, x, u), room)
    is_better = lost <= nullity and second.gap < first.gap
    return first._replace(gap=second.gap, duals=second.duals) if is_better else first


def _balanced(
    problem: LinearProblem, point: Point, evidence: Slopes, room: Vector
) -> tuple[Certificate, int]:
    """Corrects each slope in proportion to its `room`, and then shrinks all into their ranges.

    Also counts the directions that the correction took to be null.
    """
    form, x, u = evidence
    typical, total = form.mean_residual(x), form.share.sum()
    room = np.where(form.slack > 0, room, np.abs(u))
    inverse = form.inverse(room, typical * form.ridge)
    for _ in range(2):
        step = inverse.solve(form.imbalance(x, u))
        x, u = x + typical * step, u - room * form.times(step)
        u = np.where(form.slack > 0, u, np.clip(u, form.low, form.high))
    terms = form.scale * (total + np.bincount(form.entries, np.abs(u[form.n_rows :]), len(x)))
    errors = BALANCED * (terms + form.ridge * np.abs(x))
    if problem.shift is not None:  # X was rounded before it lost its shift
        errors[1:] += 4 * EPSILON * np.abs(problem.shift) * total
    gap, duals = np.inf, None
    if (np.abs(form.imbalance(x, u)) <= errors).all():
        excess = (u / np.where(u > 0, form.high, form.low)).max(where=form.slack > 0, initial=1.0)
        dual = kernels.dot(u, form.target - form.times(x)) + kernels.dot(form.ridge * x, x) / 2
        stored = problem.from_user(problem.to_user(point.x))  # with the intercept's rounding
        value = point.value if stored is point.x else max(point.value, form.at(stored).value)
        # The scores' rounding errors are independent, so they add in quadrature.
        rounding = EPSILON * kernels.dot(form.scale, np.abs(x)) * np.sqrt(kernels.dot(u, u))
        rounding *= bool(inverse.weak) and form.dense is None
        gap = max(value - max(dual / excess, 0.0), 0.0) + rounding
        duals = -u[: form.n_rows] / excess
    columns, nullity = weakest_columns(problem, inverse, point.x), inverse.nullity
    return Certificate(gap, gap, is_degenerate=nullity > 0, columns=columns, duals=duals), nullity

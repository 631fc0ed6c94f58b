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


class Slopes(NamedTuple):
    """A guess u at the dual variables, which about balances the ridge term at x."""

    residuals: Residuals
    x: Vector
    u: Vector


def from_slopes(problem: LinearProblem, point: Point, evidence: Slopes) -> Certificate:
    """Balances the slopes, and then shrinks them into their ranges."""
    form, x, u = evidence
    u, typical, total = np.clip(u, form.low, form.high), form.mean_residual(x), form.share.sum()
    room = np.where(form.slack > 0, form.slack, np.abs(u))
    inverse = form.inverse(room, typical * form.ridge)
    for _ in range(2):
        step = inverse.solve(form.imbalance(x, u))
        x, u = x + typical * step, u - room * form.times(step)
        u = np.where(form.slack > 0, u, np.clip(u, form.low, form.high))
    terms = form.scale * (total + np.bincount(form.entries, np.abs(u[form.n_rows :]), len(x)))
    errors = BALANCED * (terms + form.ridge * np.abs(x))
    if problem.shift is not None:  # X was rounded before it lost its shift
        errors[1:] += 4 * EPSILON * np.abs(problem.shift) * total
    gap = np.inf
    if (np.abs(form.imbalance(x, u)) <= errors).all():
        excess = (u / np.where(u > 0, form.high, form.low)).max(where=form.slack > 0, initial=1.0)
        dual = kernels.dot(u, form.target - form.times(x)) + kernels.dot(form.ridge * x, x) / 2
        stored = problem.from_user(problem.to_user(point.x))  # with the intercept's rounding
        value = point.value if stored is point.x else max(point.value, problem.value(stored))
        # The scores' rounding errors are independent, so they add in quadrature.
        rounding = EPSILON * kernels.dot(form.scale, np.abs(x)) * np.sqrt(kernels.dot(u, u))
        gap = max(value - max(dual / excess, 0.0), 0.0) + rounding * bool(inverse.weak)
    columns = weakest_columns(problem, inverse, point.x)
    return Certificate(gap, gap, is_degenerate=inverse.nullity > 0, columns=columns)

"""The negative binomial's theta, by maximum likelihood."""

import math
from dataclasses import replace
from functools import cache, partial

from scipy.optimize import brentq

from .._backends.base import Backend
from .._backends.rows import RowsBackend
from .._losses import NegativeBinomial, Poisson
from .._types import Vector

LEAST, MOST = 1e-8, 1e7  # beyond the second, the likelihood's slope is rounding
FIRST_STEP, ACCURACY = 0.02, 1e-11  # in log theta


def theta_of(backend: Backend) -> float:
    return getattr(backend.loss, "theta", math.inf)


def with_theta(backend: Backend, theta: float) -> Backend:
    """An infinite one is the Poisson loss."""
    loss = Poisson() if theta == math.inf else NegativeBinomial(theta)
    return backend.map(partial(replace, loss=loss), loss=loss)


def best_theta(backend: Backend, x: Vector) -> float:
    """For the means at x. It is infinite if y varies no more than a Poisson count does."""
    if backend.total("theta", partial(_excess_variance, x)) <= 0:
        return math.inf

    @cache
    def slope(log_theta: float) -> float:
        return backend.total("theta", partial(_slope, x, math.exp(log_theta)))

    near, low, high = math.log(min(theta_of(backend), MOST)), math.log(LEAST), math.log(MOST)
    step = math.copysign(FIRST_STEP, slope(near))
    while (far := min(max(near + step, low), high)) != near:
        if slope(far) * step <= 0:
            return math.exp(brentq(slope, near, far, xtol=ACCURACY))
        near, step = far, 4 * step
    return math.inf if step > 0 else LEAST


def _rows(x: Vector, part: RowsBackend) -> tuple[Vector, Vector, Vector]:
    """y, its means and the weights."""
    part = part.with_weight()
    return part.targets[0], part.loss.mean(part.scores(x)[:, 0]), part.row_weights


def _excess_variance(x: Vector, part: RowsBackend) -> float:
    y, mean, weights = _rows(x, part)
    return float((weights * ((y - mean) ** 2 - y)).sum())


def _slope(x: Vector, theta: float, part: RowsBackend) -> float:
    y, mean, weights = _rows(x, part)
    return float((weights * NegativeBinomial(theta).theta_slopes(y, mean)).sum())

"""Parameters of a loss that are fitted in turn with the weights: theta, and Huber's delta."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq

from .._backends.base import Backend
from .._backends.rows import RowsBackend, with_rows
from .._losses import Huber, Loss, NegativeBinomial, Poisson
from .._types import Vector
from .._warnings import Finding

LEAST, MOST = 1e-8, 1e7  # of theta; beyond the second, the likelihood's slope is rounding
FIRST_STEP, ACCURACY, NEAR = 0.02, 1e-11, 1e-3  # in log theta
RIVALS = (*np.logspace(-2, 4, 7), math.inf)  # thetas, to which a local maximum is compared
EFFICIENT, NORMAL_MEDIAN = 1.345, 0.6745  # 95% efficiency; the median of |z|
LEAST_DELTA = 1e-7  # of y's own, where most rows are fitted exactly
BINS = 2**16


class Estimated(ABC):
    name: ClassVar[str]
    is_scale = False  # of the residuals: its rounds may creep, or swing to and fro

    @abstractmethod
    def loss(self, value: float) -> Loss: ...

    @abstractmethod
    def best(self, backend: Backend, x: Vector, first: float | None = None) -> float:
        """For the scores at x. `first` is the value for the model with no columns."""

    def of(self, backend: Backend) -> float:
        return getattr(backend.loss, self.name, math.inf)

    def at(self, backend: Backend, value: float) -> Backend:
        loss = self.loss(value)
        return backend.map(partial(replace, loss=loss), loss=loss)

    def findings(self, value: float) -> list[Finding]:
        return []

    def on_penalty(self, backend: Backend) -> float:
        """What alpha is multiplied by, at the back end's value."""
        return 1.0


class Theta(Estimated):
    """The negative binomial's, by maximum likelihood. An infinite one is the Poisson loss."""

    name = "theta"

    def loss(self, value: float) -> Loss:
        return Poisson() if value == math.inf else NegativeBinomial(value)

    def best(self, backend: Backend, x: Vector, first: float | None = None) -> float:
        """The likelihood may have several maxima, as where a large count is fitted exactly."""
        theta = _nearest_maximum(backend, x, current := self.of(backend))
        if theta < math.inf and not math.isclose(theta, current, rel_tol=NEAR):
            return theta
        losses = [self.loss(value) for value in (theta, *RIVALS)]
        own, *rivals = backend.total("theta", partial(_likelihoods, x, losses))
        is_beaten = max(rivals) > own + NEAR
        return _nearest_maximum(backend, x, RIVALS[np.argmax(rivals)]) if is_beaten else theta

    def restricted(self, backend: Backend, x: Vector, tilt: float) -> float:
        """By REML, whose log determinant has the slope `tilt` in log theta. That fades as a row's
        curvature nears Poisson's.
        """
        theta, typical = (
            self.of(backend),
            np.average(backend.targets[0], weights=backend.targets[1]),
        )
        return _nearest_maximum(
            backend, x, theta, lambda at: tilt * (typical + theta) / (typical + at)
        )

    def findings(self, value: float) -> list[Finding]:
        told = (
            "y varies no more than a Poisson count does, so theta_ is infinite, and the fit is "
            "that of family='poisson'."
        )
        return [Finding(told)] * (value == math.inf)


def _nearest_maximum(
    backend: Backend, x: Vector, theta: float, tilt: Callable[[float], float] | None = None
) -> float:
    @cache
    def slope(log_theta: float) -> float:
        own = backend.total("theta", partial(_slope, x, at := math.exp(log_theta)))
        return own if tilt is None else own - tilt(at) / at

    if theta == math.inf and backend.total("theta", partial(_excess_variance, x)) <= 0:
        return math.inf
    near, low, high = math.log(min(theta, MOST)), math.log(LEAST), math.log(MOST)
    step = math.copysign(FIRST_STEP, slope(near))
    while (far := min(max(near + step, low), high)) != near:
        if slope(far) * step <= 0:
            theta = math.exp(brentq(slope, near, far, xtol=ACCURACY))
            is_rounding = (
                theta > RIVALS[-2] and backend.total("theta", partial(_excess_variance, x)) <= 0
            )
            return math.inf if is_rounding else theta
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


def _likelihoods(x: Vector, losses: list[Loss], part: RowsBackend) -> Vector:
    counts, places = np.unique(part.targets[0], return_inverse=True)
    weights = np.bincount(places, part.weights)
    values = [replace(part, loss=loss).values(x)[0] for loss in losses]
    return np.array([weights @ loss.log_density(counts) for loss in losses]) - values


class Delta(Estimated):
    """Huber's: 1.345 robust standard deviations of the residuals, as in R's `MASS::rlm`."""

    name, is_scale = "delta", True

    def loss(self, value: float) -> Loss:
        return Huber(value)

    def best(self, backend: Backend, x: Vector, first: float | None = None) -> float:
        delta = EFFICIENT / NORMAL_MEDIAN * _median_size(backend, x)
        if first is not None:
            return max(delta, LEAST_DELTA * first)
        return (
            delta or backend.total("scale", partial(_total_size, x)) / backend.total_weight or 1.0
        )


class JointScale(Delta):
    """delta is epsilon times the scale s that minimises Σ weight·s + 2·(loss + s·penalty) / s.
    That is convex in s and the weights together (Owen, 2007).
    """

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    def on_penalty(self, backend: Backend) -> float:
        return self.of(backend) / self.epsilon

    def best(self, backend: Backend, x: Vector, first: float | None = None) -> float:
        """The mean of min(|residual| / s, epsilon)² is then 1. Taking any other rows for the
        outliers would give a larger s.
        """
        sizes, weights = _sizes(x, with_rows(backend, "A joint scale"))
        sizes, weights = sizes[order := np.argsort(sizes)], weights[order]
        inside = weights.cumsum()
        room = inside[-1] - self.epsilon**2 * (inside[-1] - inside)
        squares = (weights * sizes**2).cumsum()[room > 0] / room[room > 0]
        delta = self.epsilon * math.sqrt(squares.min())
        if first is not None:
            return max(delta, LEAST_DELTA * first)
        return self.epsilon * math.sqrt(squares[-1]) or 1.0


def _sizes(x: Vector, part: RowsBackend) -> tuple[Vector, Vector]:
    y, mean, weights = _rows(x, part)
    return np.abs(y - mean), weights


def _total_size(x: Vector, part: RowsBackend) -> float:
    return float(np.dot(*_sizes(x, part)))


def _median_size(backend: Backend, x: Vector) -> float:
    """Of the residuals. Partitions first count them by their leading bits, and send only a few."""
    low, high, below, half = 0, BINS, 0.0, backend.total_weight / 2
    if backend.is_partitioned:
        ends = backend.total("scale", partial(_count_sizes, x)).cumsum()
        low, high = np.searchsorted(ends, half * np.array([1 - 1e-9, 1 + 1e-9])).tolist()
        below = ends[low - 1] * (low > 0)
    sizes, weights = np.hstack(backend.total("scale", partial(_sizes_between, x, low, high)))
    if (weights == weights[0]).all() and not backend.is_partitioned:
        return float(np.median(sizes))
    ends = below + weights[order := np.argsort(sizes)].cumsum()
    return float(
        sizes[order[np.searchsorted(ends[:-1], half * np.array([1 - 1e-12, 1 + 1e-12]))]].mean()
    )


def _bins(sizes: Vector) -> np.ndarray:
    return sizes.view(np.int64) >> 47


def _count_sizes(x: Vector, part: RowsBackend) -> np.ndarray:
    sizes, weights = _sizes(x, part)
    return np.bincount(_bins(sizes), weights, BINS)


def _sizes_between(x: Vector, low: int, high: int, part: RowsBackend) -> list[np.ndarray]:
    sizes, weights = _sizes(x, part)
    return [np.array([sizes, weights])[:, (low <= _bins(sizes)) & (_bins(sizes) <= high)]]

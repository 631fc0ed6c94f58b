"""Half the deviance of a count whose mean is μ = eᶻ, and whose variance is μ + μ²/theta."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._types import Vector
from .base import mean, special
from .poisson import Poisson
from .terms import Tensor, Terms, at_least, at_most, below_floor, exp_floored, log_of_ratio


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    theta: float = 1.0

    name = "negative_binomial"
    is_canonical = False

    def __post_init__(self) -> None:
        _checks.number("theta", self.theta, 1e-12, 1e100)

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.NegativeBinomial(self.theta)

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return 1 / (1 / (mean(y, weights) or 1.0) + 1 / self.theta)

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        factors = self.theta / (y + self.theta)
        return super().resolution(y, factors if weights is None else factors * weights)

    def cumulative(self, y: np.ndarray, mean: np.ndarray, dispersion: float) -> np.ndarray:
        return special().betainc(self.theta, np.floor(y) + 1, self.theta / (self.theta + mean))

    def variance(self, mean: Vector) -> Vector:
        return mean + mean**2 / self.theta

    def log_density(self, y: Vector) -> Vector:
        theta, share = self.theta, y / (y + self.theta)
        choices = -special().betaln(y + 1, theta) - np.log(y + theta)
        return choices + special().xlogy(y, share) - theta * np.log1p(y / theta)

    def theta_slopes(self, y: Vector, mean: Vector) -> Vector:
        """The derivative in theta of each row's log-likelihood."""
        theta, digamma = self.theta, special().digamma
        of_mean = (mean - y) / (theta + mean) - np.log1p(mean / theta)
        return digamma(y + theta) - digamma(theta) + of_mean

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        theta, mean = float(self.theta), exp_floored(xp, at_most(xp, z, 600.0))
        share, expected = theta / (mean + theta), mean / (mean + theta) * (y + theta)
        slope = share * (mean - y)
        # Beyond the exponential's limits the loss is straight.
        of_y = log_of_ratio(xp, y, expected, -slope) + below_floor(xp, z)
        of_theta = log_of_ratio(xp, mean + theta, y + theta, mean - y) + at_least(xp, z - 600, 0.0)
        value = at_least(xp, y * of_y + theta * of_theta, 0.0)
        return Terms(value, slope, at_least(xp, share * expected, 1e-140))

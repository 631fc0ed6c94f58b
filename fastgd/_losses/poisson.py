"""Half the deviance y·log(y / μ) − (y − μ) of a count or rate y with the mean μ = eᶻ."""

from typing import Any, ClassVar

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, LARGEST, Mask, Vector
from .base import Loss, mean, refuse_targets, special
from .terms import Tensor, Terms, at_least, below_floor, exp_floored, log_of_ratio


class Poisson(Loss):
    name = "poisson"
    has_likelihood = True
    ratio: ClassVar[str | None] = "rate_ratio"

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Poisson(outputs)

    def check_targets(self, y: Vector) -> int:
        rule = f"lie in [0, {LARGEST:g}] for the {self.title.removesuffix(' regression')} loss"
        refuse_targets(y, (y < 0) | (y > LARGEST), rule)
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        return np.log([mean(y, weights) or EPSILON])

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return mean(y, weights) or 1.0

    def recession(self, y: Vector, outputs: int) -> tuple[Mask, Mask]:
        return y[:, None] == 0, np.zeros((len(y), 1), bool)

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        """A score that is off by δ costs y·δ²/2."""
        errors = 4 * EPSILON * (1 + np.abs(np.log(np.where(y > 0, y, 1))))
        return kernels.dot(y if weights is None else weights * y, errors**2) / 2

    def mean(self, scores: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(scores)

    def mean_slope(self, scores: np.ndarray) -> np.ndarray:
        return self.mean(scores)

    def cumulative(self, y: np.ndarray, mean: np.ndarray, dispersion: float) -> np.ndarray:
        if dispersion != 1:
            raise ValueError("A quasi-likelihood has no prediction intervals. Use 'confidence'.")
        return special().gammaincc(np.floor(y) + 1, mean)

    def variance(self, mean: Vector) -> Vector:
        return mean

    def log_density(self, y: Vector) -> Vector:
        return special().xlogy(y, y) - y - special().gammaln(y + 1)

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        mean = exp_floored(xp, z)
        log_ratio = log_of_ratio(xp, y, mean, y - mean) + below_floor(xp, z)
        return Terms(at_least(xp, y * log_ratio - (y - mean), 0.0), mean - y, mean)

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return 1.0

"""Half the deviance of a y whose mean is μ = eᶻ, and whose variance is a multiple of μᵖ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._types import SMALLEST, Vector
from .base import Loss, mean, refuse_targets, special
from .poisson import Poisson
from .terms import Tensor, Terms, exp_floored, exp_remainder


@dataclass(frozen=True)
class Tweedie(Poisson):
    power: float = 1.5

    name = "tweedie"
    has_dispersion, is_canonical = True, False

    def __post_init__(self) -> None:
        _checks.number("power", self.power, 1, 2)

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Poisson() if self.power == 1 else kernels.Tweedie(self.power)

    def check_targets(self, y: Vector) -> int:
        is_tiny = (y < SMALLEST) & ((y > 0) | (self.power == 2))
        rule = "be positive" if self.power == 2 else "be zero or positive"
        refuse_targets(y, is_tiny, f"{rule}, from {SMALLEST:g}, for the {self.name} loss")
        return super().check_targets(y)

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return (mean(y, weights) or 1.0) ** (2 - self.power)

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        factors = np.where(y > 0, y, 1) ** (1 - self.power)
        return super().resolution(y, factors if weights is None else factors * weights)

    def cumulative(self, y: np.ndarray, mean: np.ndarray, dispersion: float) -> np.ndarray:
        if self.power < 2:
            return Loss.cumulative(self, y, mean, dispersion)
        return special().gammainc(1 / dispersion, y / mean / dispersion)

    def variance(self, mean: Vector) -> Vector:
        return mean**self.power

    def log_likelihood(self, value: float, n_obs: float) -> float:
        """Its density has no closed form."""
        return np.nan

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        if self.power == 1:
            return super().terms(xp, y, z)
        a, b, log_y = 2.0 - self.power, self.power - 1.0, xp.log(xp.where(y == 0, 1.0, y))
        t = z - log_y
        falling = exp_floored(xp, -b * t)
        below = exp_remainder(xp, -b * t, falling)
        if a == 0:
            return Terms(below, 1 - falling, falling)
        rising, size = exp_floored(xp, a * t), exp_floored(xp, a * log_y)
        above = exp_remainder(xp, a * t, rising)
        return Terms(
            xp.where(y == 0, rising / a, size * (above / a + below / b)),
            xp.where(y == 0, rising, size * (rising - falling)),
            size * (a * rising + xp.where(y == 0, 0.0, b * falling)),
        )

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return max(2.0 - self.power, self.power - 1.0)

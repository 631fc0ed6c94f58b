"""r²/2 up to |r| = delta, and then delta·(|r| − delta/2), with r = y − z."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._types import EPSILON, Vector
from .clipped_square import ClippedSquare
from .terms import Tensor


@dataclass(frozen=True)
class Huber(ClippedSquare):
    delta: float = 1.35

    name, straight = "huber", 1e-18
    has_bounded_slope = depends_on_residual = True

    def __post_init__(self) -> None:
        _checks.positive("delta", self.delta)

    @property
    def outer_slopes(self) -> tuple[float, float]:
        return -float(self.delta), float(self.delta)

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Huber(self.delta)

    def check_targets(self, y: Vector) -> int:
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        """It lies within delta of the median."""
        from scipy.optimize import brentq

        def slope(z: float) -> float:
            return float(np.average(np.clip(z - y, -self.delta, self.delta), weights=weights))

        median = np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
        low, high = max(median - self.delta, y.min()), min(median + self.delta, y.max())
        if not slope(low) < 0 < slope(high):
            return np.array([median])
        return np.array([brentq(slope, low, high, xtol=1e-13 * (high - low), disp=False)])

    def recession(self, y: Vector, outputs: int) -> None:
        return None

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        errors = 4 * EPSILON * np.abs(y)
        slopes = np.minimum(errors, self.delta)
        return kernels.dot(errors, slopes if weights is None else weights * slopes) / 2

    def residual(self, xp: Any, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return z - y, *self.outer_slopes

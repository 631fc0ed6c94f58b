"""What the losses max(low·r, high·r) of a residual r = y − z share. They have no curvature,
so those who use `typical_curvature` bring in the size of the residuals themselves.
"""

from abc import abstractmethod

import numpy as np

from .._types import EPSILON, Vector
from .base import Loss


class PiecewiseLinear(Loss):
    depends_on_residual = starts_at_zero = True

    @property
    @abstractmethod
    def slopes(self) -> tuple[float, float]: ...

    def check_targets(self, y: Vector) -> int:
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        low, high = self.slopes
        return np.quantile(y, [high / (high - low)], weights=weights, method="inverted_cdf")

    def recession(self, y: Vector, outputs: int) -> None:
        return None

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        return 4 * EPSILON * float(np.abs(y if weights is None else weights * y).sum())

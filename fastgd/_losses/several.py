"""One loss for each column of y. The models are independent, but share passes over X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Matrix, Vector
from .base import Loss
from .terms import Tensor


@dataclass(frozen=True)
class Several(Loss):
    """y is in column-major order."""

    each: Loss

    def __post_init__(self) -> None:
        for name in ("name", "is_quadratic", "has_bounded_slope", "depends_on_residual", "scorers"):
            vars(self)[name] = getattr(self.each, name)

    @property
    def slopes(self) -> tuple[float, float] | None:
        return self.each.slopes

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Several(self.each.kernel(1), outputs, False)

    def check_targets(self, y: Matrix) -> int:
        self.each.check_targets(y)
        return y.shape[1]

    def start(self, y: Matrix, weights: Vector | None, outputs: int) -> Vector:
        return np.concatenate([self.each.start(column, weights, 1) for column in _columns(y)])

    def typical_curvature(self, y: Matrix, weights: Vector | None) -> float:
        return max(self.each.typical_curvature(column, weights) for column in _columns(y))

    def recession(self, y: Matrix, outputs: int) -> None:
        """Each model is asked for itself."""
        return None

    def condense(self, y: Matrix, weights: Vector | None) -> tuple[Matrix, Vector]:
        means, totals = zip(*(Loss.condense(self, c, weights) for c in _columns(y)), strict=True)
        return np.transpose(means), totals[0]

    def resolution(self, y: Matrix, weights: Vector | None) -> float:
        return sum(self.each.resolution(column, weights) for column in _columns(y))

    def at(self, xp: Any, y: Tensor, z: Tensor) -> Any:
        return self.each.at(xp, y, z)


def _columns(y: Matrix) -> Matrix:
    return np.ascontiguousarray(y.T)

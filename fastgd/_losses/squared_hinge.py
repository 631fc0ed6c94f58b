"""max(0, 1 − t·z)², where t is 1 for y = 1, and −1 for y = 0 or −1."""

from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, Vector
from .base import mean, refuse_targets, total_weight
from .clipped_square import ClippedSquare
from .logistic import class_shares
from .terms import Tensor


class SquaredHinge(ClippedSquare):
    """With several outputs, y holds class numbers, and output k is class k against the rest."""

    name = "squared_hinge"
    starts_at_zero, factor = True, 2.0

    def kernel(self, outputs: int) -> kernels.Loss:
        each = kernels.SquaredHinge()
        return each if outputs == 1 else kernels.Several(each, outputs, True)

    def check_targets(self, y: Vector) -> int:
        refuse_targets(y, ~np.isin(y, (-1, 0, 1)), "be 1, or else 0 or −1, for the squared hinge")
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        shares = (
            [mean(np.maximum(y, 0), weights)] if outputs == 1 else class_shares(y, weights, outputs)
        )
        return 2 * np.asarray(shares) - 1

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return 2.0

    def recession(self, y: Vector, outputs: int) -> None:
        return None

    def condense(self, y: Vector, weights: Vector | None) -> tuple[Vector, Vector]:
        return np.array([0.0, 1.0]), np.bincount(y > 0, weights, 2).astype(float)

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        return (16 * EPSILON) ** 2 * total_weight(y, weights)

    def residual(self, xp: Any, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        zero = xp.zeros_like(y)
        low, high = xp.where(y > 0, -np.inf, zero), xp.where(y > 0, zero, np.inf)
        return xp.where(y > 0, z - 1, z + 1), low, high

"""log Σₖ exp(zₖ) − z_y, for a class number y."""

from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Vector
from .base import refuse_targets
from .logistic import LEAST_SHARE, Logistic, class_shares
from .softmax import Softmax
from .terms import Tensor

LARGEST_CLASS = 1e6  # a larger y is no class number, and its blocks of x would exhaust memory


class Multinomial(Logistic):
    name = "multinomial"

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Multinomial(outputs)

    def check_targets(self, y: Vector) -> int:
        wrong = (y < 0) | (y != np.floor(y)) | (y > LARGEST_CLASS)
        refuse_targets(y, wrong, "hold class numbers 0, 1, 2, ... for the multinomial loss")
        return max(int(y.max()) + 1, 2)

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        logs = np.log(np.maximum(class_shares(y, weights, outputs), LEAST_SHARE))
        return logs - logs.mean()

    def condense(self, y: Vector, weights: Vector | None) -> tuple[Vector, Vector]:
        totals = np.bincount(y.astype(np.intp), weights).astype(float)
        return np.arange(len(totals), dtype=float), totals

    def least(self, y: Vector) -> Vector:
        return np.zeros_like(y)

    def reported(self, blocks: np.ndarray, bound: bool = False) -> np.ndarray:
        """Contrasts with the first class."""
        return blocks[..., 1:, :] + (1 if bound else -1) * blocks[..., :1, :]

    def at(self, xp: Any, y: Tensor, z: Tensor) -> Any:
        return Softmax(xp, y, z)

"""(y − z)² / 2."""

from typing import Any, ClassVar

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, SMALLEST, Vector
from .base import Loss, mean
from .terms import Tensor, Terms


class Squared(Loss):
    name = "squared"
    is_quadratic = depends_on_residual = starts_at_zero = has_likelihood = has_dispersion = True
    scorers: ClassVar = {"neg_mean_squared_error": -2.0}

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Squared(outputs)

    def check_targets(self, y: Vector) -> int:
        flat = y.ravel("K")
        if (
            kernels.dot(flat, flat) < len(y) * SMALLEST**2
            and 0 < (size := np.abs(y).max()) < SMALLEST
        ):
            raise ValueError(f"y has values of size {size:.0e}, too small to square. Rescale it.")
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        return np.array([mean(y, weights)])

    def recession(self, y: Vector, outputs: int) -> None:
        return None

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        return (4 * EPSILON) ** 2 * kernels.dot(y if weights is None else weights * y, y) / 2

    @property
    def title(self) -> str:
        return "Least squares"

    def log_likelihood(self, value: float, n_obs: float) -> float:
        """Of normal errors, with their variance at its own maximum."""
        return float(-n_obs / 2 * (np.log(4 * np.pi * value / n_obs) + 1))

    def log_normaliser(self, y: Vector, precision: Vector) -> Vector:
        return np.log(precision / (2 * np.pi)) / 2

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        r = z - y
        return Terms(r * r / 2, r, xp.ones_like(r))

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return 0.0

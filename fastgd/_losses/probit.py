"""−y·log p − (1 − y)·log(1 − p), with the normal distribution's p = Φ(z)."""

import numpy as np

from .._kernels import kernels
from .._types import Vector
from .base import special
from .logistic import LEAST_SHARE, Logistic


class Probit(Logistic):
    name = "probit"
    has_bounded_slope = is_canonical = False
    sure_margin, ratio = 4.0, None

    def _one_output(self) -> kernels.Loss:
        return kernels.Probit()

    def link(self, p: float) -> float:
        return float(special().ndtri(np.clip(p, LEAST_SHARE, 1 - LEAST_SHARE)))

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return 1.0  # the most that it can be

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return special().ndtr(scores)

    def mean_slope(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)

"""−y·log p − (1 − y)·log(1 − p), with the complementary log-log link: p = 1 − exp(−eᶻ)."""

import math

import numpy as np

from .._kernels import kernels
from .._types import Vector
from .logistic import LEAST_SHARE, Logistic


class Cloglog(Logistic):
    name = "cloglog"
    has_bounded_slope = starts_at_zero = is_canonical = False
    sure_margin, ratio = 2.2, None

    def _one_output(self) -> kernels.Loss:
        return kernels.Cloglog()

    def link(self, p: float) -> float:
        return math.log(-math.log1p(-min(max(p, LEAST_SHARE), 1 - LEAST_SHARE)))

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return 1.0

    def mean(self, scores: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", under="ignore"):
            return -np.expm1(-np.exp(scores))

    def mean_slope(self, scores: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(scores - np.exp(scores))

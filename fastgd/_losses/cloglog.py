"""−y·log p − (1 − y)·log(1 − p), with the complementary log-log link: p = 1 − exp(−eᶻ)."""

import math
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Vector
from .logistic import LEAST_SHARE, Logistic
from .terms import Tensor, Terms, at_least, at_most, below_floor, exp_floored, exp_remainder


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

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        mean = exp_floored(xp, z)
        failures = xp.where(y == 1, 0.0, (1 - y) * mean)  # and both of its derivatives
        mean = at_most(xp, mean, 300.0)
        q = xp.exp(-mean)
        excess = exp_remainder(xp, -mean, q)  # μ − p
        p = xp.where(mean < 0.5, mean - excess, 1 - q)
        value, slope = y * (xp.log1p(q / p) + below_floor(xp, z)), y * mean * q / p
        return Terms(failures + value, failures - slope, failures + slope * (excess / p))

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return at_least(xp, -1.5 * xp.log(curvature), 0.0) + 2

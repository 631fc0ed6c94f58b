"""−y·log p − (1 − y)·log(1 − p), with the normal distribution's p = Φ(z)."""

import math
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Vector
from .base import special
from .logistic import LEAST_SHARE, Logistic
from .terms import Tensor, Terms, at_least, exp_floored

MILLS_SERIES = kernels.mills_series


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

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        a, series = xp.abs(z), xp.asarray(MILLS_SERIES, dtype=z.dtype, device=z.device)
        ratio = mills_ratio(xp, a, series)
        surprise = (a * a + math.log(2 * math.pi)) / 2  # −log φ(a)
        density = exp_floored(xp, -surprise)
        # The shares of the outcome that the score favours and of the other, and their slopes.
        likely, other = xp.where(z < 0, 1 - y, y), xp.where(z < 0, y, 1 - y)
        gentle, steep = density / (1 - density * ratio), 1 / ratio
        value = xp.where(other == 0, 0.0, other * (surprise - xp.log(ratio)))
        slope, bend = other * steep - likely * gentle, xp.where(a < 1e4, steep * (steep - a), 1.0)
        return Terms(
            value + likely * xp.log1p(gentle * ratio),
            xp.where(z < 0, -slope, slope),
            likely * gentle * (gentle + a) + other * bend,
        )

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return xp.sqrt(at_least(xp, -2 * xp.log(curvature), 0.0)) + 1


def mills_ratio(xp: Any, a: Tensor, series: Tensor) -> Tensor:
    """Φ(−a) / φ(a) for a ≥ 0. The terms of `MILLS_SERIES` are all taken at once, as
    Tₖ(t) = cos(k·arccos t).
    """
    orders = xp.arange(series.shape[0], dtype=a.dtype, device=a.device)
    return xp.cos(xp.acos(1 - 8 / (a + 4))[..., None] * orders) @ series / (1 + a)

"""log(1 + eᶻ) − y·z, for a share y of successes."""

import math
from typing import Any, ClassVar

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, Mask, Vector
from .base import Loss, mean, refuse_targets, special, total_weight
from .terms import Tensor, Terms, exp_floored

LEAST_SHARE = 1e-12  # stands in for that of a class with no rows, so that the start is finite


class Logistic(Loss):
    """With several outputs, y holds class numbers, and output k is class k against the rest."""

    name = "logistic"
    has_bounded_slope = starts_at_zero = has_likelihood = True
    ratio: ClassVar[str | None] = "odds_ratio"
    scorers: ClassVar = {"neg_log_loss": -1.0}

    def kernel(self, outputs: int) -> kernels.Loss:
        each = self._one_output()
        return each if outputs == 1 else kernels.Several(each, outputs, True)

    def _one_output(self) -> kernels.Loss:
        return kernels.Logistic()

    def link(self, p: float) -> float:
        return math.log(max(p, LEAST_SHARE) / max(1 - p, LEAST_SHARE))

    def check_targets(self, y: Vector) -> int:
        refuse_targets(y, (y < 0) | (y > 1), f"lie in [0, 1] for the {self.name} loss")
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        shares = [mean(y, weights)] if outputs == 1 else class_shares(y, weights, outputs)
        return np.array([self.link(p) for p in shares])

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        return 1 / 4  # the most that p·(1 − p) can be

    def recession(self, y: Vector, outputs: int) -> tuple[Mask, Mask] | None:
        shares = y[:, None] if outputs == 1 else y[:, None] == np.arange(outputs)
        return shares == 0, shares == 1

    def why_no_minimum(self, rows: str, columns: str | None) -> str:
        if columns is None:
            return (
                "the classes are separated. A class has no row of positive weight, so an intercept "
                "grows without bound, and the model predicts a constant. Add rows of that class"
            )
        return (
            f"the classes are separated. In {rows} a class is ruled out for certain by {columns}, "
            "so coefficients grow without bound and those returned are arbitrary. Penalise them "
            "(alpha > 0), use firth=True, or merge rare levels. Dropping the columns would bias "
            "the other coefficients, which summary gives with their errors"
        )

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        """Far below where every probability has rounded to 0 or 1."""
        return EPSILON**2 * total_weight(y, weights)

    def counts_trials(self, y: Vector) -> bool:
        return bool(((y > 0) & (y < 1)).any())

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return special().expit(scores)

    def mean_slope(self, scores: np.ndarray) -> np.ndarray:
        return special().expit(scores) * special().expit(-scores)

    def variance(self, mean: Vector) -> Vector:
        return mean * (1 - mean)

    def least(self, y: Vector) -> Vector:
        return special().entr(y) + special().entr(1 - y)

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        e = exp_floored(xp, -xp.abs(z))
        line, lesser = xp.where(z < 0, -y, 1 - y), e / (1 + e)
        slope = line + xp.where(z < 0, lesser, -lesser)
        return Terms(line * z + xp.log1p(e), slope, lesser / (1 + e))

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        return 1.0


def class_shares(y: Vector, weights: Vector | None, n_classes: int) -> Vector:
    totals = np.bincount(y.astype(np.intp), weights, n_classes)
    return totals / totals.sum()

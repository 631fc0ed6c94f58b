"""log(1 + eᶻ) − y·z, for a share y of successes."""

import math
from typing import ClassVar

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, Mask, Vector
from .base import Loss, mean, refuse_targets

LEAST_SHARE = 1e-12  # stands in for that of a class with no rows, so that the start is finite


class Logistic(Loss):
    """With several outputs, y holds class numbers, and output k is class k against the rest."""

    name = "logistic"
    has_bounded_slope = starts_at_zero = True
    scorers: ClassVar = {"neg_log_loss": -1.0}

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Logistic(outputs)

    def check_targets(self, y: Vector) -> int:
        refuse_targets(y, (y < 0) | (y > 1), "lie in [0, 1] for the logistic loss")
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        log_odds = np.empty(outputs)
        for k, p in enumerate(
            [mean(y, weights)] if outputs == 1 else class_shares(y, weights, outputs)
        ):
            log_odds[k] = math.log(max(p, LEAST_SHARE) / max(1 - p, LEAST_SHARE))
        return log_odds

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
        return EPSILON**2 * (len(y) if weights is None else kernels.sum_of(weights))

    def counts_trials(self, y: Vector) -> bool:
        return bool(((y > 0) & (y < 1)).any())

    def log_likelihood(self, value: float, n_obs: float) -> float:
        return -value


def class_shares(y: Vector, weights: Vector | None, n_classes: int) -> Vector:
    totals = np.bincount(y.astype(np.intp), weights, n_classes)
    return totals / totals.sum()

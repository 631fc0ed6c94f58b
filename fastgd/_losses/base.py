"""What Python knows of each loss. The arithmetic is in the kernels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Vector


@dataclass(frozen=True)
class Loss:
    name: str
    kernel: Callable[[int], kernels.Loss]
    count_outputs: Callable[[Vector], int]  # also checks that y suits the loss
    best_intercept: Callable[[Vector, Vector | None, int], Vector]  # with no columns or offsets
    smooth: bool = True
    quadratic: bool = False
    saturates: bool = False  # its infimum need not be reached, so classes can separate

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @property
    def even_curvature(self) -> float:
        """A row's curvature at an even guess."""
        return 1 / 4 if self.saturates else 1.0


def _named(name: str) -> Loss:
    return LOSSES[name]


def _refuse_targets(y: Vector, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        row = np.argmax(wrong)
        raise ValueError(f"y must {rule}, but is {y[row]:g} at row {row}.")


def _proportions(y: Vector) -> int:
    _refuse_targets(y, (y < 0) | (y > 1), "lie in [0, 1] for the logistic loss")
    return 1


def _class_numbers(y: Vector) -> int:
    wrong = (y < 0) | (y != np.floor(y)) | (y > 1e6)
    _refuse_targets(y, wrong, "hold class numbers 0, 1, 2, ... for the multinomial loss")
    return max(int(y.max()) + 1, 2)


def _class_shares(y: Vector, weights: Vector | None, outputs: int) -> Vector:
    if outputs == 1:
        shares = np.array([y.sum() / len(y) if weights is None else np.average(y, weights=weights)])
    else:
        totals = np.bincount(y.astype(np.intp), weights, outputs)
        shares = totals / totals.sum()
    return np.minimum(np.maximum(shares, 1e-12), 1 - 1e-12)


def _log_odds(y: Vector, weights: Vector | None, outputs: int) -> Vector:
    shares = _class_shares(y, weights, outputs)
    return np.log(shares / (1 - shares))


def _log_shares(y: Vector, weights: Vector | None, outputs: int) -> Vector:
    logs = np.log(_class_shares(y, weights, outputs))
    return logs - logs.mean()


def _mean(y: Vector, weights: Vector | None, outputs: int) -> Vector:
    return np.array([np.average(y, weights=weights)])


def _median(y: Vector, weights: Vector | None, outputs: int) -> Vector:
    return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("logistic", kernels.Logistic, _proportions, _log_odds, saturates=True),
        Loss("multinomial", kernels.Multinomial, _class_numbers, _log_shares, saturates=True),
        Loss("squared", kernels.Squared, lambda y: 1, _mean, quadratic=True),
        Loss("absolute", kernels.Absolute, lambda y: 1, _median, smooth=False),
    )
}

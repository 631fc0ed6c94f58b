"""What the rest of fastgd may ask of a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._kernels import kernels
from .._types import Mask, Vector


@dataclass(frozen=True)
class Loss(ABC):
    """A convex function of a row's score z that is never negative. Fields are its parameters.

    Each default is the cautious one: leaving it costs speed or a feature, but gives no wrong fit.
    In every method, `weights` is None if all are 1.
    """

    name: ClassVar[str]
    is_quadratic: ClassVar[bool] = False
    has_bounded_slope: ClassVar[bool] = False
    depends_on_residual: ClassVar[bool] = False  # it is a function of y − z alone
    starts_at_zero: ClassVar[bool] = False  # `minimize` does, and not at the best constant
    scorers: ClassVar[dict[str, float]] = {}  # scikit-learn's that are a multiple of its mean

    @abstractmethod
    def kernel(self, outputs: int) -> kernels.Loss: ...

    @abstractmethod
    def check_targets(self, y: Vector) -> int:
        """Raises for a finite y that the loss cannot take. Returns the number of scores a row."""

    @abstractmethod
    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        """The best constant for each score, or a finite one near it."""

    @abstractmethod
    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        """A second derivative that first-order methods may size their steps by."""

    @abstractmethod
    def recession(self, y: Vector, outputs: int) -> tuple[Mask, Mask] | None:
        """For each row and score, whether the loss keeps falling as the score goes to −∞, and
        whether it does towards +∞. None if it never does, so that a minimum always exists.
        """

    def why_no_minimum(self, rows: str, columns: str | None) -> str:
        """For when `columns`, or for None the intercept, can send the scores of `rows` there."""
        return (
            f"there is no minimum. The loss of {rows} keeps falling as the coefficients of "
            f"{columns or 'the intercept'} grow without bound, so those returned are arbitrary. "
            + ("Penalise them (alpha > 0), or merge rare levels" if columns else "Check y")
        )

    @property
    def slopes(self) -> tuple[float, float] | None:
        """(low, high) if the loss is max(low·r, high·r) with r = y − z; None if it is smooth."""
        return None

    def condense(self, y: Vector, weights: Vector | None) -> tuple[Vector, Vector]:
        """A few targets and weights that stand for these, wherever the rows cannot be had."""
        total = len(y) if weights is None else weights.sum()
        return np.array([mean(y, weights) if total else y[0]]), np.array([total], dtype=float)

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        """What the summed loss is at an exact fit, once rounding has moved each score."""
        return 0.0

    def counts_trials(self, y: Vector) -> bool:
        """Whether these rows' weights are numbers of trials, and not repetitions of a row."""
        return False

    def dispersion(self, value: float, df_resid: float) -> float:
        """The factor between the inverse Hessian and the covariance, at the summed loss `value`."""
        return 1.0

    def log_likelihood(self, value: float, n_obs: float) -> float:
        raise ValueError(f"summary needs a likelihood, which loss={self.name!r} lacks.")


def mean(y: Vector, weights: Vector | None) -> float:
    if weights is None:
        return kernels.sum_of(y) / len(y)
    return kernels.dot(weights, y) / kernels.sum_of(weights)


def refuse_targets(y: Vector, wrong: Mask, rule: str) -> None:
    if wrong.any():
        row = np.argmax(wrong)
        raise ValueError(f"y must {rule}, but is {y[row]:g} at row {row}.")

"""What the rest of fastgd may ask of a loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from .._kernels import kernels
from .._storage import stored
from .._types import Mask, Vector
from .terms import Rowwise, Tensor, Terms, concordant_gaps


@stored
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
    sure_margin: ClassVar[float] = 12.0  # a row whose score leads by so much may be running away
    # For inference.
    has_likelihood: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = False  # that is estimated, and not 1
    is_canonical: ClassVar[bool] = True  # its curvature is the same for every y
    has_thresholds: ClassVar[bool] = False  # between ordered classes; they replace the intercept
    ratio: ClassVar[str | None] = None  # the name of exp(coefficient), if that has a meaning

    @abstractmethod
    def kernel(self, outputs: int) -> kernels.Loss: ...

    @abstractmethod
    def check_targets(self, y: Vector) -> int:
        """Raises for a finite y that the loss cannot take. Returns the number of scores a row."""

    @abstractmethod
    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        """The best constant for each score, or a finite one near it."""

    def typical_curvature(self, y: Vector, weights: Vector | None) -> float:
        """A second derivative that first-order methods may size their steps by."""
        return 1.0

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

    @property
    def outer_slopes(self) -> tuple[float, float] | None:
        """The same for a loss whose kink is rounded off by r²/2."""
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

    @property
    def title(self) -> str:
        return f"{self.name.replace('_', ' ').capitalize()} regression"

    def mean(self, scores: np.ndarray) -> np.ndarray:
        """What the model predicts for y."""
        return scores

    def mean_slope(self, scores: np.ndarray) -> np.ndarray:
        return np.ones_like(scores)

    def cumulative(self, y: np.ndarray, mean: np.ndarray, dispersion: float) -> np.ndarray:
        """The probability of y or less."""
        raise ValueError(f"The {self.name} loss has no prediction intervals. Use 'confidence'.")

    def variance(self, mean: Vector) -> Vector:
        """Of y, over the dispersion."""
        return np.ones_like(mean)

    def least(self, y: Vector) -> Vector:
        """Each row's loss at its own best score."""
        return np.zeros_like(y)

    def log_density(self, y: Vector) -> Vector:
        """The part of a row's log-likelihood that depends on neither score nor dispersion."""
        return np.zeros_like(y)

    def log_likelihood(self, value: float, n_obs: float) -> float:
        """The rest of it, at the summed loss `value`."""
        return -value if self.has_likelihood else np.nan

    def log_normaliser(self, y: Vector, precision: Vector) -> Vector:
        """A row's log-likelihood at a loss of zero, if its dispersion is 1 / `precision`."""
        return np.full_like(y, np.nan)

    def reported(self, blocks: np.ndarray, bound: bool = False) -> np.ndarray:
        """The linear map from points, of shape (..., outputs, width), to what a summary shows.

        With `bound`, the sizes of its terms are added up instead.
        """
        return blocks

    # On tensors, where the kernels cannot run. See terms.py.

    def at(self, xp: Any, y: Tensor, z: Tensor) -> Any:
        """If z has more columns than y, then y holds class numbers."""
        if y.shape[1] < z.shape[1]:
            y = xp.astype(y == xp.arange(z.shape[1], dtype=y.dtype, device=y.device), y.dtype)
        return Rowwise(self, xp, y, z)

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        raise ValueError(f"loss={self.name!r} is not supported on tensors.")

    def concordance(self, xp: Any, curvature: Tensor) -> Tensor:
        """An M with |∂³loss/∂z³| ≤ M·∂²loss/∂z² near a score that has this curvature."""
        return np.inf

    def gaps(self, xp: Any, y: Tensor, z: Tensor, h: Tensor, change: Tensor) -> tuple[Any, Any]:
        """Bounds loss(z) + loss*(u) − u·z, where u is the derivative at z plus `change`. Also says
        where the curvature h has vanished.
        """
        return concordant_gaps(xp, h, change, self.concordance(xp, h))


def special() -> Any:
    """`scipy.special`, which is slow to import."""
    return import_module("scipy.special")


def total_weight(y: Vector, weights: Vector | None) -> float:
    return len(y) if weights is None else kernels.sum_of(weights)


def mean(y: Vector, weights: Vector | None) -> float:
    if weights is None:
        return kernels.sum_of(y) / len(y)
    return kernels.dot(weights, y) / kernels.sum_of(weights)


def refuse_targets(y: Vector, wrong: Mask, rule: str) -> None:
    if wrong.any():
        place = np.argwhere(wrong)[0]
        column = f", column {place[1]}" if y.ndim > 1 else ""
        raise ValueError(f"y must {rule}, but is {y[tuple(place)]:g} at row {place[0]}{column}.")

"""−log P(y), where P(y ≤ k) = F(thresholdₖ − z) for ordered classes 0, 1, 2, ...

A block of x is [b, w, t]. Threshold k is its value in the model with no columns, plus tₖ, less b,
and t₀ is left out. So x = 0 is that model, and b is an intercept like any other.
"""

from dataclasses import dataclass

import numpy as np

from .._kernels import kernels
from .._types import EPSILON, Vector
from .base import Loss, total_weight
from .logistic import Logistic
from .probit import Probit


@dataclass(frozen=True)
class Ordinal(Loss):
    binary: Logistic  # the loss of two classes, whose mean is F
    origin: tuple[float, ...]  # the thresholds at x = 0

    name = "ordinal"
    has_likelihood = has_thresholds = True

    def __post_init__(self) -> None:
        vars(self)["ratio"] = self.binary.ratio

    @classmethod
    def of(cls, binary: Logistic, totals: Vector) -> "Ordinal":
        """For classes of these total weights."""
        return cls(binary, tuple(map(binary.link, totals.cumsum()[:-1] / totals.sum())))

    @property
    def is_normal(self) -> bool:
        return isinstance(self.binary, Probit)

    @property
    def title(self) -> str:
        return f"Ordinal {self.binary.name} regression"

    def kernel(self, outputs: int) -> kernels.Loss:
        """A row has two scores, so its arithmetic is in `kernels.ordinal_terms`."""
        return kernels.Loss()

    def check_targets(self, y: Vector) -> int:
        return 1

    def start(self, y: Vector, weights: Vector | None, outputs: int) -> Vector:
        return np.zeros(1)

    def recession(self, y: Vector, outputs: int) -> None:
        """`Backend.with_single_scores` gives the rows that tell."""
        return None

    def resolution(self, y: Vector, weights: Vector | None) -> float:
        return EPSILON**2 * total_weight(y, weights)

    def reported(self, blocks: np.ndarray, bound: bool = False) -> np.ndarray:
        """The thresholds, less their origin, in the places of b and t."""
        blocks = blocks.copy()
        blocks[..., 0] *= 1 if bound else -1
        blocks[..., blocks.shape[-1] + 1 - len(self.origin) :] += blocks[..., :1]
        return blocks

    def split(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the thresholds of a point, or of one in each row."""
        reported, end = self.reported(x), x.shape[-1] + 1 - len(self.origin)
        return reported[..., 1:end], np.delete(reported, np.s_[1:end], axis=-1) + self.origin


def class_probabilities(binary: Loss, margins: np.ndarray) -> np.ndarray:
    """From each threshold less the score. The smaller tails are subtracted, which keeps digits."""
    ends = np.pad(margins, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    below, above = binary.mean(ends), binary.mean(-ends)
    return np.where(ends[:, :-1] > 0, above[:, :-1] - above[:, 1:], np.diff(below))

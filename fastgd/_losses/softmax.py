"""The multinomial loss on a tile of tensors. It has the interface of `terms.Rowwise`."""

from functools import cached_property
from typing import Any

from .terms import Tensor, concordant_gaps, exp_floored


class Softmax:
    """Row i's Hessian is diag(p) − ppᵀ. Sums leave out a leading class, so that nothing cancels."""

    def __init__(self, xp: Any, y: Tensor, z: Tensor) -> None:
        self.xp, self.y = xp, y
        self.below = z - xp.max(z, axis=1, keepdims=True)
        self.powers = exp_floored(xp, self.below)

    def _split(self, classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For one class of each row: its place, its power, and the sum of the other powers."""
        xp, powers = self.xp, self.powers
        is_own = classes == xp.arange(powers.shape[1], device=powers.device)
        others = xp.sum(xp.where(is_own, 0.0, powers), axis=1, keepdims=True)
        return is_own, xp.take_along_axis(powers, classes, axis=1), others

    @cached_property
    def _targets(self) -> Tensor:
        return self.xp.astype(self.y, self.xp.int64)

    @cached_property
    def _of_targets(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._split(self._targets)

    @cached_property
    def _leaders(self) -> Tensor:
        return self.xp.argmax(self.below, axis=1, keepdims=True)

    @property
    def values(self) -> Tensor:
        _, own, others = self._of_targets
        lag = self.xp.take_along_axis(self.below, self._targets, axis=1)
        return self.xp.log1p(others + (own - 1)) - lag

    @property
    def slopes(self) -> Tensor:
        is_own, own, others = self._of_targets
        return self.xp.where(is_own, -others, self.powers) / (own + others)

    @cached_property
    def probabilities(self) -> Tensor:
        return self.powers / self.xp.sum(self.powers, axis=1, keepdims=True)

    @property
    def curvatures(self) -> Tensor:
        (is_leader, own, others), p = self._split(self._leaders), self.probabilities
        return p * self.xp.where(is_leader, others / (own + others), 1 - p)

    def times(self, t: Tensor) -> Tensor:
        t, p = t - self.xp.take_along_axis(t, self._leaders, axis=1), self.probabilities
        return p * (t - self.xp.sum(p * t, axis=1, keepdims=True))

    def gaps(self, change: Tensor) -> tuple[Tensor, Tensor]:
        """A Kullback-Leibler divergence has the bound of one output, with p for its curvature."""
        return concordant_gaps(self.xp, self.probabilities, change, 1.0)

"""Losses that are a square near their target, and straight beyond."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

from .base import Loss
from .terms import Tensor, Terms, at_least, at_most


class ClippedSquare(Loss):
    """Its derivative is `factor` times a residual that is clipped to a range."""

    factor: ClassVar[float] = 1.0
    straight: ClassVar[float] = 1e-130  # stands in for no curvature, as in the kernel

    @abstractmethod
    def residual(self, xp: Any, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The score less its target, and the two ends of the range."""

    def terms(self, xp: Any, y: Tensor, z: Tensor) -> Terms:
        r, low, high = self.residual(xp, y, z)
        clipped = at_most(xp, at_least(xp, r, low), high)
        curvature = xp.where(clipped == r, self.factor * xp.ones_like(r), self.straight)
        return Terms(self.factor * clipped * (r - clipped / 2), self.factor * clipped, curvature)

    def gaps(self, xp: Any, y: Tensor, z: Tensor, h: Tensor, change: Tensor) -> tuple[Any, Any]:
        """Exactly d·(d/2 + g − r), if the clipped residual g moves by d and stays in its range."""
        r, low, high = self.residual(xp, y, z)
        clipped, d = at_most(xp, at_least(xp, r, low), high), change / self.factor
        rounding = 1e-15 * (xp.abs(r) + xp.abs(z))
        holds = (clipped + d - high <= rounding) & (low - (clipped + d) <= rounding)
        return xp.where(holds, xp.abs(change * (d / 2 + (clipped - r))), math.inf), h < 0

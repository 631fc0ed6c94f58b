"""The exact inverse of each categorical column's own block of the Hessian."""

from collections.abc import Sequence

import numpy as np

from ..._problem.base import Scaling
from ..._types import Mask, Matrix

SINGULAR = 1e-11  # a block this near to singular is left with its diagonal


class LevelBlocks:
    """A column's levels add up to the intercept's column, so moving them together costs only the
    penalty. No diagonal can show that.

    Centred at c, a block is D − h·ccᵀ, with D diagonal and h the intercept's curvature. By Sherman
    and Morrison its inverse is D⁻¹ + uuᵀ·h / (1 − h·cᵀu), where u = D⁻¹c.
    """

    def __init__(self, scaling: Scaling, groups: Sequence[slice]) -> None:
        self.centre = np.zeros_like(scaling.centre)
        edges = {0}
        for group in groups:
            entries = slice(group.start + 1, group.stop + 1)
            self.centre[:, entries] = scaling.centre[:, entries]
            edges |= {entries.start, entries.stop}
        self.starts = np.array(sorted(edges - {self.centre.shape[1]}))
        self.lengths = np.diff(self.starts, append=self.centre.shape[1])
        curvature = scaling.curvature.reshape(self.centre.shape)
        self.total = curvature[:, :1]
        self.inverse = 1 / (curvature + self.total * self.centre**2)

    def correction(self, step: Matrix, movable: Mask | None) -> Matrix:
        """What the blocks add to step = D⁻¹g, on the entries that may move."""
        u = self.inverse * self.centre
        if movable is not None:
            u *= movable.reshape(u.shape)
        slack = 1 - self.total * self._by_block(self.centre * u)
        amounts = self.total * self._by_block(self.centre * step) / np.maximum(slack, SINGULAR)
        return u * np.repeat(np.where(slack > SINGULAR, amounts, 0), self.lengths, axis=1)

    def _by_block(self, values: Matrix) -> Matrix:
        return np.add.reduceat(values, self.starts, axis=1)

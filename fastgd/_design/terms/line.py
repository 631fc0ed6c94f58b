"""One weight for a number, drawn towards zero."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._types import Vector
from ..term import Shrinkage
from .filled import Filled


@dataclass(frozen=True, eq=False)
class Line(Filled):
    """`ends` has the least and the greatest value in the fit. The weight is at least 0 if `sign` is
    1, and at most 0 if it is −1.
    """

    variance: float
    ends: Vector
    sign: int = 0

    form = "linear"

    @property
    def penalties(self) -> list[Shrinkage]:
        missing = [Shrinkage("line", 1, np.ones(1))] * self.has_indicator
        return [Shrinkage("line", 0, np.array([self.variance])), *missing]

    @property
    def signs(self) -> list[int]:
        return [self.sign]

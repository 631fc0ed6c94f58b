"""An effect for each level, drawn towards zero: a random intercept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..term import Shrinkage
from .levels import Levels


@dataclass(frozen=True, eq=False)
class Shrunk(Levels):
    """A level that the fit never saw has the effect 0, which is what the model expects of it."""

    unseen: str = "expected"

    form = "levels"

    @property
    def spans_constant(self) -> bool:
        return False

    @property
    def penalties(self) -> list[Shrinkage]:
        return [Shrinkage("levels", 0, np.ones(self.width))] * bool(self.width)

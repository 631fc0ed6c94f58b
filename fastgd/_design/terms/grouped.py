"""A category with a basis: one whose levels are in order, or a side of a pair."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.frames import Table
from .coded import Coded
from .shrunk import Shrunk


@dataclass(frozen=True, eq=False)
class Grouped(Coded):
    """A code for each of the `listed` term's levels, and one more for all others."""

    listed: Shrunk
    is_ordered: bool = False

    takes_levels = True

    @property
    def n_codes(self) -> int:
        return self.listed.width + 1

    @property
    def n_ordered(self) -> int:
        return self.is_ordered * sum(level is not None for level in self.listed.levels)

    def codes(self, table: Table) -> np.ndarray:
        codes = self.listed.codes(table)[0]
        return np.where(codes < 0, np.uint8(self.listed.width), codes.astype(np.uint8))

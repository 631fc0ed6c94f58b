"""Two columns together, by the cell of a small grid that they lie in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.frames import Table
from .coded import Coded


@dataclass(frozen=True, eq=False)
class Pair(Coded):
    """Each of the two `sides` gives a code. The pair's is ``cells[first, second]``."""

    sides: list[Coded]
    cells: np.ndarray

    @property
    def n_codes(self) -> int:
        return int(self.cells.max()) + 1

    @property
    def inputs(self) -> list[str]:
        return [side.name for side in self.sides]

    def codes(self, table: Table) -> np.ndarray:
        first, second = self.sides
        return self.cells[first.codes(table), second.codes(table)]

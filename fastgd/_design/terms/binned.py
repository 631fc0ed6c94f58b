"""A number, by the bin that it lies in. A curve has up to 255 bins, and a scorecard a few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._data.base import refuse_value
from ..._data.frames import Table
from ..._kernels import kernels
from ..._types import Vector
from .coded import Coded


@dataclass(frozen=True, eq=False)
class Binned(Coded):
    """A value's code is the number of `edges` at or below it, so the first and the last bin reach
    to infinity. A missing value has one more code. `centres` has each bin's mean in the fit.
    """

    edges: Vector
    centres: Vector

    @property
    def n_codes(self) -> int:
        return len(self.edges) + 2

    @property
    def n_ordered(self) -> int:
        return len(self.centres)

    def codes(self, table: Table) -> np.ndarray:
        values = np.asarray(self.read_numbers(table))
        codes, has_infinity = kernels.bin_codes(values, self.edges)
        if has_infinity:
            refuse_value(np.inf, int(np.isinf(values).argmax()), f"column {self.name!r}")
        return codes

"""Fixed effects: levels that are fitted, but kept out of the Hessian and of the table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.frames import Table
from ..._data.series import Factor, as_factor, spellings
from ..._storage import stored
from .levels import Levels


@dataclass(frozen=True, eq=False)
class Absorbed(Levels):
    is_absorbed = True


@stored
@dataclass(frozen=True, eq=False)
class Cross:
    """A variable whose levels are the tuples that occur of some others' levels."""

    parts: list[Any]

    @property
    def inputs(self) -> list[str]:
        return list(
            dict.fromkeys(n for part in self.parts for n in getattr(part, "inputs", [part]))
        )

    def evaluate(self, table: Table) -> Factor:
        cells, levels = np.zeros(table.n_rows), list[Any]([()])
        for part in self.parts:
            factor = table.factor(part)
            own = factor.occurring()
            codes = factor.places_among({level: k for k, level in enumerate(own)})
            own = [spellings(str(level))[0] for level in own] if factor.by_text else own
            found = as_factor(np.where((cells < 0) | (codes < 0), np.nan, cells * len(own) + codes))
            pairs = (divmod(int(cell), len(own)) for cell in found.levels)
            cells, levels = found.codes * 1.0, [(*levels[a], own[b]) for a, b in pairs]
        return Factor(found.codes, levels)

"""The search for separation where only sums over rows can be had."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._problem.inverse import Inverse
from .._types import Mask, Matrix, Vector
from .separation import MOST_PROJECTED, Cone, Separation

UNFELT = 1e-30  # a shorter column is felt only by rows at the exponential's floor
NO_MASK = np.empty((0, 0), dtype=bool)


class SummedCone(Cone):
    """The rows that tie are those that are unsure at `x`: no mask of rows can travel."""

    def __init__(self, backend: Any, can_fall: Mask, can_rise: Mask, x: Vector) -> None:
        self.backend, self.plain, self.x = backend, backend.map(_unweighted), x
        self.can_fall, self.can_rise = self.blocks(can_fall), self.blocks(can_rise)
        self.free = self.can_fall | self.can_rise

    def tied_rows(self, tied: Mask = NO_MASK) -> Backend:
        return self.backend.map(partial(_unsure_rows, self.blocks(self.x)))

    def has_no_direction(self) -> bool:
        """Whether the unsure rows leave none. This, the healthy case, takes one round."""
        if self.x.size > MOST_PROJECTED:
            return False
        origin, free = np.zeros(self.x.size), self.free & ~self.redundant(self.free)
        inverse = Inverse(self.tied_rows(), origin, origin, free.ravel())
        return inverse.nullity == 0 and bool((inverse.lengths[free.ravel()] > UNFELT).all())

    def guesses(self) -> Iterator[Matrix]:
        yield (x := self.blocks(self.x))
        yield self.direction(x, NO_MASK, self.free, False)
        if (pull := self.backend.total("pull", partial(_pull, x))).any():
            yield self.direction(pull, NO_MASK, self.free, True)

    def rows_ruled_out(self, v: Matrix) -> int:
        """How many rows v separates; 0 if it wrongs any."""
        wronged, separated = self.backend.total("margins", partial(_count_signs, v))
        return 0 if wronged else int(separated)


def find_summed_separation(
    backend: Backend, x: Vector, can_fall: Mask, can_rise: Mask, thorough: bool
) -> Separation | None:
    cone = SummedCone(backend, can_fall, can_rise, x)
    if cone.has_no_direction():
        return None
    for v in cone.guesses():
        if (v := cone.tidy(v, v)).any() and (count := cone.rows_ruled_out(v)):
            return Separation(count, backend.n_rows, cone.weightiest(v))
    return None


def _unweighted(part: CpuBackend) -> CpuBackend:
    return replace(part, weights=None, offset=None)


def _open_cone(part: CpuBackend) -> Cone:
    everywhere = np.ones(part.outputs * part.width, dtype=bool)
    return Cone(part, everywhere, everywhere)


def _unsure_rows(x: Matrix, part: CpuBackend) -> Backend:
    cone = _open_cone(part)
    return cone.tied_rows(cone.unsure(x))


def _pull(x: Matrix, part: CpuBackend) -> Matrix:
    return _open_cone(part).pull(x)


def _count_signs(v: Matrix, part: CpuBackend) -> tuple[int, int]:
    signs = _open_cone(part).signs(v)
    return int((signs < 0).sum()), int((signs > 0).any(axis=1).sum())

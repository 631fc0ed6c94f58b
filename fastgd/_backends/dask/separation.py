"""The search for separated classes, with each row's part of it left to the workers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..._diagnostics.separation import MOST_PROJECTED, SURE, Cone, describe, why_absent
from ..._problem.inverse import Inverse
from ..._types import Mask, Matrix, Vector
from ..cpu import Sums
from .backend import PartitionedSums

UNFELT = 1e-30  # a shorter column is felt only by rows at the exponential's floor
NO_MASK = np.empty((0, 0), dtype=bool)


class PartitionedCone(Cone):
    """The rows that tie are those that are unsure at `x`: no mask of rows can travel."""

    sums: PartitionedSums

    def __init__(self, sums: PartitionedSums, can_fall: Mask, can_rise: Mask, x: Vector) -> None:
        self.sums, self.plain, self.x = sums, replace(sums, weights=None, offset=None), x
        self.can_fall, self.can_rise = self.blocks(can_fall), self.blocks(can_rise)
        self.free = self.can_fall | self.can_rise

    def tied_rows(self, tied: Mask = NO_MASK) -> Sums:
        return replace(self.sums, view=partial(_unsure_rows, self.blocks(self.x)))

    def is_pinned(self) -> bool:
        """Whether the unsure rows leave no direction. This, the healthy case, takes one round."""
        if self.x.size > MOST_PROJECTED:
            return False
        origin, free = np.zeros(self.x.size), self.free & ~self.held_by_gauge(self.free)
        inverse = Inverse.of(self.tied_rows(), origin, origin, free.ravel())
        return inverse.nullity == 0 and bool((inverse.lengths[free.ravel()] > UNFELT).all())

    def rows_ruled_out(self, v: Matrix) -> int:
        """How many rows v separates; 0 if it wrongs any."""
        wronged, separated = self.sums.total("margins", partial(_count_signs, v))
        return 0 if wronged else int(separated)


def why_separated(sums: PartitionedSums, x: Vector, can_fall: Mask, can_rise: Mask) -> str | None:
    if reason := why_absent(sums.stand_in(), can_fall, can_rise):
        return reason
    cone = PartitionedCone(sums, can_fall, can_rise, x)
    if not cone.free[:, int(sums.intercept) :].any() or cone.is_pinned():
        return None
    at = cone.blocks(x)
    v = cone.tidy(at, at)
    if not (count := cone.rows_ruled_out(v)):
        v = cone.tidy(cone.project(at, NO_MASK, cone.free), at)
        count = cone.rows_ruled_out(v)
    return describe(count, sums.n_rows, sums.data.listed(cone.weightiest(v))) if count else None


def _open_cone(sums: Sums) -> Cone:
    everywhere = np.ones(sums.outputs * sums.width, dtype=bool)
    return Cone(sums, everywhere, everywhere)


def _unsure_rows(x: Matrix, sums: Sums) -> Sums:
    cone = _open_cone(sums)
    return cone.tied_rows(cone.margins(x, with_offsets=True) < SURE)


def _count_signs(v: Matrix, sums: Sums) -> tuple[int, int]:
    signs = _open_cone(sums).signs(v)
    return int((signs < 0).sum()), int((signs > 0).any(axis=1).sum())

"""Sums by value, in a bounded number of bins. Those of partitions can be merged in any order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._types import Matrix, Vector


class Histogram(NamedTuple):
    """A bin holds the values that agree in all but their last `shift` bits. That is the fewest
    bits that leave at `most` so many bins, so a few distinct values are kept exactly.
    """

    lows: Vector  # the least value in each bin, in rising order
    highs: Vector
    sums: Matrix  # a row for each bin
    most: int
    shift: int = 0

    @classmethod
    def of(cls, values: Vector, amounts: Matrix, most: int) -> Histogram:
        """No value may be NaN."""
        order = np.argsort(values)
        values = np.asarray(values[order], np.float64) + 0.0  # which makes −0 a 0
        return cls(values, values, amounts[order], most)._binned()

    @property
    def values(self) -> Vector:
        """One within each bin."""
        return np.where(self.lows == self.highs, self.lows, self.lows / 2 + self.highs / 2)

    def merged(self, other: Histogram) -> Histogram:
        lows, highs, sums = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        order, shift = np.argsort(lows, kind="stable"), max(self.shift, other.shift)
        return Histogram(lows[order], highs[order], sums[order], self.most, shift)._binned()

    def _binned(self) -> Histogram:
        if not len(self.lows):
            return self
        bits, shift = self.lows.view(np.uint64), self.shift
        changes = bits[1:] ^ bits[:-1]
        if len(changes) >= self.most:
            shift = max(shift, int(np.partition(changes, -self.most)[-self.most]).bit_length())
        starts = np.append(0, 1 + np.flatnonzero(changes >> np.uint64(shift)))
        highs, sums = np.maximum.reduceat(self.highs, starts), np.add.reduceat(self.sums, starts)
        return Histogram(self.lows[starts], highs, sums, self.most, shift)

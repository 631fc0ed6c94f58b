"""h(x) = Σ_g ‖s_g∘x_g‖: the Euclidean length of each group's entries, times their scales s."""

from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Indices, Mask, Vector
from .base import Penalty
from .elastic_net import ElasticNet


class GroupLasso(Penalty):
    """`groups` numbers each entry's group. An entry of scale 0 is in none, and a group of infinite
    scale is held at zero.
    """

    is_smooth = is_separable = False
    is_sparse = True

    def __init__(self, ridge: Vector, scales: Vector, groups: Indices) -> None:
        self.ridge, self._scales, self._groups = ridge, scales, groups
        members = np.flatnonzero(scales)
        self._members = members[np.argsort(groups[members], kind="stable")]
        self._starts, self._counts = np.unique(
            groups[self._members], return_index=True, return_counts=True
        )[1:]
        starts = np.append(self._starts, len(members))
        self.kernel = kernels.GroupLasso(ridge, self._members, starts, scales[self._members])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ridge, self._scales, self._groups)

    def _lengths(self, values: np.ndarray, outside: float) -> np.ndarray:
        """For each entry, the length of its group's values, which are given for the members."""
        lengths = np.full((*values.shape[:-1], len(self.ridge)), outside)
        if len(self._members):
            by_group = np.sqrt(np.add.reduceat(values**2, self._starts, axis=-1))
            lengths[..., self._members] = np.repeat(by_group, self._counts, axis=-1)
        return lengths

    def scaled(self, factor: float) -> Penalty:
        if factor > 0:
            return GroupLasso(factor * self.ridge, factor * self._scales, self._groups)
        room, zero = np.where(self._scales == np.inf, 0, np.inf), np.zeros(len(self.ridge))
        return Penalty(zero) if room.all() else ElasticNet(zero, zero.copy(), -room, room)

    def take(self, entries: Indices) -> Penalty:
        return GroupLasso(self.ridge[entries], self._scales[entries], self._groups[entries])

    def in_units(self, units: Vector) -> Penalty:
        return GroupLasso(self.ridge * units**2, self._scales * units, self._groups)

    def project(self, x: Vector) -> Vector:
        return self.kernel.proximal_point(x, 0)

    def active(self, x: Vector) -> Mask:
        return self._lengths(np.sign(x[self._members]), 1) == 0

    def critical_factors(self, slopes: np.ndarray) -> np.ndarray:
        return self._lengths(slopes[..., self._members] / self._scales[self._members], np.inf)

    def with_their_groups(self, entries: Mask) -> Mask:
        return entries | (self._lengths(entries[self._members] * 1.0, 0) > 0)

    @property
    def suits_coordinates(self) -> bool:
        return self._counts.max(initial=0) <= kernels.largest_group

    @property
    def strength(self) -> Vector:
        return np.where(self._scales == np.inf, 1.0, self._scales)

    @property
    def nonsmooth(self) -> Mask:
        return self._scales > 0

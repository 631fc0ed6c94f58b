"""What the rest of fastgd may ask of a penalty."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Indices, Mask, Vector


class Penalty:
    """½ Σ ridgeⱼxⱼ² + h(x). In this base class h is zero.

    The ridge term counts as part of the smooth function, with the loss. h is convex, but may have
    kinks, or be infinite outside a box.
    """

    is_smooth = True  # h is zero
    is_sparse = False  # h sets entries to exactly zero
    is_separable = True  # h is a sum of terms that each depend on one entry
    box: tuple[Vector, Vector] | tuple[None, None] = None, None

    def __init__(self, ridge: Vector) -> None:
        self.ridge, self.kernel = ridge, kernels.Penalty(ridge)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ridge,)

    def scaled(self, factor: float) -> Penalty:
        """The penalty times `factor`, in new arrays."""
        return Penalty(factor * self.ridge)

    def take(self, entries: Indices) -> Penalty:
        return Penalty(self.ridge[entries])

    def in_units(self, units: Vector) -> Penalty:
        """The same function of x / units."""
        return Penalty(self.ridge * units**2)

    def value(self, x: Vector) -> float:
        return kernels.dot(self.ridge * x, x) / 2 + self.kernel.nonsmooth_value(x)

    def project(self, x: Vector) -> Vector:
        """The nearest point at which h is finite."""
        return x

    def least_slope(self, x: Vector, gradient: Vector) -> Vector:
        """The shortest subgradient of the whole objective, which is zero exactly at a minimum."""
        if self.is_smooth:
            return gradient
        return gradient + self.kernel.nearest_subgradient(x, gradient)

    def active(self, x: Vector) -> Mask:
        """The entries that sit on a kink of h, or on a bound."""
        return np.zeros(len(x), dtype=bool)

    def longest_step(self, x: Vector, direction: Vector) -> float:
        """How far x can go along `direction` before another entry becomes active."""
        return np.inf

    def critical_factors(self, slopes: np.ndarray) -> np.ndarray:
        """For each entry at zero with this slope, the least factor of h that keeps it there."""
        return np.full(slopes.shape, np.inf)

    def with_their_groups(self, entries: Mask) -> Mask:
        """These entries, and all that share a term of h with one."""
        return entries

    def require_separable(self, what: str) -> None:
        if not self.is_separable:
            raise ValueError(
                f"{what} cannot go with penalty_groups, since it takes each weight by itself."
            )

    @property
    def suits_coordinates(self) -> bool:
        """Whether h has kinks at zero, each in few enough entries for coordinate descent."""
        return self.is_sparse

    @property
    def l1(self) -> Vector | None:
        """The weights of h's L1 term, for the methods that are written out for one."""
        return None

    @property
    def strength(self) -> Vector:
        """A weight for each entry. It is zero where the penalty lets the entry grow freely."""
        return self.ridge

    @cached_property
    def unheld(self) -> Indices:
        return np.flatnonzero(self.strength == 0)

    @property
    def nonsmooth(self) -> Mask:
        """The entries that h depends on."""
        return np.zeros(len(self.ridge), dtype=bool)

    def open_directions(self) -> tuple[Mask, Mask]:
        """The entries that can fall without limit at no cost, and those that can rise."""
        return self.strength == 0, self.strength == 0

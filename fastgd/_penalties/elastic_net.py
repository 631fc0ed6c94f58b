"""h(x) = Σ l1ⱼ|xⱼ| inside the box lower ≤ x ≤ upper."""

from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Indices, Mask, Vector
from .base import Penalty


class ElasticNet(Penalty):
    is_smooth = False

    def __init__(self, ridge: Vector, l1: Vector, lower: Any, upper: Any) -> None:
        self.ridge, self._l1, self.box, self.is_sparse = ridge, l1, (lower, upper), bool(l1.any())
        self.kernel = kernels.ElasticNet(ridge, l1, lower, upper)
        self._is_bounded = lower is not None
        self._lower: Any = lower if self._is_bounded else -np.inf
        self._upper: Any = upper if self._is_bounded else np.inf

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.ridge, self._l1, *self.box)

    def scaled(self, factor: float) -> Penalty:
        if factor == 0 and not self._is_bounded:
            return super().scaled(0)
        return ElasticNet(factor * self.ridge, factor * self._l1, *self.box)

    def take(self, entries: Indices) -> Penalty:
        box = (side if side is None else side[entries] for side in self.box)
        return ElasticNet(self.ridge[entries], self._l1[entries], *box)

    def in_units(self, units: Vector) -> Penalty:
        box = (side if side is None else side / units for side in self.box)
        return ElasticNet(self.ridge * units**2, self._l1 * units, *box)

    def project(self, x: Vector) -> Vector:
        return np.clip(x, self._lower, self._upper) if self._is_bounded else x

    def active(self, x: Vector) -> Mask:
        at_zero = (x == 0) & (self._l1 > 0)
        return at_zero | (x <= self._lower) | (x >= self._upper) if self._is_bounded else at_zero

    def longest_step(self, x: Vector, direction: Vector) -> float:
        to_bound = np.where(direction > 0, self._upper - x, x - self._lower)
        to_zero = np.where((self._l1 > 0) & (x * direction < 0), np.abs(x), np.inf)
        room = np.minimum(to_bound, to_zero)
        moves = (direction != 0) & (room > 0)
        return float((room[moves] / np.abs(direction[moves])).min(initial=np.inf))

    def critical_factors(self, slopes: np.ndarray) -> np.ndarray:
        factors, (inverse, unpenalised) = np.abs(slopes), self._inverse_l1
        if self._is_bounded:  # a bound at zero keeps the entry there for nothing
            factors[np.where(slopes > 0, self._lower, -self._upper) >= 0] = 0
        factors *= inverse
        factors[..., unpenalised] = np.inf
        return factors

    @cached_property
    def _inverse_l1(self) -> tuple[Vector, Indices]:
        return 1 / np.where(self._l1 > 0, self._l1, 1), np.flatnonzero(self._l1 == 0)

    @property
    def l1(self) -> Vector | None:
        return self._l1 if self.is_sparse else None

    @property
    def strength(self) -> Vector:
        return self._l1 if self.is_sparse else self.ridge

    @cached_property
    def nonsmooth(self) -> Mask:
        return (self._l1 > 0) | np.isfinite(self._lower) | np.isfinite(self._upper)

    def open_directions(self) -> tuple[Mask, Mask]:
        free = self.strength == 0
        return free & np.isinf(self._lower), free & np.isinf(self._upper)

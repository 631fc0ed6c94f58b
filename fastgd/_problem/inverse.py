"""Inverts a Hessian that may be singular, and tells null directions from merely weak ones.

A Hessian has the square of X's condition number, so its Cholesky factor serves for the strong
directions alone. The others are measured on the rows, which keeps twice the digits.
"""

from typing import NamedTuple

import numpy as np

from .._backends.base import Backend
from .._kernels import kernels
from .._types import EPSILON, Indices, Mask, Matrix, Vector
from .base import require_hessian_fits

STRONG = 1e-8  # of the diagonal: the least curvature that the factor is trusted with
MANY = 128  # directions, from which random mixtures are tried first to see if all are null
MOST_MEASURED = 512  # directions; each costs two or three passes
MOST_PROJECTIONS = 8  # each removes nearly all of a direction's overlap with the earlier ones
ORTHOGONAL = 1e-12  # an overlap's share of the curvature
NEGLIGIBLE = 1e-7  # an entry's share of a direction


class Direction(NamedTuple):
    """A direction v that is orthogonal, under the Hessian, to all that came before it."""

    pivots: Indices  # the entries that it adds to those of the earlier ones
    v: Vector
    curvature: float
    slope: float  # of the loss alone
    scatter: float  # the root of the sum of the rows' squared slopes
    rounding: float  # the curvature that rounding alone could give it

    @property
    def is_null(self) -> bool:
        return self.curvature <= self.rounding


class Inverse:
    """A generalised inverse of the Hessian of backend(x) + ½ Σ ridgeⱼxⱼ², on the `free` entries.

    X was rounded before it lost `shift`.
    """

    def __init__(
        self,
        backend: Backend,
        x: Vector,
        ridge: Vector,
        free: Mask | None = None,
        shift: Vector | None = None,
    ) -> None:
        require_hessian_fits(size := len(x))
        self.backend, self.x, self.ridge, self.shift = backend, x, ridge, shift
        self.matrix = backend.hessian(x)
        self.matrix.ravel()[:: size + 1] += ridge
        self.lengths = np.sqrt(self.matrix.diagonal())
        free = np.ones(size, dtype=bool) if free is None else free
        self.empty = free & (self.lengths == 0)  # columns of zeros
        self.weak: list[Direction] = []
        self.null: list[Direction] = []
        self.basis = np.empty((0, size))  # the weak directions, each scaled to curvature 1
        self.factor = kernels.Cholesky(size, backend.threads)
        self.unmeasured = self._factor(free, STRONG)
        if len(self.unmeasured) > MANY:
            self.unmeasured = self._factor(free, kernels.gram_error)
        if len(self.unmeasured):
            self._measure_dropped()

    def _factor(self, free: Mask, margin: float) -> Indices:
        """Factors the entries whose block stays definite without `margin`; returns the others."""
        self.factor.factor(self.matrix * np.outer(free, free), margin, margin)
        strong = np.ones(len(free), dtype=bool)
        strong[self.factor.dropped()] = False
        self.factor.factor(self.matrix * np.outer(strong, strong), 0)
        return np.flatnonzero(free & ~strong & (self.lengths > 0))

    def _measure_dropped(self) -> None:
        dropped, rng = self.unmeasured, np.random.default_rng(0)
        if len(dropped) > MANY:
            mixture = self.measure(dropped, rng.uniform(1, 2, len(dropped)))
            if mixture is not None and mixture.is_null:
                self.add(mixture)
                return
        for j in dropped if len(dropped) <= MOST_MEASURED else ():
            if (direction := self.measure(np.array([j]))) is not None:
                self.add(direction)

    def add(self, direction: Direction) -> None:
        (self.null if direction.is_null else self.weak).append(direction)
        if not direction.is_null:
            self.basis = np.vstack([self.basis, direction.v / np.sqrt(direction.curvature)])
        self.unmeasured = np.setdiff1d(self.unmeasured, direction.pivots)

    def _projected(self, pivots: Indices, amounts: Vector | float = 1.0) -> Vector:
        """A move of the pivots, and the move of the strong entries that best cancels it."""
        moves = amounts / self.lengths[pivots]
        v = -self.factor.solve(np.einsum("a,aj->j", moves, self.matrix[pivots]))
        v[pivots] = moves
        return v

    def measure(self, pivots: Indices, amounts: Vector | float = 1.0) -> Direction | None:
        """By Gram and Schmidt's method, repeated until it settles. None if it does not."""
        v = self._projected(pivots, amounts)
        for _ in range(MOST_PROJECTIONS):
            slope, curvature, squares, product = self.backend.along(self.x, v)
            product += self.ridge * v
            curvature += kernels.dot(self.ridge * v, v)
            overlap, noise = self.solve(product), (2 * EPSILON * self.norm(v)) ** 2
            if kernels.dot(overlap, product) <= max(ORTHOGONAL * curvature, noise):
                rounding = 16 * noise + (0 if self.ridge[pivots].any() else self._shift_rounding(v))
                return Direction(pivots, v, curvature, slope, np.sqrt(squares), rounding)
            v = v - overlap
        return None

    def _shift_rounding(self, v: Vector) -> float:
        if self.shift is None:
            return 0.0
        blocks, lengths = (a.reshape(self.backend.outputs, -1) for a in (v, self.lengths))
        return float(((2 * EPSILON * self.shift * blocks[:, 1:] * lengths[:, :1]) ** 2).sum())

    def norm(self, v: Vector) -> float:
        """v's length under the Hessian's diagonal: the size of its scores if nothing cancelled."""
        return float(np.sqrt(kernels.dot(v * self.lengths, v * self.lengths)))

    @property
    def nullity(self) -> int:
        null = sum(len(direction.pivots) for direction in self.null)
        return null + len(self.unmeasured) + int(self.empty.sum())

    def null_space(self) -> Matrix:
        """A null direction a row, the `empty` entries aside. Entries that take no part are 0."""
        rows = [each.v for each in self.null if len(each.pivots) == 1]
        mixed = [j for each in self.null if len(each.pivots) > 1 for j in each.pivots]
        rows += [self._projected(np.array([j])) for j in (*mixed, *self.unmeasured)]
        return np.reshape([v * self.takes_part(v) for v in rows], (-1, len(self.x)))

    def takes_part(self, v: Vector) -> Mask:
        return np.abs(v) * self.lengths > NEGLIGIBLE * self.norm(v)

    def product(self, v: Vector) -> Vector:
        return self.backend.hessian_product(self.x, v) + self.ridge * v

    def solve(self, b: Vector) -> Vector:
        # einsum, because BLAS's sums depend on its threads.
        return self.factor.solve(b) + np.einsum("a,aj->j", (self.basis * b).sum(axis=1), self.basis)

    def root(self) -> Matrix:
        """R such that RᵀR is the inverse."""
        return np.concatenate([self.factor.inverse_root(), self.basis])

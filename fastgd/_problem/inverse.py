"""Inverts a Hessian that may be singular, and tells flat directions from merely weak ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._backends.cpu import Sums
from .._kernels import kernels
from .._types import Mask, Matrix, Vector
from .base import require_hessian_fits

# Curvatures, relative to the Hessian's diagonal.
DOUBTFUL = 1e-7  # below this, a pivot is measured again by products with X
FLAT = 1e-22  # even products cannot tell this from none
MOST_MEASURED = 128  # directions; each costs three passes
NEGLIGIBLE = 1e-7  # an entry's share of a direction


def rounding_curvature(directions: Matrix, diagonal: Vector, shift: Vector | None) -> Vector:
    """What each direction owes to the rounding of X's values, before they lost `shift`."""
    if shift is None:
        return np.zeros(len(directions))
    totals = diagonal[:: len(shift) + 1]  # each intercept's
    weights = directions.reshape(len(directions), len(totals), -1)[..., 1:]
    return (((4e-16 * shift * weights) ** 2).sum(axis=2) * totals).sum(axis=1)


class Inverse:
    """A generalised inverse of the positive semi-definite `matrix`, on the entries in `free`.

    The matrix has squared X's condition number. `product`, which multiplies by it through X, keeps
    twice the digits.
    """

    def __init__(
        self,
        matrix: Matrix,
        product: Callable[[Vector], Vector],
        threads: int,
        free: Mask | None = None,
        shift: Vector | None = None,
    ) -> None:
        size = len(matrix)
        free = np.ones(size, dtype=bool) if free is None else free
        self.shift, self.diagonal = shift, matrix.diagonal().copy()
        matrix[~free] = matrix[:, ~free] = 0
        self.matrix, self.product, self.lengths = matrix, product, np.sqrt(matrix.diagonal())
        self.factor = kernels.Cholesky(size, threads)
        self.empty = free & (self.lengths == 0)  # columns of zeros
        self.weak = self.flat = np.empty((0, size))  # with curvature 1; with length 1
        self._factor(DOUBTFUL)
        if len(self.unmeasured) > MOST_MEASURED:
            self._factor(kernels.weak_pivot)
        if 0 < len(self.unmeasured) <= MOST_MEASURED:
            self._measure()

    @classmethod
    def of(
        cls,
        sums: Sums,
        x: Vector,
        l2: Vector,
        free: Mask | None = None,
        shift: Vector | None = None,
    ) -> Inverse:
        """Of the Hessian of sums(x) + ½ Σ l2ⱼxⱼ²."""
        require_hessian_fits(len(x))
        matrix = sums.hessian(x)
        matrix.ravel()[:: len(x) + 1] += l2
        return cls(matrix, lambda v: sums.hessian_product(x, v) + l2 * v, sums.threads, free, shift)

    def _factor(self, floor: float) -> None:
        self.factor.factor(self.matrix, floor)
        self.unmeasured = [j for j in self.factor.dropped() if self.lengths[j] > 0]

    def _dropped_directions(self) -> Matrix:
        directions = np.zeros((len(self.unmeasured), len(self.matrix)))
        for direction, j in zip(directions, self.unmeasured, strict=True):
            direction -= self.factor.solve(self.matrix[j])
            direction[j] = 1
            direction /= np.sqrt(((direction * self.lengths) ** 2).sum())
        return directions

    def _measure(self) -> None:
        basis = np.linalg.qr((self._dropped_directions() * self.lengths).T)[0].T
        directions = np.divide(basis, self.lengths, np.zeros(basis.shape), where=self.lengths > 0)
        for v in directions:
            v -= self.factor.solve(self.product(v))
        products = np.array([self.product(v) for v in directions])
        rotation = np.linalg.eigh(np.einsum("aj,bj->ab", directions, products))[1]
        directions = np.einsum("ab,aj->bj", rotation, directions, order="C")
        curvatures = np.array([kernels.dot(v, self.product(v)) for v in directions])
        curved = curvatures > FLAT + rounding_curvature(directions, self.diagonal, self.shift)
        self.weak = directions[curved] / np.sqrt(curvatures[curved])[:, None]
        self.flat, self.unmeasured = directions[~curved], []

    @property
    def nullity(self) -> int:
        return len(self.flat) + len(self.unmeasured) + int(self.empty.sum())

    def null_space(self) -> Matrix:
        """A flat direction a row, the `empty` entries aside. Entries that take no part are 0."""
        flat = np.concatenate([self.flat, self._dropped_directions()])
        return np.where(np.abs(flat) * self.lengths > NEGLIGIBLE, flat, 0.0)

    def solve(self, b: Vector) -> Vector:
        return self.factor.solve(b) + np.einsum("a,aj->j", (self.weak * b).sum(axis=1), self.weak)

    def root(self) -> Matrix:
        """R such that RᵀR is the inverse."""
        return np.concatenate([self.factor.inverse_root(), self.weak])

"""Ridge regression as the equations (M + αI)v = s, whose M serves every alpha and every target.

Let Z be X with its columns centred and scaled to the same penalty, and its rows scaled by the roots
of their weights. In the columns' space M is ZᵀZ, and v holds the weights. In the rows' space M is
ZZᵀ, and the weights are Zᵀv. Arrays of solutions have the shape (len(M), alphas, targets).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._backends.cpu import CpuBackend
from .._backends.squares import (
    combined_rows,
    dense_blocks,
    gram,
    products_of_rows,
    scores_of,
    targets_of,
    values_and_slopes,
)
from .._kernels import kernels
from .._types import Indices, Matrix, Vector

NEAR = 0.5  # of the rows' squared lengths: a centre that has less is subtracted from M alone
CANCELLED = 1e-5  # of its terms: a held-out loss that is smaller is taken from the rows


class Pass(NamedTuple):
    """What the rows say of a point for each target, free of M's rounding."""

    values: Vector  # of F
    residuals: Matrix  # s − (M + αI)v
    levels: Vector  # the slope along the intercept


class RidgeSystem(ABC):
    """`ridge` is each column's penalty at alpha = 1. X has lost `shift`."""

    matrix: Matrix
    sides: Matrix
    lengths: (
        Vector  # the roots of M's diagonal before anything was subtracted: its rounding's scale
    )
    penalised: Vector  # 1 where alpha is added to the diagonal, and 0 elsewhere
    centre: Vector  # of the columns, if there is an intercept; else zeros
    column_lengths: Vector  # of X, with its weights
    means: Vector  # of the targets, likewise
    null_values: Vector  # F with no weights

    def __init__(self, backend: CpuBackend, ridge: Vector, shift: Vector | None) -> None:
        self.backend, self.ridge, self.shift = backend, ridge, shift
        self.first, self.threads = int(backend.intercept), backend.threads
        self.scale = 1 / np.sqrt(np.where(ridge > 0, ridge, 1.0))

    @cached_property
    def band(self) -> kernels.Band:
        return kernels.Band(self.matrix, self.threads)

    def release(self) -> None:
        """Frees the square matrices. `points` does not need them."""
        for name in ("matrix", "band"):
            vars(self).pop(name, None)

    def factor(self, added: Vector) -> kernels.Cholesky:
        """Of M with this added to its diagonal."""
        factor, diagonal = kernels.Cholesky(len(added), self.threads), self.matrix.diagonal().copy()
        try:
            np.fill_diagonal(self.matrix, diagonal + added)
            factor.factor(self.matrix, kernels.sum_error)
        finally:
            np.fill_diagonal(self.matrix, diagonal)
        return factor

    def residuals(self, alphas: Vector, v: np.ndarray) -> np.ndarray:
        out = np.multiply(v, self.penalised[:, None, None] * alphas[:, None], order="C")
        kernels.product(self.matrix, v.reshape(len(v), -1), self.threads, out)
        return np.subtract(self.sides[:, None], out, out=out)

    def points(self, v: np.ndarray) -> np.ndarray:
        """x for each alpha and target."""
        x = self.steps(v.reshape(len(v), -1)).reshape(*v.shape[1:], -1)
        x[..., 0] += self.first * self.means
        return x

    def steps(self, v: Matrix) -> Matrix:
        """How x moves with each column of v, as a row."""
        weights = self.weights(v)
        if not self.first:
            return np.ascontiguousarray(weights)
        x = np.empty((v.shape[1], self.backend.width))
        x[:, 0], x[:, 1:] = -np.einsum("kj,j->k", weights, self.centre), weights
        return x

    def to_user(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also returns what each intercept has lost to rounding."""
        if self.shift is None:
            return x, np.zeros(x.shape[:-1])
        flat, lost = kernels.move_intercepts(x.ravel(), self.shift, -1)
        return flat.reshape(x.shape), np.abs(lost).reshape(x.shape[:-1])

    def singular_matrix(self) -> Matrix:
        """ZᵀZ or ZZᵀ, without whatever keeps M from being singular."""
        return self.matrix

    def penalties(self, alpha: float, x: Matrix) -> Vector:
        return alpha / 2 * np.einsum("tj,tj,j->t", *[x[:, self.first :]] * 2, self.ridge)

    @abstractmethod
    def weights(self, v: Matrix) -> Matrix: ...

    @abstractmethod
    def passes(self, alphas: Vector, v: np.ndarray, x: np.ndarray) -> Iterator[Pass]:
        """For each alpha, at the points x of the solutions v."""


def _scale_both_sides(matrix: Matrix, scale: Vector) -> None:
    if (scale != 1).any():
        matrix *= scale
        matrix *= scale[:, None]


class Sums(NamedTuple):
    """The loss's Hessian, and each target's slopes and value at one point. They add over rows."""

    hessian: Matrix
    slopes: Matrix
    values: Vector

    @classmethod
    def of(cls, backend: CpuBackend, intercepts: Vector) -> Sums:
        x = np.zeros((len(intercepts), backend.width))
        x[:, 0] = intercepts
        values, slopes = values_and_slopes(backend, x)
        return cls(gram(backend), slopes, values)


class ColumnSystem(RidgeSystem):
    """The `sums` were taken with no weights, at these `intercepts`. The rows of `held` are among
    them, but not among the back end's.
    """

    def __init__(
        self, backend: CpuBackend, ridge: Vector, shift: Vector | None, intercepts: Vector,
        sums: Sums, held: Sums | None = None,
    ) -> None:  # fmt: skip
        super().__init__(backend, ridge, shift)
        first, scale, self.intercepts, self.sums = self.first, self.scale, intercepts, sums
        slopes, values = sums[1:] if held is None else map(np.subtract, sums[1:], held[1:])
        own, top = sums.hessian[first:, first:], sums.hessian[0]
        self.matrix = own.copy() if held is None else own - held.hessian[first:, first:]
        top = top if held is None else top - held.hessian[0]
        self.column_lengths = np.sqrt(sums.hessian.diagonal()[first:])
        self.lengths, self.penalised = self.column_lengths * scale, (ridge > 0).astype(float)
        self.target_lengths, self.total = np.sqrt(2 * sums.values), top[0] if first else 1.0
        self.centre, level = first * top[first:] / self.total, first * slopes[:, 0]
        self.means = intercepts - level / self.total
        self.null_values = values - level**2 / (2 * self.total)
        if first:
            kernels.product(-top[1:, None], self.centre[None], self.threads, self.matrix)
        _scale_both_sides(self.matrix, scale)
        self.sides = self._descent(slopes)

    def _descent(self, slopes: Matrix) -> Matrix:
        """The slopes in v, with the opposite sign, where the intercepts follow the weights."""
        centred = np.multiply.outer(self.centre, slopes[:, 0]) - slopes[:, self.first :].T
        return np.multiply(centred, self.scale[:, None], order="C")

    def weights(self, v: Matrix) -> Matrix:
        return v.T * self.scale

    def passes(self, alphas: Vector, v: np.ndarray, x: np.ndarray) -> Iterator[Pass]:
        for alpha, own in zip(alphas, x, strict=True):
            values, slopes = values_and_slopes(self.backend, own)
            slopes[:, self.first :] += alpha * self.ridge * own[:, self.first :]
            levels = self.first * slopes[:, 0]
            yield Pass(values + self.penalties(alpha, own), self._descent(slopes), levels)

    def losses_on(self, rows: CpuBackend, sums: Sums | None, v: np.ndarray) -> Matrix:
        """On other rows, for each alpha and target. Their `sums` may spare the pass."""
        x, first = self.points(v), self.first
        if sums is not None and rows.n_rows > rows.width:
            moves = x - np.multiply.outer(self.intercepts, np.arange(rows.width) == 0)
            bent = kernels.product(moves.reshape(-1, rows.width), sums.hessian, self.threads)
            bent = bent.reshape(x.shape) / 2 + sums.slopes
            losses = sums.values + np.einsum("atj,atj->at", bent, moves)
            terms = sums.values + np.einsum("atj,atj,j->at", moves, moves, sums.hessian.diagonal())
            if (losses > CANCELLED * terms).all():
                return losses
        losses, y, flat = np.zeros(x.shape[:2]), targets_of(rows), x.reshape(-1, rows.width)
        for span, block in dense_blocks(rows.data, len(flat)):
            errors = np.subtract(first * x[..., :1], y[:, span], order="C")
            kernels.product(flat[:, first:], block.T, self.threads, errors)
            weighted = errors if rows.weights is None else errors * rows.weights[span]
            losses += np.einsum("ati,ati->at", weighted, errors) / 2
        return losses


class RowProducts(NamedTuple):
    """The inner products of X's rows, in the penalty's metric, about some centre."""

    backend: CpuBackend
    matrix: Matrix
    moments: Matrix  # Σ weight·x and Σ weight·x² for each column

    @classmethod
    def of(cls, backend: CpuBackend, ridge: Vector) -> RowProducts:
        rows = backend.least_squares()
        moments = np.array(rows.moments(np.zeros(rows.width)))[:, int(rows.intercept) :]
        centre = backend.intercept * moments[0] / backend.total_weight
        is_far = kernels.dot(centre, moments[0] / ridge) > NEAR * (moments[1] / ridge).sum()
        matrix = products_of_rows(backend, centre if is_far else None, ridge**-0.5)
        return cls(backend, matrix, moments)


class RowSystem(RidgeSystem):
    """The back end has the rows `train` of those in the `products`, or all of them. Passes read all
    of those, which lie in place.
    """

    def __init__(
        self, backend: CpuBackend, ridge: Vector, shift: Vector | None, products: RowProducts,
        train: Indices | None = None,
    ) -> None:  # fmt: skip
        super().__init__(backend, ridge, shift)
        self.products, self.train, weights = products, train, backend.row_weights
        self.roots, self.shares = np.sqrt(weights), self.first * weights / backend.total_weight
        self.column_lengths, self.penalised = np.sqrt(products.moments[1]), np.ones(len(weights))
        matrix = products.matrix
        matrix = matrix.copy() if train is None else matrix.take(train, 0).take(train, 1)
        self.lengths = self.roots * np.sqrt(matrix.diagonal())
        self.mean_row = np.einsum("i,ij->j", self.shares, matrix)
        # Centring leaves the constant with no curvature. Any will do, as no side has a part in it.
        self.typical = typical = kernels.dot(self.lengths, self.lengths) / len(weights)
        corner = kernels.dot(self.shares, self.mean_row) + typical / backend.total_weight
        if self.first:
            pair = np.array([corner / 2 - self.mean_row, self.penalised])
            kernels.product(pair.T, pair[::-1], self.threads, matrix)
        if backend.weights is not None:
            _scale_both_sides(matrix, self.roots)
            matrix.ravel()[:: len(matrix) + 1] += typical * (weights == 0)
        self.lengths = np.sqrt(np.maximum(self.lengths**2, matrix.diagonal()))
        self.matrix, self.means = matrix, np.einsum("ti,i->t", targets_of(backend), self.shares)
        deviations = np.subtract(targets_of(backend).T, self.means, order="C")
        self.means += np.einsum("it,i->t", deviations, self.shares)  # what the first sum lost
        self.sides = self.centred(deviations)
        self.null_values = np.einsum("it,it->t", self.sides, self.sides) / 2

    @cached_property
    def centre(self) -> Vector:  # type: ignore[override]
        if self.train is None or not self.first:
            return self.first * self.products.moments[0] / self.backend.total_weight
        return self._combined(self.shares[:, None])[0]

    def _combined(self, amounts: Matrix) -> Matrix:
        if self.train is not None:
            own, amounts = amounts, np.zeros((len(self.products.matrix), amounts.shape[1]))
            np.add.at(amounts, self.train, own)
        return combined_rows(self.products.backend, amounts)

    def singular_matrix(self) -> Matrix:
        constant, matrix = np.sqrt(self.shares)[None], self.matrix * (self.roots > 0)
        return kernels.product(-self.typical * constant.T, constant, self.threads, matrix)

    def centred(self, values: Matrix) -> Matrix:
        """Values of the rows, a column each, as sides."""
        return (values - np.einsum("i,ik->k", self.shares, values)) * self.roots[:, None]

    def amounts(self, v: Matrix) -> Matrix:
        """How much of each row of X is in the weights. With an intercept they add up to zero."""
        amounts = v * self.roots[:, None]
        amounts -= self.shares[:, None] * np.einsum("ik->k", amounts)
        return amounts

    def weights(self, v: Matrix) -> Matrix:
        sums = self._combined(self.amounts(v))
        return sums if (self.ridge == 1).all() else np.divide(sums, self.ridge, out=sums)

    def passes(self, alphas: Vector, v: np.ndarray, x: np.ndarray) -> Iterator[Pass]:
        scores = scores_of(self.products.backend, x.reshape(-1, x.shape[-1]))
        scores = scores if self.train is None else scores[:, self.train]
        weights, y = self.backend.row_weights, targets_of(self.backend)
        for k, errors in enumerate(y - scores.reshape(-1, *y.shape)):
            values = np.einsum("ti,ti,i->t", errors, errors, weights) / 2
            duals = self.amounts(v[:, k]) / np.where(weights > 0, self.roots, 1.0)[:, None]
            residuals = self.centred(errors.T) - alphas[k] * duals
            levels = -self.first * np.einsum("ti,i->t", errors, weights)
            yield Pass(values + self.penalties(alphas[k], x[k]), residuals, levels)

    def losses_on(self, rows: CpuBackend, test: Indices, v: np.ndarray) -> Matrix:
        """On the rows `test` of the products, for each alpha and target."""
        assert self.train is not None
        across = self.products.matrix[test].take(self.train, 1) - self.mean_row
        errors = kernels.product(across, self.amounts(v.reshape(len(v), -1)), self.threads)
        errors = errors.reshape(-1, *v.shape[1:]) - (targets_of(rows).T - self.means)[:, None]
        weighted = errors if rows.weights is None else errors * rows.weights[:, None, None]
        return np.einsum("iat,iat->at", weighted, errors) / 2

"""A piecewise-linear loss, an L1 term and bounds, all written as functions of residuals."""

from functools import cached_property
from typing import Any

import numpy as np

from .._backends.cpu import in_memory
from .._kernels import kernels
from .._types import EPSILON, Mask, Matrix, Vector
from .base import Point
from .inverse import Inverse
from .linear import LinearProblem
from .precise import affine

RIGID = 1e30  # times the other weights: holds an entry where it is
TIGHT = 1e-9  # of a typical residual: a smaller one is zero


class Residuals:
    """F(x) = ½ Σ ridgeⱼxⱼ² + Σᵢ max(lowᵢ·rᵢ, highᵢ·rᵢ), with residuals r = target − Ax.

    A has the data's rows, and then a row for each L1 term and bound, scaled like the data's. A
    bound is a slope steeper than any that the rest of F can have.
    """

    dense: Matrix | None = None  # the data's rows, if their products take twice the precision

    def __init__(self, problem: LinearProblem) -> None:
        rows, penalty = in_memory(problem.backend, "This loss").with_weight(), problem.penalty
        penalty.require_separable(f"loss={rows.loss.name!r}")
        y, weights = rows.targets[0], rows.row_weights
        self.problem, self.ridge, self.n_rows = problem, penalty.ridge, rows.n_rows
        self.rows = rows.weighted_squares(weights)
        squares = self.rows.moments(np.zeros(problem.size))[1]
        if not (np.isfinite(squares).all() and squares.all()):
            problem.check_values(flat=True)
        self.scale = scale = np.sqrt(np.where(squares > 0, squares / weights.sum(), 1.0))

        zero, endless = np.zeros(problem.size), np.full(problem.size, np.inf)
        l1 = zero if penalty.l1 is None else penalty.l1 / scale
        box: Any = (-endless, endless) if penalty.box[0] is None else penalty.box
        low, high = rows.loss.slopes or rows.loss.outer_slopes or (0.0, 0.0)
        steepest = max(high, -low) * weights.sum() + l1
        wall = 2 * (steepest + self.ridge * np.abs(penalty.project(zero)) / scale)
        present = np.concatenate([l1 > 0, *np.isfinite(box)])
        self.entries = np.tile(np.arange(problem.size), 3)[present]
        self.corners = np.concatenate([zero, *box])[present]

        def stack(of_rows: Vector, *of_entries: Vector) -> Vector:
            return np.concatenate([of_rows, np.concatenate(of_entries)[present]])

        self.target = stack(y if rows.offset is None else y - rows.offset, zero, *(box * scale))
        self.low = stack(low * weights, -l1, zero, -wall)
        self.high = stack(high * weights, l1, wall, zero)
        # Where a corner is rounded off, a slope u adds give·u to its residual.
        self.give = 0.0 if rows.loss.slopes else stack(1 / weights, zero, zero, zero)
        self.slack = np.minimum(self.high, -self.low)  # zero for a bound
        # Each row's share of the gap. A weight then acts exactly as repeated rows do.
        self.share = np.concatenate([weights, np.full(len(self.entries), weights.mean())])

    def times(self, x: Vector) -> Vector:
        A = self.dense
        scores = self.rows.scores(x)[:, 0] if A is None else affine(np.zeros(len(A)), A, x)
        return np.concatenate([scores, (self.scale * x)[self.entries]])

    def transposed(self, u: Vector) -> Vector:
        by_entry = np.bincount(self.entries, u[self.n_rows :], self.problem.size)
        if self.dense is not None:
            return affine(self.scale * by_entry, self.dense.T, u[: self.n_rows])
        return self.rows.transposed_product(u[: self.n_rows]) + self.scale * by_entry

    def at(self, x: Vector) -> Point:
        point = self.problem.at(x)
        if self.dense is None:
            return point
        r = self.target - self.times(x)
        value = np.maximum(self.low * r, self.high * r).sum() + kernels.dot(self.ridge * x, x) / 2
        return point._replace(value=value)

    def inverse(self, weights: Vector, ridge: Vector) -> Inverse:
        """Of Aᵀ diag(weights) A + diag(ridge)."""
        size, rows = self.problem.size, self.rows.weighted_squares(weights[: self.n_rows])
        extra = ridge + self.scale**2 * np.bincount(self.entries, weights[self.n_rows :], size)
        return Inverse(rows, np.zeros(size), extra, None, self.problem.shift)

    def rounding(self, x: Vector, residual: Vector) -> Vector:
        """How wrong each residual may be."""
        terms = np.abs(self.target) + np.abs(residual)
        if self.dense is None:
            terms[: self.n_rows] += kernels.dot(self.scale, np.abs(x))
        return 8 * EPSILON * terms

    def imbalance(self, x: Vector, u: Vector) -> Vector:
        """Zero where the slopes u balance the ridge term."""
        return self.transposed(u) - self.ridge * x

    def mean_residual(self, x: Vector) -> float:
        return self.problem.value(self.problem.penalty.project(x)) / float(self.share.sum())

    @cached_property
    def least_residual(self) -> float:
        """A target of zero has no rounding of its own, so it takes that of a typical one."""
        sizes = np.abs(self.target[: self.n_rows])
        return 0.0 if sizes.all() or not sizes.any() else EPSILON * np.median(sizes[sizes > 0])

    def median_residual(self, x: Vector) -> float:
        """Of the rows' that are not zero. Unlike the mean, an outlier cannot inflate it."""
        residual = self.target - self.times(x)
        sizes = np.abs(residual[: self.n_rows])
        sizes = sizes[sizes > self.rounding(x, residual)[: self.n_rows] + self.least_residual]
        return float(np.median(sizes)) if len(sizes) else np.inf

    def vertex(self, x: Vector, tight: Mask) -> Vector:
        """A point near x at which the `tight` residuals are zero."""
        held = self.entries[tight[self.n_rows :]]
        x, stiffness, corners = x.copy(), np.zeros(len(x)), self.corners[tight[self.n_rows :]]
        stiffness[held] = RIGID * self.share.sum() * self.scale[held] ** 2
        weights = self.share * tight
        inverse = self.inverse(weights, stiffness)
        for _ in range(2):
            x[held] = corners
            x += inverse.solve(self.transposed(weights * (self.target - self.times(x))))
        x[held] = corners
        return self.problem.penalty.project(x)

    def slopes_at(self, x: Vector) -> Vector:
        """The slopes that prove x to be the minimum, if it is one and a plain vertex."""
        residual = self.target - self.times(x)
        tight = np.abs(residual) <= TIGHT * self.mean_residual(x)
        u = np.where(tight, 0.0, np.where(residual > 0, self.high, self.low))
        weights = (self.high - self.low) * tight
        step = self.inverse(weights, np.zeros(len(x))).solve(self.imbalance(x, u))
        return np.clip(u - weights * self.times(step), self.low, self.high)

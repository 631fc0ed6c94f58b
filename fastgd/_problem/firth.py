"""Firth's penalised likelihood: the logistic loss less ½ log det of its Fisher information."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._kernels import kernels
from .._types import Matrix, Vector
from .base import Problem
from .inverse import Inverse
from .linear import LinearProblem

LEAST_PIVOT = 1e-13
BLOCK = 2**17  # scores held at once


class FirthProblem(Problem):
    """Of each set of dependent columns, one is `idle`: it keeps its weight, and the determinant
    leaves it out.
    """

    def __init__(self, plain: LinearProblem) -> None:
        self.plain, self.sums = plain, plain.sums.by_rows()
        self.size, self.tally, self.threads = plain.size, plain.tally, plain.threads
        self.rows_per_pass = plain.rows_per_pass
        origin = np.zeros(self.size)
        design = Inverse.of(self.sums.squares(self.sums.weights), origin, origin, None, plain.shift)
        if not np.isfinite(design.lengths).all() or design.empty.any():
            plain.check_values(flat=True)
        self.idle = design.empty.copy()
        if len(flat := design.null_space()):
            from scipy.linalg import qr

            first = int(self.sums.intercept)
            order = qr((flat * design.lengths)[:, first:], mode="r", pivoting=True)[1]
            self.idle[first + order[: len(flat)]] = True
        plain.suspect |= bool(self.idle.any())
        self.factor = kernels.Cholesky(self.size, self.threads)  # of the latest information
        if self._root(design.matrix) is None:
            raise ValueError(
                "firth=True needs a determinant, but X's columns are too nearly dependent for one. "
                "Drop a column, or centre them before forming powers and products."
            )

    def _root(self, information: Matrix) -> Matrix | None:
        information[self.idle] = information[:, self.idle] = 0
        self.factor.factor(information, LEAST_PIVOT)
        return None if len(self.factor.dropped()) > self.idle.sum() else self.factor.inverse_root()

    def smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self.sums.value_gradient(x)
        root = self._root(self.sums.hessian(x))
        if root is None:
            return np.inf, gradient
        # The penalty's slope in row i's score is its leverage times p − ½.
        q, p = self.sums.predict(x, probabilities=True).T
        slopes = self._squared_lengths(root) * p * q * (p - q) / 2
        slopes *= 1 if self.sums.weights is None else self.sums.weights
        gradient += self.sums.transposed_product(slopes)
        return value + np.log(root.diagonal()[~self.idle]).sum(), gradient * ~self.idle

    def _squared_lengths(self, root: Matrix) -> Vector:
        """‖R·[1, xᵢ]‖² for each row."""
        rows = replace(self.sums, y=None, weights=None, offset=None, outputs=self.size)
        lengths, step = np.empty(rows.n_rows), max(BLOCK // self.size, 256)
        for start in range(0, rows.n_rows, step):
            block = np.arange(start, min(start + step, rows.n_rows))
            scores = rows.take_rows(block).predict(root.ravel())
            lengths[block] = np.einsum("ik,ik->i", scores, scores)
        return lengths

    def hessian(self, x: Vector) -> Matrix:
        """The Fisher information, which stands in for the Hessian."""
        information = self.sums.hessian(x)
        information[self.idle] = information[:, self.idle] = 0
        return information

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self.sums.hessian_product(x, v * ~self.idle) * ~self.idle

    def check_values(self, flat: bool = False) -> None:
        self.plain.check_values(flat)

    def from_user(self, x: Vector) -> Vector:
        return self.plain.from_user(x)

    def to_user(self, x: Vector) -> Vector:
        return self.plain.to_user(x)

"""Firth's penalised likelihood: the logistic loss less ½ log det of its Fisher information."""

from dataclasses import replace

import numpy as np

from .._backends.cpu import in_memory
from .._kernels import kernels
from .._types import Matrix, Vector
from .base import Problem
from .inverse import Inverse
from .linear import LinearProblem

LEAST_PIVOT = 1e-13  # of its diagonal entry: a smaller one leaves the determinant no digits
BLOCK = 2**17  # scores held at once
FEWEST_ROWS = 256  # of a block


class FirthProblem(Problem):
    """Of each set of dependent columns, one is `idle`: it keeps its weight, and the determinant
    leaves it out.
    """

    def __init__(self, plain: LinearProblem) -> None:
        self.plain, self.backend = plain, in_memory(plain.backend, "firth=True").by_rows()
        self.size, self.tally, self.threads = plain.size, plain.tally, plain.threads
        self.rows_per_pass, self.penalty = plain.rows_per_pass, plain.penalty
        self.shift = plain.shift
        origin = np.zeros(self.size)
        design = Inverse(self.backend.least_squares(), origin, origin, None, plain.shift)
        if not np.isfinite(design.lengths).all() or design.empty.any():
            plain.check_values(flat=True)
        self.idle = design.empty.copy()
        if len(flat := design.null_space()):
            from scipy.linalg import qr

            first = int(self.backend.intercept)
            order = qr((flat * design.lengths)[:, first:], mode="r", pivoting=True)[1]
            self.idle[first + order[: len(flat)]] = True
        self.factor = kernels.Cholesky(self.size, self.threads)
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
        value, gradient = self.backend.value_gradient(x)
        root, self._factored_at = self._root(self.backend.hessian(x)), x
        if root is None:
            return np.inf, gradient
        # The penalty's slope in row i's score is its leverage times p − ½.
        q, p = self.backend.scores(x, probabilities=True).T
        slopes = self._squared_lengths(root) * p * q * (p - q) / 2
        slopes *= 1 if self.backend.weights is None else self.backend.weights
        gradient += self.backend.transposed_product(slopes)
        return value + np.log(root.diagonal()[~self.idle]).sum(), gradient * ~self.idle

    def factor_at(self, x: Vector) -> kernels.Cholesky:
        """Of the information at x, which the last evaluation has usually left."""
        if not np.array_equal(x, self._factored_at):
            self.smooth(x)
        return self.factor

    def _squared_lengths(self, root: Matrix) -> Vector:
        """‖R·[1, xᵢ]‖² for each row."""
        rows = replace(self.backend, y=None, weights=None, offset=None, outputs=self.size)
        lengths, step = np.empty(rows.n_rows), max(BLOCK // self.size, FEWEST_ROWS)
        for start in range(0, rows.n_rows, step):
            block = np.arange(start, min(start + step, rows.n_rows))
            scores = rows.take_rows(block).scores(root.ravel())
            lengths[block] = np.einsum("ik,ik->i", scores, scores)
        return lengths

    def hessian(self, x: Vector) -> Matrix:
        """The Fisher information, which stands in for the Hessian."""
        information = self.backend.hessian(x)
        information[self.idle] = information[:, self.idle] = 0
        return information

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self.backend.hessian_product(x, v * ~self.idle) * ~self.idle

    def check_values(self, flat: bool = False) -> None:
        self.plain.check_values(flat)

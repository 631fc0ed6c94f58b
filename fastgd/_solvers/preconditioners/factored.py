"""The Cholesky factor of a Hessian, over all rows or over a weighted sample."""

import numpy as np

from ..._backends.rows import RowsBackend
from ..._kernels import kernels
from ..._problem.base import Curvature
from ..._problem.linear import LinearProblem
from ..._types import Mask, Vector

SINGLE_ERROR = 1e-5  # of its diagonal: how wrong a float32 Gram matrix may be, in any direction
SINGLE_PIVOT = 1e-4  # the least relative pivot that it can therefore be trusted with


class Factored:
    """With `single`, the products are taken in float32 if that leaves the factor enough digits."""

    has_scale = True

    def __init__(
        self, problem: LinearProblem, x: Vector, sample: RowsBackend | None, single: bool
    ) -> None:
        self.problem, self.factor = problem, kernels.Cholesky(problem.size, problem.threads)
        for is_single in (True, False) if single else (False,):
            matrix = problem.made_definite(problem.hessian(x, sample, is_single))
            margin = SINGLE_ERROR if is_single else kernels.gram_error
            self.factor.factor(matrix, kernels.weak_pivot, margin)
            if self.factor.least_pivot > SINGLE_PIVOT:
                break
        if not np.isfinite(matrix.diagonal()).all():
            problem.check_values()
        self.single, self.is_deficient = is_single, self.factor.least_pivot == 0
        inflation = 1.0 if sample is None else float(np.mean(np.asarray(sample.inflation)))
        self.evidence = Curvature(matrix, x, self.factor, margin, sample, inflation)

    def solve(self, gradient: Vector, movable: Mask | None = None) -> Vector:
        return self.problem.sum_to_zero(self.factor.solve(gradient))

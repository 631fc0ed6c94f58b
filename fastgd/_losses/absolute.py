"""|y − z|."""

from typing import ClassVar

from .._kernels import kernels
from .piecewise import PiecewiseLinear


class Absolute(PiecewiseLinear):
    name = "absolute"
    slopes = (-1.0, 1.0)
    scorers: ClassVar = {"neg_mean_absolute_error": -1.0}

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Absolute()

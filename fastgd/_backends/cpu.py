"""Sums of a loss over the rows of X. They add across partitions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data import Data
from .._data.dense import DenseData
from .._kernels import kernels
from .._losses.base import LOSSES, Loss
from .._types import Indices, Matrix, Vector


@dataclass(eq=False)
class Sums:
    """Σᵢ weightsᵢ · loss(yᵢ, xᵢ·w + b + offsetᵢ) and its derivatives, with no penalty.

    x is [b, w], or w without an intercept, one block an output. All inputs are already checked.
    """

    data: Data
    loss: Loss
    y: Vector | None  # None serves for everything but the value and the gradient
    weights: Vector | None = None
    offset: Vector | None = None
    intercept: bool = True
    outputs: int = 1
    threads: int = 1
    tally: kernels.Tally = field(default_factory=kernels.Tally)

    partitioned = False  # true where the rows lie with Dask, and only sums over them can be had

    def __getstate__(self) -> dict[str, Any]:
        """Without the compiled objects, which are made again."""
        return {name: value for name, value in vars(self).items() if name not in ("rows", "tally")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, tally=kernels.Tally())

    @property
    def n_rows(self) -> int:
        return self.data.n_rows

    @property
    def width(self) -> int:
        return self.data.n_columns + self.intercept

    @cached_property
    def rows(self) -> kernels.Rows:
        offset = None if self.offset is None else self.offset.ravel()
        loss = self.loss.kernel(self.outputs)
        return kernels.Rows(
            self.data.kernel, loss, self.y, self.weights, offset, self.intercept, self.threads,
            self.tally,
        )  # fmt: skip

    @property
    def coupled(self) -> bool:
        """Whether the outputs interact, so that adding the same to all changes nothing."""
        return self.rows.loss.coupled

    def by_rows(self) -> Sums:
        data = self.data.by_rows()
        return self if data is self.data else replace(self, data=data)

    # Sums.

    def total(self, name: str, function: Callable[[Sums], Any]) -> Any:
        """`function` of each partition, added up. In memory there is one."""
        return function(self)

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        return kernels.value_gradient(self.rows, x)

    def values(self, x: Vector) -> Vector:
        """The value for each output; all in the first, if they interact."""
        return np.array(kernels.values(self.rows, x))

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        return kernels.hessian(self.by_rows().rows, x, single)

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return kernels.hessian_product(self.rows, x, v)

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        """[Σh, Σhx] and [Σh, Σhx²] for each output, h being a row's weighted curvature."""
        return kernels.moments(self.rows, x)

    def dual_cost(
        self, x: Vector, step: Vector, drift: Vector | None = None, inflation: Vector | None = None
    ) -> tuple[float, bool]:
        return kernels.dual_cost(self.rows, x, step, drift, inflation)

    def value_of_intercepts(self, intercepts: Vector) -> float:
        """The value where every weight is zero. X is not read."""
        nothing = DenseData(np.empty((self.n_rows, 0)))
        bare = replace(self, data=nothing, intercept=True, tally=kernels.Tally())
        return bare.value_gradient(intercepts)[0]

    def best_intercepts(self) -> Vector:
        assert self.y is not None
        if self.offset is None:
            return self.loss.best_intercept(self.y, self.weights, self.outputs)
        shift = np.average(self.offset, axis=0, weights=self.weights)
        return self.loss.best_intercept(self.y, self.weights, self.outputs) - shift

    def resolution(self) -> float:
        """A gap that rounding in the residuals would hide."""
        if self.loss.saturates or self.y is None:
            return 0.0
        weighted = self.y if self.weights is None else self.weights * self.y
        if self.loss.quadratic:
            return 1e-30 * self.width * kernels.dot(weighted, self.y)
        return 1e-15 * float(np.abs(weighted).sum())

    # Costs, in nanoseconds on one core of a reference machine. Only their ratios matter.

    @property
    def pass_cost(self) -> float:
        row = self.data.kernel.row_cost
        return self.n_rows * (row + (row / 4 + 4) * self.outputs)

    @property
    def hessian_cost(self) -> float:
        blocks = self.outputs * (self.outputs + 1) / 2 if self.coupled else self.outputs
        return self.pass_cost + self.n_rows * blocks * self.data.kernel.gram_cost

    # Values for each row, and parts of the data.

    def predict(self, x: Vector, probabilities: bool = False) -> Matrix:
        result, finite = kernels.predict(self.rows, x, probabilities)
        if not finite:
            self.data.check_values()
        return result

    def transposed_product(self, r: Vector) -> Vector:
        """[Σr, Xᵀr] for each column of r, one an output."""
        return kernels.transposed_product(self.rows, np.ascontiguousarray(r).ravel())

    def squares(self, weights: Vector | None) -> Sums:
        """The squared loss on this data: its Hessian is [1 X]ᵀ diag(weights) [1 X]."""
        return replace(self, loss=LOSSES["squared"], weights=weights, offset=None, outputs=1)

    def influence(self, x: Vector, linear: Vector, quadratic: Vector) -> Vector:
        return kernels.influence(self.rows, x, linear, quadratic)

    def take_rows(self, rows: Indices, factors: Vector | None = None) -> Sums:
        """Some rows, their weights multiplied by `factors`."""
        y, weights, offset = (
            a if a is None else a[rows] for a in (self.y, self.weights, self.offset)
        )
        if factors is not None:
            weights = factors if weights is None else weights * factors
        return replace(self, data=self.data.take_rows(rows), y=y, weights=weights, offset=offset)

    def take_columns(self, columns: Indices) -> Sums:
        return replace(self, data=self.data.take_columns(columns, self.threads))

    def recentred(self) -> tuple[Sums, Vector | None]:
        data, shift = self.data.recentred()
        return (self if shift is None else replace(self, data=data)), shift

"""Rows in this process's memory, summed by the compiled kernels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from .._data.dense import DenseData
from .._kernels import kernels
from .._types import Indices, Matrix, Vector
from . import costs
from .base import Backend
from .rows import RowsBackend

MOST_TOGETHER, MOST_WEIGHTS = 128, 2**20  # outputs and weights of the points in one pass


class CpuBackend(RowsBackend):
    name, has_rows = "in-memory", True

    def __post_init__(self) -> None:
        super().__post_init__()
        layout, loss = self.data.kernel, self.loss.kernel(self.outputs)
        self.is_coupled, y = loss.coupled, None if self.y is None else self.y.ravel("F")
        self.pass_cost, self.hessian_cost = costs.of_sums(
            self, layout.row_cost, layout.output_cost, layout.gram_cost
        )
        offset = None if self.offset is None else self.offset.ravel()
        self.rows = kernels.Rows(
            layout, loss, y, self.weights, offset, self.intercept, self.threads, self.tally
        )

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        return kernels.value_gradient(self.rows, x)

    def values(self, x: Vector) -> Vector:
        return np.array(kernels.values(self.rows, x))

    def values_gradient(self, x: Vector) -> tuple[Vector, Vector]:
        return kernels.values_gradient(self.rows, x)

    def without_columns(self) -> Self:
        nothing = DenseData(np.empty((self.n_rows, 0)))
        return replace(self, data=nothing, intercept=True, tally=kernels.Tally())

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        return kernels.hessian(self.by_rows().rows, x, single)

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return kernels.hessian_product(self.rows, x, v)

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        return kernels.moments(self.rows, x)

    def null_moments(self, x: Vector) -> tuple[Vector, Vector]:
        """Where all rows have one curvature, they follow from the sums that the model keeps."""
        is_even = self.offset is None and self.loss.is_canonical and not self.loss.outer_slopes
        if not is_even or self.pass_cost < costs.NEGLIGIBLE / 2:
            return self.moments(x)
        intercepts = x[:: self.width] * self.intercept
        curvatures = self.without_columns().moments(intercepts)[0][:, None] / self.total_weight
        first, second = (np.ravel(curvatures * sums) for sums in self.column_sums())
        return first, second

    def column_sums(self) -> Matrix:
        """Σ weight·x and Σ weight·x² for each entry of a block. A pass may have left them."""
        first, (weights, sums) = int(self.intercept), self.data.column_sums or (None, None)
        if self.rows.column_sums is None:
            if sums is None or weights is not self.weights:  # the models of classes share them
                sums = np.array(self.least_squares().moments(np.zeros(self.width)))[
                    :, first:
                ].copy()
                self.data.column_sums = self.weights, sums
            self.rows.column_sums, self.rows.wants_sums = sums, False
        return np.hstack([np.full((2, first), self.total_weight), self.rows.column_sums])

    def learn_sums(self, part: CpuBackend, columns: Indices) -> None:
        """Takes any `column_sums` of these columns' part. The other columns must be empty."""
        if self.rows.column_sums is None and (known := part.rows.column_sums) is not None:
            sums = np.zeros((2, self.n_columns))
            sums[:, columns] = known
            self.rows.column_sums, self.rows.wants_sums = sums, False

    def intercept_hessian(self, x: Vector) -> Matrix:
        if self.loss.is_quadratic:
            return self.total_weight * np.eye(self.outputs)
        return kernels.intercept_hessian(self.rows, x)

    def along(self, x: Vector, v: Vector) -> tuple[float, float, float, Vector]:
        return kernels.along(self.rows, x, v)

    def dual_point(
        self, x: Vector, step: Vector, anchor: Vector | None = None, with_slopes: bool = False
    ) -> tuple[float, float, Any]:
        return kernels.dual_point(self.rows, x, step, anchor, self.inflation, with_slopes)

    def dual_slopes(
        self, part: Self, entries: Indices, x: Vector, step: Vector, anchor: Vector
    ) -> Vector:
        duals = np.empty(self.n_rows * self.outputs)
        kernels.dual_point(part.rows, x, step, anchor, None, False, duals)
        return self.transposed_product(duals)

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        if not second_order or self.outputs > 1:  # Python assembles the Hessian of many outputs
            return kernels.RowsOracle(problem, self.rows, problem.penalty.kernel)
        rows = self.by_rows().rows
        return kernels.RowsOracle(problem, rows, problem.penalty.kernel, kernels.Hessian(rows))

    def scores(self, x: Vector, probabilities: bool = False) -> Matrix:
        result, finite = kernels.predict(self.rows, x, probabilities)
        if not finite:
            self.check_values()
        return result

    def values_at(self, points: Matrix) -> Vector:
        count = max(min(MOST_TOGETHER // self.outputs, MOST_WEIGHTS // points.shape[1]), 1)
        batches = np.split(np.ascontiguousarray(points), range(count, len(points), count))
        return np.concatenate([kernels.values_at(self.rows, batch) for batch in batches])

    def derivatives(self, x: Vector) -> Matrix:
        return kernels.derivatives(self.rows, x)

    def transposed_product(self, r: Vector) -> Vector:
        """[Σr, Xᵀr] for each column of r, one an output."""
        flipped = self.data.transposed() if self.outputs > 1 and self.n_rows < self.width else None
        if flipped is None:
            return kernels.transposed_product(self.rows, np.ascontiguousarray(r).ravel())
        # As scores of Xᵀ, wide products need no copy for each chunk of rows.
        r = np.ascontiguousarray(r.reshape(self.n_rows, -1).T)
        columns = CpuBackend(flipped, self.loss, None, None, None, False, len(r), self.threads)
        result = np.empty((self.outputs, self.width))
        result[:, 0] = r.sum(axis=1)
        result[:, self.intercept :] = kernels.predict(columns.rows, r, False)[0].T
        self.tally.rows += self.n_rows
        return result.ravel()

    def influence(self, x: Vector, linear: Vector, quadratic: Vector) -> Vector:
        return kernels.influence(self.rows, x, linear, quadratic)

    def pooled_curvature(self, x: Vector) -> tuple[Vector, Vector]:
        return kernels.pooled_curvature(self.rows, x)

    def by_rows(self) -> Self:
        data = self.data.by_rows()
        return self if data is self.data else replace(self, data=data)


def in_memory(backend: Backend, what: str) -> CpuBackend:
    """The back end with its kernels for single rows, or an error that names `what` needs them."""
    backend.require_rows(what)
    return cast(CpuBackend, backend)

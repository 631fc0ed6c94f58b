"""Rows in this process's memory, summed by the compiled kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, cast

import numpy as np

from .._data import Data, as_data, as_frame, per_row
from .._data.dense import DenseData
from .._data.labels import ClassList
from .._data.per_row import Inputs
from .._data.schema import plain_schema
from .._kernels import kernels
from .._losses import Loss, Squared
from .._losses.several import Several
from .._types import Indices, Matrix, Vector
from . import costs
from .base import Backend, Request

MOST_TOGETHER, MOST_WEIGHTS = 128, 2**20  # outputs and weights of the points in one pass


@dataclass(eq=False)
class CpuBackend(Backend):
    """Its fields have been checked already."""

    data: Data
    loss: Loss
    y: Vector | None  # None serves for predictions alone
    weights: Vector | None = None
    offset: Vector | None = None
    intercept: bool = True
    outputs: int = 1
    threads: int = 1
    inflation: Vector | None = None  # for a sample: the factor that each row's weight carries
    tally: kernels.Tally = field(default_factory=kernels.Tally)

    name, has_rows = "in-memory", True

    def __post_init__(self) -> None:
        data, layout, loss = self.data, self.data.kernel, self.loss.kernel(self.outputs)
        self.n_rows, self.n_columns = layout.n_rows, layout.n_columns
        self.width, self.is_coupled = layout.n_columns + self.intercept, loss.coupled
        self.schema = data.schema or plain_schema(self.n_columns)
        self.level_groups = data.level_groups
        y = self.y
        if y is not None and y.ndim == 2:
            self.y = np.asfortranarray(y)
            y = self.y.ravel("F")
        self.targets = self.y, self.weights  # type: ignore[assignment]
        self.pass_cost, self.hessian_cost = costs.of_sums(
            self, layout.row_cost, layout.output_cost, layout.gram_cost
        )
        offset = None if self.offset is None else self.offset.ravel()
        self.rows = kernels.Rows(
            layout, loss, y, self.weights, offset, self.intercept, self.threads, self.tally
        )

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)[:-1]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    @classmethod
    def load(cls, inputs: Inputs, request: Request) -> tuple[CpuBackend, ClassList | None]:
        reader, intercept, threads = request.targets, request.intercept, request.threads
        if (frame := as_frame(inputs.X)) is None:
            data = as_data(inputs.X, threads)
        else:
            data = frame.data(request.with_baselines(frame.schema(), frame.constants))
        n_rows = data.kernel.n_rows
        loss, y, weights, outputs, classes = reader.read(inputs.y, inputs.sample_weight, n_rows)
        offset = per_row.offsets(inputs.offset, n_rows, outputs)
        return cls(data, loss, y, weights, offset, intercept, outputs, threads), classes

    @classmethod
    def predict(cls, method: Callable[..., Any], model: Any, X: Any, offset: Any) -> Any:
        return method(model, X, offset)

    @classmethod
    def score(cls, metric: Callable[..., float], model: Any, inputs: Inputs) -> float:
        X, y, weights, offset = inputs
        predicted = model.predict(X) if offset is None else model.predict(X, offset)
        weights = per_row.sample_weights(weights, len(predicted))
        y = per_row.targets(y, len(predicted), weights, warns=False, several=True)
        return metric(y, predicted, sample_weight=weights)

    @property
    def offset_range(self) -> Matrix | None:  # type: ignore[override]
        if self.offset is None:
            return None
        offset, weights = self.offset, self.weights
        if weights is not None:
            offset, weights = offset[weights > 0], weights[weights > 0]
        return np.array([offset.min(axis=0), np.average(offset, 0, weights), offset.max(axis=0)])

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        return kernels.value_gradient(self.rows, x)

    def values(self, x: Vector) -> Vector:
        return np.array(kernels.values(self.rows, x))

    def values_gradient(self, x: Vector) -> tuple[Vector, Vector]:
        return kernels.values_gradient(self.rows, x)

    def value_of_intercepts(self, intercepts: Vector) -> float:
        return self.without_columns().value_gradient(intercepts)[0]

    def without_columns(self) -> Self:
        nothing = DenseData(np.empty((self.n_rows, 0)))
        return replace(self, data=nothing, intercept=True, tally=kernels.Tally())

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        return kernels.hessian(self.by_rows().rows, x, single)

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return kernels.hessian_product(self.rows, x, v)

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        return kernels.moments(self.rows, x)

    def intercept_hessian(self, x: Vector) -> Matrix:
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

    def magnitudes(self) -> Vector:
        return self.data.magnitudes()

    def far_values(self) -> Vector | None:
        return self.with_weight().data.far_values()

    def total(self, name: str, function: Callable[[Any], Any]) -> Any:
        return function(self)

    def map(self, function: Callable[[Any], Any], **changes: Any) -> Self:
        return function(self)

    def reweighted(self, factor: float) -> Self:
        return replace(self, weights=factor * cast(Vector, self.weights))

    def without_offsets(self) -> Self:
        if self.offset is None or self.y is None or not self.loss.depends_on_residual:
            return self
        return replace(self, y=(self.y.T - self.offset.T).T, offset=None)

    def take_target(self, k: int) -> Self:
        offset = self.offset
        if offset is not None and offset.ndim == 2:
            offset = np.ascontiguousarray(offset[:, k])
        loss, y = cast(Several, self.loss).each, self.targets[0][:, k]
        return replace(self, loss=loss, y=y, offset=offset, outputs=1)

    def design(self) -> CpuBackend:
        y = np.zeros(self.n_rows)
        return CpuBackend(
            self.data, Squared(), y, self.weights, threads=self.threads, tally=self.tally
        )

    def least_squares(self) -> Self:
        return self.weighted_squares(self.weights)

    def take_columns(self, columns: Indices) -> Self:
        return replace(self, data=self.data.take_columns(columns, self.threads))

    def can_take(self, columns: Indices) -> bool:
        return self.data.can_take(columns, self.threads)

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        if not second_order or self.outputs > 1:  # Python assembles the Hessian of many outputs
            return kernels.RowsOracle(problem, self.rows, problem.penalty.kernel)
        rows = self.by_rows().rows
        return kernels.RowsOracle(problem, rows, problem.penalty.kernel, kernels.Hessian(rows))

    # What only a back end that has its rows can do.

    def scores(self, x: Vector, probabilities: bool = False) -> Matrix:
        result, finite = kernels.predict(self.rows, x, probabilities)
        if not finite:
            self.check_values()
        return result

    def values_at(self, points: Matrix) -> Vector:
        """The value at each of many points, which share passes."""
        count = max(min(MOST_TOGETHER // self.outputs, MOST_WEIGHTS // points.shape[1]), 1)
        batches = np.split(np.ascontiguousarray(points), range(count, len(points), count))
        return np.concatenate([kernels.values_at(self.rows, batch) for batch in batches])

    def derivatives(self, x: Vector) -> Matrix:
        """Each row's weight · ∂loss/∂score, a column for each output."""
        return kernels.derivatives(self.rows, x)

    def row_gradients(self, x: Vector) -> Iterator[tuple[slice, Matrix]]:
        """Each row's weighted gradient, a few rows at a time."""
        derivatives = self.derivatives(x)
        for start, block in self.data.row_blocks(self.outputs):
            rows = slice(start, start + len(block))
            block = np.column_stack([np.ones(len(block)), block]) if self.intercept else block
            yield rows, (derivatives[rows, :, None] * block[:, None]).reshape(len(block), -1)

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
        """Each row's curvature, summed over the outputs; and each output's [Σh, Σhx]."""
        return kernels.pooled_curvature(self.rows, x)

    def with_bands(self) -> Self:
        data = self.data.with_bands() if self.outputs > 1 else self.data
        return self if data is self.data else replace(self, data=data)

    def weighted_squares(self, weights: Vector | None) -> Self:
        y = self.y if self.y is None or self.y.ndim == 1 else self.y[:, 0]
        return replace(self, loss=Squared(), y=y, weights=weights, offset=None, outputs=1)

    def by_rows(self) -> Self:
        data = self.data.by_rows()
        return self if data is self.data else replace(self, data=data)

    def take_rows(self, rows: Indices, inflation: Vector | None = None) -> Self:
        """Some rows, their weights multiplied by `inflation`."""
        y, weights, offset = (a if a is None else a[rows] for a in (*self.targets, self.offset))
        if inflation is not None:
            weights = inflation if weights is None else weights * inflation
        data = self.data.take_rows(rows)
        return replace(self, data=data, y=y, weights=weights, offset=offset, inflation=inflation)

    def with_weight(self) -> Self:
        """Without the rows of zero weight."""
        if self.weights is None or self.weights.all():
            return self
        return self.take_rows(np.flatnonzero(self.weights))

    def shifted(self, shift: Vector) -> Self:
        return replace(self, data=self.data.shifted(shift))


def in_memory(backend: Backend, what: str) -> CpuBackend:
    """The back end with its methods for single rows, or an error that names `what` needs them."""
    backend.require_rows(what)
    return cast(CpuBackend, backend)

"""What the back ends share whose rows lie in one place, with y and the weights on the host."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, cast

import numpy as np

from .._data import Data
from .._data.labels import renumbered
from .._design.design import plain_design
from .._kernels import kernels
from .._losses import Loss, Squared
from .._losses.several import Several
from .._storage import stored
from .._types import Indices, Mask, Matrix, Vector
from .base import Backend


@stored
@dataclass(eq=False)
class RowsBackend(Backend):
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

    takes_rows = True

    def __post_init__(self) -> None:
        data = self.data
        self.n_rows, self.n_columns = data.n_rows, data.n_columns
        self.width, self.level_groups = self.n_columns + self.intercept, data.level_groups
        self.design = data.design or plain_design(self.n_columns)
        if self.y is not None and self.y.ndim == 2:
            self.y = np.asfortranarray(self.y)
        self.targets = self.y, self.weights  # type: ignore[assignment]

    def __state__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "tally"}

    @property
    def row_weights(self) -> Vector:
        """The weights, written out even if they are all 1."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def offset_range(self) -> Matrix | None:  # type: ignore[override]
        if self.offset is None:
            return None
        offset, weights = self.offset, self.weights
        if weights is not None:
            offset, weights = offset[weights > 0], weights[weights > 0]
        return np.array([offset.min(axis=0), np.average(offset, 0, weights), offset.max(axis=0)])

    def magnitudes(self) -> Vector:
        return self.data.magnitudes()

    def far_values(self) -> Vector | None:
        return self.with_weight().data.far_values()

    def total(self, name: str, function: Callable[[Any], Any]) -> Any:
        return function(self)

    def map(self, function: Callable[[Any], Any], **changes: Any) -> Self:
        return function(self)

    def reweighted(self, factor: float) -> Self:
        return replace(self, weights=factor * self.row_weights)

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

    def take_classes(self, present: Mask) -> Self:
        offset = None if self.offset is None else np.ascontiguousarray(self.offset[:, present])
        y = renumbered(self.targets[0], present)
        return replace(self, y=y, offset=offset, outputs=int(present.sum()))

    def plain_squares(self) -> Self:
        y = np.zeros(self.n_rows)
        return replace(self, loss=Squared(), y=y, offset=None, intercept=True, outputs=1)

    def least_squares(self) -> Self:
        return self.weighted_squares(self.weights)

    def take_columns(self, columns: Indices) -> Self:
        return replace(self, data=self.data.take_columns(columns, self.threads))

    def can_take(self, columns: Indices) -> bool:
        return self.data.can_take(columns, self.threads)

    def shifted(self, shift: Vector) -> Self:
        return replace(self, data=self.data.shifted(shift))

    # What needs single rows.

    @abstractmethod
    def scores(self, x: Vector) -> Matrix: ...

    @abstractmethod
    def values_at(self, points: Matrix) -> Vector:
        """The value at each of many points."""

    @abstractmethod
    def derivatives(self, x: Vector) -> Matrix:
        """Each row's weight · ∂loss/∂score, a column for each output."""

    @abstractmethod
    def influence(self, x: Vector, linear: Vector, quadratic: Vector) -> Vector:
        """For each row, Σₖ curvatureₖ · (linear[k]·[1, xᵢ] + quadratic[k]·[0, xᵢ²])."""

    @abstractmethod
    def pooled_curvature(self, x: Vector) -> tuple[Vector, Vector]:
        """Each row's curvature, summed over the outputs; and each output's [Σh, Σhx]."""

    def row_gradients(self, x: Vector) -> Iterator[tuple[slice, Any]]:
        """Each row's weighted gradient, a few rows at a time, where the data lies."""
        derivatives, xp, put = self.derivatives(x), self.data.xp, self.data.put
        for start, block in self.data.row_blocks(self.outputs):
            rows = slice(start, start + (count := block.shape[0]))
            block = xp.concat([put(np.ones((count, int(self.intercept)))), block], axis=1)
            yield rows, xp.reshape(put(derivatives[rows, :, None]) * block[:, None, :], (count, -1))

    def with_bands(self) -> Self:
        data = self.data.with_bands() if self.outputs > 1 else self.data
        return self if data is self.data else replace(self, data=data)

    def weighted_squares(self, weights: Vector | None) -> Self:
        y = self.y if self.y is None or self.y.ndim == 1 else self.y[:, 0]
        return replace(self, loss=Squared(), y=y, weights=weights, offset=None, outputs=1)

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


def with_rows(backend: Any, what: str) -> RowsBackend:
    """The back end with its methods for some rows, or an error that names `what` needs them."""
    if not backend.takes_rows:
        backend.require_rows(what)
    return cast(RowsBackend, backend)

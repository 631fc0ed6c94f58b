"""Each sum is one pass over the tiles, after which the host waits for the device once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import add
from typing import Any, Self

import numpy as np

from ..._data.tensor import TensorData
from ..._kernels import kernels
from ..._losses.terms import Tensor
from ..._tensors import as_numpy
from ..._types import Matrix, Vector
from .. import costs
from ..rows import RowsBackend
from .tile import Tile


class TensorBackend(RowsBackend):
    data: TensorData
    name, has_rows = "tensor", False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_coupled = self.loss.kernel(self.outputs).coupled
        self.pass_cost, self.hessian_cost = costs.on_device(
            self, len(self.data.spans(self.outputs))
        )

    @classmethod
    def require_rows(cls, what: str) -> None:
        raise ValueError(
            f"{what} is not supported on tensors that lie on a device. Move X to the host first, "
            "with X.cpu() in PyTorch or X.get() in CuPy."
        )

    @cached_property
    def per_row(self) -> list[Tensor]:
        """y, the weights, the offsets and the inflation on the device, each as a matrix or None."""
        y, weights = self.targets
        if weights is not None and not weights.all():  # an uncounted y must not overflow
            y = y[np.where(weights > 0, np.arange(self.n_rows), weights.argmax())]
        given = y, weights, self.offset, self.inflation
        return [a if a is None else self.data.put(a.reshape(self.n_rows, -1)) for a in given]

    def _pass(
        self,
        work: Callable[..., Sequence[Tensor]],
        *points: Vector,
        by_row: int = 0,
        width: int = 1,
    ) -> list[np.ndarray]:
        """The sums over the tiles of what ``work(tile, *points)`` returns.

        The first `by_row` results are joined instead. `width` is its space for a row and output.
        """
        xp, data, self.tally.rows = self.data.xp, self.data, self.tally.rows + self.n_rows

        def joined() -> tuple[np.ndarray, list[int]]:
            on_device = [data.put(x.reshape(self.outputs, self.width)) for x in points]
            pieces, sums = [], list[Tensor]()
            for rows in data.spans(self.outputs, width):
                found = work(Tile(self, rows), *on_device)
                pieces.append(found[:by_row])
                sums = [*map(add, sums, found[by_row:])] if sums else [*found[by_row:]]
            results = [*map(xp.concat, zip(*pieces, strict=True)), *sums]
            flat = [xp.reshape(each, (-1,)) for each in results]
            return np.array(as_numpy(xp.concat(flat))), [each.shape[0] for each in flat]

        found, sizes = data.within_memory(joined)
        return np.split(found, np.cumsum(sizes)[:-1])

    def _by_output(self, values: Vector) -> Vector:
        return np.pad(values, (0, self.outputs - len(values)))

    def values_gradient(self, x: Vector) -> tuple[Vector, Vector]:
        def work(tile: Tile, x: Tensor) -> list[Tensor]:
            at = tile.at(x)
            return [tile.total(at.values), tile.products(at.slopes)]

        values, gradient = self._pass(work, x)
        return self._by_output(values), gradient

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        values, gradient = self.values_gradient(x)
        return float(values.sum()), gradient

    def values(self, x: Vector) -> Vector:
        return self._by_output(*self._pass(lambda tile, x: [tile.total(tile.at(x).values)], x))

    def _curvature(self, x: Vector, width: int, columns_of: Callable[[Tile], Tensor]) -> Matrix:
        def work(tile: Tile, x: Tensor) -> list[Tensor]:
            at, columns = tile.at(x), columns_of(tile)
            own = tile.grams(at, columns)
            return [own, tile.coupling(at, columns)] if self.is_coupled else [own]

        own, *coupling = self._pass(work, x, width=width)
        outputs, each = self.outputs, np.arange(self.outputs)
        shape = outputs, width, outputs, width
        matrix = -coupling[0].reshape(shape) if coupling else np.zeros(shape)
        matrix[each, :, each] = own.reshape(outputs, width, width)
        square = matrix.reshape(outputs * width, -1)
        return (square + square.T) / 2

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        """Always in float64, since PyTorch may take float32 products in the coarser TF32."""
        return self._curvature(x, self.width, lambda tile: tile.design)

    def intercept_hessian(self, x: Vector) -> Matrix:
        return self._curvature(x, 1, lambda tile: tile.ones)

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        def work(tile: Tile, x: Tensor, v: Tensor) -> list[Tensor]:
            return [tile.products(tile.at(x).times(tile.changes(v)))]

        return self._pass(work, x, v)[0]

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        def work(tile: Tile, x: Tensor) -> list[Tensor]:
            h = tile.at(x).curvatures
            return [tile.products(h), tile.products(h, tile.X * tile.X)]

        first, second = self._pass(work, x)
        return first, second

    def along(self, x: Vector, v: Vector) -> tuple[float, float, float, Vector]:
        def work(tile: Tile, x: Tensor, v: Tensor) -> list[Tensor]:
            at, t = tile.at(x), tile.changes(v)
            slopes, curved = tile.weighted(at.slopes * t), at.times(t)
            sums = slopes, tile.total(curved * t), slopes * slopes
            return [*map(tile.xp.sum, sums), tile.products(curved)]

        (slope,), (curvature,), (squares,), product = self._pass(work, x, v)
        return float(slope), float(curvature), float(squares), product

    def dual_point(
        self, x: Vector, step: Vector, anchor: Vector | None = None, with_slopes: bool = False
    ) -> tuple[float, float, Any]:
        def work(tile: Tile, x: Tensor, step: Tensor, anchor: Tensor = None) -> list[Tensor]:
            xp, at = tile.xp, tile.at(x)
            curved = at if anchor is None else tile.at(anchor)
            change = curved.times(tile.counted(tile.changes(step)))
            # A sampled row stands for many, so it must take the change of all of them alone.
            gaps, vanished = at.gaps(change if tile.inflation is None else change * tile.inflation)
            gaps = gaps if tile.inflation is None else gaps / tile.inflation
            sums = [xp.sum(tile.total(gaps)), xp.sum(xp.astype(vanished, xp.float64))]
            return [*sums, tile.products(at.slopes + change)] if with_slopes else sums

        points = (x, step) if anchor is None else (x, step, anchor)
        (gap,), (vanished,), *slopes = self._pass(work, *points)
        return float(gap) if gap >= 0 else math.inf, float(vanished), slopes[0] if slopes else None

    def without_columns(self) -> Self:
        nothing = self.data.take_columns(np.empty(0, np.intp))
        return replace(self, data=nothing, intercept=True, tally=kernels.Tally())

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        return kernels.Oracle(problem)

    def scores(self, x: Vector) -> Matrix:
        (scores,) = self._pass(lambda tile, x: [tile.scores(x)], x, by_row=1)
        if not np.isfinite(scores).all():
            self.check_values()
        return scores.reshape(self.n_rows, -1)

    def values_at(self, points: Matrix) -> Vector:
        return np.array([self.values(x).sum() for x in points])

    def derivatives(self, x: Vector) -> Matrix:
        (slopes,) = self._pass(lambda tile, x: [tile.weighted(tile.at(x).slopes)], x, by_row=1)
        return slopes.reshape(self.n_rows, -1)

    def influence(self, x: Vector, linear: Vector, quadratic: Vector) -> Vector:
        def work(tile: Tile, x: Tensor, linear: Tensor, quadratic: Tensor) -> list[Tensor]:
            squares = (tile.X * tile.X) @ quadratic[:, int(self.intercept) :].T
            sizes = tile.weighted(tile.at(x).curvatures) * (tile.changes(linear) + squares)
            return [tile.xp.sum(sizes, axis=1)]

        return self._pass(work, x, linear, quadratic, by_row=1)[0]

    def pooled_curvature(self, x: Vector) -> tuple[Vector, Vector]:
        def work(tile: Tile, x: Tensor) -> list[Tensor]:
            h = tile.at(x).curvatures
            return [tile.xp.sum(tile.weighted(h), axis=1), tile.products(h)]

        pooled, first = self._pass(work, x, by_row=1)
        return pooled, first

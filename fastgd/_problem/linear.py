"""A penalised loss over rows, as a `Problem`."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from .._backends.cpu import Sums
from .._diagnostics.separation import why_separated
from .._kernels import kernels
from .._types import Indices, Mask, Matrix, Vector
from .base import Point, Problem, Scaling, require_hessian_fits

if TYPE_CHECKING:
    from .._backends.dask.backend import PartitionedSums


class LinearProblem(Problem):
    """sums(x) + ½ Σ l2ⱼxⱼ² + Σ l1ⱼ|xⱼ|. The data has lost `shift`, which the intercepts absorb."""

    convex = True
    is_part = False  # made by `take_columns`

    def __init__(
        self,
        sums: Sums,
        l2: Vector,
        l1: Vector | None = None,
        lower: Vector | None = None,
        upper: Vector | None = None,
        shift: Vector | None = None,
    ) -> None:
        self.sums, self.l2, self.l1, self.lower, self.upper = sums, l2, l1, lower, upper
        self.shift, self.size, self.tally, self.threads = shift, len(l2), sums.tally, sums.threads
        self.rows_per_pass = sums.n_rows
        self.quadratic, self.differentiable = sums.loss.quadratic, sums.loss.smooth

    def blocks(self, x: np.ndarray) -> np.ndarray:
        """A view of x with a row for each output."""
        return x.reshape(self.sums.outputs, -1)

    def weights(self, x: np.ndarray) -> np.ndarray:
        """The same without the intercepts."""
        return self.blocks(x)[:, int(self.sums.intercept) :]

    @cached_property
    def kinked(self) -> Mask:
        """The entries that have an L1 term or a bound."""
        kinked = np.zeros(self.size, dtype=bool) if self.l1 is None else self.l1 > 0
        if self.lower is not None and self.upper is not None:
            kinked |= np.isfinite(self.lower) | np.isfinite(self.upper)
        return kinked

    @property
    def has_free_intercept(self) -> bool:
        return self.sums.intercept and (
            self.lower is None or not self.blocks(self.kinked)[:, 0].any()
        )

    def recentred(self) -> LinearProblem:
        sums, shift = self.sums.recentred() if self.has_free_intercept else (self.sums, None)
        return self if shift is None else LinearProblem(sums, self.l2, *self.terms, shift)

    def from_user(self, x: Vector) -> Vector:
        return self._move_intercepts(x, 1)

    def to_user(self, x: Vector) -> Vector:
        return self._move_intercepts(x, -1)

    def _move_intercepts(self, x: Vector, sign: int) -> Vector:
        if self.shift is None:
            return x
        x = x.copy()
        self.blocks(x)[:, 0] += sign * (self.weights(x) * self.shift).sum(axis=1)
        return x

    def null_start(self) -> Vector:
        """Zero weights, and the intercepts that suit them."""
        x = np.zeros(self.size)
        if self.sums.intercept:
            self.blocks(x)[:, 0] = self.sums.best_intercepts()
        return x

    def with_penalty(self, factor: float) -> LinearProblem:
        """The problem with both penalty terms multiplied by `factor`."""
        l1 = None if self.l1 is None or factor == 0 else factor * self.l1
        return LinearProblem(self.sums, factor * self.l2, l1, self.lower, self.upper, self.shift)

    def take_rows(self, rows: Indices) -> LinearProblem:
        """The problem on a sample, with the sample's share of the penalty."""
        share = len(rows) / self.sums.n_rows
        l1 = None if self.l1 is None else share * self.l1
        return LinearProblem(self.sums.take_rows(rows), share * self.l2, l1, self.lower, self.upper)

    def take_columns(self, columns: Indices) -> tuple[LinearProblem, Indices]:
        """The problem with all other weights held at zero, and where its x lies in ours."""
        entries = np.concatenate([[0], columns + 1]) if self.sums.intercept else columns
        if self.sums.outputs > 1:
            entries = (self.sums.width * np.arange(self.sums.outputs)[:, None] + entries).ravel()
        l1, lower, upper = (a if a is None else a[entries] for a in self.terms)
        part = LinearProblem(self.sums.take_columns(columns), self.l2[entries], l1, lower, upper)
        part.is_part = True
        return part, entries

    def loads(self, slopes: np.ndarray) -> np.ndarray:
        """For each column, its slope at zero over its L1 weight. One gradient, or one a row."""
        assert self.l1 is not None
        loads = np.abs(slopes)
        if self.lower is not None and self.upper is not None:
            loads[np.where(slopes > 0, self.lower, -self.upper) >= 0] = 0
        loads *= self._inverse_l1
        loads[..., self._without_l1] = np.inf
        by_column = loads.reshape(*slopes.shape[:-1], self.sums.outputs, -1)
        by_column = by_column[..., int(self.sums.intercept) :]
        return by_column[..., 0, :] if self.sums.outputs == 1 else by_column.max(axis=-2)

    @cached_property
    def _without_l1(self) -> Indices:
        return np.flatnonzero(self.l1 == 0)

    @cached_property
    def _inverse_l1(self) -> Vector:
        assert self.l1 is not None
        return 1 / np.where(self.l1 > 0, self.l1, 1)

    def smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self.sums.value_gradient(x)
        pull = self.l2 * x
        return value + kernels.dot(pull, x) / 2, gradient + pull

    def value(self, x: Vector) -> float:
        if self.sums.partitioned:
            return self.at(x).value
        return float(self.sums.values(x).sum()) + self.penalty(x)

    def penalty(self, x: Vector) -> float:
        return kernels.dot(self.l2 * x, x) / 2 + self.l1_value(x)

    def hessian(self, x: Vector, sample: Sums | None = None, single: bool = False) -> Matrix:
        require_hessian_fits(self.size)
        matrix = (sample or self.sums).hessian(x, single)
        matrix.ravel()[:: self.size + 1] += self.l2
        return matrix

    def newton_matrix(self, x: Vector, sample: Sums | None = None, single: bool = False) -> Matrix:
        return self.gauged(self.hessian(x, sample, single))

    def gauged(self, matrix: Matrix) -> Matrix:
        if self.sums.coupled:  # curvature along the gauge makes it definite, and changes no step
            outputs, width = self.sums.outputs, self.sums.width
            columns = np.flatnonzero(self._gauge)
            typical = self.blocks(matrix.diagonal()).min(axis=0)[columns] / outputs
            by_block = matrix.reshape(outputs, width, outputs, width)
            by_block[:, columns, :, columns] += typical[:, None, None]
        return matrix

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self.sums.hessian_product(x, v) + self.l2 * v

    def oracle(self, second_order: bool = False) -> kernels.Oracle:
        if self.sums.partitioned:
            return self._partitions.oracle(self, second_order)
        if not second_order or self.sums.outputs > 1:
            return kernels.RowsOracle(self, self.sums.rows, self.l2)
        rows = self.sums.by_rows().rows
        return kernels.RowsOracle(self, rows, self.l2, kernels.Hessian(rows))

    @property
    def _partitions(self) -> PartitionedSums:
        return cast("PartitionedSums", self.sums)

    @cached_property
    def _gauge(self) -> Mask:
        """The columns whose weights sum to zero over the classes, at the minimum that we return."""
        return np.logical_not(self.blocks(self.kinked).any(axis=0))

    def without_gauge(self, v: Vector) -> Vector:
        if not self.sums.coupled:
            return v
        return (self.blocks(v) - self.blocks(v).mean(axis=0) * self._gauge).ravel()

    def gauge_gap(self, x: Vector) -> float:
        if not self.sums.coupled:
            return 0.0
        common = x - self.without_gauge(x)
        return kernels.dot(self.l2 * common, common) / 2

    def scaling(self, x: Vector | None = None) -> Scaling:
        if x is None:  # every row counts alike, at the curvature of an even guess
            plain = self.sums.squares(self.sums.weights)
            share = self.sums.loss.even_curvature
            moments = plain.moments(np.zeros(plain.width))
            first, second = (np.tile(share * m, self.sums.outputs) for m in moments)
        else:
            first, second = self.sums.moments(x)
        if not np.isfinite(second).all():
            self.check_values()
        first, second = self.blocks(first), self.blocks(second)
        centre = first / first[:, :1] if self.has_free_intercept else np.zeros_like(first)
        centre[:, 0] = 0
        curvature = np.maximum(second - centre * first, 1e-14 * second).ravel() + self.l2
        flat = curvature == 0
        if flat.any() and first.ravel()[flat].any():
            self.check_values(flat=True)
        return Scaling(centre, np.where(flat, 1.0, curvature), flat)

    def step_is_safe(self, x: Vector, step: Vector) -> bool:
        return self.quadratic or self.dual_cost(self.sums, x, step) < np.inf

    def dual_cost(
        self,
        sample: Sums,
        x: Vector,
        step: Vector,
        drift: Vector | None = None,
        inflation: Vector | None = None,
    ) -> float:
        cost, saturated = sample.dual_cost(x, step, drift, inflation)
        self.suspect |= saturated
        return cost

    def cheap_gap(self, point: Point, scaling: Scaling) -> float:
        """A duality gap from the penalty alone, once the intercepts have taken their own step."""
        if self.sums.intercept and not self.has_free_intercept:
            return np.inf
        gradient, own = self.blocks(point.gradient), 0.0
        if self.sums.intercept:
            own = float((gradient[:, 0] ** 2 / self.blocks(scaling.curvature)[:, 0]).sum())
            gradient = gradient - gradient[:, :1] * scaling.centre
        centred, gap = point._replace(gradient=gradient.ravel()), np.inf
        if (l2 := self.weights(self.l2)).all():  # ‖g‖² / 2·l2, by strong convexity
            gap = float((self.weights(self.least_slope(centred)) ** 2 / l2).sum() / 2) + 2 * own
        if self.l1 is not None and self.lower is None and self.weights(self.l1).all():
            # The smooth part lies above its tangent, and the L1 term is at most F at the minimum.
            x, slope = self.weights(point.x), self.weights(centred.gradient)
            excess = max(float(self.loads(centred.gradient).max()) - 1, 0)
            tangent = float((slope * x).sum()) + self.l1_value(point.x)
            gap = min(gap, (max(tangent + excess * point.value, 0) ** 0.5 + (2 * own) ** 0.5) ** 2)
        return gap

    def why_no_minimum(self, x: Vector, thorough: bool = False) -> str | None:
        sums = self.sums
        if not sums.loss.saturates or (sums.outputs > 1 and not sums.coupled):
            return None
        can_fall = can_rise = self.l2 == 0 if self.l1 is None else self.l2 + self.l1 == 0
        if self.lower is not None and self.upper is not None:
            can_fall, can_rise = can_fall & np.isinf(self.lower), can_rise & np.isinf(self.upper)
        shift_matters = self.shift is None and self.weights(can_fall | can_rise).any()
        if shift_matters and (centred := self.recentred()) is not self:
            return centred.why_no_minimum(centred.from_user(x), thorough)
        if sums.partitioned:
            return self._partitions.why_separated(x, can_fall, can_rise)
        return why_separated(sums, x, can_fall, can_rise, thorough)

    def resolution(self) -> float:
        return self.sums.resolution()

    def check_values(self, flat: bool = False) -> None:
        self.sums.data.check_values(refuse_tiny=flat and not self.weights(self.l2).all())

"""Ordered classes on rows in memory. _losses/ordinal.py has the layout of x.

A row has two scores: a and b, its upper and its lower threshold less x·w. The kernels give the
products with X and each row's terms, and this joins them. Arrays of three rows hold a, b and a − b.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data.sparse import SparseData
from .._kernels import kernels
from .._losses import Squared
from .._losses.ordinal import Ordinal
from .._losses.terms import MOST_MOVE, VANISHED
from .._types import TINY, Indices, Matrix, Vector
from . import costs
from .cpu import CpuBackend


class OrdinalRows(CpuBackend):
    """`least_squares` is the same loss with no offsets, since that has the rank of X at x = 0."""

    loss: Ordinal
    name, has_rows, takes_rows = "ordinal", False, False

    @classmethod
    def of(cls, loss: Ordinal, ranks: Vector, part: CpuBackend) -> OrdinalRows:
        """`ranks` has each class number's place in the order."""
        part.require_rows("OrdinalRegression")
        given: dict[str, Any] = {each.name: getattr(part, each.name) for each in fields(part)}
        y = ranks[part.targets[0].astype(np.intp)]
        given.update(loss=loss, y=y, outputs=1)
        return cls(**given)

    @classmethod
    def require_rows(cls, what: str) -> None:
        raise ValueError(
            f"{what} is not supported for ordered classes, whose rows have two scores."
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.linear = CpuBackend(
            self.data, Squared(), self.y, threads=self.threads, tally=self.tally
        )
        self.classes, self.extras = self.targets[0].astype(np.intp), len(self.loss.origin) - 1
        self.n_columns, self.width = self.n_columns + self.extras, self.width + self.extras
        self.pass_cost += costs.ORDINAL_ROW * self.n_rows
        self.hessian_cost += self.pass_cost
        self._last: tuple[bytes, Any] = b"", None

    def _changes(self, v: Vector) -> Matrix:
        """Of a, b and a − b along v."""
        scores = kernels.predict(self.linear.rows, v[: self.linear.width], False)[0][:, 0]
        moves = np.concatenate([[0, 0], v[self.linear.width :], [0]])
        upper, lower = moves[1:][self.classes], moves[self.classes]
        return np.array([upper - scores, lower - scores, upper - lower])

    def _terms(self, x: Vector) -> tuple[float, Matrix, Matrix]:
        """The loss; the slopes in a and b; and the curvatures."""
        if self._last[0] != x.tobytes():
            scores = kernels.predict(self.linear.rows, x[: self.linear.width], False)[0][:, 0]
            scores += 0 if self.offset is None else self.offset
            thresholds = np.append(0, x[self.linear.width :]) + self.loss.origin
            value, terms = kernels.ordinal_terms(
                self.loss.is_normal, thresholds, self.classes, self.weights, scores, self.threads
            )
            self._last = x.tobytes(), (value, terms[:2], terms[2:])
        return self._last[1]

    def _by_threshold(self, upper: Vector, lower: Vector) -> Vector:
        """For each tₖ, the sum over the rows that it is the upper and the lower threshold of."""
        sums: list[Any] = [
            np.bincount(self.classes, each, self.extras + 2) for each in (upper, lower)
        ]
        return sums[0][1:-1] + sums[1][2:]

    def _transposed(self, r: Matrix) -> Vector:
        """From slopes in a and b, and perhaps in a − b, to a gradient."""
        upper, lower = r if len(r) == 2 else (r[0] + r[2], r[1] - r[2])
        of_columns = self.linear.transposed_product(-r[0] - r[1])
        return np.concatenate([of_columns, self._by_threshold(upper, lower)])

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        value, slopes, _ = self._terms(x)
        return value, self._transposed(slopes)

    def values(self, x: Vector) -> Vector:
        return np.array([self._terms(x)[0]])

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        h, first = self._terms(x)[2], self.linear.width
        matrix, rows = np.zeros((self.width, self.width)), self.linear.by_rows()
        matrix[:first, :first] = rows.weighted_squares(h[0] + h[1]).hessian(np.zeros(first), single)
        of_thresholds = np.zeros((self.extras + 3, first))  # with one more at each end
        for k in range(self.extras + 2 if self.extras else 0):
            if len(own := np.flatnonzero(self.classes == k)):
                both = replace(rows.take_rows(own), outputs=2).transposed_product(h[1::-1, own].T)
                of_thresholds[k : k + 2] -= both.reshape(2, first)
        matrix[first:, :first] = of_thresholds[2:-1]
        matrix[:first, first:] = of_thresholds[2:-1].T
        between = -np.bincount(self.classes, h[2], self.extras + 2)[2:-1]
        own_block = matrix[first:, first:]
        np.fill_diagonal(own_block, self._by_threshold(h[0] + h[2], h[1] + h[2]))
        np.fill_diagonal(own_block[1:], between)
        np.fill_diagonal(own_block[:, 1:], between)
        return matrix

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self._transposed(self._terms(x)[2] * self._changes(v))

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        h = self._terms(x)[2]
        first, second = self.weighted_squares(h[0] + h[1]).moments(np.zeros(self.linear.width))
        squares = self._by_threshold(h[0] + h[2], h[1] + h[2])
        return np.append(first, -self._by_threshold(h[0], h[1])), np.append(second, squares)

    def intercept_hessian(self, x: Vector) -> Matrix:
        return np.array([[self._terms(x)[2][:2].sum()]])

    def along(self, x: Vector, v: Vector) -> tuple[float, float, float, Vector]:
        (_, slopes, h), t = self._terms(x), self._changes(v)
        by_row = (slopes * t[:2]).sum(axis=0)
        return by_row.sum(), (h * t * t).sum(), (by_row**2).sum(), self._transposed(h * t)

    def dual_point(
        self, x: Vector, step: Vector, anchor: Vector | None = None, with_slopes: bool = False
    ) -> tuple[float, float, Any]:
        """docs/certificate.md has the bound."""
        change = self._terms(x if anchor is None else anchor)[2] * self._changes(step)
        value, slopes, h = self._terms(x)
        weights = 1.0 if self.weights is None else self.weights
        with np.errstate(all="ignore"):
            ratios = np.abs(change) / np.maximum(h, TINY)
            shares = np.abs(change) * ratios
            moves = self._moves(x, ratios * (shares > VANISHED * weights))
        gap = (shares.sum(axis=0) * (1 + moves)).sum() / 2
        is_saturated = h[0] + h[1] < VANISHED * weights
        change[:2] += slopes
        holds = value < np.inf and (moves < MOST_MOVE).all()
        dual_slopes = self._transposed(change) if with_slopes else None
        return gap if holds else np.inf, is_saturated.sum(), dual_slopes

    def _moves(self, x: Vector, ratios: Matrix) -> Vector:
        """For each row, a bound on how far the logarithms of its curvatures change."""
        thresholds = np.append(0, x[self.linear.width :]) + self.loss.origin
        widths = np.concatenate([[np.inf], np.diff(thresholds), [np.inf]])[self.classes]
        if not self.loss.is_normal:
            return np.maximum(ratios[:2].max(axis=0), ratios[2] * (1 + 2 / widths))
        origin = np.array(self.loss.origin)
        ends = self._changes(x)[:2] - (0 if self.offset is None else self.offset)
        ends += np.append(origin, np.nan)[self.classes], np.append(np.nan, origin)[self.classes]
        return (np.fmax(*np.abs(ends)) + 3) * ratios.sum(axis=0) + 3 * ratios[2] / widths

    def derivatives(self, x: Vector) -> Matrix:
        return -self._terms(x)[1].sum(axis=0)[:, None]

    def row_gradients(self, x: Vector) -> Iterator[tuple[slice, Matrix]]:
        upper, lower = self._terms(x)[1]
        for rows, block in super().row_gradients(x):
            own, places = np.zeros((len(block), self.extras + 3)), np.arange(len(block))
            own[places, self.classes[rows]] = lower[rows]
            own[places, self.classes[rows] + 1] = upper[rows]
            yield rows, np.column_stack([block, own[:, 2:-1]])

    def far_values(self) -> Vector | None:
        values = super().far_values()
        return None if values is None else np.append(values, np.zeros(self.extras))

    def shifted(self, shift: Vector) -> Self:
        return super().shifted(shift[: self.linear.n_columns])

    def take_columns(self, columns: Indices) -> Self:
        """The thresholds must be among them."""
        return super().take_columns(columns[: len(columns) - self.extras])

    def can_take(self, columns: Indices) -> bool:
        return super().can_take(columns[: len(columns) - self.extras])

    def dual_slopes(self, *arguments: Any, **named: Any) -> Vector:
        return super(CpuBackend, self).dual_slopes(*arguments, **named)

    def least_squares(self) -> Self:
        return replace(self, offset=None)

    def plain_squares(self) -> Any:
        return replace(self.linear, y=np.zeros(self.n_rows), weights=self.weights)

    def weighted_squares(self, weights: Vector | None) -> Any:
        return self.linear.weighted_squares(weights)

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        return kernels.Oracle(problem)

    def with_single_scores(self) -> CpuBackend:
        """A row for each of our rows' thresholds, whose y says that the class lies above it."""
        below, above = np.flatnonzero(self.classes <= self.extras), np.flatnonzero(self.classes)
        rows = np.append(below, above)
        cuts = np.append(self.classes[below], self.classes[above] - 1)
        X = sparse.vstack([sparse.csr_array(block) for _, block in self.data.row_blocks()], "csr")
        marks = sparse.eye_array(self.extras + 1, format="csr")[cuts]
        design = sparse.hstack([X[rows], -marks[:, 1:]])
        offset = (0 if self.offset is None else self.offset[rows]) - np.take(self.loss.origin, cuts)
        weights = None if self.weights is None else self.weights[rows]
        y = (np.arange(len(rows)) >= len(below)).astype(float)
        data = SparseData.checked(design)
        return CpuBackend(data, self.loss.binary, y, weights, offset, threads=self.threads)

"""Approximations M of the Hessian. Each gives M⁻¹g, and a bound on the gap where it can."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..._backends.cpu import Sums
from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._problem.inverse import rounding_curvature
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from .levels import LevelBlocks

SINGLE_PIVOT = 1e-4  # the least relative pivot that a float32 Gram matrix can be trusted with
FLAT = 1e-22  # relative curvature that even products with X cannot tell from none
MOST_REFINED = 64  # weak directions; each costs two passes


class Metric(ABC):
    has_scale = False  # whether M⁻¹g has the length of a Newton step

    @abstractmethod
    def solve(self, gradient: Vector) -> Vector: ...

    @abstractmethod
    def gap(self, point: Point, allowed: float) -> float:
        """A bound on F − F*. Infinity, without reading data, if it is sure to exceed `allowed`."""


class Diagonal(Metric):
    """Centres and scales the columns, by their moments under the curvature at x."""

    def __init__(self, problem: Problem, x: Vector | None) -> None:
        self.problem, self.scaling = problem, problem.scaling(x)
        self.inverse = 1 / self.scaling.curvature.reshape(self.scaling.centre.shape)
        self.levels = LevelBlocks.of(problem, self.scaling)
        if self.levels is not None:
            self.inverse = self.levels.inverse

    def solve(self, gradient: Vector, movable: np.ndarray | None = None) -> Vector:
        centre = self.scaling.centre
        step = self.problem.without_gauge(gradient).reshape(centre.shape)
        step = (step - step[:, :1] * centre) * self.inverse
        if movable is not None:
            step *= movable.reshape(centre.shape)
        if self.levels is not None:
            step += self.levels.correction(step, movable)
        step[:, 0] -= [kernels.dot(c, s) for c, s in zip(centre, step, strict=True)]
        return self.problem.without_gauge(step.ravel())

    def gap(self, point: Point, allowed: float) -> float:
        return self.problem.cheap_gap(point, self.scaling)


class WideDiagonal(Diagonal):
    """For more columns than rows, under L2 alone. The minimum lies in the span of the rows, and
    scaling each column by itself would lead out of it, to where only the penalty curves F. So the
    bulk of the columns, which the rows cannot tell apart, share one scale.
    """

    def __init__(self, problem: LinearProblem, x: Vector) -> None:
        super().__init__(problem, x)
        l2, inverse = problem.weights(problem.l2), problem.weights(self.inverse)
        stiffness = np.divide(1, l2 * inverse, out=np.ones_like(l2), where=l2 > 0) - 1
        # Half of the rows go to the stiffest columns, and the others' curvature to the rest.
        half = problem.sums.n_rows // 2 + 1
        bulk = np.partition(stiffness, -half)[:, :-half].sum(axis=1, keepdims=True) / half
        np.divide(1, l2 * (1 + bulk), out=inverse, where=(l2 > 0) & (stiffness < bulk))


def diagonal_for(problem: Problem, x: Vector) -> Diagonal:
    if isinstance(problem, LinearProblem) and not problem.has_kinks:
        data = problem.sums.data
        if data.n_columns > problem.sums.n_rows and not data.level_groups:
            return WideDiagonal(problem, x)
    return Diagonal(problem, x)


class Factored(Metric):
    """The Cholesky factor of the Hessian at x, over all rows or over a weighted sample.

    `inflation` is each sampled row's extra weight.
    """

    has_scale = True

    def __init__(
        self,
        problem: Problem,
        point: Point,
        sample: Sums | None = None,
        inflation: Vector | None = None,
        single: bool = False,
    ) -> None:
        self.problem, self.x, self.sample, self.inflation = problem, point.x, sample, inflation
        self.caution = 1.0 if inflation is None else float(inflation.mean())
        self.factor = kernels.Cholesky(problem.size, problem.threads)
        self.weak: Matrix | None = None  # unit-curvature directions that the factor lacks
        matrix = self._factor(single)
        self.single = single and self.factor.least_pivot > SINGLE_PIVOT
        if single and not self.single:
            matrix = self._factor(False)
        self.deficient = self.factor.least_pivot == 0
        if self.deficient and sample is None:
            self._refine(matrix, point)

    def _factor(self, single: bool) -> Matrix:
        if isinstance(self.problem, LinearProblem):
            matrix = self.problem.newton_matrix(self.x, self.sample, single)
        else:
            matrix = self.problem.newton_matrix(self.x)
        if not single and not np.isfinite(matrix.diagonal()).all():
            self.problem.check_values()
        self.factor.factor(matrix, kernels.weak_pivot)
        return matrix

    def _refine(self, matrix: Matrix, point: Point) -> None:
        """Measures the dropped directions by products with X, which keep twice the digits."""
        problem, diagonal = self.problem, matrix.diagonal()
        problem.suspect = True
        dropped = self.factor.dropped()
        if point.gradient[dropped][diagonal[dropped] == 0].any():
            problem.check_values(flat=True)
        directions = -np.array([self.factor.solve(matrix[j]) for j in dropped])
        directions[range(len(dropped)), dropped] = 1
        lengths = np.sqrt((directions**2 * diagonal).sum(axis=1))
        directions /= np.where(lengths > 0, lengths, 1)[:, None]
        slopes = np.abs((directions * point.gradient).sum(axis=1))
        # A slope within rounding of zero marks a true dependence, which needs no step.
        sloped = np.argsort(-slopes)[
            : min(MOST_REFINED, (slopes**2 > 1e-26 * abs(point.value)).sum())
        ]
        if len(sloped) == 0:
            return
        directions = directions[sloped]
        for v in directions:
            v -= self.factor.solve(problem.hessian_product(self.x, v))
        products = np.array([problem.hessian_product(self.x, v) for v in directions])
        curvatures, rotation = np.linalg.eigh(np.einsum("aj,bj->ab", directions, products))
        directions = np.einsum("ab,aj->bj", rotation, directions)
        squares = (directions * point.gradient).sum(axis=1) ** 2 / max(abs(point.value), 1e-300)
        live = (curvatures > FLAT) | (squares > 100 * FLAT)
        if isinstance(problem, LinearProblem) and problem.shift is not None:
            live &= curvatures > rounding_curvature(directions, diagonal, problem.shift)
        self.weak = directions[live] / np.sqrt(np.maximum(curvatures, squares)[live])[:, None]

    def solve(self, gradient: Vector) -> Vector:
        step = self.factor.solve(gradient)
        if self.weak is not None:
            step += np.einsum("a,aj->j", (self.weak * gradient).sum(axis=1), self.weak)
        return self.problem.without_gauge(step)

    def gap(self, point: Point, allowed: float) -> float:
        problem, step = self.problem, self.solve(point.gradient)
        decrement = abs(kernels.dot(step, point.gradient))
        drift = None if point.x is self.x else point.x - self.x
        if not isinstance(problem, LinearProblem):
            return decrement if drift is None or problem.quadratic else np.inf
        if decrement * self.caution > allowed or (self.deficient and self.sample is not None):
            return np.inf
        if problem.quadratic and self.sample is None:
            return decrement
        gap = problem.dual_cost(self.sample or problem.sums, self.x, step, drift, self.inflation)
        gap += kernels.dot(problem.l2 * step, step) / 2 + problem.gauge_gap(point.x)
        if 0 < gap < np.inf and decrement > 0:
            self.caution = gap / decrement
        return gap

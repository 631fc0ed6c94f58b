"""Any `Function`, as a `Problem`."""

from typing import Any

import numpy as np

from ..._data.bounds import as_box
from ..._kernels import kernels
from ..._penalties import make_penalty
from ..._problem.base import ABOUT_ZERO, CHEAP_FACTOR, Point, Problem, Scaling, require_hessian_fits
from ..._types import LARGEST, Matrix, Vector
from .differences import STEP, differences, forward_differences
from .function import Combination, Function, calls
from .objective import Objective
from .rules import is_convex

FLATTEST = 1e-9  # of the largest curvature, once each variable's own is 1; Cholesky still takes it
LONGEST_STEP = 1e3  # with no curvature at all, a Newton step is this many times as long as x
# The most variables for which a Hessian by differences of gradients, or of values, is worthwhile.
MOST_WITH_GRADIENT, MOST_WITH_VALUES = 30, 8


def problem_for(f: Function, size: int, bounds: Any, recentre: bool) -> Problem:
    """A fresh `Problem` for one run. `recentre` allows it coordinates of its own."""
    if isinstance(f, Objective):
        return f._problem(size, bounds, recentre)
    if isinstance(f, Combination) and len(f._live) == 1 and not f._constant:
        factor, term = f._live[0]
        if isinstance(term, Objective) and term._sums.takes_rows and factor > 0:
            return term._problem(size, bounds, recentre, factor)
    return FunctionProblem(f, size, *as_box(bounds, size))


class FunctionProblem(Problem):
    """A pass is one evaluation of the function, with its gradient if it has one."""

    is_forward = False  # forward differences will do for a missing gradient

    def __init__(
        self, f: Function, size: int, lower: Vector | None = None, upper: Vector | None = None
    ) -> None:
        self.f, self.size, self.tally = f, size, kernels.Tally()
        self.convex = is_convex(f.curvature)
        self.has_gradient = f._has_gradient
        most = MOST_WITH_GRADIENT if f._has_gradient else MOST_WITH_VALUES
        self.has_cheap_hessian = size <= (CHEAP_FACTOR if f._has_hessian else most)
        # A negative L1 term has no proximal step that is of use, so it stays with the rest.
        self.splits = f._l1 is not None and np.min(f._l1) >= 0
        l1 = np.full(size, f._l1) if self.splits else None
        self.penalty = make_penalty(np.zeros(size), l1, lower, upper)
        self.differentiable = f._differentiable and (self.splits or f._l1 is None)
        self._last: tuple[Vector, float, Vector] | None = None
        self._last_hessian: tuple[Vector, Matrix] | None = None

    def value(self, x: Vector) -> float:
        self.tally.rows += 1
        return self.f._value(x)

    def smooth(self, x: Vector) -> tuple[float, Vector]:
        if self._last is None or not np.array_equal(self._last[0], x):
            before = calls.count
            self._last = x.copy(), *self._evaluate(x)
            self.tally.rows += 1 if self.has_gradient else max(calls.count - before, 1)
        return self._last[1:]

    def use_forward_differences(self, is_forward: bool) -> None:
        if not self.has_gradient:
            self.is_forward, self._last = is_forward, None

    def least_gap(self, tol: float, start_value: float) -> float:
        """Nothing is known of f's rounding, so an F* about zero is told by the start."""
        return tol * ABOUT_ZERO * min(start_value, 1.0)

    def _evaluate(self, x: Vector) -> tuple[float, Vector]:
        f = self.f
        if not np.isfinite(x).all():
            return np.inf, np.full(self.size, np.nan)
        value = f._smooth_value if self.splits else f._value
        if self.is_forward:
            return forward_differences(value, x, self.penalty.box)
        if self.penalty.box[0] is not None and not f._has_gradient:  # f may end at a bound
            return value(x), differences(value, x, self.penalty.box)
        return f._smooth(x) if self.splits else f._value_and_gradient(x)

    def scaling(self, x: Vector | None = None) -> Scaling:
        """No variable is favoured. A faint gradient is lengthened to a step of 1."""
        slope = 1.0 if x is None else float(np.linalg.norm(self.least_slope(self.at(x))))
        return Scaling(np.zeros((1, self.size)), np.full(self.size, min(1.0, slope or 1.0)))

    def hessian(self, x: Vector) -> Matrix:
        require_hessian_fits(self.size)
        if self._last_hessian is None or not np.array_equal(self._last_hessian[0], x):
            if self.f._has_hessian:
                matrix = self.f._hessian(x)
            else:
                matrix = differences(
                    lambda at: self.smooth(at)[1], x, self.penalty.box, precise=False
                )
            self._last_hessian = x.copy(), (matrix + matrix.T) / 2
        return self._last_hessian[1].copy()

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        if not v.any():
            return np.zeros(self.size)
        move = v * (STEP / np.abs(v / np.maximum(np.abs(x), 1)).max())
        ahead, behind = self.penalty.project(x + move), self.penalty.project(x - move)
        change = self.smooth(ahead)[1] - self.smooth(behind)[1]
        return change * (np.abs(v).max() / np.abs(ahead - behind).max())

    def newton_matrix(self, x: Vector) -> Matrix:
        """The Hessian, with downward curvature turned upwards and flat directions given some."""
        point = self.at(x)
        matrix, scale = self.balanced_hessian(point)
        factor = kernels.Cholesky(self.size, 1)
        factor.factor(matrix, FLATTEST)
        if factor.least_pivot == 0:
            curvatures, axes = np.linalg.eigh(matrix)
            curvatures = np.abs(curvatures)
            matrix = (axes * np.maximum(curvatures, FLATTEST * max(curvatures.max(), 1))) @ axes.T
        return matrix * scale * scale[:, None]

    def balanced_hessian(self, point: Point) -> tuple[Matrix, Vector]:
        """The Hessian in the variables scale·x, where its diagonal is ±1.

        Entries that a kink or bound holds are cut loose from the others. Where it is not finite,
        as at the tip of a cone, it counts as zero.
        """
        matrix, slope = self.hessian(point.x), self.least_slope(point)
        matrix[~np.isfinite(matrix)] = 0
        held = self.penalty.active(point.x) & (slope == 0) & (point.gradient != 0)
        diagonal = matrix.diagonal().copy()
        matrix[held, :] = matrix[:, held] = 0
        least = np.abs(slope) / (LONGEST_STEP * np.maximum(np.abs(point.x), 1))
        diagonal = np.where(diagonal == 0, least, np.where(held, np.abs(diagonal), diagonal))
        scale = np.sqrt(np.where(diagonal == 0, 1.0, np.abs(diagonal)))
        np.fill_diagonal(matrix, np.where(held, scale**2, diagonal))
        return np.clip(matrix / scale / scale[:, None], -LARGEST, LARGEST), scale

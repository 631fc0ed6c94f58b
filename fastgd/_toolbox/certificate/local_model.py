"""A quadratic model of a small problem near its minimum, tested against the function's values.

Bounds and constraints that push on x are active. Along the directions that they leave free, the
model is the Lagrangian's. A strict local minimum curves upwards along each of those, and rises
where it leaves an active limit (Nocedal and Wright, Numerical Optimization, section 12.5).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._problem.base import Problem
from ..._solvers.certificate.base import UNPROVEN, Certificate
from ..._types import TINY, Matrix, Vector
from ..functions.constraints import Constraint
from ..functions.differences import second_differences
from .bounds import under_constraints
from .probes import value_or_nan

WEAK = 1e-6  # of the gradient: a limit that pushes less is not active
GRADIENT_STEP, VALUE_STEP = 2.0**-23, 2.0**-14  # of x's size, for the Hessian by differences
LEAST_SIZE = 1e-3  # of a limit's scale: stands in for terms that are all zero
RISE = 100  # times the largest gap that will be accepted: how far the model rises at a probe
STRIDES = (1, -1, 10)  # along each axis. A kink can pass for a parabola at one scale, but not two.
AGREEMENT = 0.15  # of the model's rise


class Tolerances(NamedTuple):
    activity: float  # of x's size: a limit that is no farther away may be active
    feasibility: float  # of a limit's terms: by how much a feasible point may miss it


class LocalModel:
    """Its directions are in `units` of x. `limits` holds the bounds too."""

    def __init__(
        self, problem: Problem, limits: Constraint, x: Vector, tolerances: Tolerances
    ) -> None:
        from scipy.linalg import null_space

        self.problem, self.limits, self.tolerances = problem, limits, tolerances
        self.units = np.maximum(np.abs(x), 1)
        self._evaluate(x)
        self.active, self.targets = self._active_set(tolerances.activity * self.lengths)
        rows = self.rows[self.active]
        self.free = null_space(rows) if len(rows) else np.eye(len(x))
        self._find_multipliers()
        self.axes = _unit_axes(self._hessian(), self.free)
        self._find_step()

    def _evaluate(self, x: Vector) -> None:
        self.x, (self.value, gradient) = x, self.problem.smooth(x)
        self.gradient, self.values = gradient * self.units, self.limits.values(x)
        rows = self.limits.jacobian(x) * self.units
        if not np.isfinite([self.value, gradient.sum(), rows.sum(), self.values.sum()]).all():
            raise np.linalg.LinAlgError("not finite")
        self.lengths = np.maximum(np.linalg.norm(rows, axis=1), TINY)
        self.rows = rows / self.lengths[:, None]

    def _active_set(self, near: Vector) -> tuple[np.ndarray, Vector]:
        """The limits that balance the gradient best, each pushing only to its own side."""
        from scipy.optimize import nnls

        lower, upper = self.limits.lower, self.limits.upper
        sides = np.r_[self.values >= upper - near, self.values <= lower + near]
        pushes, size = np.zeros(len(sides)), np.linalg.norm(self.gradient)
        if sides.any() and size:
            pushes[sides] = nnls(np.r_[self.rows, -self.rows][sides].T, -self.gradient / size)[0]
        above, below = pushes.reshape(2, -1) > WEAK
        active = np.flatnonzero(above | below | (lower == upper))
        return active, np.where(above, upper, lower)[active]

    def _find_multipliers(self) -> None:
        active, lengths = self.active, self.lengths[self.active]
        self.leaving = np.linalg.pinv(self.rows[active])  # column k changes limit k alone
        self.multipliers = np.zeros(len(self.values))
        self.multipliers[active] = -(self.gradient @ self.leaving) / lengths

    def _find_step(self) -> None:
        """Newton's step, and the gap that the model implies."""
        active, lengths = self.active, self.lengths[self.active]
        self.misses = self.values[active] - self.targets
        slopes = (self.gradient + (self.multipliers * self.lengths) @ self.rows) @ self.axes
        self.step = -self.axes @ slopes - self.leaving @ (self.misses / lengths)
        self.decrement = float(slopes @ slopes)

    def _moved(self, move: Vector) -> Vector:
        return self.problem.penalty.project(self.x + self.units * move)

    def _lagrangian(self, move: Vector) -> float:
        x = self._moved(move)
        price = self.multipliers @ (self.limits.values(x) - self.values)
        return value_or_nan(self.problem, x) + float(price)

    def _slope(self, x: Vector) -> Vector:
        slope = self.problem.smooth(x)[1] + self.multipliers @ self.limits.jacobian(x)
        return (slope * self.units) @ self.free

    def _hessian(self) -> Matrix:
        size = self.free.shape[1]
        if not self.problem.has_gradient:
            moves = VALUE_STEP * self.free
            matrix = second_differences(lambda p: self._lagrangian(moves @ p), size, self.value)
            return matrix / VALUE_STEP**2
        here = self._slope(self.x)
        rows = [self._slope(self._moved(GRADIENT_STEP * axis)) - here for axis in self.free.T]
        matrix = np.reshape(rows, (size, size)) / GRADIENT_STEP
        return (matrix + matrix.T) / 2

    def advance(self) -> None:
        """Takes Newton's step, and keeps the Hessian."""
        x, first_bound = self._moved(self.step), len(self.values) - len(self.x)
        is_bound = self.active >= first_bound
        x[self.active[is_bound] - first_bound] = self.targets[is_bound]
        self._evaluate(x)
        self._find_multipliers()
        self._find_step()

    def is_within(self, gap: float) -> bool:
        """Whether x is feasible and, by the model, this near to the minimum."""
        sizes = np.abs(self.rows) @ np.abs(self.x / self.units)
        terms = np.maximum(np.abs(self.values) + self.lengths * sizes, LEAST_SIZE * self.lengths)
        is_feasible = (self.limits.misses(self.values) <= self.tolerances.feasibility * terms).all()
        return bool(is_feasible) and self._certificate().gap <= gap

    def _certificate(self) -> Certificate:
        return under_constraints(self.decrement, self.multipliers[self.active], self.misses)

    def certificate(self, gap: float) -> Certificate:
        """The model is believed only if the function follows it far beyond the minimum's distance.

        A saddle, an inflection, a kink, a wrong gradient and an endless slope all fail this.
        """
        rise = RISE * gap
        holds = rise > 0 and self.is_within(gap)
        if holds and all(abs(each / rise - 1) < AGREEMENT for each in self._rises(rise)):
            return self._certificate()
        return UNPROVEN

    def _rises(self, rise: float) -> Iterator[float]:
        """The true change at each of the moves for which the model gives this `rise`."""
        for axis in self.axes.T * np.sqrt(2 * rise):
            yield from ((self._lagrangian(k * axis) - self.value) / k**2 for k in STRIDES)
        for k, move in zip(self.active, self.leaving.T, strict=True):
            lower, upper, push = self.limits.lower[k], self.limits.upper[k], self.multipliers[k]
            if lower < upper:
                is_inwards = (push > 0) == (upper - self.values[k] < self.values[k] - lower)
                x = self._moved(-move * rise / (push * self.lengths[k]))
                yield value_or_nan(self.problem, x) - self.value if is_inwards else np.nan


def _unit_axes(hessian: Matrix, directions: Matrix) -> Matrix:
    """The Hessian's axes, each of the length that gives it a curvature of 1."""
    scale = np.sqrt(hessian.diagonal())
    balanced = hessian / scale / scale[:, None]
    if np.isfinite(balanced).all():
        curvatures, axes = np.linalg.eigh(balanced)
        if (curvatures > 0).all():
            return (directions / scale) @ (axes / np.sqrt(curvatures))
    raise np.linalg.LinAlgError("not positive definite")

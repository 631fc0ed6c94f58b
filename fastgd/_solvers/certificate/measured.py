"""The dual point of a Newton step, where some directions are too weak for the Hessian's factor.

Each such direction is measured on the rows, or left to the penalty to bound. None is dropped.
"""

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point
from ..._problem.inverse import Direction, Inverse
from ..._problem.linear import LinearProblem
from ..._types import EPSILON, Indices, Vector
from .base import UNPROVEN, Certificate

MOST_ENTERING = 8  # active entries that may join the face, one at a time
MOST_DOUBTFUL = 32  # active entries whose slopes are measured before each joins
MARGIN = 3  # on the typical error of a measured slope, which long rows exceed
CHANCE = 6  # standard deviations of a sum of rounding errors


def from_measurements(problem: LinearProblem, point: Point, allowed: float) -> Certificate:
    face = _Face(problem, point)
    if not np.isfinite(face.inverse.lengths).all() or point.gradient[face.inverse.empty].any():
        problem.check_values(flat=True)
    certificate = UNPROVEN
    for _ in range(MOST_ENTERING):
        face.take_step()
        certificate = face.certificate()
        if certificate.gap <= allowed or face.decrement > 2 * allowed:
            return certificate
        violators = face.measure_doubtful()
        certificate = face.certificate()
        if certificate.gap <= allowed or not violators:
            break
        face.enter(max(violators, key=lambda d: face.slope(d) ** 2 / max(d.curvature, d.rounding)))
    if certificate.gap > allowed and (sloped := face.sloped_null()):
        # F is straight along it, so go as far as would take F to zero, or to a corner.
        steepest = max(sloped, key=lambda direction: abs(face.slope(direction)))
        return certificate._replace(step=-steepest.v * point.value / face.slope(steepest))
    return certificate


class _Face:
    """The entries that the step makes exactly optimal: at first, all that are not active."""

    def __init__(self, problem: LinearProblem, point: Point) -> None:
        self.problem, self.point, self.penalty = problem, point, problem.penalty
        # An unpenalised column's slopes add up to zero over the classes, so the first is implied.
        self.implied = np.zeros(problem.size, dtype=bool)
        unpenalised = ~problem.blocks(self.penalty.ridge).any(axis=0)
        problem.blocks(self.implied)[0] = problem.zero_sum_columns & unpenalised
        self.members = ~self.penalty.active(point.x) & ~self.implied
        self.inverse = Inverse(
            problem.backend, point.x, self.penalty.ridge, self.members, problem.shift
        )
        self.subgradient = self.penalty.kernel.nearest_subgradient(point.x, point.gradient)
        self.subgradient *= self.members
        self.residual_norm = np.sqrt(2 * point.value)  # exactly so for least squares

    def slope(self, direction: Direction) -> float:
        """Of F along it, with the subgradients that have been chosen."""
        penalty_slopes = self.penalty.ridge * self.point.x + self.subgradient
        return direction.slope + kernels.dot(direction.v, penalty_slopes)

    def slope_error(self, direction: Direction) -> float:
        """Each score's rounding error meets its row's derivative."""
        residual = direction.scatter / np.sqrt(max(direction.curvature, direction.rounding))
        return EPSILON * self.inverse.norm(direction.v) * min(residual, self.residual_norm)

    def is_level(self, direction: Direction) -> bool:
        """Whether rounding explains the slope along a null direction."""
        size = np.sqrt(direction.rounding)
        by_chance = min(CHANCE * direction.scatter, size * self.residual_norm)
        terms = np.abs(self.penalty.ridge * self.point.x) + np.abs(self.subgradient)
        error = size * np.sqrt(self.decrement) + kernels.sum_error * (terms @ np.abs(direction.v))
        return bool(abs(self.slope(direction)) <= by_chance + error)

    def sloped_null(self) -> list[Direction]:
        return [direction for direction in self.inverse.null if not self.is_level(direction)]

    def take_step(self) -> None:
        """Sets the Newton step, and its dual point's slopes with the error of each."""
        inverse, x, ridge = self.inverse, self.point.x, self.penalty.ridge
        slopes = self.point.gradient + self.subgradient
        self.step = -inverse.factor.solve(slopes)
        self.decrement, variance = abs(kernels.dot(slopes, self.step)), 0.0
        for direction in inverse.weak:
            length = -self.slope(direction) / direction.curvature
            self.step += length * direction.v
            self.decrement += length**2 * direction.curvature
            variance += self.slope_error(direction) ** 2 / direction.curvature
        self.rounding = kernels.score_rounding(x, inverse.lengths, self.problem.shift)
        self.rounding += MARGIN * np.sqrt(variance) + 4 * EPSILON * inverse.norm(self.step)
        self.loss_gap, _, slopes = self.problem.backend.dual_point(x, self.step, with_slopes=True)
        balanced = (self.members | self.implied) & ~inverse.empty
        balanced[inverse.unmeasured] = False
        for direction in self.sloped_null():
            balanced[direction.pivots] = False
        self.slopes = np.where(balanced, -self.subgradient - ridge * self.step, slopes + ridge * x)
        doubt = kernels.sum_error * (self.residual_norm + inverse.norm(self.step))
        self.errors = np.where(balanced, 0.0, doubt * inverse.lengths)

    def measure_doubtful(self) -> list[Direction]:
        """Measures the active entries that no subgradient surely balances, and returns the
        directions of those that none does.
        """
        x, lengths, violators = self.point.x, self.inverse.lengths, []
        ends = (self.slopes - self.errors, self.slopes + self.errors)
        excess = np.maximum(*(np.abs(self.penalty.least_slope(x, end)) for end in ends))
        doubtful = np.flatnonzero((excess > 0) & ~self.members & ~self.implied & (lengths > 0))
        for j in doubtful[np.argsort(-excess[doubtful] / lengths[doubtful])[:MOST_DOUBTFUL]]:
            if (direction := self.inverse.measure(np.array([j]))) is None:
                continue
            self.slopes[j] = self.slope(direction) / direction.v[j]
            self.errors[j] = self.slope_error(direction) / direction.v[j]
            subgradient = self.penalty.kernel.nearest_subgradient(x, self.slopes)[j]
            direction = direction._replace(slope=direction.slope + subgradient * direction.v[j])
            if direction.is_null and self.is_level(direction):
                self.slopes[j], self.errors[j] = -subgradient, 0.0
            elif abs(self.slopes[j] + subgradient) > 0:
                violators.append(direction)
        return violators

    def enter(self, direction: Direction) -> None:
        (j,) = direction.pivots
        self.members[j] = True
        self.subgradient[j] = self.penalty.kernel.nearest_subgradient(self.point.x, self.slopes)[j]
        slope = direction.slope - self.subgradient[j] * direction.v[j]
        self.inverse.add(direction._replace(slope=slope))

    def certificate(self) -> Certificate:
        x, value, _ = self.point
        penalty_gap = self.penalty.kernel.duality_gap(x, self.slopes, self.errors, value)
        gap = kernels.with_rounding(self.loss_gap + penalty_gap, self.rounding)
        columns = weakest_columns(self.problem, self.inverse, x)
        return Certificate(
            gap, self.decrement / 2, self.step, None, self.rounding, True, True, columns
        )


def weakest_columns(problem: LinearProblem, inverse: Inverse, x: Vector) -> Indices:
    """Those of the weak directions; if there are none, the one whose terms are largest."""
    involved = np.zeros(problem.size, dtype=bool)
    involved[inverse.unmeasured] = True
    for direction in (*inverse.weak, *inverse.null):
        involved |= inverse.takes_part(direction.v)
    if not problem.weights(involved).any() and problem.shift is not None:
        terms = np.abs(problem.weights(x) * problem.shift)
        problem.weights(involved)[:] = terms == terms.max()
    return problem.columns_of(involved)

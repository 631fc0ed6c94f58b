"""The dual point of a Newton step, where some directions are too weak for the Hessian's factor.

Each such direction is measured on the rows, or left to the penalty to bound. None is dropped.
"""

from functools import cached_property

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
LAST_DIGIT = 3 * EPSILON  # of their terms: the scores of a direction that is exactly null
MOST_SHRINKAGE = 0.01  # of a subgradient, to leave room for the errors of other slopes


def from_measurements(problem: LinearProblem, point: Point, allowed: float) -> Certificate:
    face = _Face(problem, point)
    if not np.isfinite(face.inverse.lengths).all() or point.gradient[face.inverse.empty].any():
        problem.check_values(flat=True)
    certificate = _on_growing_face(face, allowed)
    # The decrement leaves out a group's curvature, and so says nothing of how near its minimum is.
    is_near = face.decrement <= 2 * allowed or not problem.penalty.is_separable
    if is_near and certificate.gap > allowed > 0 and problem.penalty.is_sparse:
        face.loosen_subgradient(allowed)
        face.take_step()
        if (loose := face.certificate()).gap <= allowed:
            return loose
    return certificate


def _on_growing_face(face: "_Face", allowed: float) -> Certificate:
    certificate, left = UNPROVEN, MOST_ENTERING
    for _ in range(MOST_DOUBTFUL):
        face.take_step()
        left -= face.decrement > face.rounding**2  # in a balanced design, many slopes are just zero
        certificate = face.certificate()
        if certificate.gap <= allowed or face.decrement > 2 * allowed:
            return certificate
        violators = face.measure_doubtful()
        certificate = face.certificate()
        if certificate.gap <= allowed or not violators or not left:
            break
        face.enter(max(violators, key=lambda d: face.slope(d) ** 2 / max(d.curvature, d.rounding)))
    if certificate.gap > allowed and (sloped := face.sloped_null()):
        # F is straight along it, so go as far as would take F to zero, or to a corner.
        steepest = max(sloped, key=lambda direction: abs(face.slope(direction)))
        return certificate._replace(step=-steepest.v * face.point.value / face.slope(steepest))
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

    @cached_property
    def lengths(self) -> Vector:
        """Of the columns, whatever their rows' curvature."""
        return self.problem.scaling().lengths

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
        size, norm = np.sqrt(direction.rounding), self.inverse.norm(direction.v)
        by_chance = size * self.residual_norm
        if self.problem.backend.loss.outer_slopes:  # rows with no curvature have slopes too
            by_chance += kernels.sum_error * self.residual_norm * (self.lengths @ abs(direction.v))
        # Rows that repeat share their rounding, so in the last digit it need not average out.
        if direction.curvature > (LAST_DIGIT * norm) ** 2:
            by_chance = min(by_chance, CHANCE * direction.scatter)
        terms = np.abs(self.penalty.ridge * self.point.x) + np.abs(self.subgradient)
        error = size * np.sqrt(self.decrement) + kernels.sum_error * (terms @ np.abs(direction.v))
        return bool(abs(self.slope(direction)) <= by_chance + error)

    def sloped_null(self) -> list[Direction]:
        return [direction for direction in self.inverse.null if not self.is_level(direction)]

    def loosen_subgradient(self, allowed: float) -> None:
        """Takes the one that balances the slopes, and shrinks it to lie well inside its range.

        That costs a share of the penalty. A slope outside the range costs the same share of all of
        F, which is far more where y is in large units.
        """
        inverse, x = self.inverse, self.point.x
        held = self.members & self.penalty.nonsmooth & (self.penalty.strength > 0)
        self.subgradient = chosen = -self.point.gradient * held
        for direction in (*inverse.weak, *inverse.null):
            if len(own := direction.pivots) > 1:  # the slope along their mixture will check these
                chosen[own] = np.einsum("aj,j->a", inverse.matrix[own], inverse.solve(chosen))
            else:
                chosen[own] -= held[own] * self.slope(direction) / direction.v[own]
        room = allowed / max(4 * self.penalty.kernel.nonsmooth_value(x), allowed / MOST_SHRINKAGE)
        chosen *= (1 - room) / self.penalty.critical_factors(-chosen)[held].max(initial=1.0)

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

    def excess(self) -> Vector:
        """The most of each slope, within its error, that no subgradient balances."""
        ends = (self.slopes - self.errors, self.slopes + self.errors)
        return np.maximum(*(np.abs(self.penalty.least_slope(self.point.x, end)) for end in ends))

    def measure_doubtful(self) -> list[Direction]:
        """Measures the active entries that no subgradient surely balances, and returns the
        directions of those that none does.
        """
        x, lengths, excess, violators = self.point.x, self.inverse.lengths, self.excess(), []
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
            elif self.excess()[j] > 0:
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

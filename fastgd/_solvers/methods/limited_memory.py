"""The steps of L-BFGS: orthant-wise under L1, and projected under bounds."""

from collections.abc import Callable

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._types import TINY, Vector

DEPTH = 10  # steps that are remembered


class LimitedMemory:
    """A point, and what the last steps to it have shown of the inverse Hessian."""

    def __init__(self, problem: Problem, x: Vector, depth: int = DEPTH) -> None:
        self.problem, self.memory = problem, kernels.Memory(problem.size, depth)
        self.stepper = kernels.Stepper(problem.oracle(), x, problem.penalty.kernel)
        self.point = Point(self.stepper.x, self.stepper.value, self.stepper.gradient)
        self.last: tuple[Vector, float] | None = None  # the change in the gradient, and s·y

    def aim(self, solve: Callable[[Vector], Vector], has_scale: bool = True) -> float:
        """Sets the direction −H⁻¹g, and returns the gap that it implies.

        `solve` applies a first guess at H⁻¹. One that has no scale gets that of the last step.
        """
        slope, scale = self.problem.least_slope(self.point), 1.0
        if self.last is not None and not has_scale:
            change, curvature = self.last
            scale = curvature / max(kernels.dot(change, solve(change)), TINY)
        direction = -self.memory.apply(slope, lambda v: scale * solve(v))
        self.direction = downhill(self.problem, self.point.x, slope, direction)
        return -kernels.dot(slope, self.direction) / 2

    def advance(self, length: float = 1.0, wolfe: float = kernels.wolfe) -> bool:
        """A line search along the direction. Returns whether it found a lower point."""
        if not self.stepper.search(self.direction, length, wolfe):
            return False
        before = self.point
        self.point = Point(self.stepper.x, self.stepper.value, self.stepper.gradient)
        step, change = self.point.x - before.x, self.point.gradient - before.gradient
        if not self.problem.penalty.is_smooth:
            change *= step != 0
        if (curvature := self.memory.remember(step, change)) > 0:
            self.last = change, curvature
        return True

    def forget(self) -> None:
        self.memory.clear()
        self.last = None


def downhill(problem: Problem, x: Vector, slope: Vector, direction: Vector) -> Vector:
    """The direction without the entries that would leave a corner or a bound uphill."""
    if problem.penalty.is_smooth:
        return direction
    return np.where(problem.penalty.active(x) & (direction * slope >= 0), 0.0, direction)

"""The steps of L-BFGS: orthant-wise under L1, and projected under bounds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._types import TINY, Vector
from ..preconditioners.adaptive import Preconditioner

DEPTH = 10  # steps that are remembered, which is as many as the kernel can
SCALE_LIFE = 3  # iterations; a metric's scale changes slowly, and costs a solve to measure


class LimitedMemory:
    """A point, and what the last steps to it have shown of the inverse Hessian."""

    def __init__(self, problem: Problem, x: Vector, depth: int = DEPTH) -> None:
        self.problem, self.scale = problem, 1.0
        self.oracle = problem.oracle()
        self.stepper = kernels.QuasiNewtonStepper(self.oracle, x, problem.penalty.kernel, depth)
        self.point = Point.of(self.stepper)

    def aim(self, solve: Callable[[Vector], Vector], scale: float = 1.0) -> float:
        """Sets the direction −H⁻¹g, and returns the gap that it implies.

        `scale` times `solve` applies a first guess at H⁻¹.
        """
        stepper, slope = self.stepper, self.problem.least_slope(self.point)
        along = stepper.second_loop(solve(stepper.first_loop(slope)), scale, slope)
        if not self.problem.penalty.is_smooth:
            stepper.aim = direction = downhill(self.problem, self.point.x, slope, stepper.aim)
            along = kernels.dot(slope, direction)
        return -along / 2

    def aim_with(self, preconditioner: Preconditioner) -> float:
        """The same for its metric, which is scaled to the last step if it has no scale."""
        movable = None if self.problem.penalty.is_smooth else self.problem.movable(self.point)
        solve = partial(preconditioner.metric.solve, movable=movable)
        life = SCALE_LIFE if preconditioner.is_costly else 1
        if preconditioner.metric.has_scale:
            self.scale = 1.0
        elif preconditioner.age % life == 0 or self.stepper.stored < life:
            self.scale = self.scale_of(solve)
        return self.aim(solve, self.scale)

    def scale_of(self, solve: Callable[[Vector], Vector]) -> float:
        """The factor that gives `solve` the curvature of the last step."""
        if not self.stepper.stored:
            return 1.0
        change, curvature = self.stepper.last_pair
        return curvature / max(kernels.dot(change, solve(change)), TINY)

    def advance(self, length: float = 1.0, wolfe: float = kernels.wolfe) -> bool:
        """A line search along the direction. Returns whether it found a lower point."""
        x, _, gradient = self.point
        end = self.stepper.step_from(x, gradient, length, wolfe, not self.problem.penalty.is_smooth)
        if end is not None:
            self.point = Point(end[0], self.stepper.value, end[1])
        return end is not None

    def sharpen(self) -> None:
        """Leaves float32 for good, and takes the value and the gradient here again."""
        self.oracle.allow_rough(False)
        self.stepper.move_to(self.point.x)
        self.point = Point(self.point.x, self.stepper.value, self.stepper.gradient)

    def forget(self) -> None:
        self.stepper.forget()


def first_length(estimate: float) -> float:
    """A `Function` has no units, so a step with no memory behind it is at most 1 long.

    That step is the negative gradient, and the `estimate` of the gap is half its squared length.
    """
    return min(1.0, max(2 * estimate, TINY) ** -0.5)


def downhill(problem: Problem, x: Vector, slope: Vector, direction: Vector) -> Vector:
    """The direction without the entries that would leave a corner or a bound uphill."""
    if problem.penalty.is_smooth:
        return direction
    return np.where(problem.penalty.active(x) & (direction * slope >= 0), 0.0, direction)

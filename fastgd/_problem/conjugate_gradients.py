"""Newton steps from products with the Hessian."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._types import Mask, Vector
from .base import Point, Problem

MOST_ITERATIONS = 5000
ROUNDS = 10  # times the number of variables; without rounding one would do


class Partial(NamedTuple):
    step: Vector
    slopes: Vector  # the quadratic model's, at the end of the step
    decrement: float  # twice the model's gain
    residual: float  # its squared norm, as a share of the first; infinite where F curves downwards


def conjugate_gradients(
    problem: Problem,
    point: Point,
    movable: Mask,
    solve: Callable[[Vector, Mask], Vector],
    most: int = 0,
) -> Iterator[Partial]:
    """Ever better steps on the `movable` entries, beginning with no step. `solve` preconditions."""
    slopes = point.gradient
    step, residual, decrement = np.zeros(problem.size), -problem.least_slope(point), 0.0
    direction = solve(residual, movable)
    first = size = kernels.dot(residual, direction)
    for _ in range(most or min(ROUNDS * (problem.size + 2), MOST_ITERATIONS)):
        yield Partial(step, slopes, decrement, size / first if size > 0 else 0.0)
        if not size > 0:
            return
        product = problem.hessian_product(point.x, direction)
        if not (curvature := kernels.dot(direction, product)) > 0:
            yield Partial(step if decrement else direction, slopes, decrement, np.inf)
            return
        length = size / curvature
        step, slopes = step + length * direction, slopes + length * product
        residual, decrement = residual - length * product * movable, decrement + length * size
        preconditioned = solve(residual, movable)
        size, previous = kernels.dot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction

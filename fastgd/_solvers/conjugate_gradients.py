"""Newton steps from products with the Hessian."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._problem.base import Point, Problem
from .._types import Vector
from .preconditioners.diagonal import Diagonal

MOST_ITERATIONS = 5000
ROUNDS = 10  # times the number of variables; without rounding one would do


class Partial(NamedTuple):
    step: Vector
    slopes: Vector  # the quadratic model's, at the end of the step
    decrement: float  # twice the model's gain
    residual: float  # its squared norm, as a share of the first; infinite where F curves downwards


def conjugate_gradients(problem: Problem, point: Point, metric: Diagonal) -> Iterator[Partial]:
    """Ever better steps on the entries that may move, beginning with no step."""
    movable, slopes = problem.movable(point), point.gradient
    step, residual, decrement = np.zeros(problem.size), -problem.least_slope(point), 0.0
    direction = metric.solve(residual, movable)
    first = size = kernels.dot(residual, direction)
    for _ in range(min(ROUNDS * (problem.size + 2), MOST_ITERATIONS)):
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
        preconditioned = metric.solve(residual, movable)
        size, previous = kernels.dot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction


def truncated_step(problem: Problem, point: Point, residual: float, enough: float) -> Partial:
    """The first step that cuts the residual to this share, or whose decrement is `enough`."""
    for at in conjugate_gradients(problem, point, Diagonal(problem, point.x)):
        if at.residual <= residual or at.decrement > enough:
            break
    return at

"""Profile-likelihood intervals: how far c·x can move before the least F rises by a given amount."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from .._kernels import kernels
from .._problem.base import Point, Problem
from .._solvers.methods.limited_memory import LimitedMemory
from .._types import Vector

DEPTH = 20
MOST_STEPS = 500
MOST_WIDENINGS = 30
GAP = 5e-12  # in log-likelihood, for each point of the profile
ACCURACY = 1e-7  # of an end of the interval, in standard errors
HIGHEST = 1e3  # caps the root of a rise, which keeps the search for z finite


def profile_distance(
    problem: Problem, best: Vector, solve: Callable[[Vector], Vector], c: Vector, z: float
) -> float:
    """The rise in c·x at which the least F lies z²/2 above F(best); infinite if there is none.

    `solve` multiplies by the inverse Hessian at `best`.
    """
    along = solve(c)
    error = np.sqrt(kernels.dot(c, along))
    least, visited = problem.at(best).value, {0.0: best}

    def across(gradient: Vector) -> Vector:
        """The inverse Hessian among the directions that keep c·x."""
        return solve(gradient) - along * kernels.dot(along, gradient) / error**2

    @cache
    def excess(t: float) -> float:
        """Of √(2·rise) over z, t standard errors out. It is nearly linear in t."""
        inner = max(known for known in visited if known <= t)
        start = visited[inner] + (t - inner) * along / error
        visited[t], value, _ = _descend(problem, start, across)
        return min(np.sqrt(2 * max(value - least, 0)), HIGHEST) - z

    low, high = 0.0, z
    for _ in range(MOST_WIDENINGS):
        if excess(high) >= 0:
            return error * brentq(excess, low, high, xtol=ACCURACY)
        low, high = high, 1.5 * high
    return np.inf


def _descend(problem: Problem, x: Vector, metric: Callable[[Vector], Vector]) -> Point:
    search = LimitedMemory(problem, x, DEPTH)
    for _ in range(MOST_STEPS):
        if not (search.aim(metric) > GAP and search.advance()):
            break
    return search.point

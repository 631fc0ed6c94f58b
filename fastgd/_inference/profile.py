"""The profile likelihood: the least F among the points that share a value of c·x."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from .._kernels import kernels
from .._problem.base import Point, Problem
from .._solvers.methods.limited_memory import LimitedMemory
from .._types import Vector

MOST_STEPS = 500
MOST_WIDENINGS = 30
GAP = 5e-12  # in log-likelihood, for each point of the profile
ACCURACY = 1e-7  # of an end of the interval, in standard errors
HIGHEST = 1e3  # caps the root of a rise, which keeps the search for z finite
CERTAIN = 40  # standard errors, beyond which a p-value is zero in float64
STAGES = 2.0 ** np.arange(-10, 0)  # of the way


class Profile:
    """`solve` multiplies by the inverse Hessian at the minimum `best`."""

    def __init__(
        self, problem: Problem, best: Vector, solve: Callable[[Vector], Vector], c: Vector
    ) -> None:
        self.problem, self.solve, self.along = problem, solve, solve(c)
        self.error = np.sqrt(kernels.dot(c, self.along))
        self.visited = {0.0: problem.at(best)}

    def _across(self, gradient: Vector) -> Vector:
        """The inverse Hessian among the directions that keep c·x."""
        return self.solve(gradient) - self.along * kernels.dot(self.along, gradient) / self.error**2

    def _root_of_rise(self, t: float) -> float:
        """√(2·rise), t standard errors out. It is nearly |t|."""
        if t not in self.visited:
            inner = max((known for known in self.visited if 0 <= known / t < 1), key=abs)
            start = self.visited[inner].x + (t - inner) * self.along / self.error
            self.visited[t] = descend(self.problem, start, self._across)
        return min(np.sqrt(2 * max(self.visited[t].value - self.visited[0].value, 0)), HIGHEST)

    def distance(self, z: float) -> float:
        """The change in c·x, of z's sign, at which F has risen by z²/2. It may be infinite."""
        low, high = 0.0, z
        for _ in range(MOST_WIDENINGS):
            if self._root_of_rise(high) >= abs(z):
                t = brentq(lambda t: self._root_of_rise(t) - abs(z), low, high, xtol=ACCURACY)
                return self.error * t
            low, high = high, 1.5 * high
        return z * np.inf

    def statistic(self, change: float) -> float:
        """The root of the likelihood-ratio statistic. Each stage starts from the one before."""
        for t in change / self.error * STAGES:
            if abs(t) > 2 and self._root_of_rise(t) > CERTAIN:
                return np.inf
        return self._root_of_rise(change / self.error)


def descend(problem: Problem, x: Vector, metric: Callable[[Vector], Vector]) -> Point:
    search = LimitedMemory(problem, x)
    for _ in range(MOST_STEPS):
        if not (search.aim(metric) > GAP and search.advance()):
            break
    return search.point

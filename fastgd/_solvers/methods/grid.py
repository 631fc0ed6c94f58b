"""Grid search."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ... import _checks
from ..._data.bounds import finite_box
from ..._problem.base import Problem
from ..._types import Vector
from ..base import NO_STEPS, Ending, Iterate, Iterates, Solver, Stopping
from ..certificate import certify
from ..results import Status

MOST_POINTS = 10_000_000
SEARCHED = Ending(
    Status.UNPROVEN, "Searched the whole grid. The optimum may lie between its points.", True
)


@dataclass(frozen=True)
class GridSearch(Solver):
    """Tries every point of a regular grid inside `bounds`, and returns the lowest.

    An iteration covers one value of the first variable. The result counts as converged only if
    the best point happens to meet `tol`, and there is no warning if it does not.

    Parameters
    ----------
    points : int
        Along each variable, ends included. A grid of over ten million points is refused.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.Function(lambda x: abs(x[0] - 0.26))
    >>> fg.minimize(f, solver=fg.GridSearch(5), bounds=(0, 1)).x.tolist()
    [0.25]
    """

    points: int = 101

    _max_iter = MOST_POINTS + 1
    _own_coordinates = False

    def __post_init__(self) -> None:
        _checks.integer("points", self.points, 2)

    def _axes(self, problem: Problem) -> list[Vector]:
        lower, upper = finite_box(problem.penalty.box, problem.size, "Grid search")
        free = int(np.count_nonzero(lower < upper))
        if free * math.log10(self.points) > math.log10(MOST_POINTS):
            digits = free * math.log10(self.points)
            count = f"{int(self.points) ** free:,}" if digits < 15 else f"about 10^{digits:.0f}"
            raise ValueError(
                f"A grid of {self.points} points along each of {free} variables needs {count} "
                f"evaluations, and the limit is {MOST_POINTS:,}. Use fewer points, or "
                "solver='auto'."
            )
        sides = zip(lower, upper, strict=True)
        return [np.linspace(low, high, self.points if low < high else 1) for low, high in sides]

    def _iterates(self, problem: Problem, x: Vector, stop: Stopping) -> Iterates:
        first, *others = self._axes(problem)
        best = Iterate(x, np.inf)
        for leading in first:
            for rest in itertools.product(*others):
                x = np.array((leading, *rest))
                if (value := problem.value(x)) < best.value and value > -np.inf:
                    if best.value == np.inf:
                        yield Iterate(x, value)  # the start
                    best = Iterate(x, value)
            if best.value < np.inf:
                yield best
        if best.value == np.inf:
            raise ValueError("f is not finite at any point of the grid. Check the bounds.")
        if not stop.goal.is_exhaustive:
            certificate = certify(problem, problem.at(best.x), stop.allowed(best.value))
            yield Iterate(best.x, best.value, certificate, NO_STEPS)
        return SEARCHED

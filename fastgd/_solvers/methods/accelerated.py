"""Nesterov's accelerated gradient method."""

from dataclasses import dataclass

from ..._kernels import kernels
from ..._problem.base import Problem
from ..._types import Vector
from ..base import Iterates, Stopping
from .stepping import FIRST_STEP, Coordinates, SteppingSolver, stepper_iterates


@dataclass(frozen=True)
class Accelerated(SteppingSolver):
    """Nesterov's method, proximal under L1 or bounds (FISTA).

    Each step is taken from a point further along the last one. This momentum starts afresh
    whenever it leads against the gradient or uphill, so the condition number need not be known.

    Parameters
    ----------
    step : float, optional
        At most ``1 / L``, where L is the largest curvature. With None, a line search, on centred
        and scaled columns.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[1, 0], [0, 1000]], [-1, -1000])
    >>> fg.minimize(f, solver=fg.Accelerated()).x.round(2).tolist()
    [1.0, 1.0]
    """

    def _iterates(self, problem: Problem, x: Vector, stop: Stopping) -> Iterates:
        problem.require_differentiable("accelerated")
        coordinates = Coordinates(problem, self._own_coordinates)
        stepper = coordinates.stepper(
            kernels.AcceleratedDescent, x, self.step or FIRST_STEP, self.step is None
        )
        return stepper_iterates(coordinates, stepper, x, stop)

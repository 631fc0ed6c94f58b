"""Gradient descent."""

import math
from dataclasses import dataclass
from numbers import Real

from ..._kernels import kernels
from ..._problem.base import Problem
from ..._types import Vector
from ..base import Iterates, Stopping, gave_up
from ..results import Status
from .stepping import FIRST_STEP, Coordinates, SteppingSolver, stepper_iterates

LEAST_WAIT, WAIT_PER_VARIABLE = 100, 10  # subgradient steps before the aim is lowered
NO_BOUND = gave_up(
    Status.UNPROVEN,
    "subgradient steps have stopped gaining, and cannot tell how near the optimum they are. For "
    "an Objective, solver='auto' finds it exactly",
)


@dataclass(frozen=True)
class GradientDescent(SteppingSolver):
    """Gradient descent, with a proximal step under L1 or bounds.

    On a function with other kinks, such as the absolute loss, it takes subgradient steps.

    Parameters
    ----------
    step : float, optional
        With a number, exactly ``x ← x − step·∇F(x)``. With None, a line search, on centred and
        scaled columns.
    norm : {2, 1, np.inf}
        The norm in which the descent is steepest. With 1, only the entry of the steepest slope
        moves, by ``−step·gⱼ``. With infinity, every entry moves by ``−step·‖g‖₁·sign(gⱼ)``.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[2.0]])
    >>> fg.minimize(f, [8.0], solver=fg.GradientDescent(0.25), tol=0, max_iter=3).x.tolist()
    [1.0]
    """

    norm: float = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.norm, Real) or self.norm not in (1, 2, math.inf):
            raise ValueError(f"norm must be 1, 2 or np.inf; got {self.norm!r}.")

    def _iterates(self, problem: Problem, x: Vector, stop: Stopping) -> Iterates:
        if not problem.differentiable and self.norm != 2:
            raise ValueError(f"norm={self.norm} needs a smooth function. Use norm=2.")
        coordinates = Coordinates(problem, self._own_coordinates)
        if self.step is not None:
            stepper = coordinates.stepper(kernels.FixedDescent, x, self.step, self.norm)
        elif problem.differentiable:
            stepper = coordinates.stepper(kernels.SearchingDescent, x, FIRST_STEP, self.norm)
        else:
            return _subgradient_iterates(coordinates, x, stop)
        return stepper_iterates(coordinates, stepper, x, stop)


def _subgradient_iterates(coordinates: Coordinates, x: Vector, stop: Stopping) -> Iterates:
    wait = LEAST_WAIT + WAIT_PER_VARIABLE * min(len(x), LEAST_WAIT)
    stepper = coordinates.stepper(kernels.SubgradientDescent, x, wait)
    ending = yield from stepper_iterates(coordinates, stepper, x, stop)
    return ending if stop.goal.is_exhaustive else NO_BOUND

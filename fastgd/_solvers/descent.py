"""Gradient descent."""

from __future__ import annotations

from dataclasses import dataclass

from .. import _checks
from .._kernels import kernels
from .._objectives.problem import Problem
from .._types import Vector
from .base import Goal, Iterates, Solver
from .stepping import Chart, stepper_iterates


@dataclass(frozen=True)
class GradientDescent(Solver):
    """Gradient descent, with a proximal step under L1 or bounds.

    Parameters
    ----------
    step : float, optional
        With a number, exactly ``x ← x − step·∇F(x)``. With None, a line search on centred and
        scaled columns.
    """

    step: float | None = None

    _max_iter = 100_000

    def __post_init__(self) -> None:
        if self.step is not None:
            _checks.positive("step", self.step)

    @property
    def _own_coordinates(self) -> bool:  # type: ignore[override]
        return self.step is None

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        chart = Chart(problem, self._own_coordinates)
        if self.step is None:
            stepper = chart.stepper(kernels.SearchingDescent, x)
        else:
            stepper = chart.stepper(kernels.FixedDescent, x, self.step)
        return stepper_iterates(chart, stepper, x, goal)

"""Drives a compiled first-order stepper, in standardised or in the user's coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._kernels import kernels
from .._objectives.problem import Problem
from .._types import Matrix, Vector
from .base import STALLED, Goal, Iterate, Iterates
from .gap import measure_gap


class Chart:
    """Variables u in which the columns are centred and of about unit curvature."""

    def __init__(self, problem: Problem, standardise: bool) -> None:
        self.problem, self.standardise = problem, standardise
        if standardise:
            scaling = problem.scaling()
            self.centre = scaling.centre
            # Powers of two, so that zeros and bounds map both ways exactly.
            self.scale = np.exp2(np.round(-np.log2(scaling.curvature) / 2))

    def stepper(self, kind: type[kernels.Stepper], x: Vector, *options: Any) -> kernels.Stepper:
        oracle, (l1, lower, upper) = self.problem.oracle(), self.problem.terms
        if self.standardise:
            oracle = kernels.Standardised(oracle, self.centre, self.scale)
            x = self._move_intercepts(x, 1) / self.scale
            l1 = None if l1 is None else l1 * self.scale
            lower, upper = (side if side is None else side / self.scale for side in (lower, upper))
        return kind(oracle, x, l1, lower, upper, *options)

    def to_x(self, u: Vector | Matrix) -> Vector | Matrix:
        """For one point, or for a row each."""
        return self._move_intercepts(u * self.scale, -1) if self.standardise else u

    def _move_intercepts(self, x: Vector | Matrix, sign: int) -> Vector | Matrix:
        blocks = x.reshape(-1, *self.centre.shape).copy()
        blocks[:, :, 0] += sign * (blocks * self.centre).sum(axis=2)
        return blocks.reshape(x.shape)


def stepper_iterates(chart: Chart, stepper: kernels.Stepper, x: Vector, goal: Goal) -> Iterates:
    """Yields batches of steps, and measures the gap when a step gains little enough."""
    problem, strictness = chart.problem, 1.0
    yield Iterate(x, stepper.value)
    while True:
        stepper.relative = strictness * goal.tol
        stepper.absolute = strictness * goal.allowed(0)
        status, steps = stepper.advance(goal.batch, goal.recorded)
        if goal.recorded:
            steps[:, 3:] = chart.to_x(steps[:, 3:])
        x, gap, allowed = chart.to_x(stepper.x), np.inf, goal.allowed(stepper.value)
        paused = status in (kernels.Status.SETTLED, kernels.Status.STUCK)
        if allowed > 0 and (paused or len(steps) == goal.remaining):
            gap = measure_gap(problem, problem.at(x), allowed)
            # A step's gain falls in proportion to the gap, so this is when to look again.
            strictness *= min(max(allowed / gap, 1e-3), 0.5) if 0 < gap < np.inf else 0.1
        yield Iterate(x, stepper.value, gap, steps, doubt=paused and gap == np.inf)
        if status == kernels.Status.STUCK:
            return STALLED
        if status == kernels.Status.DIVERGED:
            return f"the run diverged, because step={stepper.length:g} is too large"

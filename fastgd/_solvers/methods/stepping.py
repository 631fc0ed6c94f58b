"""Drives a compiled first-order stepper, in standardised or in the user's coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _checks
from ..._kernels import kernels
from ..._problem.base import Problem
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import STALLED, Goal, Iterate, Iterates, Solver
from ..certificate.gap import measure_gap

DIVERGED = "the run diverged"


@dataclass(frozen=True)
class SteppingSolver(Solver):
    """A method with a step size. A fixed one is taken in the user's coordinates."""

    step: float | None = None

    _max_iter = 100_000

    def __post_init__(self) -> None:
        if self.step is not None:
            _checks.positive("step", self.step)

    @property
    def _own_coordinates(self) -> bool:  # type: ignore[override]
        return self.step is None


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
    problem, start, strictness = chart.problem, x, 1.0
    yield Iterate(x, stepper.value)
    while True:
        stepper.relative = strictness * goal.tol
        stepper.absolute = strictness * goal.allowed(0)
        status, steps = stepper.advance(goal.batch, goal.recorded)
        if goal.recorded:
            steps[:, 3:] = chart.to_x(steps[:, 3:])
        x, gap, allowed = chart.to_x(stepper.x), np.inf, goal.allowed(stepper.value)
        paused = status in (kernels.Status.SETTLED, kernels.Status.STUCK)
        measures = problem.differentiable and (goal.tol or goal.atol)
        if measures and (paused or len(steps) == goal.remaining):
            gap = measure_gap(problem, problem.at(x), allowed)
            # A step's gain falls in proportion to the gap, so this is when to look again.
            strictness *= min(max(allowed / gap, 1e-3), 0.5) if 0 < gap < np.inf else 0.1
        yield Iterate(x, stepper.value, gap, steps, doubt=paused and gap == np.inf)
        if status == kernels.Status.STUCK:
            return STALLED
        if status == kernels.Status.DIVERGED:
            return too_large(stepper.length, _safe_step(problem, start, stepper))


def too_large(step: float, safe: float) -> str:
    """Why a run diverged. The step that it suggests is rounded down to one digit."""
    safe = safe if 1e-300 < safe < step / 2 else step / 10
    unit = 10.0 ** math.floor(math.log10(safe))
    return (
        f"{DIVERGED}, because step={step:g} is too large. Try "
        f"step={max(math.floor(safe / unit), 1) * unit:.0e}, or step=None, which needs no tuning"
    )


def _safe_step(problem: Problem, start: Vector, stepper: kernels.Stepper) -> float:
    """1 / L. A loss over rows is at its most curved where the scores are zero."""
    x = np.zeros(problem.size) if isinstance(problem, LinearProblem) else start
    curvature = largest_eigenvalue(lambda v: problem.hessian_product(x, v), problem.size)
    if isinstance(stepper, kernels.FixedDescent) and stepper.norm == np.inf:
        curvature *= problem.size
    return 1 / curvature if curvature > 0 else np.inf


def largest_eigenvalue(product: Callable[[Vector], Vector], size: int, rounds: int = 12) -> float:
    """By the power method, from a fixed start."""
    v = np.random.default_rng(0).random(size) - 0.25
    length = math.sqrt(kernels.dot(v, v))
    for _ in range(rounds):
        v = product(v / length)
        length = math.sqrt(kernels.dot(v, v))
        if not 0 < length < np.inf:
            break
    return length

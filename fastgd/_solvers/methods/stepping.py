"""Drives a compiled first-order stepper, in standardised or in the user's coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _checks
from ..._kernels import kernels
from ..._problem.base import Problem
from ..._types import TINY, Matrix, Vector
from ..base import STALLED, Ending, Iterate, Iterates, Solver, Stopping, gave_up
from ..certificate.base import UNPROVEN
from ..certificate.schedule import Schedule
from ..results import Status

FIRST_STEP = 0.5  # in standardised coordinates; a line search begins by doubling it
POWER_ROUNDS, GOLDEN = 12, (math.sqrt(5) - 1) / 2
NEAR = 0.01  # of |F| at the start: a run that swings no higher may have begun at the minimum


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


class Coordinates:
    """Variables u in which the columns are centred and of about unit curvature."""

    def __init__(self, problem: Problem, standardise: bool) -> None:
        self.problem, self.standardise = problem, standardise
        if standardise:
            scaling = problem.scaling()
            self.centre = scaling.centre
            # Powers of two, so that zeros and bounds map both ways exactly.
            self.scale = np.exp2(np.round(-np.log2(scaling.curvature) / 2))

    def stepper(self, kind: type[kernels.Stepper], x: Vector, *options: Any) -> kernels.Stepper:
        oracle, penalty = self.problem.oracle(), self.problem.penalty
        if self.standardise:
            oracle = kernels.Standardised(oracle, self.centre, self.scale)
            x, penalty = self._move_intercepts(x, 1) / self.scale, penalty.in_units(self.scale)
        return kind(oracle, x, penalty.kernel, *options)

    def to_x(self, u: Vector | Matrix) -> Vector | Matrix:
        """For one point, or for a row each."""
        return self._move_intercepts(u * self.scale, -1) if self.standardise else u

    def _move_intercepts(self, x: Vector | Matrix, sign: int) -> Vector | Matrix:
        blocks = x.reshape(-1, *self.centre.shape).copy()
        blocks[:, :, 0] += sign * (blocks * self.centre).sum(axis=2)
        return blocks.reshape(x.shape)


def stepper_iterates(
    coordinates: Coordinates, stepper: kernels.Stepper, x: Vector, stop: Stopping
) -> Iterates:
    """Yields batches of steps, and measures the gap when a step gains little enough."""
    problem, start, schedule = coordinates.problem, x, Schedule(1.0)
    yield Iterate(x, start_value := stepper.value)
    while True:
        stepper.relative = schedule.share * stop.goal.tol
        stepper.absolute = schedule.share * stop.allowed(0)
        pause, steps = stepper.advance(stop.batch, stop.recorded)
        if stop.recorded:
            steps[:, 3:] = coordinates.to_x(steps[:, 3:])
        x, certificate = coordinates.to_x(stepper.x), UNPROVEN
        paused = pause in (kernels.Pause.SETTLED, kernels.Pause.STUCK)
        if (paused or len(steps) == stop.remaining) and not stop.goal.is_exhaustive:
            certificate = schedule.certify(problem, problem.at(x), stop.allowed(stepper.value))
        yield Iterate(x, stepper.value, certificate, steps, paused and certificate.gap == np.inf)
        if pause == kernels.Pause.STUCK:
            return STALLED
        if pause == kernels.Pause.DIVERGED:
            if not problem.differentiable and stepper.value - start_value <= NEAR * abs(
                start_value
            ):
                return _keeps_crossing(stepper.length)
            return too_large(stepper.length, _safe_step(problem, start, stepper))


def _keeps_crossing(step: float) -> Ending:
    return gave_up(
        Status.UNPROVEN,
        f"steps of the fixed size {step:g} keep crossing the function's kinks, so it has stopped "
        "falling. A smaller step ends nearer to the minimum, and step=None needs no tuning",
    )


def too_large(step: float, safe: float) -> Ending:
    """Why a run diverged. The step that it suggests is rounded down to one digit."""
    safe = safe if TINY < safe < step / 2 else step / 10
    unit = 10.0 ** math.floor(math.log10(safe))
    return gave_up(
        Status.DIVERGED,
        f"the run diverged, because step={step:g} is too large. Try "
        f"step={max(math.floor(safe / unit), 1) * unit:g}, or step=None, which needs no tuning",
    )


def _safe_step(problem: Problem, start: Vector, stepper: kernels.Stepper) -> float:
    """1 / L."""
    x = problem.most_curved(start)
    curvature = largest_eigenvalue(lambda v: problem.hessian_product(x, v), problem.size)
    if isinstance(stepper, kernels.FixedDescent) and stepper.norm == np.inf:
        curvature *= problem.size
    return 1 / curvature if curvature > 0 else np.inf


def largest_eigenvalue(
    product: Callable[[Vector], Vector], size: int, rounds: int = POWER_ROUNDS
) -> float:
    """By the power method, from a fixed start."""
    v = np.arange(1, size + 1) * GOLDEN % 1 - 0.25  # seeding a generator would slow a small batch
    length = math.sqrt(kernels.dot(v, v))
    for _ in range(rounds):
        v = product(v / length)
        length = math.sqrt(kernels.dot(v, v))
        if not 0 < length < np.inf:
            break
    return length

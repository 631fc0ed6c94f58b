"""Finishes at a kink of a constraint, such as a corner of an L1 ball.

Tangent planes, called cuts, stand in for the constraint. If it curves away from all of them, they
allow more than it does. Their minimum is then its own if it satisfies it, and otherwise the place
for another cut. This is Kelley's method.
"""

import numpy as np

from ..._solvers.base import Stopping
from ..._solvers.certificate.base import Certificate
from ..._types import Matrix, Vector
from ..certificate.local_model import LocalModel, Tolerances
from ..functions.constraints import Constraint, with_bounds
from ..functions.lagrangian import Lagrangian
from .few_calls import finish
from .slsqp import run_slsqp

MOST_VARIABLES, FIRST_SAMPLES, ROUNDS_PER_VARIABLE = 30, 8, 15
DISTANCE = 1e-2  # of x's size, to a sample: finite differences must not reach back to the kink
JITTER, MOST_DRAWS = 0.05, 5  # of that distance; tries at a sample that is clear of kinks
KINKED = 0.1  # of a constraint's slope: how much it changes across a kink
ROUNDING, NEARLY = 1e-10, 1e4  # of a constraint's scale, and of that
SLOPE_ERROR = 10  # times that rounding: what the error of a slope adds, far from its sample
TOLERANCES = Tolerances(activity=1e-3, feasibility=1e-9)  # cuts made by differences are inexact
MOST_ITERATIONS = 100  # of SLSQP, in one round


class Cuts:
    """Of a constraint that has one side. `sign` makes that the upper one."""

    def __init__(self, given: Constraint, samples: list[Vector]) -> None:
        self.given, self.sign = given, np.where(np.isfinite(given.upper), 1, -1)
        self.slopes: list[Matrix] = []
        self.at_zero: list[Vector] = []
        for x in samples:
            self.add(x)

    def add(self, x: Vector) -> None:
        self.slopes.append(slopes := self.given.jacobian(x))
        self.at_zero.append(self.given.values(x) - slopes @ x)

    def has_kink(self) -> bool:
        return bool(np.ptp(self.slopes, axis=0).max() > KINKED * np.abs(self.slopes).max())

    def as_constraint(self) -> Constraint:
        A, b, count = np.concatenate(self.slopes), np.concatenate(self.at_zero), len(self.slopes)
        lower, upper = np.tile(self.given.lower, count), np.tile(self.given.upper, count)
        return Constraint(lambda x: A @ x + b, lambda x: A, lower, upper, True, True)

    def _slack(self, x: Vector) -> Vector:
        return ROUNDING * np.abs(self.slopes).max(axis=0) @ np.maximum(np.abs(x), 1)

    def is_met(self, x: Vector, times: float = 1) -> bool:
        return bool((self.given.misses(self.given.values(x)) <= times * self._slack(x)).all())

    def lie_outside(self, x: Vector) -> bool:
        excess = self.sign * (np.array(self.slopes) @ x + self.at_zero - self.given.values(x))
        return bool((excess <= SLOPE_ERROR * self._slack(x)).all())


def finish_at_kinks(
    lagrangian: Lagrangian, x: Vector, stop: Stopping
) -> tuple[LocalModel, Certificate, Vector] | None:
    """The model on the cuts, its certificate and the constraints' own multipliers; or None."""
    problem, given, rng = lagrangian.problem, lagrangian.constraints, np.random.default_rng(0)
    curved = {k: c for k, c in enumerate(given) if not c.linear and _has_one_side(c)}
    if not curved or len(x) > MOST_VARIABLES:
        return None
    inside = problem.penalty.project

    def sample(x: Vector, direction: Vector) -> Vector:
        for _ in range(MOST_DRAWS):
            jitter = JITTER * rng.uniform(0.2, 1, len(x)) * np.where(direction < 0, -1, 1)
            move = direction / (np.abs(direction).max() or 1) + jitter
            point = inside(x + DISTANCE * np.maximum(np.abs(x), 1) * move)
            if not any(c.is_blurred_at(point, inside) for c in given):
                break
        return point

    directions = rng.normal(size=(FIRST_SAMPLES // 2, len(x)))
    samples = [sample(x, direction) for direction in np.r_[directions, -directions]]
    cuts = {k: Cuts(c, samples) for k, c in curved.items()}
    cuts = {k: cut for k, cut in cuts.items() if cut.has_kink() or not cut.is_met(x, NEARLY)}
    for _ in range(ROUNDS_PER_VARIABLE * len(x) if cuts else 0):
        limits = [cuts[k].as_constraint() if k in cuts else c for k, c in enumerate(given)]
        path, _ = run_slsqp(problem, limits, x, MOST_ITERATIONS)
        end = path[-1].x if path else x
        if all(cut.is_met(end, NEARLY) for cut in cuts.values()):
            model, certificate = finish(
                problem, with_bounds(limits, problem), end, stop, TOLERANCES
            )
            if model is None:
                return None
            end = model.x
            if all(cut.is_met(end) for cut in cuts.values()):
                break
        samples.append(sample(end, end - x))
        for cut in cuts.values():
            cut.add(samples[-1])
    else:
        return None
    are_sound = all(cut.lie_outside(at) for cut in cuts.values() for at in [*samples, model.x])
    if certificate.gap == np.inf or not are_sound:
        return None
    pushes = np.split(model.multipliers, np.cumsum([len(c.lower) for c in limits]))
    own = [
        push.reshape(-1, len(c.lower)).sum(axis=0) for c, push in zip(given, pushes, strict=False)
    ]
    return model, certificate, np.concatenate(own)


def _has_one_side(c: Constraint) -> bool:
    return bool((np.isinf(c.lower) | np.isinf(c.upper)).all())

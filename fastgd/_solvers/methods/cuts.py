"""Finishes at a kink of a constraint, such as a corner of an L1 ball.

Tangent planes from nearby points, called cuts, stand in for the constraint. If it curves away from
all of them, they allow more than it does. Their minimum is then its own, if it satisfies it.
"""

import numpy as np

from ..._functions.lagrangian import Constraint, Lagrangian, with_bounds
from ..._types import Vector
from ..base import Goal
from ..certificate.base import Certificate
from ..certificate.local_model import LocalModel
from .few_calls import finish

MOST_VARIABLES, SAMPLES_PER_VARIABLE = 30, 10
DISTANCE = 1e-3  # of x's size, to a sample: finite differences must not reach back to the kink
ROUNDING = 1e-10  # of a constraint's scale


def finish_at_kinks(
    lagrangian: Lagrangian, x: Vector, goal: Goal
) -> tuple[LocalModel, Certificate, Vector] | None:
    """The model on the cuts, its certificate and the constraints' own multipliers; or None."""
    problem, given, units = lagrangian.problem, lagrangian.constraints, np.maximum(np.abs(x), 1)
    is_cut = [not c.linear and (np.isinf(c.lower) | np.isinf(c.upper)).all() for c in given]
    if len(x) > MOST_VARIABLES or not any(is_cut):
        return None
    moves = np.random.default_rng(0).uniform(0.2, 1, (SAMPLES_PER_VARIABLE * len(x), len(x)))
    moves *= np.random.default_rng(1).choice([-DISTANCE, DISTANCE], moves.shape) * units
    samples = np.array([problem.penalty.project(x + move) for move in moves])
    cuts = [_cuts(c, samples) if flag else c for c, flag in zip(given, is_cut, strict=True)]
    model, certificate = finish(problem, with_bounds(cuts, problem), x, goal)
    if model is None or certificate.gap == np.inf:
        return None
    slack = ROUNDING * np.abs(lagrangian.jacobian(samples[0])) @ units
    values = lagrangian.values(model.x)
    if not ((lagrangian.lower - slack <= values) & (values <= lagrangian.upper + slack)).all():
        return None
    multipliers, ends = [], np.cumsum([len(c.lower) for c in cuts])
    for c, cut, pushes in zip(given, cuts, np.split(model.multipliers, ends), strict=False):
        if cut is not c and not _curves_away(c, cut, [*samples, model.x], slack.max()):
            return None
        multipliers.append(pushes.reshape(-1, len(c.lower)).sum(axis=0))
    return model, certificate, np.concatenate(multipliers)


def _cuts(c: Constraint, samples: np.ndarray) -> Constraint:
    rows = np.array([c.jacobian(x) for x in samples])
    at_zero = np.array([c.values(x) - slopes @ x for x, slopes in zip(samples, rows, strict=True)])
    A, b = rows.reshape(-1, samples.shape[1]), at_zero.ravel()
    lower, upper = np.tile(c.lower, len(samples)), np.tile(c.upper, len(samples))
    return Constraint(lambda x: A @ x + b, lambda x: A, lower, upper, True, True)


def _curves_away(c: Constraint, cuts: Constraint, points: list[Vector], slack: float) -> bool:
    sign = np.where(np.isfinite(c.upper), 1, -1)
    excess = [sign * (cuts.values(x).reshape(-1, len(sign)) - c.values(x)) for x in points]
    return bool(np.max(excess) <= slack)

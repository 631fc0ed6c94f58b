"""The range of penalties over which a model changes."""

import numpy as np

from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import Vector

HEAVY = 100  # times a column's curvature: a ridge penalty that leaves next to nothing of its weight
# Shares of a typical column's scale at which a penalty hardly binds: under L2, under L1, and under
# either where there are more columns than rows.
LIGHT_RIDGE, LIGHT_L1, LIGHT_WIDE = 1e-4, 1e-3, 1e-2
SLACK = 1e-9  # on the alpha that zeroes every weight, so that rounding lets none in


def useful_range(unit: LinearProblem) -> tuple[float, float]:
    """From an alpha that leaves next to nothing of the weights, down to one that hardly binds.

    `unit` has the penalty of alpha = 1. With L1, the first is the least that zeroes every weight.
    """
    strength, backend = unit.penalty.strength, unit.backend
    penalised, weights = strength > 0, backend.targets[1]
    if not penalised.any():
        raise ValueError("penalty_factor is zero for every column, so alpha has no effect.")
    rows = max(
        backend.total_weight, backend.n_rows if weights is None else np.count_nonzero(weights)
    )
    tall = rows > backend.width
    curvature = unit.with_penalty(0).scaling()
    curvatures = curvature.curvature[penalised & ~curvature.flat]
    scales = strength[penalised & ~curvature.flat]
    if len(curvatures) == 0:
        return 1.0, LIGHT_L1
    if not unit.penalty.is_sparse:
        ratios = curvatures / scales
        if not unit.differentiable:  # such a loss curves by about 1 / the residuals' size
            ratios *= rows / (unit.at(unit.null_start()).value or rows)
        return HEAVY * ratios.max(), np.median(ratios) * (LIGHT_RIDGE if tall else LIGHT_WIDE)
    top = _least_that_zeroes(unit) or 1.0
    spreads = np.sqrt(curvatures) / scales
    return top, top * (LIGHT_L1 * np.median(spreads) / spreads.max() if tall else LIGHT_WIDE)


def _least_that_zeroes(unit: LinearProblem) -> float:
    strength, x = unit.penalty.strength, unit.null_start()
    penalised = strength > 0

    def critical(x: Vector) -> float:
        slopes = unit.backend.value_gradient(x)[1]
        return unit.penalty.critical_factors(slopes)[penalised].max()

    if unit.backend.offset_range is not None or not unit.weights(penalised).all():
        heavy = unit.with_penalty(critical(x) / LIGHT_L1 or 1.0)  # fits the other weights alone
        x = solve(heavy, x, Auto(), Goal(SLACK * LIGHT_L1)).x
    return critical(x) * (1 + SLACK)

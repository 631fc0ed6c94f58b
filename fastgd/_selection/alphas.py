"""The range of penalties over which a model changes."""

from __future__ import annotations

import numpy as np

from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto


def useful_range(unit: LinearProblem) -> tuple[float, float]:
    """From an alpha that leaves next to nothing of the weights, down to one that hardly binds.

    `unit` has the penalty of alpha = 1. With L1, the first is the least that zeroes every weight.
    """
    strength = unit.l2 if unit.l1 is None else unit.l1
    penalised, sums = strength > 0, unit.sums
    if not penalised.any():
        raise ValueError("penalty_factor is zero for every column, so alpha has no effect.")
    rows = float(sums.n_rows)
    if sums.weights is not None:
        rows = max(float(sums.weights.sum()), float(np.count_nonzero(sums.weights)))
    tall = rows > sums.width
    curvature = unit.with_penalty(0).scaling()
    curvatures = curvature.curvature[penalised & ~curvature.flat]
    scales = strength[penalised & ~curvature.flat]
    if len(curvatures) == 0:
        return 1.0, 1e-3
    if unit.l1 is None:
        ratios = curvatures / scales
        if not unit.differentiable:  # the absolute loss curves by about 1 / the residuals' size
            ratios *= rows / (unit.at(unit.null_start()).value or rows)
        return 100 * ratios.max(), np.median(ratios) * (1e-4 if tall else 1e-2)
    top = _least_that_zeroes(unit) or 1.0
    spreads = np.sqrt(curvatures) / scales
    return top, top * (1e-3 * np.median(spreads) / spreads.max() if tall else 1e-2)


def _least_that_zeroes(unit: LinearProblem) -> float:
    assert unit.l1 is not None
    penalised = unit.l1 > 0

    def pressure(x: np.ndarray) -> float:
        return (np.abs(unit.smooth(x)[1] - unit.l2 * x)[penalised] / strength).max()

    strength, x = unit.l1[penalised], unit.null_start()
    if unit.sums.offset is not None or not unit.weights(penalised).all():
        heavy = unit.with_penalty(1e3 * pressure(x) or 1.0)
        x = unit.from_user(solve(heavy, x, Auto(), Goal(1e-12)).x)
    return pressure(x) * (1 + 1e-9)

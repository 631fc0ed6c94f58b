"""Coordinate descent on the dual, for the squared hinge on sparse rows under L2."""

import math

import numpy as np

from ..._backends.cpu import CpuBackend, in_memory
from ..._data.sparse import SparseData
from ..._kernels import kernels
from ..._losses.squared_hinge import SquaredHinge
from ..._problem.base import NO_GRADIENT, Point
from ..._problem.linear import LinearProblem
from ..._types import TINY, Matrix, Vector
from ..base import STALLED, Iterate, Iterates, Stopping
from ..certificate import certify
from ..certificate.base import Duals
from .progress import iterations_left

COLUMNS_PER_ROW = 1.8
LEAST_LENGTH = 0.3  # of the ridge term: a row's mean squared length
PROBED = 1000  # entries, for that length
MOST_PASSES = 300  # that it may still need at its rate, or it stalls
FIRST_SHARE = 0.2  # of the allowed gap: an epoch that gains less is followed by a proof
LEAST_CUT, MOST_CUT = 1e-4, 0.5  # factors on that share after a proof has failed
WAKING = 1e-2  # when the gain has fallen by this factor, the rows that rest are tried again


def suits_the_dual(problem: LinearProblem) -> bool:
    """Where the rows are nearly independent, and long beside the penalty, L-BFGS is slow."""
    rows, ridge = problem.backend, problem.weights(problem.penalty.ridge)
    if not (isinstance(rows.loss, SquaredHinge) and isinstance(rows, CpuBackend)):
        return False
    if not isinstance(rows.data, SparseData) or COLUMNS_PER_ROW * rows.n_rows > rows.n_columns:
        return False
    is_held = len(problem.penalty.unheld) == rows.outputs * rows.intercept
    if not (problem.penalty.is_smooth and is_held and 0 < ridge.min() == ridge.max()):
        return False
    X = rows.data.X
    length = np.mean(np.square(X.data[:: X.nnz // PROBED + 1], dtype=float)) * X.nnz / X.shape[0]
    return bool(length * rows.total_weight / rows.n_rows > LEAST_LENGTH * ridge.max())


def by_the_dual(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    rows = in_memory(problem.backend, "Dual descent").with_weight().by_rows()
    first = int(rows.intercept)
    yield (best := Iterate(x, problem.start_value(x)))
    descent = kernels.DualDescent(
        rows.rows, problem.penalty.ridge[-1], x[0] * first, dual_terms(rows)
    )
    share, dual, gains, woken_at = FIRST_SHARE, 0.0, list[float](), math.inf
    while True:
        is_whole = descent.awake == rows.n_rows
        descent.epoch()
        gains.append(gain := descent.gain + TINY)
        dual += gain
        goal = share * stop.allowed(min(dual, best.value))
        passes = iterations_left(gains, goal) * descent.awake / rows.n_rows
        if gain > goal and passes <= MOST_PASSES and len(gains) < 100 * MOST_PASSES:
            if gain < WAKING * woken_at:
                descent.wake()
                woken_at = gain
            continue
        if gain <= goal and not is_whole:
            descent.wake()
            continue
        x = np.append([descent.free_intercept][:first], descent.weights)
        point = Point(x, problem.value(x), NO_GRADIENT)
        if not point.value <= best.value * (1 + kernels.value_noise):
            return STALLED
        certificate = certify(
            problem, point, allowed := stop.allowed(point.value), Duals(descent.duals)
        )
        yield (best := Iterate(point.x, point.value, certificate))
        if not 2 * TINY < gain <= goal:
            return STALLED
        share = gain / allowed * min(max(allowed / certificate.gap / 2, LEAST_CUT), MOST_CUT)


def dual_terms(rows: CpuBackend) -> Matrix:
    """Each row's target, the range of its loss's derivative, and that loss's curvature."""
    y, loss = rows.targets[0], SquaredHinge()
    residual, low, high = loss.residual(
        np, y, np.zeros(len(y)) if rows.offset is None else rows.offset
    )
    return np.array([-residual, low, high, loss.factor * rows.row_weights])

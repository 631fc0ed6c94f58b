"""Proximal Newton by coordinate descent, for L1 or groups on one output. It needs no Hessian."""

import math

import numpy as np

from ..._backends import costs
from ..._backends.cpu import CpuBackend, in_memory
from ..._kernels import kernels
from ..._problem.base import NO_GRADIENT, Point
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import STALLED, Iterate, Iterates, Stopping
from ..certificate import certify
from ..certificate.base import UNPROVEN, Certificate, Nearby

FEWEST = 128  # columns that a screen may add
NEARLY = 0.7  # of its L1 weight: a slope this large may well pass it
LOOSE = 0.1  # the violation that is left while many columns are still to enter
FEW_ENTER = 0.3  # of the columns in use
AIM = 0.9  # of the allowed gap: the rest is for rounding
FEW_PASSES = 3  # of a Newton step on a working set, beside its Hessian
MOST_IDLE = 8  # rounds in a row that lower neither F nor the gap by much


def suits_coordinates(problem: LinearProblem) -> bool:
    backend, penalty = problem.backend, problem.penalty
    if not (isinstance(backend, CpuBackend) and backend.outputs == 1 and problem.differentiable):
        return False
    if not penalty.suits_coordinates or backend.intercept != problem.has_free_intercept:
        return False
    return bool(problem.weights(penalty.strength).all())


class Screened:
    """Rounds of steps on some columns, each followed by a pass that checks all."""

    def __init__(self, problem: LinearProblem, x: Vector, columns: kernels.Columns) -> None:
        self.rows = rows = in_memory(problem.backend, "Descent")
        self.model = problem.penalty.kernel.column_model(columns, rows.intercept)
        self.kernel = kernels.ScreenedNewton(rows.rows, self.model, x, problem.shift)
        self.used, self.is_loose = int(np.count_nonzero(x)), True
        # A sparse column that turns out not to be needed costs little.
        self.fewest = max(FEWEST, rows.n_rows // 4 * rows.data.is_sparse)
        self.newton_steps = costs.QUADRATIC_RUN if problem.quadratic else costs.NEWTON_RUN
        self.kernel.check()
        self.value, self.certificate = self.kernel.checked[0], UNPROVEN

    def newton_cost(self, size: int) -> float:
        """Of an iteration with the Hessian of so many columns like those in use."""
        n_rows = self.rows.n_rows
        if not self.rows.data.is_sparse:
            return costs.of_gram(n_rows, size) + costs.of_factor(size)
        entries = self.model.sweep_cost / costs.SPARSE_SWEEP / n_rows
        return costs.of_sparse_gram(n_rows, size, entries) + costs.of_factor(size)

    def round(self, relative: float, nearly: float = NEARLY, is_near: bool = False) -> bool:
        """Returns False if it cannot go on, or has cost as much as Newton's method would have.

        `is_near` says that the last fit of a path is.
        """
        kernel, model = self.kernel, self.model
        if not kernel.screen_columns(nearly, max(self.used, self.fewest), is_near or self.is_loose):
            return False
        is_growing = kernel.entered > FEW_ENTER * self.used and not is_near
        self.is_loose = is_growing or kernel.left_out > 0
        model.budget = self.newton_steps * self.newton_cost(model.screened) + costs.SET_UP
        model.budget += self.newton_steps * FEW_PASSES * self.rows.pass_cost
        has_moved = kernel.settle(AIM * relative, LOOSE * self.is_loose)
        self.used = model.used
        kernel.check()
        self.value, gap, rounding, is_saturated = kernel.checked
        self.certificate = Certificate(gap, gap, rounding=rounding, is_degenerate=is_saturated)
        return has_moved and model.spent < model.budget

    def move_on(self, factor: float, ahead: float) -> None:
        """To the next penalty of a path, and a guess at its fit."""
        self.kernel.move_on(factor, ahead)
        self.certificate = UNPROVEN


def by_coordinates(
    problem: LinearProblem, x: Vector, stop: Stopping, columns: kernels.Columns
) -> Iterates:
    """It stalls once it has cost as much as a run of Newton's method would have."""
    descent = Screened(problem, x, columns)
    yield Iterate(x, value := descent.value)
    kernel, least, idle, nearby, has_looked = descent.kernel, np.inf, 0, None, False
    while idle < MOST_IDLE:
        goes_on = descent.round(stop.allowed(value) / value if value else math.inf)
        if not descent.value <= value * (1 + kernels.value_noise):
            break
        gain, value, certificate = value - descent.value, descent.value, descent.certificate
        x, allowed = kernel.x, stop.allowed(value)
        idle = 0 if gain > allowed or certificate.gap < least / 2 else idle + 1
        least = least if idle else certificate.gap
        if (
            certificate.gap > allowed > 0
            and descent.rows.data.is_sparse
            and problem.penalty.is_separable
        ):
            if not has_looked and descent.model.products > kernels.many_products:
                has_looked, nearby = True, _nearby(problem, problem.at(x), allowed / 2)
            if nearby is not None:
                certificate = certify(problem, Point(x, value, NO_GRADIENT), allowed, nearby)
        yield Iterate(x, value, UNPROVEN if stop.goal.is_exhaustive else certificate)
        if not goes_on:
            break
    return STALLED


def _nearby(problem: LinearProblem, start: Point, allowed: float) -> Nearby | None:
    from .central_path import central_points  # SciPy is slow to import

    scaling = problem.scaling(start.x)
    for point in central_points(problem, start, allowed):
        if (certificate := certify(problem, point, allowed, scaling)).gap <= allowed:
            return Nearby(point.value, certificate)
    return None

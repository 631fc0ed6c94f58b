"""Preconditioned limited-memory BFGS; orthant-wise under L1, and projected under bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import NO_STEPS, STALLED, Goal, Iterate, Iterates, Solver, require_differentiable
from ..certificate.gap import measure_gap, newton_price
from ..preconditioners.adaptive import Preconditioner
from ..preconditioners.diagonal import Diagonal, Metric

DEPTH = 10
PATIENCE = 0.9  # Wolfe's curvature constant


@dataclass(frozen=True)
class LBFGS(Solver):
    """Limited-memory BFGS.

    On an `Objective` it is preconditioned by the columns' scales or, where that pays, by the
    Hessian of a sample of the rows.
    """

    _max_iter = 10_000

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        require_differentiable(problem, "lbfgs")
        return quasi_newton(problem, x, goal)


def keep_feasible(problem: Problem, x: Vector, slope: Vector, direction: Vector) -> Vector:
    """The direction without the entries that would leave a kink uphill."""
    if not problem.has_kinks:
        return direction
    return np.where(problem.at_kink(x) & (direction * slope >= 0), 0.0, direction)


class _Directions:
    """−H⁻¹g, from the last steps and a metric, on the entries that no kink holds."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.memory = problem, kernels.Memory(problem.size, DEPTH)
        self.last: tuple[Vector, float] | None = None

    def forget(self) -> None:
        self.memory.clear()
        self.last = None

    def learn(self, before: Point, after: Point) -> None:
        step, change = after.x - before.x, after.gradient - before.gradient
        if self.problem.has_kinks:
            change *= step != 0
        if (curvature := self.memory.remember(step, change)) > 0:
            self.last = change, curvature

    def at(self, point: Point, metric: Metric) -> tuple[Vector, float]:
        """The direction, and the gap that it implies."""
        problem, slope = self.problem, self.problem.least_slope(point)
        movable = (slope != 0) | ~problem.at_kink(point.x) if problem.has_kinks else None

        def solve(v: Vector) -> Vector:
            return metric.solve(v, movable) if isinstance(metric, Diagonal) else metric.solve(v)

        scale = 1.0
        if self.last is not None and not metric.has_scale:
            change, curvature = self.last
            scale = curvature / max(kernels.dot(change, solve(change)), 1e-300)
        direction = -self.memory.apply(slope, lambda v: scale * solve(v))
        direction = keep_feasible(problem, point.x, slope, direction)
        return direction, -kernels.dot(slope, direction) / 2


def quasi_newton(problem: Problem, x: Vector, goal: Goal, exact: bool = False) -> Iterates:
    walker = kernels.Stepper(problem.oracle(), problem.without_gauge(x), *problem.terms)
    point = Point(walker.x, walker.value, walker.gradient)
    yield Iterate(point.x, point.value)
    preconditioner, directions = Preconditioner(problem, point, exact), _Directions(problem)
    direction, estimate = directions.at(point, preconditioner.metric)
    failures, strictness = 0, 1.0
    # The bound under L1 falls only as the square root of the gap, yet may come before a Hessian.
    patience = min(newton_price(problem), 60) if isinstance(problem, LinearProblem) else 0
    while failures < 3:
        length = 1.0
        if not isinstance(problem, LinearProblem) and not exact and directions.last is None:
            length = min(1.0, 1 / np.sqrt(max(2 * estimate, 1e-300)))
        moved = walker.search(direction, length, PATIENCE)
        if moved:
            before, point = point, Point(walker.x, walker.value, walker.gradient)
            directions.learn(before, point)
            direction, estimate = directions.at(point, preconditioner.metric)
        failures = 0 if moved else failures + 1
        allowed, gap = goal.allowed(point.value), np.inf
        if estimate <= allowed or not moved:
            gap = preconditioner.metric.gap(point, allowed) if goal.proof else abs(estimate)
        # The metric's own bound may be loose, or missing. A Newton step settles the matter.
        overdue = gap > allowed > 0 and (estimate <= 1e-3 * strictness * allowed or not moved)
        if not isinstance(problem, LinearProblem) or problem.has_kinks:
            overdue = gap > allowed > 0 and (estimate <= 0.1 * strictness * allowed or not moved)
        if overdue and moved and problem.has_kinks and gap < np.inf and patience > 0:
            overdue, patience = False, patience - 1
        if overdue and not preconditioner.metric.has_scale and not (moved and gap < 1e4 * allowed):
            gap = measure_gap(problem, point, allowed)
            strictness *= min(max(allowed / gap, 1e-3), 0.3) if 0 < gap < np.inf else 0.1
        yield Iterate(point.x, point.value, gap, None if moved else NO_STEPS, overdue)
        troubled = overdue or not moved or (preconditioner.metric.has_scale and walker.length < 0.1)
        changed = preconditioner.update(point, estimate, allowed, troubled)
        if not moved or (changed and preconditioner.metric.has_scale):
            directions.forget()
        if changed or not moved:
            direction, estimate = directions.at(point, preconditioner.metric)
        if changed and preconditioner.metric.has_scale and estimate <= allowed:
            yield Iterate(point.x, point.value, preconditioner.metric.gap(point, allowed), NO_STEPS)
    return STALLED

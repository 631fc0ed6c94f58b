"""Firth's fit: Fisher scoring, with the last steps' memory making up the penalty's curvature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._kernels import kernels
from ..._problem.base import Problem
from ..._problem.firth import FirthProblem
from ..._types import Matrix, Vector
from ..base import DEFAULT_TOL, NO_STEPS, STALLED, Goal, Iterate, Iterates, Solver

DEPTH = 6
MARGIN = 10.0  # on the estimated gap: the penalty need not be convex
ROUNDING = 1e-20  # of the loss: a gap that fixes ten digits of the coefficients
SMALL = 3e6  # a Hessian's cost, up to which going on to rounding level is not noticed


@dataclass(frozen=True)
class Firth(Solver):
    def __repr__(self) -> str:
        return "firth"

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        assert isinstance(problem, FirthProblem)
        walker = kernels.Stepper(problem.oracle(), x, None, None, None)
        yield Iterate(walker.x, walker.value)
        # F's size depends on the columns' units, so tol is taken from the plain loss.
        tol, goal.tol, goal.floor = goal.tol, 0.0, 0.0
        polish = tol <= DEFAULT_TOL and problem.sums.hessian_cost < SMALL
        memory, moved = kernels.Memory(problem.size, DEPTH), True
        steps: Matrix | None = NO_STEPS
        while True:
            x, gradient = walker.x, walker.gradient
            if not moved:
                memory.clear()
                problem.smooth(x)  # the factor was a rejected trial's
            scoring = problem.factor.solve(gradient)
            direction = -memory.apply(gradient, problem.factor.solve)
            gap = MARGIN * max(kernels.dot(gradient, scoring), -kernels.dot(gradient, direction))
            loss = problem.sums.value_gradient(x)[0]
            goal.atol = tol * loss
            unfinished = polish and moved and gap > ROUNDING * loss and goal.remaining > 1
            if unfinished or (gap <= goal.atol and not problem.plain.step_is_safe(x, scoring)):
                gap = np.inf
            yield Iterate(x, walker.value, gap, steps)
            if not moved:
                return STALLED
            moved = walker.search(direction, 1.0, np.inf)
            memory.remember(walker.x - x, walker.gradient - gradient)
            steps = None if moved else NO_STEPS

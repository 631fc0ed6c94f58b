"""Firth's fit: Fisher scoring, with the last steps' memory making up the penalty's curvature."""

from dataclasses import dataclass

import numpy as np

from ..._problem.base import Problem
from ..._problem.firth import FirthProblem
from ..._types import Vector
from ..base import NO_STEPS, STALLED, Goal, Iterate, Iterates, Solver
from ..certificate import certify
from ..certificate.base import UNPROVEN
from ..certificate.estimates import FIRTH_MARGIN
from .lbfgs import POLISHED
from .limited_memory import LimitedMemory

DEPTH = 6  # the information changes from step to step, so a longer memory misleads


@dataclass(frozen=True)
class Firth(Solver):
    def __repr__(self) -> str:
        return "firth"

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        assert isinstance(problem, FirthProblem)
        search = LimitedMemory(problem, x, DEPTH)
        yield Iterate(x, search.point.value)
        # F's size depends on the columns' units, so tol is taken from the plain loss.
        tol, polish = goal.tol, goal.polishes(problem.plain)
        goal.tol, goal.floor, moved, is_first = 0.0, 0.0, True, True
        while True:
            x, value, _ = search.point
            if not moved:
                search.forget()
            estimate = 2 * FIRTH_MARGIN * search.aim(problem.factor_at(x).solve)
            loss = problem.backend.value_gradient(x)[0]
            goal.atol = tol * loss
            aim = POLISHED * loss if polish and moved and goal.remaining > 1 else goal.atol
            is_due = estimate <= min(aim, goal.atol) or not moved or goal.remaining <= 1
            certificate = certify(problem, search.point, goal.atol) if is_due else UNPROVEN
            yield Iterate(x, value, certificate, None if moved and not is_first else NO_STEPS)
            if not moved:
                return STALLED
            moved, is_first = search.advance(wolfe=np.inf), False

"""Firth's fit: Fisher scoring, with the last steps' memory making up the penalty's curvature."""

from dataclasses import dataclass

import numpy as np

from ..._problem.firth import FirthProblem
from ..._types import Vector
from ..base import NO_STEPS, STALLED, Iterate, Iterates, Solver, Stopping
from ..certificate.base import UNPROVEN
from ..certificate.estimates import FIRTH_MARGIN, of_firth
from .lbfgs import POLISHED
from .limited_memory import LimitedMemory

DEPTH = 6  # the information changes from step to step, so a longer memory misleads


@dataclass(frozen=True)
class Firth(Solver):
    def __repr__(self) -> str:
        return "firth"

    def _iterates(self, problem: FirthProblem, x: Vector, stop: Stopping) -> Iterates:
        search = LimitedMemory(problem, x, DEPTH)
        yield Iterate(x, search.point.value)
        polish, moved, is_first = stop.goal.polishes(problem.plain), True, True
        while True:
            x, value, _ = search.point
            if not moved:
                search.forget()
            estimate = 2 * FIRTH_MARGIN * search.aim(problem.factor_at(x).solve)
            # F's size depends on the columns' units, so tol is a share of the plain loss.
            loss = problem.backend.value_gradient(x)[0]
            aim = min(stop.allowed(loss), POLISHED * loss if polish else np.inf)
            is_due = estimate <= aim or not moved or stop.remaining <= 1
            certificate = of_firth(problem, search.point) if is_due else UNPROVEN
            steps = None if moved and not is_first else NO_STEPS
            yield Iterate(x, value, certificate, steps, scale=loss)
            if not moved:
                return STALLED
            moved, is_first = search.advance(wolfe=np.inf), False

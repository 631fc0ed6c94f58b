"""Minimises a function with known kinks through smooth ones that come ever closer to it.

Each smooth function G lies below a convex F, so F(x) − F* ≤ F(x) − G(x) + G(x) − G*.
"""

from ..._problem.base import Problem
from ..._solvers.base import DEFAULT_TOL, Goal, Iterate, Iterates, OuterSolver
from ..._solvers.certificate.base import UNPROVEN
from ..._solvers.driver import solve
from ..._solvers.results import Status
from ..._types import Vector
from ..certificate.bounds import above_a_smooth_function
from ..certificate.probes import noise
from ..functions.problem import FunctionProblem
from .safeguard import BLOCKED, Vetted

FIRST_WIDTH = 0.1  # of |F| at the start, or of 1
NARROWING, MOST_ROUNDS, MOST_FAILURES = 10, 60, 3


def can_be_rounded(problem: FunctionProblem) -> bool:
    return problem.f._has_kinks and problem.f._rounded(1.0, True)._differentiable


class RoundedOff(OuterSolver):
    """An iteration minimises one of the smooth functions by `method`.

    If F's only kinks are the tips of norms, `method` first tries F itself.
    """

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        assert isinstance(problem, FunctionProblem)
        best = Iterate(x, problem.value(x))
        if not problem.differentiable:
            yield best
        else:
            steps = Vetted(self.method)._iterates(problem, x, goal)
            while True:  # the driver bounds this
                try:
                    yield (best := next(steps))
                except StopIteration as end:
                    if end.value.status is not Status.UNPROVEN:
                        return end.value
                    break
        x, width, failures = best.x, FIRST_WIDTH * max(abs(best.value), 1), 0
        for _ in range(MOST_ROUNDS):
            smooth = FunctionProblem(problem.f._rounded(width, True), len(x), *problem.penalty.box)
            inner = Goal(
                min(goal.tol, DEFAULT_TOL) / NARROWING, goal.allowed(best.value) / NARROWING
            )
            run = solve(smooth, x, Vetted(self.method, problem.f._has_hessian), inner)
            problem.tally.rows += smooth.tally.rows
            if run.ending.status is Status.NO_MINIMUM:
                return run.ending
            x, width, point = run.x, width / NARROWING, problem.at(run.x)
            best = min(best, Iterate(x, point.value), key=lambda at: at.value)
            certificate = UNPROVEN
            if run.result.converged:
                goal.floor = max(goal.floor, noise(problem, point))
                certificate = above_a_smooth_function(best.value, run.result.value, run.result.gap)
            yield Iterate(best.x, best.value, certificate)
            if (failures := 0 if run.result.converged else failures + 1) == MOST_FAILURES:
                break
        return BLOCKED

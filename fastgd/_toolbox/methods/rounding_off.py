"""Minimises a function with known kinks through smooth ones that come ever closer to it.

Each smooth function G lies below a convex F, so F(x) − F* ≤ F(x) − G(x) + G(x) − G*.
"""

from ..._solvers.base import DEFAULT_TOL, Goal, Iterate, Iterates, Relay, Stopping
from ..._solvers.certificate.base import UNPROVEN
from ..._solvers.driver import solve
from ..._solvers.results import Status
from ..._types import Vector
from ..certificate.bounds import above_a_smooth_function
from ..certificate.probes import noise
from ..functions.problem import FunctionProblem
from .safeguard import BLOCKED, OuterSolver, Safeguarded, unbounded

FIRST_WIDTH = 0.1  # of |F| at the start, or of 1
NARROWING, MOST_ROUNDS, MOST_FAILURES = 10, 60, 3


def can_be_rounded(problem: FunctionProblem) -> bool:
    return problem.f._has_kinks and problem.f._rounded(1.0, True)._differentiable


class RoundedOff(OuterSolver):
    """An iteration minimises one of the smooth functions by `method`.

    If F's only kinks are the tips of norms, `method` first tries F itself.
    """

    def _iterates(self, problem: FunctionProblem, x: Vector, stop: Stopping) -> Iterates:
        best = Iterate(x, problem.value(x))
        if not problem.differentiable:
            yield best
        else:
            for best in (relay := Relay(Safeguarded(self.method)._iterates(problem, x, stop))):
                yield best
            if relay.ending.status is not Status.UNPROVEN:
                return relay.ending
        x, width, failures = best.x, FIRST_WIDTH * max(abs(best.value), 1), 0
        level = best.certificate.noise
        for _ in range(MOST_ROUNDS):
            smooth = FunctionProblem(problem.f._rounded(width, True), len(x), *problem.penalty.box)
            allowed = max(stop.allowed(best.value), level)
            inner = Goal(min(stop.goal.tol, DEFAULT_TOL) / NARROWING, allowed / NARROWING)
            run = solve(smooth, x, Safeguarded(self.method, problem.f._has_hessian), inner)
            problem.tally.rows += smooth.tally.rows
            if run.ending.status is Status.NO_MINIMUM:
                return unbounded(stop.goal)
            x, width, point = run.x, width / NARROWING, problem.at(run.x)
            best = min(best, Iterate(x, point.value), key=lambda at: at.value)
            certificate = UNPROVEN
            if run.result.converged:
                level = max(level, noise(problem, point))
                certificate = above_a_smooth_function(best.value, run.result.value, run.result.gap)
            yield Iterate(best.x, best.value, certificate._replace(noise=level))
            if (failures := 0 if run.result.converged else failures + 1) == MOST_FAILURES:
                break
        return BLOCKED

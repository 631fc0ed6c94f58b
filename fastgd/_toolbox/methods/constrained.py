"""The method of multipliers: a run of problems without constraints, each for another solver."""

from dataclasses import dataclass, replace

import numpy as np

from ..._problem.base import Problem
from ..._solvers.base import STALLED, Ending, Goal, Iterate, Iterates, Stopping, gave_up
from ..._solvers.certificate.base import UNPROVEN
from ..._solvers.driver import Run, solve
from ..._solvers.results import Status
from ..._solvers.strategies.auto import Auto
from ..._types import TINY, Vector
from ..certificate.bounds import under_constraints
from ..functions.lagrangian import Lagrangian
from ..functions.problem import FunctionProblem
from .safeguard import BLOCKED, OuterSolver, Safeguarded, unbounded
from .sequential import by_slsqp

GROWTH = 10.0  # of the stiffness, after a round that fails to cut the residuals to a quarter
PROGRESS = 0.9  # of the least miss so far: a round that does no better is idle
MOST_ROUNDS, MOST_IDLE, MOST_FAILURES, MOST_STIFFENINGS = 100, 7, 2, 5
NEWTON_STEPS = 300  # in one round
LOOSEST, TIGHTEST = 1e-10, 1e-22  # the inner runs' tol
AHEAD = 1e-4  # of the penalty that is left: the inner gap that leaves the next multipliers sharp
ROUNDING = 1e-14  # of a constraint's terms
LEAST_MISS, MOST_MISS = 1e-13, 1e-6  # of those terms: what a feasible point may miss by
LEAST_SIZE = 1e-4  # of a constraint's units at the start: stands in for terms that are all zero
NEARLY_MET, MET = 1e-7, 1e-9  # of those units: misses that are no sign of infeasibility
LEAST_VALUE = 1e-6  # of F's change as x doubles: stands in for an F that is zero at the start
INFEASIBLE = (
    "no feasible point was found: constraints[{index}] is still missed by {miss:.3g}, however hard "
    "it is enforced. Check that the constraints and bounds can hold together, and if they are not "
    "convex, try other starts"
)
BLURRED = gave_up(
    Status.UNPROVEN,
    "a constraint has a kink here, which finite differences blur. Give its jac, build it from "
    "fg.norm and fg.maximum, or write it as several smooth constraints",
)
RUNS_OFF = (
    "the problem has no {}, and keeps improving as x runs off to infinity within the constraints. "
    "Add bounds or constraints, or check the function's sign"
)


@dataclass(frozen=True, repr=False)
class Multipliers(OuterSolver):
    """An iteration minimises `lagrangian` by `method`, and then updates its multipliers."""

    lagrangian: Lagrangian

    _max_iter = 1000

    def _iterates(self, problem: Problem, x: Vector, stop: Stopping) -> Iterates:
        lagrangian, joined, value = self.lagrangian, self.lagrangian.joined, problem.at(x).value
        yield Iterate(x, value)
        if isinstance(self.method, Auto):
            if (start := (yield from by_slsqp(lagrangian, x, stop))) is None:
                return unbounded(stop.goal, RUNS_OFF)
            x = start
        units = _set_stiffness(lagrangian, x)
        goal, accuracy, least, idle, failures = stop.goal, LOOSEST, np.inf, 0, 0
        for _ in range(MOST_ROUNDS):
            accuracy = min(accuracy, goal.tol / 100 or accuracy)
            inner = self._minimise(x, accuracy, stop.floor / GROWTH)
            if inner.ending.status is Status.NO_MINIMUM:
                return self._infeasible(x, units) or unbounded(goal, RUNS_OFF)
            if inner.ending.status is Status.DIVERGED:
                return inner.ending
            x, value, inner_gap = inner.x, problem.at(inner.x).value, inner.result.gap
            residuals = lagrangian.residuals(x)
            lagrangian.multipliers = multipliers = lagrangian.next_multipliers(residuals)

            # The certificate counts only where x is feasible, to a share of the constraints' terms.
            sizes = np.abs(joined.values(x)) + np.abs(joined.jacobian(x)) @ np.abs(x)
            blur = 2 * inner_gap if inner.result.converged else 0.0
            noise = max(ROUNDING * np.abs(multipliers) @ sizes, blur)
            tol = np.clip(goal.tol, LEAST_MISS, MOST_MISS)
            limits = tol * np.maximum(sizes, LEAST_SIZE * units)
            feasible = (np.abs(residuals) <= limits).all()
            certificate = under_constraints(inner_gap, multipliers, residuals)
            if (feasible or not inner.result.converged) and _is_blurred(lagrangian, x):
                yield Iterate(x, value)
                return BLURRED
            yield Iterate(x, value, (certificate if feasible else UNPROVEN)._replace(noise=noise))

            # The next round is stiffer if this one gained little, and sharper as the misses shrink.
            miss = np.abs(residuals / units).max()
            if miss > least / 4 and (np.abs(residuals) > ROUNDING * sizes).any():
                lagrangian.stiffness *= GROWTH if miss < PROGRESS * least or feasible else GROWTH**2
            idle, least = 0 if miss < PROGRESS * least else idle + 1, min(miss, least)
            pending = lagrangian.stiffness @ residuals**2 / max(abs(value), TINY)
            accuracy = min(max(AHEAD * float(pending), TIGHTEST), LOOSEST)
            failures = failures + 1 if inner.ending.status is Status.MAX_ITER else 0
            if idle >= MOST_IDLE or failures > MOST_FAILURES:
                break
        ending = STALLED if inner.ending.is_expected else inner.ending
        ending = BLOCKED if failures else ending
        if feasible or miss < NEARLY_MET:
            return ending if goal.tol else STALLED
        return self._infeasible(x, units) or ending

    def with_multipliers(self, run: Run) -> Run:
        is_global = run.result.converged and self.lagrangian.curvature == "convex"
        multipliers = self.lagrangian.split(self.lagrangian.multipliers)
        result = replace(run.result, is_global=is_global, multipliers=multipliers)
        return run._replace(result=result)

    def _solve(self, x: Vector, tol: float, atol: float = 0.0) -> Run:
        outer = self.lagrangian.problem
        problem = FunctionProblem(self.lagrangian, outer.size, *outer.penalty.box)
        is_newton = isinstance(self.method, Auto) and problem.has_cheap_hessian
        goal = Goal(tol, atol, NEWTON_STEPS if is_newton else None)
        return solve(problem, x, Safeguarded(self.method), goal)

    def _minimise(self, x: Vector, tol: float, atol: float) -> Run:
        """A soft penalty may let F escape where the constraints would not, so it is stiffened."""
        for _ in range(MOST_STIFFENINGS):
            if (run := self._solve(x, tol, atol)).ending.status is not Status.NO_MINIMUM:
                break
            self.lagrangian.stiffness *= GROWTH**2
        return run

    def _infeasible(self, x: Vector, units: Vector) -> Ending | None:
        """Minimises the violation alone, and reports what is left of it."""
        violation = Lagrangian(self.lagrangian.problem, self.lagrangian.constraints)
        violation.weight, violation.stiffness, violation._l1 = 0.0, units**-2, None
        x = replace(self, lagrangian=violation)._solve(x, LOOSEST / 100).x
        misses = np.abs(violation.residuals(x))
        if (misses <= MET * units).all():
            return None
        worst = [part.max() for part in violation.split(misses)]
        return gave_up(
            Status.INFEASIBLE, INFEASIBLE.format(index=np.argmax(worst), miss=max(worst))
        )


def _is_blurred(lagrangian: Lagrangian, x: Vector) -> bool:
    pairs = zip(lagrangian.constraints, lagrangian.split(lagrangian.multipliers), strict=True)
    return any(
        push.any() and c.is_blurred_at(x, lagrangian.problem.penalty.project) for c, push in pairs
    )


def _set_stiffness(lagrangian: Lagrangian, x: Vector) -> Vector:
    """Matches each penalty to F, by how much both change as x doubles.

    Returns that change for each row of the constraints, which serves as its unit.
    """
    problem, sizes = lagrangian.problem, np.maximum(np.abs(x), 1)
    point = problem.at(x)
    bend = np.nan_to_num(problem.hessian_product(x, sizes), posinf=0, neginf=0)
    change = (np.abs(problem.least_slope(point)) + np.abs(bend)) @ sizes or abs(point.value) or 1.0
    units = np.abs(lagrangian.joined.jacobian(x)) @ sizes
    units = np.maximum(units, np.abs(lagrangian.residuals(x)))
    units[units == 0] = 1
    # Too stiff a start blurs the multipliers, while too soft a one costs only a few rounds.
    lagrangian.stiffness = (
        GROWTH * np.clip(abs(point.value), LEAST_VALUE * change, change) / units**2
    )
    return units

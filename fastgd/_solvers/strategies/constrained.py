"""The method of multipliers: a run of problems without constraints, each for another solver."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._functions.lagrangian import Lagrangian
from ..._functions.problem import FunctionProblem
from ..._problem.base import Problem
from ..._types import Vector
from ..base import STALLED, Goal, Iterate, Iterates, Solver
from ..driver import solve
from ..methods.stepping import DIVERGED
from ..result import Result
from .vetting import Vetted

GROWTH = 10.0  # of the stiffness, after a round that fails to cut the residuals to a quarter
PATIENCE = 7  # rounds without progress
INFEASIBLE = (
    "no feasible point was found: constraints[{index}] is still missed by {miss:.3g}, however hard "
    "it is enforced. Check that the constraints and bounds can hold together, and if they are not "
    "convex, try other starts"
)
UNBOUNDED = (
    "the problem has no minimum, and keeps improving as x runs off to infinity within the "
    "constraints. Add bounds or constraints, or check the function's sign"
)


@dataclass(frozen=True)
class Multipliers(Solver):
    """An iteration minimises `lagrangian` by `method`, and then updates its multipliers."""

    method: Solver
    lagrangian: Lagrangian

    _max_iter = 100

    def __repr__(self) -> str:
        return repr(self.method)

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        lagrangian, value = self.lagrangian, problem.at(x).value
        yield Iterate(x, value)
        units = _set_stiffness(lagrangian, x)
        floor, accuracy, least, idle = goal.floor, 1e-10, np.inf, 0
        while idle < PATIENCE:
            inner = self._minimise(x, min(accuracy, goal.tol / 100 or accuracy))
            if inner is None:
                return self._why_no_minimum(x, units)
            if DIVERGED in inner.message:
                return _reason(inner)
            x, value = inner.x, problem.at(inner.x).value
            residuals = lagrangian.residuals(x)
            lagrangian.multipliers = lagrangian.next_multipliers(residuals)
            sizes = np.abs(lagrangian.values(x)) + np.abs(lagrangian.jacobian(x)) @ np.abs(x)
            pushes = np.abs(lagrangian.multipliers)
            goal.floor = max(floor, 1e-14 * pushes @ sizes, 2 * inner.gap * inner.converged)
            # A size of zero leaves no digits to count, so the start's units stand in for it.
            limits = max(min(goal.tol, 1e-6), 1e-13) * np.maximum(sizes, 1e-4 * units)
            feasible = (np.abs(residuals) <= limits).all()
            yield Iterate(x, value, inner.gap + pushes @ np.abs(residuals) if feasible else np.inf)
            miss = np.abs(residuals / units).max()
            if miss > least / 4 and (np.abs(residuals) > 1e-14 * sizes).any():
                lagrangian.stiffness *= GROWTH if miss < 0.9 * least or feasible else GROWTH**2
            idle, least = 0 if miss < 0.9 * least else idle + 1, min(miss, least)
            pending = lagrangian.stiffness @ residuals**2 / max(abs(value), 1e-300)
            accuracy = min(max(1e-4 * float(pending), 1e-22), 1e-10)
        assert inner is not None
        if feasible or miss < 1e-7:
            return STALLED if inner.converged or not goal.tol else _reason(inner)
        return self._infeasible(x, units) or _reason(inner)

    def _solve(self, x: Vector, tol: float) -> tuple[Result, bool]:
        """The Lagrangian's minimum, and whether there is one."""
        outer = self.lagrangian.problem
        problem = FunctionProblem(self.lagrangian, outer.size, outer.lower, outer.upper)
        return solve(problem, x, Vetted(self.method), Goal(tol)), problem.no_minimum is None

    def _minimise(self, x: Vector, tol: float) -> Result | None:
        """A soft penalty may let F escape where the constraints would not, so it is stiffened."""
        for _ in range(5):
            result, bounded = self._solve(x, tol)
            if bounded:
                return result
            self.lagrangian.stiffness *= GROWTH**2
        return None

    def _infeasible(self, x: Vector, units: Vector) -> str | None:
        """Minimises the violation alone, and reports what is left of it."""
        violation = Lagrangian(self.lagrangian.problem, self.lagrangian.constraints)
        violation.weight, violation.stiffness, violation._l1 = 0.0, units**-2, None
        x = replace(self, lagrangian=violation)._solve(x, 1e-12)[0].x
        misses = np.abs(violation.residuals(x))
        if (misses <= 1e-9 * units).all():
            return None
        worst = [part.max() for part in violation.split(misses)]
        return INFEASIBLE.format(index=np.argmax(worst), miss=max(worst))

    def _why_no_minimum(self, x: Vector, units: Vector) -> str:
        return self._infeasible(x, units) or UNBOUNDED


def _reason(inner: Result) -> str:
    return STALLED if inner.converged else inner.message.removeprefix("Did not converge: ")[:-1]


def _set_stiffness(lagrangian: Lagrangian, x: Vector) -> Vector:
    """Matches each penalty to F, by how much both change as x doubles. Returns the former."""
    problem, reach = lagrangian.problem, np.maximum(np.abs(x), 1)
    point = problem.at(x)
    bend = np.nan_to_num(problem.hessian_product(x, reach), posinf=0, neginf=0)
    change = (np.abs(problem.least_slope(point)) + np.abs(bend)) @ reach or abs(point.value) or 1.0
    units = np.maximum(np.abs(lagrangian.jacobian(x)) @ reach, np.abs(lagrangian.residuals(x)))
    units[units == 0] = 1
    # Too stiff a start blurs the multipliers, while too soft a one costs only a few rounds.
    lagrangian.stiffness = GROWTH * np.clip(abs(point.value), 1e-6 * change, change) / units**2
    return units

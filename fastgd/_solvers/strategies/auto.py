"""Picks the fastest method for a problem, from what each would cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._problem.base import Problem
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import DEFAULT_TOL, STALLED, Goal, Iterate, Iterates, Solver, resumed
from ..certificate.gap import newton_cost, newton_price
from ..driver import solve
from ..methods.interior_point import least_absolute
from ..methods.lbfgs import quasi_newton
from ..methods.newton import exact_newton
from ..methods.working_set import on_working_sets, wants_working_sets
from ..preconditioners.sampling import spread_rows
from .rounds import in_few_rounds

NEGLIGIBLE = 3e5  # a Newton iteration this cheap costs less than L-BFGS spends in Python
SMALL = 3e6  # up to here, going on to rounding level is not noticed
SAMPLE_SHARE = 8  # a warm start is fitted on one row in so many
ROWS_PER_COEFFICIENT = 12  # fewer give a start that is not worth having
TALL = 40  # rows for each column, from which a fit needs fewer passes than working sets would
FEW_PASSES = 8  # a Newton iteration that costs no more beats L-BFGS under L1 or bounds
NEWTON_STEPS = 4  # in a typical run from a warm start
EAGER = 0.3  # the line search's patience: a longer step is cheaper than another Hessian


@dataclass(frozen=True)
class Auto(Solver):
    _max_iter = 10_000

    def __repr__(self) -> str:
        return "auto"

    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates:
        if not isinstance(problem, LinearProblem):
            return quasi_newton(problem, x, goal)
        if not problem.differentiable:
            return least_absolute(problem, x, goal)
        if problem.sums.partitioned:
            return in_few_rounds(problem, x, goal, self)
        sums = problem.sums
        if wants_working_sets(problem) and sums.n_rows < TALL * sums.width:
            return on_working_sets(problem, x, goal, self)
        cost = newton_cost(problem)
        polish = goal.tol <= DEFAULT_TOL and cost < SMALL
        if polish or cost < NEGLIGIBLE:
            return exact_newton(problem, x, goal, EAGER, polish)
        if problem.quadratic and cost < 5 * sums.pass_cost:  # one Hessian serves throughout
            return exact_newton(problem, x, goal, polish=goal.tol <= DEFAULT_TOL)
        sample_rows = sums.n_rows // SAMPLE_SHARE
        if sample_rows >= ROWS_PER_COEFFICIENT * sums.width and not problem.weights(x).any():
            return _from_sample(problem, x, goal, sample_rows)
        return _on_all_rows(problem, x, goal)


def _on_all_rows(problem: LinearProblem, x: Vector, goal: Goal) -> Iterates:
    if not problem.has_kinks:
        return quasi_newton(problem, x, goal)
    price = newton_price(problem)
    if price < FEW_PASSES:
        return exact_newton(problem, x, goal, EAGER, thrifty=True)
    return _until_newton_pays(problem, x, goal, NEWTON_STEPS * price)


def _until_newton_pays(problem: LinearProblem, x: Vector, goal: Goal, budget: float) -> Iterates:
    """L-BFGS, for as many iterations as a whole Newton run would have cost."""
    for count, at in enumerate(quasi_newton(problem, x, goal)):
        yield at
        if count > budget:
            break
    if budget == np.inf:
        return STALLED
    return (yield from resumed(exact_newton(problem, at.x, goal, EAGER, thrifty=True)))


def _from_sample(problem: LinearProblem, x: Vector, goal: Goal, rows: int) -> Iterates:
    """The first iteration fits a sample of the rows, about as well as its noise deserves."""
    sums = problem.sums
    intercepts = problem.blocks(x)[:, 0] if sums.intercept else np.zeros(sums.outputs)
    start_value = sums.value_of_intercepts(np.ascontiguousarray(intercepts))
    yield Iterate(x, start_value)
    sample = problem.take_rows(spread_rows(sums.n_rows, rows))
    guess = x
    if sample.sums.weights is None or sample.sums.weights.any():
        rough = Goal(0.2 * problem.size / rows, max_iter=20, proof=False)
        guess = solve(sample, x, Auto(), rough).x
    steps = _on_all_rows(problem, guess, goal)
    first = next(steps)
    if not first.value < start_value:  # the sample misled, or missed a NaN
        steps = _on_all_rows(problem, x, goal)
        first = next(steps)
        if not np.isfinite(first.value):
            problem.check_values()
    yield first
    return (yield from steps)

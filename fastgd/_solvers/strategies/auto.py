"""Picks the fastest method for a problem, from what each would cost."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._backends.cpu import in_memory
from ..._backends.rows import with_rows
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import DEFAULT_TOL, STALLED, Goal, Iterate, Iterates, Solver, Stopping, resumed
from ..driver import solve
from ..methods.absorbing import absorbing_newton, suits_absorbing
from ..methods.accelerated import Accelerated
from ..methods.coordinate import by_coordinates, suits_coordinates
from ..methods.interior_point import then_newton
from ..methods.lbfgs import quasi_newton
from ..methods.newton import exact_newton
from ..methods.refinement import refined
from ..methods.working_set import on_working_sets, wants_working_sets
from ..preconditioners.sampling import spread_rows
from .band import by_a_band
from .packing import Method, on_packed_copy
from .rounds import in_few_rounds, sample_goal

NEGLIGIBLE = 3e5  # a Newton iteration this cheap costs less than L-BFGS spends in Python
SAMPLE_SHARE = 8  # a warm start is fitted on one row in so many
ROWS_PER_COLUMN = 12  # times the root of the outputs; fewer give a start that is not worth having
TALL = 40  # rows for each column, from which a fit needs fewer passes than working sets would
QUADRATIC_PASSES = 5  # a Hessian that costs no more, and serves throughout, beats L-BFGS
FEW_PASSES = 8  # a Newton iteration that costs no more beats L-BFGS under L1 or bounds
NEWTON_STEPS = 4  # in a typical run from a warm start
SMALL_PASS = 1.5e6  # on less sparse data, one core's coordinate descent beats the others' L-BFGS
COORDINATE_PRICE = 60  # iterations of L-BFGS, after which that is so on large data too
# A rounded corner gets the interior-point method if it holds fewer rows than so many for each
# coefficient, and a Newton iteration costs no more than so many of L-BFGS.
CORNER_ROWS, CORNER_PRICE = 20, 300
EAGER = 0.3  # Wolfe's constant for Newton's method: a longer step is cheaper than another Hessian


@dataclass(frozen=True)
class Auto(Solver):
    _max_iter = 10_000

    def __repr__(self) -> str:
        return "auto"

    def _iterates(self, problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
        if not problem.differentiable:
            return by_a_band(problem, x, stop, self)
        if suits_absorbing(problem):
            return absorbing_newton(problem, x, stop)
        return refined(_cheapest(problem, x, stop), problem, stop)


def leaves_the_method_open(solver: Solver, goal: Goal) -> bool:
    """Whether the user asks only for the minimum, so that fits may share their iterations."""
    return isinstance(solver, Auto) and goal.tol > 0 and goal.max_iter is None


def _cheapest(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    """docs/how-it-works.md has a table of these choices."""
    backend, cost, polish = problem.backend, problem.newton_cost, stop.goal.polishes(problem)
    if not problem.penalty.is_separable:
        return _for_groups(problem, x, stop)
    if not backend.takes_rows:
        return in_few_rounds(problem, x, stop, Auto())
    if backend.has_rows and _lacks_curvature(problem, x):
        return then_newton(problem, x, stop)
    is_costly = cost > max(NEGLIGIBLE, FEW_PASSES * backend.pass_cost) and not polish
    if (
        is_costly
        and stop.goal.proof
        and backend.pass_cost < SMALL_PASS
        and suits_coordinates(problem)
    ):
        return on_packed_copy(problem, x, stop, _by_coordinates)
    if wants_working_sets(problem) and backend.n_rows < TALL * backend.width:
        return on_working_sets(problem, x, stop, Auto())
    if polish or cost < NEGLIGIBLE:
        return exact_newton(problem, x, stop, EAGER, polish)
    if problem.quadratic and cost < QUADRATIC_PASSES * backend.pass_cost:
        return exact_newton(problem, x, stop, polish=stop.goal.tol <= DEFAULT_TOL)
    return on_packed_copy(problem, x, stop, _in_many_passes)


def _for_groups(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    if wants_working_sets(problem):
        return on_working_sets(problem, x, stop, Auto())
    if problem.newton_cost == math.inf:
        return Accelerated()._iterates(problem, x, stop)
    polish = stop.goal.polishes(problem)
    return exact_newton(problem, x, stop, EAGER, polish, reuse=not polish)


def _lacks_curvature(problem: LinearProblem, x: Vector) -> bool:
    backend = problem.backend
    if backend.loss.outer_slopes is None or problem.newton_price > CORNER_PRICE:
        return False
    share = backend.intercept_hessian(x)[0, 0] / backend.total_weight
    return share < 0.5 and share * backend.n_rows < CORNER_ROWS * problem.size


def _in_many_passes(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    backend = problem.backend
    sample_rows = backend.n_rows // SAMPLE_SHARE
    least_rows = ROWS_PER_COLUMN * backend.width * math.sqrt(backend.outputs)
    if sample_rows >= least_rows and not problem.weights(x).any():
        return _from_sample(problem, x, stop, sample_rows)
    return _on_all_rows(problem, x, stop)


def _on_all_rows(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    if problem.penalty.is_smooth:
        return quasi_newton(problem, x, stop)
    price = problem.newton_price
    if price < FEW_PASSES:
        return exact_newton(problem, x, stop, EAGER, reuse=True)
    if price > COORDINATE_PRICE and suits_coordinates(problem):
        return _after_lbfgs(problem, x, stop, COORDINATE_PRICE, _by_coordinates)
    return _until_newton_pays(problem, x, stop)


def _by_coordinates(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    if (columns := in_memory(problem.backend, "Descent").data.by_columns()) is None:
        return _until_newton_pays(problem, x, stop)
    return by_coordinates(problem, x, stop, columns)


def _until_newton_pays(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    newton = partial(exact_newton, wolfe=EAGER, reuse=True)
    return _after_lbfgs(problem, x, stop, NEWTON_STEPS * problem.newton_price, newton)


def _after_lbfgs(
    problem: LinearProblem, x: Vector, stop: Stopping, budget: float, method: Method
) -> Iterates:
    """L-BFGS, for as many iterations as a whole run of the other method would have cost."""
    for count, at in enumerate(quasi_newton(problem, x, stop)):
        yield at
        if count > budget:
            break
    if budget == np.inf:
        return STALLED
    return (yield from resumed(method(problem, at.x, stop)))


def _from_sample(problem: LinearProblem, x: Vector, stop: Stopping, rows: int) -> Iterates:
    """The first iteration fits a sample of the rows, about as well as its noise deserves."""
    backend = with_rows(problem.backend, "A sample")
    intercepts = problem.blocks(x)[:, 0] if backend.intercept else np.zeros(backend.outputs)
    start_value = backend.value_of_intercepts(np.ascontiguousarray(intercepts))
    yield Iterate(x, start_value)
    sample, guess = backend.take_rows(spread_rows(backend.n_rows, rows)), x
    if sample.total_weight > 0:
        penalty = problem.penalty.scaled(sample.n_rows / backend.n_rows)
        guess = solve(LinearProblem(sample, penalty), x, Auto(), sample_goal(len(x), rows)).x
    steps = _on_all_rows(problem, guess, stop)
    first = next(steps)
    if not first.value < start_value:  # the sample misled, or missed a NaN
        steps = _on_all_rows(problem, x, stop)
        first = next(steps)
        if not np.isfinite(first.value):
            problem.check_values()
    yield first
    return (yield from steps)

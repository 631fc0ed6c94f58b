"""Picks the fastest method for a problem, from what each would cost."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._backends import costs
from ..._backends.cpu import CpuBackend, in_memory
from ..._backends.rows import with_rows
from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import DEFAULT_TOL, STALLED, Goal, Iterate, Iterates, Solver, Stopping
from ..driver import solve
from ..methods.absorbing import absorbing_newton, suits_absorbing
from ..methods.accelerated import Accelerated
from ..methods.column_generation import by_column_generation, suits_generation
from ..methods.coordinate import by_coordinates, suits_coordinates
from ..methods.dual import by_the_dual, suits_the_dual
from ..methods.interior_point import then_newton
from ..methods.lbfgs import quasi_newton
from ..methods.newton import exact_newton
from ..methods.refinement import refined
from ..methods.row_space import in_row_space, row_space_cost
from ..methods.working_set import on_working_sets, wants_working_sets
from ..preconditioners.sampling import spread_rows
from .band import by_a_band
from .handover import Method, in_turn, until_it_pays
from .packing import on_packed_copy
from .rounds import in_few_rounds, sample_goal

SAMPLE_SHARE = 8  # a warm start is fitted on one row in so many
ROWS_PER_COLUMN = 12  # times the root of the outputs; fewer give a start that is not worth having
TALL = 40  # rows for each column, from which a fit needs fewer passes than working sets would
QUADRATIC_PASSES = 5  # a Hessian that costs no more, and serves throughout, beats L-BFGS
FEW_PASSES = 20  # a Newton iteration that costs no more beats L-BFGS under L1 or bounds
LBFGS_RUN = 15  # iterations on an easy problem; a direct method that costs less need not wait
SMALL_PASS = 1e6  # on less sparse data, one core's coordinate descent beats the others' L-BFGS
COORDINATE_PRICE = 200  # iterations of L-BFGS, after which that is so on large data too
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
            whole = partial(by_a_band, auto=self)
            if suits_generation(problem) and not stop.goal.is_exhaustive:
                return in_turn(problem, x, stop, partial(by_column_generation, inner=self), whole)
            return whole(problem, x, stop)
        if suits_absorbing(problem):
            return absorbing_newton(problem, x, stop)
        return refined(_cheapest(problem, x, stop), problem, stop)


class _ByRows(Auto):
    """For the working sets of a problem on which coordinate descent has failed."""

    def _iterates(self, problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
        return refined(_by_rows(problem, x, stop), problem, stop)


def leaves_the_method_open(solver: Solver, goal: Goal) -> bool:
    """Whether the user asks only for the minimum, so that fits may share their iterations."""
    return isinstance(solver, Auto) and goal.tol > 0 and goal.max_iter is None


def _cheapest(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    """docs/how-it-works.md has a table of these choices."""
    backend, cost = problem.backend, problem.newton_cost
    is_small = stop.goal.polishes(problem) or cost < costs.NEGLIGIBLE or stop.goal.is_exhaustive
    if not is_small and _prefers_coordinates(problem) and not _lacks_curvature(problem, x):
        return in_turn(problem, x, stop, _by_coordinates, partial(_by_rows, inner=_ByRows()))
    if not problem.penalty.is_separable:
        return _by_rows(problem, x, stop)
    if not backend.takes_rows:
        return in_few_rounds(problem, x, stop, Auto())
    if backend.has_rows and _lacks_curvature(problem, x):
        return then_newton(problem, x, stop)
    if is_small:
        return _by_rows(problem, x, stop)
    direct = partial(in_row_space, inner=Auto())
    if (price := row_space_cost(problem) / (backend.pass_cost + costs.ITERATION)) < LBFGS_RUN:
        return in_turn(problem, x, stop, direct, _by_rows)
    methods: list[Method] = [_by_rows]
    if price < math.inf:
        methods[:0] = [partial(until_it_pays, _by_rows, price), direct]
    if backend.outputs == 1 and suits_the_dual(problem):
        methods.insert(0, by_the_dual)
    return in_turn(problem, x, stop, *methods)


def _prefers_coordinates(problem: LinearProblem) -> bool:
    """Tall dense data is for Newton's method, whose products are made in the registers."""
    backend = problem.backend
    if problem.newton_cost < QUADRATIC_PASSES * backend.pass_cost or not suits_coordinates(problem):
        return False
    if _is_sparse(problem):
        return backend.pass_cost < SMALL_PASS and problem.whole is None
    return backend.n_rows < max(2 * backend.width, costs.CACHED / backend.width)


def _by_rows(
    problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver | None = None
) -> Iterates:
    """The methods that need only sums over the rows. `inner` solves any working sets."""
    inner = inner or Auto()
    backend, cost, polish = problem.backend, problem.newton_cost, stop.goal.polishes(problem)
    if not problem.penalty.is_separable:
        return _for_groups(problem, x, stop, inner)
    if wants_working_sets(problem) and backend.n_rows < TALL * backend.width:
        return on_working_sets(problem, x, stop, inner)
    if polish or cost < costs.NEGLIGIBLE:
        return exact_newton(problem, x, stop, EAGER, polish)
    if problem.quadratic and cost < QUADRATIC_PASSES * backend.pass_cost:
        return exact_newton(problem, x, stop, polish=stop.goal.tol <= DEFAULT_TOL)
    return on_packed_copy(problem, x, stop, _in_many_passes)


def _for_groups(problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver) -> Iterates:
    if wants_working_sets(problem):
        return on_working_sets(problem, x, stop, inner)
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
    price, newton = problem.newton_price, partial(exact_newton, wolfe=EAGER, reuse=True)
    # Sparse Hessians seldom serve twice, but one of them also gives the proof.
    run = price * (costs.NEWTON_RUN if _is_sparse(problem) else 1)
    if (price if stop.goal.proof else run) < FEW_PASSES:
        return newton(problem, x, stop)
    last: Method = newton if price < math.inf else quasi_newton
    if run > COORDINATE_PRICE and suits_coordinates(problem) and _is_sparse(problem):
        first = partial(until_it_pays, quasi_newton, COORDINATE_PRICE)
        return in_turn(problem, x, stop, first, _by_coordinates, last)
    return in_turn(problem, x, stop, partial(until_it_pays, quasi_newton, run), last)


def _is_sparse(problem: LinearProblem) -> bool:
    return isinstance(problem.backend, CpuBackend) and problem.backend.data.is_sparse


def _by_coordinates(problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
    if (columns := in_memory(problem.backend, "Descent").data.by_columns()) is None:
        yield Iterate(x, problem.start_value(x))
        return STALLED
    return (yield from by_coordinates(problem, x, stop, columns))


def _from_sample(problem: LinearProblem, x: Vector, stop: Stopping, rows: int) -> Iterates:
    """The first iteration fits a sample of the rows, about as well as its noise deserves."""
    backend = with_rows(problem.backend, "A sample")
    yield Iterate(x, start_value := problem.start_value(x))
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

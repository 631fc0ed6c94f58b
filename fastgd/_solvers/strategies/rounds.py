"""What "auto" does where single rows cannot be had. A round may cost more than its arithmetic."""

from functools import partial

import numpy as np

from ..._backends import costs
from ..._backends.base import Backend
from ..._backends.cpu import CpuBackend
from ..._penalties import Penalty
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import Goal, Iterate, Iterates, Solver, Stopping
from ..driver import solve
from ..methods.lbfgs import quasi_newton
from ..methods.newton import exact_newton
from ..methods.working_set import on_working_sets, wants_working_sets

ROUNDS_PER_HESSIAN = 20  # L-BFGS takes about so many times the rounds of Newton's method
ROWS_PER_COEFFICIENT = 5  # fewer give a local fit that is not worth having
ALIKE = 2.0  # how near the best constant score of a partition must be to that of the whole
LENGTHS = (1.0, 1.7, 3.0, 6.0, 12.0)  # the stronger the signal, the shorter a first step falls
SAMPLE_NOISE, SAMPLE_ITERATIONS = 0.2, 20


def sample_goal(size: int, n_rows: int) -> Goal:
    """For a fit to some of the rows. Chance alone leaves it a relative gap of size / n_rows."""
    return Goal(SAMPLE_NOISE * size / n_rows, max_iter=SAMPLE_ITERATIONS, proof=False)


def is_hessian_costly(backend: Backend) -> bool:
    factor = costs.of_factor(backend.outputs * backend.width)
    return backend.hessian_cost + factor > ROUNDS_PER_HESSIAN * backend.pass_cost


def in_few_rounds(problem: LinearProblem, x: Vector, stop: Stopping, auto: Solver) -> Iterates:
    if is_hessian_costly(problem.backend) and not stop.goal.polishes(problem):
        if wants_working_sets(problem):
            return on_working_sets(problem, x, stop, auto)
        return quasi_newton(problem, x, stop)
    if problem.quadratic or problem.weights(x).any() or not problem.backend.is_partitioned:
        return exact_newton(problem, x, stop, polish=stop.goal.polishes(problem))
    return _from_local_fits(problem, problem.sum_to_zero(x), stop, auto)


def _from_local_fits(problem: LinearProblem, x: Vector, stop: Stopping, auto: Solver) -> Iterates:
    """The first iteration minimises the sum of the partitions' quadratic models of their loss."""
    backend, penalty = problem.backend, problem.penalty
    constant = backend.loss.start(*backend.targets, backend.outputs)
    task = partial(_local_model, x, penalty.scaled(1 / backend.n_rows), constant, auto)
    value, slope, matrix, fitted_rows = backend.total("local-fit", task)
    yield (start := Iterate(x, value + penalty.value(x)))
    guesses = [x]
    if np.isfinite(matrix).all():
        matrix = problem.made_definite(matrix + np.diag(penalty.ridge))
        slope = slope + penalty.ridge * x
        step = penalty.kernel.quadratic_model(problem.threads).step(matrix, slope, x)
        lengths = LENGTHS if fitted_rows < backend.n_rows / 2 else (1.0,)
        guesses = [penalty.project(x + length * step) for length in lengths]
    backend.prefetch(points := [problem.sum_to_zero(guess) for guess in guesses])
    values = np.nan_to_num([problem.value(point) for point in points], nan=np.inf)
    best = guesses[values.argmin()] if values.min() < start.value else x
    return (yield from exact_newton(problem, best, stop))


def _local_model(
    x: Vector, penalty_per_row: Penalty, constant: Vector, auto: Solver, part: CpuBackend
) -> tuple[float, Vector, Matrix, int]:
    """The loss at x; a model's slope at x and its curvature; and the rows that were fitted.

    A partition that resembles the whole expands its loss at its own optimum, any other at x.
    """
    value, slope = part.value_gradient(x)
    is_large = part.n_rows >= ROWS_PER_COEFFICIENT * len(x) and part.total_weight > 0
    own_constant = part.loss.start(*part.targets, part.outputs) if is_large else np.inf
    if not np.abs(own_constant - constant).max() < ALIKE:
        return value, slope, part.hessian(x), 0
    problem = LinearProblem(part, penalty_per_row.scaled(part.n_rows))
    optimum = solve(problem, x, auto, sample_goal(len(x), part.n_rows)).x
    hessian = part.hessian(optimum)
    slope = part.value_gradient(optimum)[1] + np.einsum("ij,j->i", hessian, x - optimum)
    return value, slope, hessian, part.n_rows

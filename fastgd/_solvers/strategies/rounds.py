"""What "auto" does on partitioned data, where a round costs more than the arithmetic in it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._backends.cpu import Sums
from ..._kernels import kernels
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import Goal, Iterate, Iterates, Solver
from ..certificate.gap import newton_cost
from ..driver import solve
from ..methods.lbfgs import quasi_newton
from ..methods.newton import exact_newton
from ..methods.working_set import on_working_sets, wants_working_sets

if TYPE_CHECKING:
    from ..._backends.dask.backend import PartitionedSums

ROUNDS_PER_HESSIAN = 20  # L-BFGS takes about so many times the rounds of Newton's method
ROWS_PER_COEFFICIENT = 5  # fewer give a local fit that is not worth having
ALIKE = 2.0  # in log-odds: how near a partition's mix of classes must be to the whole's
LENGTHS = (1.0, 1.7, 3.0, 6.0, 12.0)  # the stronger the signal, the shorter a first step falls

Terms = tuple[Vector, Vector | None, Vector | None, Vector | None]


def in_few_rounds(problem: LinearProblem, x: Vector, goal: Goal, auto: Solver) -> Iterates:
    sums = cast("PartitionedSums", problem.sums)
    sums.tol = goal.tol
    if newton_cost(problem) > ROUNDS_PER_HESSIAN * sums.pass_cost:
        if wants_working_sets(problem):
            return on_working_sets(problem, x, goal, auto)
        return quasi_newton(problem, x, goal)
    if problem.quadratic or problem.weights(x).any():
        return exact_newton(problem, x, goal)
    return _from_local_fits(problem, problem.without_gauge(x), goal, auto)


def _from_local_fits(problem: LinearProblem, x: Vector, goal: Goal, auto: Solver) -> Iterates:
    """The first iteration minimises the sum of the partitions' quadratic models of their loss."""
    sums = cast("PartitionedSums", problem.sums)
    mix = sums.best_intercepts()
    task = partial(_local_model, x, (problem.l2, *problem.terms), sums.n_rows, mix, auto)
    value, slope, matrix, fitted_rows = sums.total("local-fit", task)
    start = Iterate(x, value + problem.penalty(x))
    yield start
    guesses = [x]
    if np.isfinite(matrix).all():
        model = kernels.QuadraticModel(problem.size, *problem.terms, problem.threads)
        step = model.step(problem.gauged(matrix + np.diag(problem.l2)), slope + problem.l2 * x, x)
        lengths = LENGTHS if fitted_rows < sums.n_rows / 2 else (1.0,)
        guesses = [problem.without_gauge(problem.clip(x + length * step)) for length in lengths]
    values = [known.value + problem.penalty(known.x) for known in sums.expand(guesses)]
    best = int(np.nan_to_num(values, nan=np.inf).argmin())
    return (
        yield from exact_newton(problem, guesses[best] if values[best] < start.value else x, goal)
    )


def _local_model(
    x: Vector, terms: Terms, all_rows: int, mix: Vector, auto: Solver, sums: Sums
) -> tuple[float, Vector, Matrix, int]:
    """The loss at x; a model's slope at x and its curvature; and the rows that were fitted.

    A partition that resembles the whole expands its loss at its own optimum, any other at x.
    """
    large = sums.n_rows >= ROWS_PER_COEFFICIENT * len(x) and (
        sums.weights is None or sums.weights.any()
    )
    if not large or not np.abs(sums.best_intercepts() - mix).max() < ALIKE:
        return *sums.value_gradient(x), sums.hessian(x), 0
    l2, l1, lower, upper = terms
    share = sums.n_rows / all_rows
    problem = LinearProblem(sums, share * l2, l1 if l1 is None else share * l1, lower, upper)
    fit = solve(problem, x, auto, Goal(0.2 * len(x) / sums.n_rows, max_iter=15, proof=False))
    hessian = sums.hessian(fit.x)
    slope = sums.value_gradient(fit.x)[1] + np.einsum("ij,j->i", hessian, x - fit.x)
    return fit.history.value[0], slope, hessian, sums.n_rows

"""L2 on more columns than rows. The minimum's weights are D⁻¹Xᵀa, with one number in `a` for each
row and D for the ridge terms. So only the rows' inner products K = X·D⁻¹·Xᵀ matter.
"""

import math
from dataclasses import replace

import numpy as np

from ..._backends import costs
from ..._backends.cpu import CpuBackend, in_memory
from ..._backends.squares import products_of_rows
from ..._data.dense import DenseData
from ..._kernels import kernels
from ..._losses.squared_hinge import SquaredHinge
from ..._penalties import Penalty, make_penalty
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import STALLED, Goal, Iterate, Iterates, Solver, Stopping
from ..certificate import certify
from .dual import dual_terms

MOST_ROWS = 2400  # K then takes 46 MB
DEPENDENT = 1e-14  # of a row's squared length: what is left of one that the rows before span
MOST_SECANTS, MOST_FACES = 10, 20
SOLVED = 1e-9  # of a margin
SHARE = 0.3  # of the allowed gap, which leaves room for the rounding of K
MOST_ITERATIONS = 2000


def row_space_cost(problem: LinearProblem) -> float:
    """Of K and its factor. Infinite where the method does not apply."""
    rows, n_rows = problem.backend, problem.backend.n_rows
    is_wide = isinstance(rows, CpuBackend) and n_rows < min(rows.n_columns, MOST_ROWS)
    if not (is_wide and problem.penalty.is_smooth):
        return math.inf
    ridge = problem.weights(problem.penalty.ridge)
    is_held = ridge.all() and len(problem.penalty.unheld) == rows.outputs * rows.intercept
    if not is_held or (ridge != ridge[0]).any():
        return math.inf
    return in_memory(rows, "The rows' space").data.products_cost() + costs.of_factor(n_rows)


def in_row_space(problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver) -> Iterates:
    rows = in_memory(problem.backend, "The rows' space")
    yield Iterate(x, problem.start_value(x))
    reach = 1 / problem.weights(problem.penalty.ridge)[0]
    products = products_of_rows(rows, None, np.sqrt(reach))
    if not np.isfinite(products.diagonal()).all():
        problem.check_values()
    elif isinstance(rows.loss, SquaredHinge) and rows.outputs == 1:
        yield from _support_vectors(problem, stop, products, reach)
    else:
        yield from _on_the_root(problem, x, stop, inner, products, reach)
    return STALLED


def _support_vectors(
    problem: LinearProblem, stop: Stopping, products: Matrix, reach: Vector
) -> Iterates:
    """The dual is a quadratic in `a`, each of whose numbers has a fixed sign or is zero.

    The intercept is the multiplier of Σa = 0. That sum is piecewise linear in it, so a secant
    soon meets its zero.
    """
    rows = in_memory(problem.backend, "The rows' space")
    (target, low, high, curvature), first = dual_terms(rows), int(rows.intercept)
    signs = make_penalty(
        0 * target, None, np.where(curvature > 0, -high, 0), np.where(curvature > 0, -low, 0)
    )
    products += (stiffness := first * products.diagonal().mean())
    products.ravel()[:: rows.n_rows + 1] += 1 / np.where(curvature > 0, curvature, 1)
    model, a = signs.kernel.quadratic_model(rows.threads), 0 * target
    intercept, last, last_total = 0.0, 0.0, np.nan
    for _ in range(MOST_SECANTS):
        a = _least_within(signs, model, products, intercept - target, a)
        total = kernels.sum_of(a)
        if abs(first * total) <= kernels.sum_error * np.abs(a).sum() * MOST_SECANTS:
            break
        secant = (intercept - last) / (last_total - total or np.nan)
        last, last_total = intercept, total
        intercept += total * (secant if secant > stiffness else stiffness)
    x = rows.transposed_product(a)
    x[:first] = intercept
    yield _proven(problem, x, reach, stop)
    return STALLED


def _least_within(
    signs: Penalty, model: kernels.QuadraticModel, matrix: Matrix, linear: Vector, a: Vector
) -> Vector:
    """A step solves exactly on the entries that it takes to be free, which may then change."""
    for _ in range(MOST_FACES):
        step = model.step(matrix, np.einsum("ij,j->i", matrix, a) + linear, a)
        a = signs.project(a + step)
        slopes = signs.least_slope(a, np.einsum("ij,j->i", matrix, a) + linear)
        if np.abs(slopes).max() < SOLVED:
            break
    return a


def _proven(problem: LinearProblem, x: Vector, reach: Vector, stop: Stopping) -> Iterate:
    """The point whose weights are D⁻¹ times those of x."""
    problem.weights(x)[:] *= reach
    point = problem.at(x)
    certificate = certify(problem, point, stop.allowed(point.value), problem.scaling(x))
    return Iterate(x, point.value, certificate)


def _on_the_root(
    problem: LinearProblem, x: Vector, stop: Stopping, inner: Solver, products: Matrix,
    reach: Vector,
) -> Iterates:  # fmt: skip
    """With K = UᵀU, the same model on the columns of Uᵀ has the weights U·a, and a ridge of 1."""
    rows = in_memory(problem.backend, "The rows' space")
    factor = kernels.Cholesky(rows.n_rows, rows.threads)
    factor.factor(products, DEPENDENT)
    square = replace(rows, data=DenseData(factor.root().T), tally=kernels.Tally())
    first = int(rows.intercept)
    part = LinearProblem(
        square, Penalty(np.tile(1.0 * (np.arange(square.width) >= first), rows.outputs))
    )
    start = np.zeros(part.size)
    part.blocks(start)[:, :first] = problem.blocks(x)[:, :first]
    if problem.weights(x).any():
        scores = replace(rows, offset=None, intercept=False).scores(problem.weights(x).ravel())
        part.weights(start)[:] = [factor.solve_half(z, True) for z in scores.T.copy()]

    # The gap that the penalty alone proves is the same in both problems, so it is the one to meet.
    aim = Goal(stop.goal.tol * SHARE, stop.goal.atol * SHARE, proof=False)
    part_stop, scaling = Stopping(part, aim, MOST_ITERATIONS, 1), None
    for _, at in zip(range(MOST_ITERATIONS), inner._iterates(part, start, part_stop), strict=False):
        if at.certificate.gap <= (allowed := SHARE * stop.allowed(at.value)):
            scaling = scaling or part.scaling(at.x)
            if certify(part, part.at(at.x), allowed, scaling).gap <= allowed:
                break
    problem.tally.rows += square.tally.rows * square.pass_cost / rows.pass_cost
    a = np.column_stack([factor.solve_half(v, False) for v in part.weights(at.x).copy()])
    x = rows.transposed_product(a)
    problem.blocks(x)[:, :first] = part.blocks(at.x)[:, :first]
    yield _proven(problem, x, reach, stop)
    return STALLED

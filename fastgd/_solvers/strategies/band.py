"""Piecewise-linear losses on tall data, after Portnoy and Koenker (1997).

A sample's fit shows on which side most rows lie. There the loss is straight, so each side can be
merged into one row, and only the band between them needs the interior-point method.
"""

import numpy as np

from ..._backends.cpu import CpuBackend, in_memory
from ..._data.dense import DenseData
from ..._problem.linear import LinearProblem
from ..._types import Indices, Mask, Vector
from ..base import Goal, Iterate, Iterates, Solver, Stopping, resumed
from ..driver import solve
from ..methods.interior_point import interior_point
from ..preconditioners.sampling import spread_rows
from .rounds import sample_goal

LEAST_SAVING = 5  # times fewer rows in the band
MOST_COLUMNS = 100  # the band is a dense copy
MOST_ROUNDS = 4  # each adds the rows that turned out to lie on the other side
BAND = 1.3  # times the rows of the sample


def by_a_band(problem: LinearProblem, x: Vector, stop: Stopping, auto: Solver) -> Iterates:
    rows = in_memory(problem.backend, "This loss").with_weight()
    count = int(rows.n_rows ** (2 / 3) * np.sqrt(problem.size))
    suits = LEAST_SAVING * BAND * count < rows.n_rows and problem.size <= MOST_COLUMNS
    if not suits or stop.goal.is_exhaustive or problem.weights(x).any():
        return (yield from interior_point(problem, x, stop))
    yield Iterate(x, value := problem.value(x))
    if np.isfinite(value):
        guess = _from_band(problem, rows, x, count, auto)
        if (lower := problem.value(guess)) < value:
            yield Iterate(x := guess, lower)
    return (yield from resumed(interior_point(problem, x, stop)))  # which first tries a proof


def _from_band(
    problem: LinearProblem, rows: CpuBackend, x: Vector, count: int, auto: Solver
) -> Vector:
    sample = rows.take_rows(spread_rows(rows.n_rows, count))
    part = LinearProblem(sample, problem.penalty.scaled(count / rows.n_rows), problem.shift)
    x = solve(part, x, auto, sample_goal(len(x), 10 * count)).x
    residuals = rows.targets[0] - rows.scores(x)[:, 0]
    sides, band = np.sign(residuals), int(BAND * count)
    sides[np.argpartition(np.abs(residuals), band)[:band]] = 0
    for _ in range(MOST_ROUNDS):
        if 2 * np.count_nonzero(sides) < len(sides):  # most rows tie, so merging saves nothing
            break
        merged = _merged(rows, np.flatnonzero(sides == 0), [sides < 0, sides > 0])
        part = LinearProblem(merged, problem.penalty, problem.shift)
        x = solve(part, x, auto, Goal(1e-12)).x
        is_wrong = sides * (rows.targets[0] - rows.scores(x)[:, 0]) < 0
        if not 0 < is_wrong.sum() < band:
            break
        sides[is_wrong] = 0
    return x


def _merged(rows: CpuBackend, band: Indices, sides: list[Mask]) -> CpuBackend:
    """The rows of the band, and each side's mean row with its total weight."""
    weights = rows.row_weights
    y = rows.targets[0] - (0 if rows.offset is None else rows.offset)
    columns, X, own = rows.plain_squares(), [rows.data.block(band)], [weights[band]]
    targets = [y[band]]
    for side in filter(np.any, sides):
        total = (shares := weights * side).sum()
        X.append(columns.transposed_product(shares)[None, 1:] / total)
        targets.append(np.array([(shares * y).sum() / total]))
        own.append(np.array([total]))
    y, weights = np.concatenate(targets), np.concatenate(own)
    return CpuBackend(DenseData(np.vstack(X)), rows.loss, y, weights, None, rows.intercept)

"""The correlations of the heaviest columns, which one matrix holds for all outputs."""

from typing import NamedTuple

import numpy as np

from ..._backends import costs
from ..._backends.rows import RowsBackend, with_rows
from ..._kernels import kernels
from ..._problem.base import Scaling
from ..._problem.linear import LinearProblem
from ..._types import TINY, Indices, Vector
from .sampling import spread_rows

FLOOR = 1e-5  # added to the correlations' diagonal, since the products are taken in float32
SINGLE_DECADES = 25  # on either side of 1: sums of squares that float32 can take
ROWS_PER_COLUMN = 20  # in the sample that the correlations are taken from
LEAST_SAMPLE = 16  # it has at least one row in so many
SIZES = (1024, 512, 256, 128)  # of a block that has only some of sparse columns
LEAST_SHARE = 0.5  # of all columns' curvature: if the largest block has less, none would help
CHEAP = 5  # passes; the largest block that costs no more is chosen
PROBED_ROWS = 256


class BlockPlan(NamedTuple):
    columns: Indices
    rows: int
    cost: float  # of building it


def plan_block(problem: LinearProblem, scaling: Scaling) -> BlockPlan | None:
    """None if no block would help, or if a factor of the whole Hessian would be the same."""
    backend, width = problem.backend, problem.backend.n_columns
    if not backend.takes_rows or not problem.penalty.is_smooth:
        return None
    plain = with_rows(backend, "A sample").least_squares()

    def priced(columns: Indices, part: RowsBackend) -> BlockPlan:
        rows = max(ROWS_PER_COLUMN * len(columns), backend.n_rows // LEAST_SAMPLE)
        rows = rows if rows < backend.n_rows / 2 else backend.n_rows
        row_cost = costs.SINGLE_PRECISION * part.hessian_cost / part.n_rows
        row_cost += backend.pass_cost / backend.n_rows
        return BlockPlan(columns, rows, rows * row_cost + costs.of_factor(len(columns)))

    def is_quick(size: int) -> bool:
        return costs.of_solves(size, backend.outputs) < backend.pass_cost / 2

    if not plain.data.is_sparse or width <= SIZES[0]:
        is_useful = backend.outputs > 1 and width <= costs.MOST_FACTORED and is_quick(width)
        return priced(np.arange(width), plain) if is_useful else None
    of_rows = scaling.curvature * ~scaling.flat - problem.penalty.ridge
    curvature, plan = problem.weights(of_rows).sum(axis=0), None
    sizes, ranked = list(filter(is_quick, SIZES)), np.sort(curvature)  # a partition is slow on ties
    if not sizes or not ranked[-sizes[0] :].sum() > LEAST_SHARE * ranked.sum():
        return None
    heaviest = np.flatnonzero(curvature >= ranked[-sizes[0]])
    heaviest = heaviest[np.argsort(-curvature[heaviest], kind="stable")]
    for size in sizes:
        columns = np.sort(heaviest[:size])
        probe = plain.take_rows(spread_rows(backend.n_rows, min(PROBED_ROWS, backend.n_rows)))
        plan = priced(columns, probe.take_columns(columns))
        if plan.cost < CHEAP * backend.pass_cost:
            break
    return plan


class GramBlock:
    """On these columns, output k's Hessian is taken to be √Dₖ·C·√Dₖ, with Dₖ its own diagonal.

    C is Σₖ Σᵢ hᵢₖ(xᵢ − μₖ)(xᵢ − μₖ)ᵀ plus the ridge term, scaled to a unit diagonal. Here hᵢₖ is
    row i's curvature for output k, and μₖ the mean of the rows under it. A class is in doubt only
    near its own rows, so the means differ far more than the spreads around them do.
    """

    def __init__(
        self, problem: LinearProblem, x: Vector, scaling: Scaling, plan: BlockPlan
    ) -> None:
        rows, columns = with_rows(problem.backend, "A sample"), plan.columns
        if plan.rows < rows.n_rows:
            sample = spread_rows(rows.n_rows, plan.rows)
            rows = rows.take_rows(sample, np.full(len(sample), rows.n_rows / len(sample)))
        skip = int(rows.intercept)
        self.entries = skip + columns
        curvature, first = rows.pooled_curvature(x)
        squares = rows.weighted_squares(curvature)
        if len(columns) < rows.n_columns:
            squares = squares.take_columns(columns)
        sizes = problem.blocks(scaling.curvature)[:, self.entries].sum(axis=0)
        single = bool((np.abs(np.log10(sizes)) < SINGLE_DECADES).all())
        matrix = squares.hessian(np.zeros(squares.width), single)[skip:, skip:]
        if problem.has_free_intercept:
            first = problem.blocks(first)
            means = first[:, self.entries] / np.sqrt(np.maximum(first[:, :1], TINY))
            matrix = matrix - kernels.gram_of_rows(means, problem.threads)
        ridge = problem.blocks(problem.penalty.ridge)[:, self.entries].sum(axis=0)
        lengths = np.sqrt(np.maximum(matrix.diagonal(), 0) + ridge + TINY)
        matrix = matrix / lengths / lengths[:, None]
        np.fill_diagonal(matrix, 1 + FLOOR)
        self.factor = kernels.Cholesky(len(columns), problem.threads)
        self.factor.factor(matrix, FLOOR / 10)
        self.is_sound = self.factor.least_pivot > 0

"""Eliminates the coefficients of one categorical column, however many levels it has.

Taking each level's curvature-weighted mean from the other columns leaves a Hessian that is the
Schur complement of the levels' block. That is the theorem of Frisch, Waugh and Lovell.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu import CpuBackend, in_memory
from .._data.dense import DenseData
from .._data.schema import Schema
from .._data.table import TableData
from .._kernels import kernels
from .._problem.inverse import Inverse
from .._problem.linear import LinearProblem
from .._types import Matrix, Vector
from .estimates import expected_curvatures

CONSTANT = 1e-24  # of a column's squares: what rounding leaves if it is constant in each level
MOST_STEPS, MOST_HALVINGS, SETTLED = 50, 30, 1e-15  # of a start; the last is a share of the loss


class Absorbed(NamedTuple):
    name: str
    whole: CpuBackend  # the rows with all their columns
    n_levels: int  # that have weight
    leverage: Vector  # each row's, from its level alone


class Levels:
    """A table's rows, split into one categorical column and all the others."""

    def __init__(self, rows: CpuBackend, name: Any) -> None:
        data, schema = rows.data, rows.schema
        known = {schema.name(j): j for j in schema.levels}
        if not isinstance(data, TableData) or str(name) not in known:
            raise ValueError(
                f"absorb must name a categorical column of a dense table, but {name!r} is none of "
                f"{list(known)}."
            )
        j = known[str(name)]
        self.rows, self.own = rows, slice(*data.edges[j : j + 2])
        self.others = np.delete(np.arange(rows.n_columns), self.own)
        self.codes = np.add(data.columns[j].values, 1, dtype=np.intp)  # 0 is the baseline
        self.count = self.own.stop - self.own.start + 1
        if not (len(self.others) and rows.intercept):
            raise ValueError("absorb needs an intercept, and at least one other column.")
        self.X = np.asfortranarray(data.take_columns(self.others).block(slice(None)))
        kept = [k for k in range(schema.n_inputs) if k != j]
        self.schema = Schema(
            len(kept),
            [schema.name(k) for k in kept],
            {place: schema.levels[k] for place, k in enumerate(kept) if k in schema.levels},
            [place for place, k in enumerate(kept) if k in schema.baselines],
        )

    def sums(self, values: Vector) -> np.ndarray:
        return np.bincount(self.codes, values, self.count)

    def rest(self, weights: Vector | None) -> tuple[CpuBackend, Matrix, Vector]:
        """The rows of the other columns less their levels' means; those; the levels' weights."""
        weights = np.ones(self.rows.n_rows) if weights is None else weights
        totals, centred = self.sums(weights), np.empty_like(self.X)
        means = np.array([self.sums(weights * column) for column in self.X.T])
        means /= np.where(totals > 0, totals, 1)
        for column, own, left in zip(self.X.T, means, centred.T, strict=True):
            np.subtract(column, own[self.codes], out=left)
            if kernels.dot(weights * left, left) <= CONSTANT * kernels.dot(totals, own**2):
                left[:] = 0
        data = DenseData(centred, schema=self.schema)
        return replace(self.rows, data=data, offset=None, intercept=False), means.T, totals

    def start(self) -> Vector:
        """Newton's method with the levels eliminated. The estimator goes on from it, to a proof."""
        rows, x = self.rows, np.zeros(self.rows.width)
        x[0] = rows.loss.start(*rows.targets, 1)[0]
        value = rows.values(x)[0]
        for _ in range(1 if rows.loss.is_quadratic else MOST_STEPS):
            curvature, slopes = rows.pooled_curvature(x)[0], rows.derivatives(x)[:, 0]
            rest, means, totals = self.rest(curvature)
            rest = rest.weighted_squares(curvature)
            zero, step = np.zeros(rest.width), np.zeros(rows.width)
            weights = -Inverse(rest, zero, zero).solve(rest.transposed_product(slopes))
            effects = -self.sums(slopes) / np.where(totals > 0, totals, 1)
            effects -= np.einsum("lj,j->l", means, weights)
            step[0], step[1:][self.own] = effects[0], effects[1:] - effects[0]
            step[1 + self.others] = weights
            trials = (x + step / 2**k for k in range(MOST_HALVINGS))
            lower = ((each, new) for each in trials if (new := rows.values(each)[0]) <= value)
            before, (x, value) = value, next(lower, (x, value))
            if before - value <= SETTLED * value:
                break
        return x


def eliminated(
    problem: LinearProblem, x: Vector, name: Any
) -> tuple[LinearProblem, Vector, Absorbed]:
    """The problem in the other columns' weights, which has the same scores at its minimum."""
    rows = in_memory(problem.backend, "absorb")
    levels = Levels(rows, name)
    if problem.weights(problem.penalty.ridge)[0, levels.own].any():
        raise ValueError(f"absorb needs {name!r} unpenalised: give it a penalty_factor of 0.")
    curvature = expected_curvatures(x, rows)
    rest, _, totals = levels.rest(curvature)
    entries = levels.others + rows.intercept
    offset = rows.scores(x)[:, 0] - rest.scores(x[entries])[:, 0]
    leverage = curvature / np.where(totals > 0, totals, 1)[levels.codes]
    penalty = problem.penalty.take(entries)
    absorbed = Absorbed(str(name), rows, int(np.count_nonzero(totals)), leverage)
    return LinearProblem(replace(rest, offset=offset), penalty), x[entries], absorbed

"""Eliminates the coefficients of one categorical column, however many levels it has.

Taking each level's curvature-weighted mean from the other columns leaves a Hessian that is the
Schur complement of the levels' block. That is the theorem of Frisch, Waugh and Lovell.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu import CpuBackend, in_memory
from .._data.dense import DenseData
from .._kernels import kernels
from .._problem.linear import LinearProblem
from .._types import Indices, Mask, Matrix, Vector
from .estimates import expected_curvatures

CONSTANT = 1e-24  # of a column's squares: what rounding leaves if it is constant in each level


class Absorbed(NamedTuple):
    name: str
    whole: CpuBackend  # the rows with all their columns
    codes: Indices  # each row's level
    n_levels: int  # that have weight
    leverage: Vector  # each row's, from its level alone
    singletons: Mask  # rows that are alone in their level, and so tell nothing of the others

    def without_singletons(self, rows: Any) -> Any:
        return _without(rows, self.singletons)

    def is_nested_in(self, groups: Indices) -> bool:
        """Whether each level's rows lie in one group."""
        has_weight, of_level = self.whole.row_weights > 0, np.zeros(self.codes.max() + 1, np.intp)
        codes, groups = self.codes[has_weight], groups[has_weight]
        of_level[codes] = groups
        return bool((of_level[codes] == groups).all())


def _without(rows: Any, dropped: Mask) -> Any:
    return replace(rows, weights=rows.row_weights * ~dropped) if dropped.any() else rows


class Split:
    """Rows, split into the levels of term j and all other columns."""

    def __init__(self, rows: CpuBackend, j: int) -> None:
        design = rows.design
        self.rows, self.own, self.count = rows, design.span(j), design.widths[j] + 1
        self.others = np.delete(np.arange(rows.n_columns), self.own)
        if not (len(self.others) and rows.intercept):
            raise ValueError(
                "absorb needs an intercept, and another column that varies within the levels."
            )
        numbers = np.zeros(rows.width)  # whose scores are the codes, with 0 for the baseline
        numbers[1:][self.own] = np.arange(1, self.count)
        self.codes = replace(rows, offset=None, outputs=1).scores(numbers)[:, 0].astype(np.intp)
        terms = design.terms[:j] + design.terms[j + 1 :]
        self.design = replace(design, n_inputs=len(terms), own_terms=terms)

    def rest(self, weights: Vector) -> tuple[CpuBackend, Matrix, Vector]:
        """The rows of the other columns less their levels' means; those; the levels' weights."""
        X = np.asfortranarray(self.rows.data.take_columns(self.others).block(slice(None)))
        totals: Any = np.bincount(self.codes, weights, self.count)
        means: Any = np.array(
            [np.bincount(self.codes, weights * column, self.count) for column in X.T]
        )
        means /= np.where(totals > 0, totals, 1)
        for column, own in zip(X.T, means, strict=True):
            column -= own[self.codes]
            if kernels.dot(weights * column, column) <= CONSTANT * kernels.dot(totals, own**2):
                column[:] = 0
        data = DenseData(X, design=self.design)
        return replace(self.rows, data=data, offset=None, intercept=False), means.T, totals


def eliminated(
    problem: LinearProblem, x: Vector, name: Any, counts: Vector | None
) -> tuple[LinearProblem, Vector, Absorbed]:
    """The problem in the other columns' weights, which has the same scores at its minimum.

    Each row stands for so many `counts` of observations, or else for one.
    """
    rows = in_memory(problem.backend, "absorb")
    known = {term.name: j for j, term in rows.design.categories.items()}
    if str(name) not in known:
        raise ValueError(
            f"absorb must name a categorical column of a table, but {name!r} is none of "
            f"{list(known)}."
        )
    split = Split(rows, known[str(name)])
    if problem.weights(problem.penalty.ridge)[0, split.own].any():
        raise ValueError(f"absorb needs {name!r} unpenalised: give it a penalty_factor of 0.")
    has_weight, codes = rows.row_weights > 0, split.codes
    is_alone = has_weight & (np.bincount(codes, has_weight)[codes] == 1)
    singletons = is_alone if counts is None else is_alone & (counts <= 1)
    split.rows = rows = _without(rows, singletons)
    curvature = expected_curvatures(x, rows)
    rest, _, totals = split.rest(curvature)
    entries = split.others + rows.intercept
    offset = rows.scores(x)[:, 0] - rest.scores(x[entries])[:, 0]
    leverage = curvature / np.where(totals > 0, totals, 1)[codes] + singletons
    absorbed = Absorbed(str(name), rows, codes, int(np.count_nonzero(totals)), leverage, singletons)
    penalty = problem.penalty.take(entries)
    return LinearProblem(replace(rest, offset=offset), penalty), x[entries], absorbed

"""Least squares with an L2 penalty or none, where one factorisation serves many fits.

Whatever it cannot prove is left to the general solvers, which also say why.
"""

from __future__ import annotations

from functools import reduce
from time import perf_counter
from typing import Any

import numpy as np

from .._backends import costs
from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._backends.squares import targets_of
from .._problem.ridge import ColumnSystem, RidgeSystem, RowProducts, RowSystem, Sums
from .._solvers.base import MOST_RECORDED
from .._solvers.driver import CONVERGED
from .._solvers.methods.ridge import BAND_PRICE, DirectRidge
from .._solvers.results import History, Result
from .._types import Indices, Mask, Matrix, Vector
from .spec import Spec
from .training import Training
from .workers import for_worker

USUAL_PASSES = 60  # of an iterative fit to correlated columns
MOST_HELD = 2**22  # numbers in the Hessians of the folds, if all are to be kept
MOST_SIDE_BY_SIDE = 600  # rows of the folds' matrices; a larger one has work for every thread
Fold = tuple[Indices, Indices]


def unit_ridge(spec: Spec, backend: Backend) -> Vector | None:
    """Each column's penalty at alpha = 1, if this is a ridge regression in memory."""
    is_plain = spec.is_open and spec.reml is None and spec.per_column.strengths is None
    if not (is_plain and type(backend) is CpuBackend and backend.loss.is_quadratic):
        return None
    problem = spec.at(1.0 * (spec.alpha > 0), spec.l1_ratio).problem(backend.least_squares())
    if not problem.penalty.is_smooth or problem.normalised()[1] != 1 or backend.design.absorbed:
        return None
    ridge = problem.weights(problem.penalty.ridge)[0]
    return ridge if spec.alpha > 0 else np.ones(len(ridge))


class Ridge:
    """The equations of all rows, and those of each of the `folds`, which are taken from them."""

    def __init__(
        self, spec: Spec, backend: Any, ridge: Vector, by_rows: bool, folds: list[Fold]
    ) -> None:
        backend = backend.without_offsets()
        self.shift = backend.far_values() if backend.intercept else None
        self.backend = backend if self.shift is None else backend.shifted(self.shift)
        self.spec, self.ridge, self.by_rows, self.folds = spec, ridge, by_rows, folds
        self.size, self.held = backend.n_rows if by_rows else backend.n_columns, list[Sums]()
        self._whole: DirectRidge | None = None
        if by_rows:
            self.products = RowProducts.of(self.backend, ridge)
            return
        means = np.einsum("ti,i->t", targets_of(backend), backend.row_weights)
        self.intercepts = backend.intercept * means / backend.total_weight
        tests = [test for _, test in folds]
        if folds and len(folds) * backend.width**2 <= MOST_HELD and self._are_all(tests):
            self.held = [Sums.of(self.backend.take_rows(test), self.intercepts) for test in tests]
            self.sums = Sums(*(reduce(np.add, each) for each in zip(*self.held, strict=True)))
        else:
            self.sums = Sums.of(self.backend, self.intercepts)

    @classmethod
    @np.errstate(all="ignore")
    def if_it_pays(
        cls, spec: Spec, backend: Any, n_alphas: int, folds: list[Fold] | None = None
    ) -> Ridge | None:
        if (ridge := unit_ridge(spec, backend)) is None:
            return None
        n, p, count = backend.n_rows, backend.n_columns, len(folds or [0])
        fewest = min(len(train) for train, _ in folds) if folds else n
        by_rows = fewest <= p and n <= 2 * p and ridge.all() and not backend.data.is_sparse
        cost = count * min(n_alphas, BAND_PRICE) * costs.of_factor(n if by_rows else p)
        cost += costs.of_gram(p, n) if by_rows else backend.least_squares().hessian_cost
        if cost > count * n_alphas * USUAL_PASSES * backend.pass_cost + costs.UNNOTICED:
            return None
        return cls(spec, backend, ridge, by_rows, folds or [])

    def _are_all(self, parts: Any) -> bool:
        """Whether each row is in exactly one of them."""
        return bool((np.bincount(np.concatenate(parts), minlength=self.backend.n_rows) == 1).all())

    @property
    def whole(self) -> DirectRidge:
        if self._whole is None:
            common = self.backend, self.ridge, self.shift
            if self.by_rows:
                system: RidgeSystem = RowSystem(*common, self.products)
            else:
                system = ColumnSystem(*common, self.intercepts, self.sums)
            self._whole = DirectRidge(system, self.spec.goal)
        return self._whole

    @np.errstate(all="ignore")
    def points(self, alphas: Vector) -> tuple[np.ndarray, Mask]:
        """x for each alpha and target, and whether it has converged."""
        x, verdicts = self.whole.points(alphas)
        return x, verdicts.proven

    @np.errstate(all="ignore")
    def held_out(self, k: int, alphas: Vector, workers: int) -> Matrix | None:
        """The loss on fold k's test rows for each alpha and target, if all its fits converge."""
        backend: Any = for_worker(self.backend, workers)
        train, test = (backend.take_rows(rows) for rows in self.folds[k])
        if (ridge := unit_ridge(self.spec, train)) is None:
            return None
        system: Any
        if self.by_rows:
            is_same = np.array_equal(ridge, self.ridge)
            products = self.products if is_same else RowProducts.of(backend, ridge)
            system, known = RowSystem(train, ridge, self.shift, products, self.folds[k][0]), None
        elif self._are_all(self.folds[k]) and test.n_rows <= 2 * train.n_rows:
            known = self.held[k] if self.held else Sums.of(test, self.intercepts)
            system = ColumnSystem(train, ridge, self.shift, self.intercepts, self.sums, known)
        else:
            sums, known = Sums.of(train, self.intercepts), None
            system = ColumnSystem(train, ridge, self.shift, self.intercepts, sums)
        losses = np.empty((len(alphas), self.backend.outputs))
        for span, v, verdicts in DirectRidge(system, self.spec.goal).solutions(alphas):
            if not verdicts.proven.all():
                return None
            losses[span] = system.losses_on(test, self.folds[k][1] if self.by_rows else known, v)
        return losses


@np.errstate(all="ignore")
def fit_directly(training: Training, spec: Spec) -> list[Result]:
    """A result for each target; or none, if one factor would not pay. A result that has not
    converged is a start for that target's own fit.
    """
    backend, began, rows_before = training.backend, perf_counter(), training.backend.tally.rows
    ridge, alpha = training.ridge, spec.alpha
    if ridge is None or spec.l1_ratio * alpha > 0 or (alpha == 0 and (ridge.ridge != 1).any()):
        is_underdetermined = alpha == 0 and backend.width > backend.n_rows
        if not (training.n_parts > 1 or is_underdetermined):
            return []
        ridge = training.ridge = Ridge.if_it_pays(spec, backend, 1 + 99 * is_underdetermined)
    if ridge is None:
        return []
    (x,), verdicts = ridge.whole.points(np.array([alpha]), values=True)
    system = ridge.whole.system
    if not np.isfinite(x).all():
        return []
    passes, seconds = (backend.tally.rows - rows_before) / backend.n_rows, perf_counter() - began
    starts = np.multiply.outer(system.means, np.arange(backend.width) == 0)
    values = np.column_stack([system.null_values, verdicts.values[0]])
    counts, results = np.tile([[0, passes], [0, seconds]], (len(x), 1, 1)), []
    for k, (value, gap, is_proven) in enumerate(
        zip(*(each[0].tolist() for each in (*verdicts[:2], verdicts.proven)), strict=True)
    ):
        drawn = np.array([starts[k], x[k]]) if backend.width <= MOST_RECORDED else None
        history = History(values[k], counts[k, 0], counts[k, 1], drawn)
        outcome = is_proven, CONVERGED.message, 1, passes, is_proven, history
        results.append(Result(x[k], value, gap, *outcome, repr(spec.solver), [], CONVERGED.status))
    return results

"""Least squares with an L2 penalty or none, where one factorisation serves many fits.

Whatever it cannot prove is left to the general solvers, which also say why.
"""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigvals_banded

from .._backends import costs
from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._backends.squares import targets_of
from .._kernels import kernels
from .._problem.inverse import STRONG, Inverse
from .._problem.ridge import ColumnSystem, RidgeSystem, RowProducts, RowSystem, Sums
from .._solvers.base import MOST_RECORDED
from .._solvers.driver import CONVERGED
from .._solvers.methods.ridge import BAND_PRICE, DirectRidge
from .._solvers.results import History, Result
from .._types import Indices, Mask, Matrix, Vector
from .spec import Spec
from .training import Training
from .workers import for_worker

# Of an iterative fit to correlated columns, and of one that must go on to rounding level.
USUAL_PASSES, UNDERDETERMINED_PASSES = 60, 600
SAMPLED = 16  # rows, in which y is seen to lie near zero
MOST_HELD = 2**22  # numbers in the Hessians of the folds, if all are to be kept
# Rows of a fold's matrix. A smaller one is mostly Python, and a larger has work for every thread.
LEAST_SIDE_BY_SIDE, MOST_SIDE_BY_SIDE = 150, 600
Fold = tuple[Indices, Indices]


class HeldOut(NamedTuple):
    """One fold's x at each alpha, the message of each fit that stopped short, and the mean losses
    on its test rows if those are known. The x need not be formed unless a scorer asks for them.
    """

    points: Any
    failures: list[str]
    losses: Vector | None = None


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


def _total(parts: Sequence[np.ndarray]) -> np.ndarray:
    total = parts[0].copy()
    for part in parts[1:]:
        total += part
    return total


class Ridge:
    """The equations of all rows, and those of each of the `folds`, which are taken from them."""

    def __init__(
        self, spec: Spec, backend: Any, ridge: Vector, by_rows: bool, folds: Sequence[Fold] = ()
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
        # Any intercepts will do that keep the sums from cancelling, and zeros cost least.
        sample = targets_of(backend)[:, :: backend.n_rows // SAMPLED + 1]
        is_far = backend.weights is not None or (abs(sample[:, 0]) > np.ptp(sample, 1)).any()
        self.intercepts = np.zeros(len(sample))
        if backend.intercept and is_far:
            totals = np.einsum("ti,i->t", targets_of(backend), backend.row_weights)
            self.intercepts = totals / backend.total_weight
        tests = [test for _, test in folds]
        if folds and len(folds) * backend.width**2 <= MOST_HELD and self._are_all(tests):
            self.held = [Sums.of(self.backend.take_rows(test), self.intercepts) for test in tests]
            self.sums = Sums(*map(_total, zip(*self.held, strict=True)))
        else:
            self.sums = Sums.of(self.backend, self.intercepts)

    @classmethod
    @np.errstate(all="ignore")
    def if_it_pays(
        cls, spec: Spec, backend: Any, n_alphas: int, folds: Sequence[Fold] = (),
        passes: float = USUAL_PASSES,
    ) -> Ridge | None:  # fmt: skip
        """None, unless it costs less than so many passes for each fit."""
        if (ridge := unit_ridge(spec, backend)) is None:
            return None
        n, p, count = backend.n_rows, backend.n_columns, len(folds or [0])
        fewest = min(len(train) for train, _ in folds) if folds else n
        by_rows = fewest <= p and n <= 2 * p and ridge.all() and not backend.data.is_sparse
        cost = count * min(n_alphas, BAND_PRICE) * costs.of_factor(n if by_rows else p)
        cost += costs.of_gram(p, n) if by_rows else backend.least_squares().hessian_cost
        if cost > count * n_alphas * passes * backend.pass_cost + costs.UNNOTICED:
            return None
        return cls(spec, backend, ridge, bool(by_rows), folds)

    def _are_all(self, parts: Any) -> bool:
        """Whether each row is in exactly one of them."""
        return bool((np.bincount(np.concatenate(parts), minlength=self.backend.n_rows) == 1).all())

    def runs_alone(self, with_other_fits: bool) -> bool:
        """Whether the folds should take turns."""
        is_slight = self.size < LEAST_SIDE_BY_SIDE and not with_other_fits
        return is_slight or self.size > MOST_SIDE_BY_SIDE

    def moments(self) -> Matrix | None:
        """The columns' means and deviations, if the equations have left their sums."""
        if not (self.backend.intercept or (self.by_rows and self.backend.far_values() is None)):
            return None
        hessian = None if self.by_rows else self.sums.hessian
        sums = (
            self.products.moments if hessian is None else [hessian[0, 1:], hessian.diagonal()[1:]]
        )
        sums = np.array(sums, order="C")
        return kernels.means_and_deviations(sums, self.backend.total_weight, self.shift)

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
    def held_out(self, k: int, alphas: Vector, workers: int) -> HeldOut | None:
        """None, unless all of fold k's fits converge."""
        backend: Any = for_worker(self.backend, workers) if workers > 1 else self.backend
        train, test = (backend.take_rows(rows) for rows in self.folds[k])
        is_common = not (self.spec.averages or self.spec.per_column.standardize)
        if (ridge := self.ridge if is_common else unit_ridge(self.spec, train)) is None:
            return None
        system: Any
        if self.by_rows:
            products = self.products if is_common else RowProducts.of(backend, ridge)
            system = RowSystem(train, ridge, self.shift, products, self.folds[k][0])
            known: Any = self.folds[k][1]
        elif self._are_all(self.folds[k]) and test.n_rows <= 2 * train.n_rows:
            known = self.held[k] if self.held else Sums.of(test, self.intercepts)
            system = ColumnSystem(train, ridge, self.shift, self.intercepts, self.sums, known)
        else:
            sums, known = Sums.of(train, self.intercepts), None
            system = ColumnSystem(train, ridge, self.shift, self.intercepts, sums)
        losses, solutions = np.empty(len(alphas)), []
        direct = DirectRidge(system, self.spec.goal)
        for span, v, verdicts in direct.solutions(alphas):
            if not direct.proves(alphas[span], v, verdicts).all():
                return None
            losses[span] = system.losses_on(test, known, v).sum(axis=1) / test.total_weight
            solutions.append(v)
        system.release()
        points = (system.to_user(x)[0].ravel() for v in solutions for x in system.points(v))
        return HeldOut(points, [], losses)


@np.errstate(all="ignore")
def fit_directly(training: Training, spec: Spec) -> list[Result]:
    """A result for each target; or none, if one factor would not pay. A result that has not
    converged is a start for that target's own fit.
    """
    backend, began, rows_before = training.backend, perf_counter(), training.backend.tally.rows
    ridge, alpha = training.ridge, spec.alpha
    if ridge is None or not np.array_equal(ridge.ridge, unit_ridge(spec, backend)):  # type: ignore[arg-type]
        is_underdetermined = alpha == 0 and backend.width > backend.n_rows
        if not (training.n_parts > 1 or backend.width > backend.n_rows):
            return []
        price = UNDERDETERMINED_PASSES if is_underdetermined else USUAL_PASSES
        if (ridge := Ridge.if_it_pays(spec, backend, 1, passes=price)) is None:
            return []
        training.ridge = ridge
    (x,), verdicts = ridge.whole.points(np.array([alpha]), polish=True)
    system = ridge.whole.system
    if not np.isfinite(x).all():
        return []
    passes, seconds = (backend.tally.rows - rows_before) / backend.n_rows, perf_counter() - began
    starts = np.multiply.outer(system.means, np.arange(backend.width) == 0)
    values = np.column_stack([system.null_values, verdicts.values[0]])
    counts, results = np.tile([[0, passes], [0, seconds]], (len(x), 1, 1)), []
    name = repr(spec.solver)
    for k, (value, gap, is_proven) in enumerate(
        zip(*(each[0].tolist() for each in (*verdicts[:2], verdicts.proven)), strict=True)
    ):
        drawn = np.array([starts[k], x[k]]) if backend.width <= MOST_RECORDED else None
        history = History(values[k], counts[k, 0], counts[k, 1], drawn)
        outcome = is_proven, CONVERGED.message, 1, passes, is_proven, history
        results.append(Result(x[k], value, gap, *outcome, name, [], CONVERGED.status))
    return results


@np.errstate(all="ignore")
def rank_and_singular_values(training: Training) -> tuple[int, Vector]:
    """Of dense X, centred and weighted as in the fit. The smaller Gram matrix gives them."""
    backend: Any = training.backend
    n, p, first = backend.n_rows, backend.n_columns, int(backend.intercept)
    by_rows, ridge = n <= p and backend.has_rows, training.ridge
    ridge = ridge or Ridge(training.spec, backend.least_squares(), np.ones(p), by_rows)
    system = ridge.whole.system
    band = kernels.Band(system.singular_matrix(), backend.threads).lower_diagonals()
    squares = eigvals_banded(band, lower=True)[::-1].clip(0)[: min(n, p)]
    if system.factor(-STRONG * system.lengths**2).least_pivot > 0:
        rank = np.count_nonzero(backend.row_weights) - first if ridge.by_rows else p
    elif ridge.by_rows:
        rank = np.count_nonzero(squares > kernels.gram_error * system.lengths.max() ** 2)
    else:
        zero = np.zeros(backend.width)
        rank = p - Inverse(ridge.backend.least_squares(), zero, zero, None, ridge.shift).nullity
    return int(rank), np.sqrt(squares * (np.arange(len(squares)) < rank))

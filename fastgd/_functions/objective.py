"""The objective of a linear model, as a `Function`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._backends.cpu import Sums
from .._config import thread_count
from .._dask import is_dask
from .._data import Data, as_data
from .._kernels import kernels
from .._losses.base import LOSSES
from .._problem.base import MOST_HESSIAN_ROWS
from .._problem.linear import LinearProblem
from .._types import Matrix, Vector
from .function import Formula


def penalty_factors(data: Data, penalty_factor: Any) -> Vector:
    if penalty_factor is None:
        return np.ones(data.n_columns)
    factors = data.per_column("penalty_factor", penalty_factor, 1.0)
    if _checks.finite("penalty_factor", factors, "column").min() < 0:
        column = data.label(int(factors.argmin()))
        raise ValueError(f"penalty_factor is negative for column {column}.")
    return factors


def per_coefficient(sums: Sums, per_column: Vector, for_intercept: float) -> Vector:
    """One value a column, laid out as x is."""
    values = np.full((sums.outputs, sums.width), for_intercept)
    values[:, int(sums.intercept) :] = per_column
    return values.ravel()


def penalty(
    sums: Sums, alpha: float, l1_ratio: float, factors: Vector
) -> tuple[Vector, Vector | None]:
    """The weights of the L2 and the L1 term on each entry of x."""
    alpha, l1_ratio = _checks.number("alpha", alpha), _checks.number("l1_ratio", l1_ratio, 0, 1)
    strength = per_coefficient(sums, alpha * factors, 0.0)
    return (1 - l1_ratio) * strength, l1_ratio * strength if l1_ratio and strength.any() else None


class Objective(Formula):
    """The penalised loss of a linear model.

    ``F(w, b) = Σᵢ sᵢ·loss(yᵢ, xᵢ·w + b + oᵢ) + alpha·Σⱼ pⱼ·(l1_ratio·|wⱼ| + (1 − l1_ratio)/2·wⱼ²)``

    Its argument is ``[b, w₁, …, w_d]``, or `w` alone without an intercept. The multinomial loss
    takes one such block a class, end to end. X is not copied.

    Parameters
    ----------
    X : array_like, sparse matrix, table or Dask collection of shape (n_rows, n_columns)
    y : array_like of shape (n_rows,)
        In [0, 1] for the logistic loss; class numbers from 0 for the multinomial loss.
    loss : {"logistic", "multinomial", "squared", "absolute"}
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        0 for L2, 1 for L1, between them for the elastic net.
    penalty_factor : float, array_like or dict, optional
        `p`, for each column.
    fit_intercept : bool
    sample_weight, offset : array_like of shape (n_rows,), optional
        `s` and `o`. A multinomial offset has a column for each class.
    n_jobs : int, optional
        Threads. By default, as many as the process may use.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.Objective([[0.0], [1.0]], [0, 1])
    >>> f.gradient([0, 0]).tolist()
    [0.0, -0.5]
    """

    _curvature = "convex"

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: str = "logistic",
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        kind = LOSSES[_checks.choice("loss", loss, LOSSES)]
        penalised, threads = _checks.number("alpha", alpha) > 0, thread_count(n_jobs)
        intercept = _checks.flag("fit_intercept", fit_intercept)
        self._sums: Sums
        if is_dask(X):
            from .._backends.dask.numeric import Part, numeric_sums

            whole = Part(X, y, sample_weight, offset)
            self._sums = numeric_sums(whole, kind, intercept, penalised, penalty_factor, threads)
        else:
            data = as_data(X, penalised, penalty_factor)
            targets = _checks.one_per_row("y", _checks.finite("y", y), data.n_rows)
            outputs = kind.count_outputs(targets)
            weights = _checks.sample_weights(sample_weight, data.n_rows)
            offsets = _checks.offsets(offset, data.n_rows, outputs)
            self._sums = Sums(data, kind, targets, weights, offsets, intercept, outputs, threads)
        self._n_jobs = n_jobs
        factors = penalty_factors(self._sums.data, penalty_factor)
        self._l2, self._l1 = penalty(self._sums, alpha, l1_ratio, factors)
        self._size, self._differentiable = len(self._l2), kind.smooth
        if not np.isfinite(self._sums.value_gradient(np.zeros(self._size))[1]).all():
            self._sums.data.check_values()

    def __repr__(self) -> str:
        return f"<Objective of {self._size} variables, {self._sums.loss.name} loss>"

    def _is_strict(self) -> bool:
        """Whether every direction meets the L2 term or the loss's own curvature."""
        sums, free = self._sums, np.flatnonzero(self._l2 == 0)
        if len(free) == 0:
            return True
        if sums.coupled or not sums.loss.smooth:  # adding the same to all classes is flat
            return False
        if sums.intercept and len(free) == 1:
            return True
        if len(free) > min(sums.n_rows, MOST_HESSIAN_ROWS):
            return False
        part = sums.take_columns(free[1:] - 1 if sums.intercept else free)
        part = part.recentred()[0] if sums.intercept else part
        factor = kernels.Cholesky(len(free), sums.threads)
        factor.factor(part.squares(sums.weights).hessian(np.zeros(len(free))), kernels.weak_pivot)
        return factor.least_pivot > 0

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        return self._problem(len(x), None, False).smooth(x)

    def _hessian(self, x: Vector) -> Matrix:
        return self._problem(len(x), None, False).hessian(x)

    def _problem(self, size: int, bounds: Any, recentre: bool) -> LinearProblem:
        sums = replace(self._sums, threads=thread_count(self._n_jobs), tally=kernels.Tally())
        problem = LinearProblem(sums, self._l2, self._l1, *_checks.box(bounds, size))
        return problem.recentred() if recentre else problem

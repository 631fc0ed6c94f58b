"""The objective of a linear model, as a `Function`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks
from ..._backends import load
from ..._backends.request import Request
from ..._backends.targets import Numbers
from ..._config import thread_count
from ..._data.bounds import as_box
from ..._data.per_row import paired
from ..._kernels import kernels
from ..._losses import make_loss
from ..._penalties import make_penalty
from ..._problem.base import MOST_HESSIAN_ROWS
from ..._problem.linear import LinearProblem
from ..._problem.prepare import penalty_weights
from ..._types import Matrix, Vector
from .function import Formula
from .rules import NOT_NEGATIVE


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
    loss : str
        The name of a loss in the manual's table of losses, such as "logistic" or "squared".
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
    **loss_parameters
        Those that the loss has, as that table lists them.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.Objective([[0.0], [1.0]], [0, 1])
    >>> f.gradient([0, 0]).tolist()
    [0.0, -0.5]
    """

    _curvature, _span = "convex", NOT_NEGATIVE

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
        **loss_parameters: Any,
    ) -> None:
        targets = Numbers(make_loss(loss, **loss_parameters), warns=False)
        alpha, l1_ratio = _checks.number("alpha", alpha), _checks.number("l1_ratio", l1_ratio, 0, 1)
        intercept = _checks.flag("fit_intercept", fit_intercept)
        request = Request(targets, intercept, alpha > 0, penalty_factor, thread_count(n_jobs))
        self._sums = backend = load(paired(X, y, sample_weight, offset), request)[0]
        self._l2, self._l1 = penalty_weights(backend, alpha, l1_ratio, penalty_factor)
        self._size, self._n_jobs = len(self._l2), n_jobs
        self._differentiable = not backend.loss.slopes
        if not np.isfinite(backend.value_gradient(np.zeros(self._size))[1]).all():
            backend.check_values()

    def __repr__(self) -> str:
        return f"<Objective of {self._size} variables, {self._sums.loss.name} loss>"

    def _is_strict(self) -> bool:
        """Whether every direction meets the L2 term or the loss's own curvature."""
        backend, free = self._sums, np.flatnonzero(self._l2 == 0)
        if len(free) == 0:
            return True
        if backend.is_coupled or not self._differentiable:  # adding the same to all classes is flat
            return False
        if backend.intercept and len(free) == 1:
            return True
        if len(free) > min(backend.n_rows, MOST_HESSIAN_ROWS):
            return False
        columns = free[1:] - 1 if backend.intercept else free
        part = self._problem(len(self._l2), None, True).backend.take_columns(columns)
        factor = kernels.Cholesky(len(free), backend.threads)
        factor.factor(part.least_squares().hessian(np.zeros(len(free))), kernels.weak_pivot)
        return factor.least_pivot > 0

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        return self._problem(len(x), None, False).smooth(x)

    def _hessian(self, x: Vector) -> Matrix:
        return self._problem(len(x), None, False).hessian(x)

    def _problem(self, size: int, bounds: Any, recentre: bool, factor: float = 1) -> LinearProblem:
        backend = replace(self._sums, threads=thread_count(self._n_jobs), tally=kernels.Tally())  # type: ignore[type-var]
        penalty = make_penalty(self._l2, self._l1, *as_box(bounds, size))
        if factor != 1:
            backend, penalty = backend.reweighted(factor), penalty.scaled(factor)
        problem = LinearProblem(backend, penalty)
        return problem.recentred() if recentre else problem

"""Least squares and least absolute error."""

from typing import Any, Self

from .. import _checks
from .._data.per_row import paired
from .incremental import fit_batch
from .regressor import Regressor


class LinearRegression(Regressor):
    """Least squares or least absolute error, with no, L2, L1 or mixed penalty.

    The loss is summed, not averaged: ``alpha`` is that of scikit-learn's `Ridge`, and the number
    of rows times that of its `Lasso` and `ElasticNet`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    loss : {"squared", "absolute"}
        ``(y − z)² / 2``, which fits the mean, or ``|y − z|``, which fits the median.
    l1_ratio, penalty_factor, bounds, fit_intercept, solver, tol, max_iter
        As in `LogisticRegression`.
    warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
    intercept_ : float
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> import fastgd as fg
    >>> model = fg.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(6)
    array([21.])
    """

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        loss: str = "squared",
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Take one epoch of stochastic steps on a batch, as `LogisticRegression.partial_fit`."""
        fit_batch(self, paired(X, y, sample_weight, offset))
        self.n_iter_ = 1
        return self

    def _strength(self) -> tuple[float, float]:
        return _checks.number("alpha", self.alpha), _checks.number("l1_ratio", self.l1_ratio, 0, 1)

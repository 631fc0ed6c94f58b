"""Least squares, quantile regression and Huber regression."""

from typing import Any

from .incremental import IncrementalRegressor
from .regressor import ResidualRegressor


class LinearRegression(ResidualRegressor, IncrementalRegressor):
    """Least squares, quantile or Huber regression, with no, L2, L1 or mixed penalty.

    The loss is summed, not averaged: ``alpha`` is that of scikit-learn's `Ridge`, and the number
    of rows times that of its `Lasso` and `ElasticNet`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    loss : {"squared", "absolute", "quantile", "huber"}
        The first three fit the mean, the median and a quantile. Huber's loss is squared for small
        residuals and straight for large ones, so outliers in y move it little.
    quantile : float
        For ``loss="quantile"``, strictly between 0 and 1.
    delta : float
        For ``loss="huber"``, the residual at which the loss turns straight, in y's units.
    l1_ratio, penalty_factor, bounds, standardize, penalty_groups, fit_intercept, solver, tol
        As in `LogisticRegression`.
    max_iter, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
    intercept_ : float
    n_iter_ : int
    result_ : Result
        With several targets, each of these has one more axis, or is a list.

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
        quantile: float = 0.5,
        delta: float = 1.35,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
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
        self.quantile = quantile
        self.delta = delta
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

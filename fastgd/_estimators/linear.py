"""Least squares, quantile regression and Huber regression."""

from dataclasses import dataclass

from .incremental import IncrementalRegressor
from .regressor import ResidualRegressor


@dataclass(eq=False, repr=False)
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
    delta : float, optional
        For ``loss="huber"``, the residual at which the loss turns straight, in y's units. By
        default it is 1.345 robust standard deviations of the residuals, and is shown as `delta_`.
    l1_ratio, penalty_factor, bounds, standardize, penalty_groups, fit_intercept, solver, tol
        As in `LogisticRegression`.
    missing, max_iter, warm_start, half_life, random_state, n_jobs, verbose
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

    alpha: float = 0.0

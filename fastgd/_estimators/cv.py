"""The estimators that choose their own penalty."""

from dataclasses import dataclass
from typing import Any

from .classifier import LogisticClassifier
from .regressor import ResidualRegressor
from .selection import CrossValidated


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(CrossValidated, LogisticClassifier):
    """Logistic regression whose penalty is chosen by cross-validation.

    Parameters
    ----------
    alphas : int or array_like
        The strengths to try, or how many to spread over the range in which the model changes.
        That grid has so many for each of `l1_ratios`, and goes on while the metric improves.
    l1_ratios : array_like
        The mixes to try, each with every alpha.
    cv : int, splitter or iterable
        As in scikit-learn. A number gives stratified folds, unshuffled.
    scoring : str or callable
        A scikit-learn scorer or its name. Higher is better.
    select : {"best", "one_se"}
        The best mean metric, or the largest alpha within one standard error of it. Equal ones
        are ranked by the held-out loss.
    penalty_factor, bounds, standardize, penalty_groups, fit_intercept, class_weight, costs
        As in `LogisticRegression`.
    multi_class, solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen penalty. The other attributes of `LogisticRegression` describe its fit to all
        rows.
    alphas_ : ndarray of shape (n_alphas,)
    scores_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas)

    Examples
    --------
    >>> import fastgd as fg
    >>> from sklearn.datasets import load_iris
    >>> fg.LogisticRegressionCV().fit(*load_iris(return_X_y=True)).scores_.shape
    (5, 1, 20)
    """

    scoring: Any = "neg_log_loss"


@dataclass(eq=False, repr=False)
class LinearRegressionCV(CrossValidated, ResidualRegressor):
    """Linear regression whose penalty is chosen by cross-validation.

    Parameters
    ----------
    alphas, l1_ratios, cv, select
        As in `LogisticRegressionCV`.
    scoring : str or callable, optional
        A scikit-learn scorer or its name. By default, minus the mean squared error, or minus the
        mean of any other `loss`.
    loss, quantile, delta, penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LinearRegression`.
    missing, solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LinearRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, scores_
        As in `LogisticRegressionCV`. The attributes of `LinearRegression` describe the fit to all
        rows.
    """

    def _scoring(self) -> Any:
        own = "neg_mean_squared_error" if self.loss == "squared" else "neg_mean_loss"
        return own if self.scoring is None else self.scoring

"""The estimators that choose their own penalty."""

from typing import Any

from .probabilities import LogisticClassifier
from .regressor import ResidualRegressor
from .selection import CrossValidated


class LogisticRegressionCV(CrossValidated, LogisticClassifier):
    """Logistic regression whose penalty is chosen by cross-validation.

    Parameters
    ----------
    alphas : int or array_like
        The strengths to try, or how many to spread over the range in which the model changes.
        That grid has so many for each of `l1_ratios`, and goes on while the score improves.
    l1_ratios : array_like
        The mixes to try, each with every alpha.
    cv : int, splitter or iterable
        As in scikit-learn. A number gives stratified folds, unshuffled.
    scoring : str or callable
        A scikit-learn scorer or its name. Higher is better.
    select : {"best", "one_se"}
        The best mean score, or the largest alpha within one standard error of it. Equal scores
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

    def __init__(
        self,
        alphas: Any = 20,
        *,
        l1_ratios: Any = (0.0,),
        cv: Any = 5,
        scoring: Any = "neg_log_loss",
        select: str = "best",
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        costs: Any = None,
        multi_class: str = "multinomial",
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.select = select
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.costs = costs
        self.multi_class = multi_class
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose


class LinearRegressionCV(CrossValidated, ResidualRegressor):
    """Linear regression whose penalty is chosen by cross-validation.

    Parameters
    ----------
    alphas, l1_ratios, cv, scoring, select
        As in `LogisticRegressionCV`.
    loss, quantile, delta, penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LinearRegression`.
    solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LinearRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, scores_
        As in `LogisticRegressionCV`. The attributes of `LinearRegression` describe the fit to all
        rows.
    """

    def __init__(
        self,
        alphas: Any = 20,
        *,
        loss: str = "squared",
        quantile: float = 0.5,
        delta: float = 1.35,
        l1_ratios: Any = (0.0,),
        cv: Any = 5,
        scoring: Any = "neg_mean_squared_error",
        select: str = "best",
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        penalty_groups: Any = None,
        fit_intercept: bool = True,
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alphas = alphas
        self.loss = loss
        self.quantile = quantile
        self.delta = delta
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.select = select
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.penalty_groups = penalty_groups
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

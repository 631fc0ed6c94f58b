"""Generalised linear models."""

from typing import Any, Self

from .._data.per_row import exposed
from .families import Generalised
from .incremental import fit_batch
from .selection import CrossValidated


class GLM(Generalised):
    """A generalised linear model, for counts, costs, rates and proportions.

    It minimises the weighted sum of half the unit deviances, plus the penalty of
    `LogisticRegression`.

    Parameters
    ----------
    family : {"poisson", "gamma", "tweedie", "negative_binomial", "gaussian", "binomial"}
    alpha : float
        The strength of the penalty.
    link : str, optional
        "logit" (the default), "probit" or "cloglog" for the binomial family. The Gaussian one has
        "identity", and the others "log".
    power : float, optional
        For "tweedie", from 1 to 2, and 1.5 by default. The variance is a multiple of ``μ**power``.
    theta : float, optional
        For "negative_binomial", whose variance is ``μ + μ²/theta``. By default it is estimated by
        maximum likelihood.
    l1_ratio, penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LogisticRegression`.
    solver, tol, max_iter, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    coef_, intercept_, n_iter_, result_
        As in `LinearRegression`.
    theta_ : float
        For "negative_binomial".

    Examples
    --------
    >>> import fastgd as fg
    >>> model = fg.GLM("poisson").fit([[0], [0], [1]], [1, 3, 30], exposure=[1, 1, 5])
    >>> model.predict([[0], [1]], exposure=1).round(6)
    array([2., 6.])
    """

    def __init__(
        self,
        family: str = "poisson",
        alpha: float = 0.0,
        *,
        link: str | None = None,
        power: float | None = None,
        theta: float | None = None,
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
        self.family = family
        self.alpha = alpha
        self.link = link
        self.power = power
        self.theta = theta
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the model. X is neither copied nor changed.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `LinearRegression.fit`. For the binomial family, y lies in [0, 1].
        exposure : array_like of shape (n_rows,), optional
            Positive amounts, such as years insured. Their logarithm is added to the offset.

        Returns
        -------
        self
        """
        return self._fit_inputs(exposed(X, y, sample_weight, offset, exposure))

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Take one epoch of stochastic steps on a batch, as `LogisticRegression.partial_fit`.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.
        exposure : array_like of shape (n_rows,), optional
            The amount that each mean is in proportion to.

        Returns
        -------
        self
        """
        fit_batch(self, exposed(X, y, sample_weight, offset, exposure))
        self.n_iter_ = 1
        return self


class GLMCV(CrossValidated, Generalised):
    """A generalised linear model whose penalty is chosen by cross-validation.

    Parameters
    ----------
    family, link, power, theta
        As in `GLM`. An estimated theta is fitted for each fold and penalty, and the scores use
        that of the model with no columns.
    alphas, l1_ratios, cv, select
        As in `LogisticRegressionCV`.
    scoring : str or callable
        By default, minus the mean deviance. Otherwise a scikit-learn scorer or its name.
    penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LogisticRegression`.
    solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, scores_
        As in `LogisticRegressionCV`. The attributes of `GLM` describe the fit to all rows.
    """

    def __init__(
        self,
        family: str = "poisson",
        alphas: Any = 20,
        *,
        link: str | None = None,
        power: float | None = None,
        theta: float | None = None,
        l1_ratios: Any = (0.0,),
        cv: Any = 5,
        scoring: Any = "neg_mean_deviance",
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
        self.family = family
        self.alphas = alphas
        self.link = link
        self.power = power
        self.theta = theta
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None,
        exposure: Any = None,
    ) -> Self:  # fmt: skip
        """As `LinearRegressionCV.fit`, with the `exposure` of `GLM.fit`.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.
        groups : array_like of shape (n_rows,), optional
            For the splitter of the folds.
        exposure : array_like of shape (n_rows,), optional
            The amount that each mean is in proportion to.

        Returns
        -------
        self
        """
        return self._fit_folds(
            exposed(X, y, sample_weight, offset, exposure, groups=groups), groups
        )

"""Generalised linear models."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from .. import _checks
from .._data.per_row import paired
from .._fitting.estimated import Theta
from .._inference.summary import Summary
from .._losses import Loss, make_loss
from .._model import Model
from .incremental import Incremental
from .regressor import Regressor
from .scoring import of_deviance
from .selection import CrossValidated

# Each family's loss under each of its links. The first link is the default.
FAMILIES = {
    "gaussian": {"identity": "squared"},
    "binomial": {"logit": "logistic", "probit": "probit", "cloglog": "cloglog"},
    "poisson": {"log": "poisson"},
    "gamma": {"log": "gamma"},
    "tweedie": {"log": "tweedie"},
    "negative_binomial": {"log": "negative_binomial"},
}


@dataclass(eq=False, repr=False)
class Generalised(Regressor):
    family: str = "poisson"
    _: KW_ONLY
    link: str | None = None
    power: float | None = None
    theta: float | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        # Every family takes several targets, but scikit-learn's check would pass negative ones.
        tags.target_tags.multi_output = self.family == "gaussian"
        return tags

    def predict(self, X: Any, offset: Any = None, exposure: Any = None) -> np.ndarray:
        """The mean of y. For a rate, pass ``exposure=1``.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.
        exposure : array_like of shape (n_rows,), optional
            The amount that each mean is in proportion to.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._predict("predict", X, offset, exposure)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> float:
        """The share of the deviance that the model explains, beside the best constant score.

        With several targets it is the mean of their shares.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.
        exposure : array_like of shape (n_rows,), optional
            The amount that each mean is in proportion to.

        Returns
        -------
        float
        """
        return of_deviance(self, X, y, sample_weight, offset, exposure)

    def summary(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None,
        **options: Any,
    ) -> Summary:  # fmt: skip
        """As `LogisticRegression.summary`, with the `exposure` that `fit` was given.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.
        exposure : array_like of shape (n_rows,), optional
            The amount that each mean is in proportion to.
        **options
            Those of `LogisticRegression.summary`.

        Returns
        -------
        Summary
        """
        return super().summary(X, y, sample_weight, offset, exposure=exposure, **options)

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import TweedieRegressor

        if self.family == "binomial" or np.ndim(vars(self).get("coef_", 0)) > 1:
            return super()._sklearn_template()
        power = getattr(self._loss(), "power", self.family != "gaussian")
        return TweedieRegressor(power=float(power), fit_intercept=self.fit_intercept)

    def _task(self) -> dict[str, Any]:
        is_estimated = self.family == "negative_binomial" and self.theta is None
        return super()._task() | {"estimated": Theta() if is_estimated else None}

    def _loss(self) -> Loss:
        links = FAMILIES[_checks.choice("family", self.family, FAMILIES)]
        link = next(iter(links)) if self.link is None else self.link
        name = links[_checks.choice(f"The link of family={self.family!r}", link, links)]
        given = {"power": self.power, "theta": self.theta}
        for parameter, owner in ("power", "tweedie"), ("theta", "negative_binomial"):
            if given[parameter] is not None and name != owner:
                raise ValueError(f"{parameter} belongs to family={owner!r}, not {self.family!r}.")
        return make_loss(name, **{key: value for key, value in given.items() if value is not None})

    def _show(self, model: Model, n_iter: Any, **more: Any) -> None:
        if self.theta is not None:
            theta = np.full(np.shape(model.intercept), float(self.theta))[()]
            model = replace(model, estimated=model.estimated | {"theta": theta})
        super()._show(model, n_iter, **more)


@dataclass(eq=False, repr=False)
class GLM(Generalised, Incremental):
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
    missing, solver, tol, max_iter, warm_start, half_life, random_state, n_jobs, verbose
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

    alpha: float = 0.0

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
        return self._fit(paired(X, y, sample_weight, offset, exposure))

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Learn from one more batch of rows, as `LogisticRegression.partial_fit` does.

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
        return self._fit_batch(X, y, sample_weight, offset, exposure)


@dataclass(eq=False, repr=False)
class GLMCV(CrossValidated, Generalised):
    """A generalised linear model whose penalty is chosen by cross-validation.

    Parameters
    ----------
    family, link, power, theta
        As in `GLM`. An estimated theta is fitted for each fold and penalty, and the metric uses
        that of the model with no columns.
    alphas, l1_ratios, cv, select
        As in `LogisticRegressionCV`.
    scoring : str or callable
        By default, minus the mean deviance. Otherwise a scikit-learn scorer or its name.
    penalty_factor, bounds, standardize, penalty_groups, fit_intercept
        As in `LogisticRegression`.
    missing, solver, tol, max_iter, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, scores_
        As in `LogisticRegressionCV`. The attributes of `GLM` describe the fit to all rows.
    """

    _: KW_ONLY
    scoring: Any = "neg_mean_deviance"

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
        return self._fit(paired(X, y, sample_weight, offset, exposure, groups=groups), groups)

"""What the two generalised linear models share: families, links, exposure and theta."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend, Request
from .._config import thread_count
from .._data.per_row import Inputs, exposed
from .._inference.estimates import least_loss, null_loss
from .._inference.summary import Summary
from .._losses import Loss, make_loss
from .._problem.linear import LinearProblem
from .._solvers.base import gave_up
from .._solvers.driver import Run
from .._solvers.results import Result, Status
from .._tensors import as_numpy
from .._types import Matrix
from .._warnings import warn
from .base import Strength, prediction
from .regressor import Regressor
from .theta import best_theta, theta_of, with_theta
from .verdict import review

# Each family's loss under each of its links. The first link is the default.
FAMILIES = {
    "gaussian": {"identity": "squared"},
    "binomial": {"logit": "logistic", "probit": "probit", "cloglog": "cloglog"},
    "poisson": {"log": "poisson"},
    "gamma": {"log": "gamma"},
    "tweedie": {"log": "tweedie"},
    "negative_binomial": {"log": "negative_binomial"},
}
MOST_ROUNDS, SETTLED = 100, 1e-7  # of fitting theta and the weights in turn; a share of theta
UNSETTLED = gave_up(Status.UNPROVEN, "theta has not settled. Give it a value")


class Generalised(Regressor):
    family: str
    link: str | None
    power: float | None
    theta: float | None
    theta_: Any
    __metadata_request__score: ClassVar = {"exposure": False}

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
        return self._means(X, exposed(X, None, None, offset, exposure).offset)

    @prediction
    def _means(self, X: Any, offset: Any = None) -> np.ndarray:
        scores = as_numpy(self._linear_scores(X, offset))
        return self._loss().mean(scores[:, 0] if scores.shape[1] == 1 else scores)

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
        inputs = exposed(X, y, sample_weight, offset, exposure)
        self._warn_of_missing_offset(inputs.offset)
        # The scores serve as the columns of X, and a weight of 1 picks out each target's own.
        scores = self._linear_scores(X, 0)
        request = Request(self._target_reader(), True, False, None, thread_count(self.n_jobs))
        backend, shares = backend_for(scores).load(inputs._replace(X=scores), request)[0], []
        if backend.outputs != backend.n_columns:
            raise ValueError(f"y has {backend.outputs} columns, but the model {backend.n_columns}.")
        for k, part in enumerate(self._parts(backend)):
            part = part if self._has_fixed_loss() else with_theta(part, np.ravel(self.theta_)[k])
            least = least_loss(part)
            left, whole = part.values(np.eye(part.width)[k + 1])[0] - least, null_loss(part) - least
            shares.append(1 - left / whole if whole > 0 else float(left <= 0))
        return float(np.mean(shares))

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
        inputs = exposed(X, y, sample_weight, offset, exposure)
        return super().summary(*inputs, **options)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn `TweedieRegressor` that predicts the same. Not for "binomial".

        Returns
        -------
        sklearn.base.BaseEstimator
        """
        from .export import regressor

        return regressor(self, self._sklearn_template().fit([[0], [1]], [1, 1]))

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import TweedieRegressor

        if self.family == "binomial" or self._n_targets > 1:
            return super()._sklearn_template()
        power = getattr(self._loss(), "power", self.family != "gaussian")
        return TweedieRegressor(power=float(power), fit_intercept=self.fit_intercept)

    def _loss(self) -> Loss:
        links = FAMILIES[_checks.choice("family", self.family, FAMILIES)]
        link = next(iter(links)) if self.link is None else self.link
        name = links[_checks.choice(f"The link of family={self.family!r}", link, links)]
        given = {"power": self.power, "theta": self.theta}
        for parameter, owner in ("power", "tweedie"), ("theta", "negative_binomial"):
            if given[parameter] is not None and name != owner:
                raise ValueError(f"{parameter} belongs to family={owner!r}, not {self.family!r}.")
        return make_loss(name, **{key: value for key, value in given.items() if value is not None})

    def _has_fixed_loss(self) -> bool:
        return self.family != "negative_binomial" or self.theta is not None

    def _load(
        self, inputs: Inputs, penalised: bool, baselines: list[int] | None = None, **of_targets: Any
    ) -> Backend:
        backend = super()._load(inputs, penalised, baselines, **of_targets)
        if self._has_fixed_loss() or self._n_targets > 1:
            return backend
        if baselines is not None:  # the data of the fit, again
            return with_theta(backend, self.theta_)
        return with_theta(backend, best_theta(backend, self._problem(backend, 0, 0).null_start()))

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        self._thetas: list[float] = []
        super()._fit(backend, strength, start)
        thetas = self.__dict__.pop("_thetas")
        self.__dict__.pop("theta_", None)
        if self.family == "negative_binomial":
            thetas = thetas if self.theta is None else [float(self.theta)] * self._n_targets
            self.theta_ = np.array(thetas) if self._n_targets > 1 else thetas[0]

    def _solve(self, problem: LinearProblem, start: np.ndarray | None) -> tuple[LinearProblem, Run]:
        """theta and the weights are nearly independent, so a few rounds settle both."""
        for _ in range(MOST_ROUNDS):
            solved, run = super()._solve(problem, start)
            if self._has_fixed_loss() or run.ending.status is Status.STOPPED:
                return solved, run
            theta = best_theta(solved.backend, run.x)
            if math.isclose(theta, theta_of(solved.backend), rel_tol=max(SETTLED, self.tol)):
                return solved, run
            problem = LinearProblem(with_theta(problem.backend, theta), problem.penalty)
            start = run.result.x
        return solved, run.ended(UNSETTLED) if run.result.converged else run

    def _run(self, problem: LinearProblem, start: np.ndarray | None) -> Callable[[], Result]:
        solved, run = self._solve(problem, start)

        def reviewed() -> Result:
            self._thetas.append(theta_of(solved.backend))
            if self._thetas[-1] == math.inf and not self._has_fixed_loss():
                warn(
                    "y varies no more than a Poisson count does, so theta_ is infinite, and the "
                    "fit is that of family='poisson'."
                )
            return review(solved, run)

        return reviewed

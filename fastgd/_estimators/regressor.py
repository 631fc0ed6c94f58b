"""What the estimators share that predict a number."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend
from .._backends.targets import Numbers
from .._data.per_row import paired
from .._losses import Loss, Squared, make_loss
from .._types import Matrix
from .base import LinearModel, prediction

LOSSES = {"squared": [], "absolute": [], "quantile": ["quantile"], "huber": ["delta"]}  # parameters


class Regressor(RegressorMixin, LinearModel):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @prediction
    def _linear_scores(self, X: Any, offset: Any = None) -> Matrix:
        return self._predict(*self._input(X, offset, self._n_targets), Squared())

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _target_reader(self) -> Numbers:
        return Numbers(self._loss(), several=True)

    def _unpacked(self, x: np.ndarray, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = super()._unpacked(x, backend)
        return (coef, intercept) if self._n_targets > 1 else (coef[..., 0, :], intercept.T[0])


class ResidualRegressor(Regressor):
    """Its loss is a function of the residual."""

    loss: str
    _has_infinite_df = True

    @prediction
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """``X·w + b + offset``.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        scores = self._predict(*self._input(X, offset, self._n_targets), Squared())
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R²: 1 less the squared error, over that of predicting the mean.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        float
        """
        return backend_for(X).score(r2_score, self, paired(X, y, sample_weight, offset))

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn `LinearRegression` that predicts the same.

        Returns
        -------
        sklearn.base.BaseEstimator
        """
        from .export import regressor

        return regressor(self, self._sklearn_template())

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression(fit_intercept=self.fit_intercept)

    def _loss(self) -> Loss:
        parameters = LOSSES[_checks.choice("loss", self.loss, LOSSES)]
        return make_loss(self.loss, **{name: getattr(self, name) for name in parameters})

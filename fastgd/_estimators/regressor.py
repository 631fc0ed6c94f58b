"""What the estimators share that predict a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .. import _checks
from .._fitting.estimated import Delta
from .._fitting.training import Training
from .._losses import Loss, make_loss
from .._model.links import Mean
from . import scoring
from .base import LinearModel

LOSSES = ("squared", "absolute", "quantile", "huber")


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, LinearModel):
    fit_intercept: bool = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _task(self) -> dict[str, Any]:
        return {"task": Training, "loss": self._loss()}

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _unfitted_link(self) -> Any:
        return Mean(self._loss())


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualRegressor(Regressor):
    """Its loss is a function of the residual."""

    loss: str = "squared"
    quantile: float = 0.5
    delta: float | None = None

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
        return self._predict("predict", X, offset)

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
        return scoring.of_predictions(self, X, y, sample_weight, offset)

    def _task(self) -> dict[str, Any]:
        is_estimated = self.loss == "huber" and self.delta is None
        return super()._task() | {"estimated": Delta() if is_estimated else None}

    def _loss(self) -> Loss:
        name, given = _checks.choice("loss", self.loss, LOSSES), {}
        for parameter, owner, default in ("quantile", "quantile", 0.5), ("delta", "huber", None):
            if (value := getattr(self, parameter)) != default:
                if name != owner:
                    raise ValueError(f"{parameter}={value!r} needs loss={owner!r}, not {name!r}.")
                given[parameter] = value
        return make_loss(name, **given)

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression(fit_intercept=self.fit_intercept)

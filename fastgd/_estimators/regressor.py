"""What the two regression estimators share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .. import _checks
from .._backends import backend_for
from .._backends.targets import Numbers
from .._data.per_row import paired
from .._losses import Squared, make_loss
from .._types import Matrix, Vector
from .base import LinearModel, prediction


class Regressor(RegressorMixin, LinearModel):
    loss: str

    @prediction
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """``X·w + b + offset``."""
        return self._predict(*self._input(X, offset), Squared())[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R²: 1 less the squared error, over that of predicting the mean."""
        return backend_for(X).score(r2_score, self, paired(X, y, sample_weight, offset))

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn `LinearRegression` that predicts the same."""
        from .export import regressor

        return regressor(self)

    def _sklearn_template(self) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression(fit_intercept=self.fit_intercept)

    def _target_reader(self) -> Numbers:
        return Numbers(make_loss(_checks.choice("loss", self.loss, ("squared", "absolute"))))

    def _store(self, coef: Matrix, intercept: Vector) -> None:
        self.coef_, self.intercept_ = coef[0], intercept[0]

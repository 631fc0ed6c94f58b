"""What the two regression estimators share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .. import _checks
from .._backends.cpu import Sums
from .._dask import is_dask
from .._data import Data
from .._data.labels import target_column
from .._losses.base import LOSSES
from .._types import Matrix, Vector
from .base import LinearModel, lazy_on_dask


class Regressor(RegressorMixin, LinearModel):
    loss: str

    @lazy_on_dask
    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """``X·w + b + offset``."""
        return self._predict(*self._input(X, offset), LOSSES["squared"])[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 less the squared error, over that of predicting the mean."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        from .partitioned import Part, score

        return score(self, Part(X, y, sample_weight))

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn `LinearRegression` that predicts the same."""
        from .export import regressor

        return regressor(self)

    def _read_targets(self, data: Data, y: Any, sample_weight: Any, offset: Any) -> Sums:
        loss = LOSSES[_checks.choice("loss", self.loss, ("squared", "absolute"))]
        targets = _checks.finite("y", target_column(y, data.n_rows))
        weights = _checks.sample_weights(sample_weight, data.n_rows)
        return self._sums(data, loss, targets, weights, offset, 1)

    def _store(self, coef: Matrix, intercept: Vector) -> None:
        self.coef_, self.intercept_ = coef[0], intercept[0]

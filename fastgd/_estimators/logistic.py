"""Logistic regression."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .. import _checks
from .._objectives.losses import LOSSES, Loss
from .base import LinearModel
from .labels import encode


class LogisticRegression(ClassifierMixin, LinearModel):
    """Logistic regression."""

    def __init__(
        self,
        alpha: float | None = None,
        *,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        solver: Any = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def _loss(self) -> Loss:
        return LOSSES["logistic" if len(self.classes_) == 2 else "multinomial"]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        data = self._data_to_fit(X, self.alpha != 0)
        self.classes_, codes = encode(y, data.n_rows)
        outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        weights = _checks.sample_weights(sample_weight, data.n_rows)
        sums = self._sums(data, self._loss, codes, weights, offset, outputs)
        alpha = 1.0 if self.alpha is None else self.alpha
        self.result_ = self._solve(self._problem(sums, alpha, self.l1_ratio))
        self.coef_, self.intercept_ = self._split(self.result_.x, outputs)
        self.n_iter_ = np.array([self.result_.n_iter], dtype=np.int32)
        return self

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        scores = self._predict(X, offset, self._loss)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        return self._predict(X, offset, self._loss, probabilities=True)

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        return self.classes_[self.predict_proba(X, offset).argmax(axis=1)]

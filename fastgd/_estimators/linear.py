"""Least squares and least absolute error."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from .. import _checks
from .._objectives.losses import LOSSES
from .base import LinearModel


class LinearRegression(RegressorMixin, LinearModel):
    """Linear regression."""

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        loss: str = "squared",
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
        self.loss = loss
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        data = self._data_to_fit(X, self.alpha != 0)
        loss = LOSSES[_checks.choice("loss", self.loss, ("squared", "absolute"))]
        targets = _checks.one_per_row("y", _checks.finite("y", y), data.n_rows)
        weights = _checks.sample_weights(sample_weight, data.n_rows)
        sums = self._sums(data, loss, targets, weights, offset, 1)
        self.result_ = self._solve(self._problem(sums, self.alpha, self.l1_ratio))
        coef, intercept = self._split(self.result_.x, 1)
        self.coef_, self.intercept_, self.n_iter_ = (
            coef[0],
            float(intercept[0]),
            self.result_.n_iter,
        )
        return self

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        return self._predict(X, offset, LOSSES["squared"])[:, 0]

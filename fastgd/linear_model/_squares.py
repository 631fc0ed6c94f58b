"""Least squares under each penalty, and quantile regression."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._backends.base import Backend
from .._backends.rows import RowsBackend
from .._backends.targets import Numbers
from .._data.per_row import Inputs
from .._estimators.base import Strength
from .._estimators.path import alpha_grid
from .._estimators.regressor import ResidualRegressor
from .._estimators.selection import CrossValidated
from .._problem.inverse import Inverse
from .._selection.trials import Trials
from .._types import Matrix
from ._base import Adapter

MOST_DECOMPOSED = 2000  # columns, for which there are singular values


class _Squares(Adapter, ResidualRegressor):
    loss = "squared"

    def _target_reader(self) -> Numbers:
        return Numbers(self._loss(), warns=False, several=True)


class LinearRegression(_Squares):
    """scikit-learn's `LinearRegression`. Up to 2,000 dense columns give `rank_`, `singular_`."""

    def _fit_inputs(self, inputs: Inputs) -> Self:
        super()._fit_inputs(inputs)
        y = inputs.y if hasattr(inputs.y, "shape") else np.asarray(inputs.y)
        if self._n_targets == 1 and len(y.shape) == 2:
            self.coef_, self.intercept_ = self.coef_[None], np.reshape(self.intercept_, 1)
        return self

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """``X·w + b + offset``."""
        scores = self._linear_scores(X, offset)
        return scores if np.ndim(self.coef_) == 2 else scores[:, 0]

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        super()._fit(backend, strength, start)
        is_dense = isinstance(backend, RowsBackend) and not backend.data.is_sparse
        if is_dense and not self.positive and backend.n_columns <= MOST_DECOMPOSED:
            problem = self._problem(backend.least_squares(), 0, 0).recentred()
            zero, first = np.zeros(backend.width), int(backend.intercept)
            inverse = Inverse(problem.backend, zero, zero, None, problem.shift)
            sums, total = first * inverse.matrix[0, first:], inverse.matrix[0, 0] or 1
            gram = inverse.matrix[first:, first:] - np.outer(sums, sums) / total
            self.rank_ = backend.n_columns - inverse.nullity
            self.singular_ = np.sqrt(np.linalg.eigvalsh(gram)[::-1].clip(0))[: backend.n_rows]


class Ridge(_Squares):
    """scikit-learn's `Ridge`, with one alpha for all targets."""

    def _strength(self) -> Strength:
        self._validate_params()
        if len(alphas := np.unique(self.alpha)) != 1 or alphas[0] < 0:
            raise ValueError(
                f"fastgd cannot honour alpha={self.alpha!r}: it takes one for all targets."
            )
        return float(alphas[0]), 0.0


class ElasticNet(_Squares):
    """scikit-learn's `ElasticNet`."""

    _averages = True
    __metadata_request__fit = {"check_input": "$UNUSED$"}  # noqa: RUF012

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. The input is always checked."""
        return super().fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        self._require_fit()
        return sparse.csr_matrix(self.coef_)

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        super()._fit(backend, strength, start)
        gaps = [result.gap for result in self.result_] if self._n_targets > 1 else self.result_.gap
        self.dual_gap_ = np.divide(gaps, backend.total_weight)


class Lasso(ElasticNet):
    """scikit-learn's `Lasso`."""

    l1_ratio = 1.0


class ElasticNetCV(CrossValidated, _Squares):
    """scikit-learn's `ElasticNetCV`."""

    _averages, scoring = True, "neg_mean_squared_error"
    eps: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _target_reader(self) -> Numbers:
        return Numbers(self._loss())

    def _grid(self, backend: RowsBackend, l1_ratio: float) -> np.ndarray:
        if not isinstance(self.alphas, Integral):
            return np.sort(alpha_grid(self, backend, self.alphas, []))[::-1]
        if l1_ratio == 0:
            raise ValueError("l1_ratio=0 has no automatic grid. Give the alphas.")
        top = alpha_grid(self, backend, 1, [l1_ratio])[0]
        return np.geomspace(top, top * self.eps, self.alphas)

    def _choose(self, search: Callable[..., Trials], backend: RowsBackend) -> None:
        ratios = np.ravel(self.l1_ratio).tolist()
        grids = np.array([self._grid(backend, ratio) for ratio in ratios])
        errors = np.array(
            [-search([r], grid).scores[:, 0].T for r, grid in zip(ratios, grids, strict=True)]
        )
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.l1_ratio_, self.alpha_ = ratios[best[0]], float(grids[best])
        self.mse_path_ = errors.squeeze()
        self.alphas_ = grids if len(ratios) > 1 and isinstance(self.alphas, Integral) else grids[0]

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        super()._fit(backend, strength, start)
        self.dual_gap_ = self.result_.gap / backend.total_weight


class LassoCV(ElasticNetCV):
    """scikit-learn's `LassoCV`."""

    l1_ratio = 1.0


class QuantileRegressor(Adapter, ResidualRegressor):
    """scikit-learn's `QuantileRegressor`."""

    _averages, loss, l1_ratio = True, "quantile", 1.0

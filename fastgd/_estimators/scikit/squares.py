"""Least squares under each penalty, and quantile regression."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._backends.rows import RowsBackend
from ..._backends.targets import shape_of
from ..._fitting.fit import Fit
from ..._fitting.path import alpha_grid
from ..._fitting.ridge import rank_and_singular_values
from ..._fitting.search import Search
from ..._fitting.training import Training
from ..._model import Model
from ..regressor import ResidualRegressor
from ..selection import CrossValidated
from .base import Adapter

MOST_DECOMPOSED = 2000  # rows or columns, whichever are fewer, for which there are singular values


class Squares(Adapter, ResidualRegressor):
    def _task(self) -> dict[str, Any]:
        return super()._task() | {"warns": False}


class LinearRegression(Squares):
    """scikit-learn's `LinearRegression`. Dense X has `rank_` and `singular_`, unless it has over
    2,000 rows and over 2,000 columns.
    """

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        backend, model, y = training.backend, fitted.model, training.inputs.y
        is_dense = isinstance(backend, RowsBackend) and not backend.data.is_sparse
        side = min(backend.n_rows, backend.n_columns) if backend.has_rows else backend.n_columns
        if is_dense and side <= MOST_DECOMPOSED and not self.positive:
            more["rank_"], more["singular_"] = rank_and_singular_values(training)
        if training.n_parts == 1 and len(shape_of(y)) == 2:
            column = {"coef": model.coef[None], "intercept": np.reshape(model.intercept, 1)}
            model = replace(model, link=replace(model.link, is_flat=False), **column)
        return model, fitted.result


class OneAlpha(Adapter):
    def _strength(self) -> tuple[float, float]:
        if len(alphas := np.unique(self.alpha)) != 1 or alphas[0] < 0:
            raise ValueError(
                f"fastgd cannot honour alpha={self.alpha!r}: it takes one for all targets."
            )
        return float(alphas[0]), 0.0


class Ridge(OneAlpha, Squares):
    """scikit-learn's `Ridge`, with one alpha for all targets."""


class _Averaged(Squares):
    _averages = True

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        gaps = [each.gap for each in fitted.result] if training.n_parts > 1 else fitted.result.gap
        more["dual_gap_"] = np.divide(gaps, training.backend.total_weight)
        return fitted.model, fitted.result


class ElasticNet(_Averaged):
    """scikit-learn's `ElasticNet`."""

    __metadata_request__fit = {"check_input": "$UNUSED$"}  # noqa: RUF012

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. The input is always checked."""
        return super().fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return sparse.csr_matrix(self._current().coef)


class Lasso(ElasticNet):
    """scikit-learn's `Lasso`."""

    l1_ratio = 1.0


class ElasticNetCV(CrossValidated, _Averaged):
    """scikit-learn's `ElasticNetCV`."""

    scoring, n_alphas = "neg_mean_squared_error", 100

    @property
    def _alphas(self) -> Any:
        """Before scikit-learn 1.9, their number could be given as `n_alphas`."""
        if self.alphas is None or isinstance(self.alphas, str):
            return 100 if isinstance(self.n_alphas, str) else self.n_alphas
        return self.alphas

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _task(self) -> dict[str, Any]:
        return super()._task() | {"warns": True, "several": False}

    def _grid(self, training: Training, l1_ratio: float) -> np.ndarray:
        if not isinstance(self._alphas, Integral):
            return np.sort(alpha_grid(training, self._alphas, []))[::-1]
        if l1_ratio == 0:
            raise ValueError("l1_ratio=0 has no automatic grid. Give the alphas.")
        top = alpha_grid(training, 1, [l1_ratio])[0]
        return np.geomspace(top, top * self.eps, self._alphas)

    def _choose(self, search: Search) -> dict[str, Any]:
        ratios = np.ravel(self.l1_ratio).tolist()
        grids = np.array([self._grid(search.training, ratio) for ratio in ratios])
        pairs = zip(ratios, grids, strict=True)
        errors = np.array([-search.trials([ratio], grid).scores[:, 0].T for ratio, grid in pairs])
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        alphas = grids if len(ratios) > 1 and isinstance(self._alphas, Integral) else grids[0]
        chosen = {"l1_ratio_": ratios[best[0]], "alpha_": float(grids[best])}
        return chosen | {"mse_path_": errors.squeeze(), "alphas_": alphas}


class LassoCV(ElasticNetCV):
    """scikit-learn's `LassoCV`."""

    l1_ratio = 1.0


class QuantileRegressor(Adapter, ResidualRegressor):
    """scikit-learn's `QuantileRegressor`."""

    _averages, loss, l1_ratio = True, "quantile", 1.0

"""What every estimator shares: from parameters to problems, and from their solutions to scores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._backends.cpu import Sums
from .._config import thread_count
from .._dask import is_dask
from .._data import Data
from .._functions.objective import penalty, penalty_factors, per_coefficient
from .._losses.base import Loss
from .._problem.linear import LinearProblem
from .._solvers.base import Goal, Solver
from .._solvers.driver import solve
from .._solvers.minimize import as_solver, checked_goal
from .._solvers.result import Result
from .._types import Matrix, Vector
from .columns import ColumnsMixin
from .inference import SummaryMixin
from .storage import StorageMixin
from .verdict import review


def lazy_on_dask(method: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """Makes a prediction method return a Dask array for Dask input."""

    @wraps(method)
    def predict(self: LinearModel, X: Any, offset: Any = None) -> Any:
        if type(X) is np.ndarray or not is_dask(X):
            return method(self, X, offset)
        from .partitioned import predict_lazily

        return predict_lazily(self, method.__name__, X, offset)

    return predict


class LinearModel(SummaryMixin, StorageMixin, ColumnsMixin, BaseEstimator):
    """A model is one problem, or one for each of its `_parts`. Their x lie end to end."""

    penalty_factor: Any
    bounds: Any
    fit_intercept: bool
    solver: Any
    tol: float
    max_iter: int | None
    warm_start: bool = False
    random_state: Any
    n_jobs: int | None
    verbose: int
    coef_: Any
    intercept_: Any
    n_iter_: Any
    result_: Any
    _streams: list[dict[str, Any]]  # `partial_fit`'s state, for each part
    _usual_offset: Vector | None = None  # for a fold's model: scorers pass no offset

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. X is neither copied nor changed.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
            The targets. A classifier takes labels of any type, or proportions of successes.
        sample_weight : array_like of shape (n_rows,), optional
            Weights count as repeated rows. With proportions, the numbers of trials.
        offset : array_like of shape (n_rows,) or (n_rows, n_classes), optional
            A known part of each score.

        Returns
        -------
        self
        """
        with self._all_or_nothing() as before:
            sums = self._sums_to_fit(X, y, sample_weight, offset, self._strength()[0] > 0)
            warm = _checks.flag("warm_start", self.warm_start) and "coef_" in before
            self._fit(sums, self._warm_start(before, sums) if warm else None)
            self._rows_fitted = sums.n_rows
            self.__dict__.pop("_streams", None)
        return self

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, as scikit-learn's method of this name does."""
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self, "coef_")
        self.coef_ = self._dense_coef()
        return self

    # What a kind of model says for itself.

    def _strength(self) -> tuple[float, float]:
        """alpha and l1_ratio, checked."""
        raise NotImplementedError

    def _read_targets(self, data: Data, y: Any, sample_weight: Any, offset: Any) -> Sums:
        """The loss to fit. Remembers what it learns of y."""
        raise NotImplementedError

    def _parts(self, sums: Sums) -> Iterable[Sums]:
        return [sums]

    def _count_parts(self) -> int:
        return 1

    def _store(self, coef: Matrix, intercept: Vector) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def _solver(self) -> Solver:
        return as_solver(self.solver)

    # Fitting.

    @contextmanager
    def _all_or_nothing(self) -> Iterator[dict[str, Any]]:
        """A fit that fails leaves the model as it was, never half new."""
        before = dict(vars(self))
        try:
            yield before
        except BaseException:
            self.__dict__ = before
            raise

    def _sums_to_fit(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, penalised: bool
    ) -> Sums:
        _checks.integer("verbose", self.verbose)
        if is_dask(X):
            from .partitioned import Part, sums_to_fit

            return sums_to_fit(self, Part(X, y, sample_weight, offset), penalised)
        return self._read_targets(self._data_to_fit(X, penalised), y, sample_weight, offset)

    def _sums(
        self, data: Data, loss: Loss, y: Vector, weights: Vector | None, offset: Any, outputs: int
    ) -> Sums:
        offset = _checks.offsets(offset, data.n_rows, outputs)
        intercept = _checks.flag("fit_intercept", self.fit_intercept)
        return Sums(data, loss, y, weights, offset, intercept, outputs, thread_count(self.n_jobs))

    def _warm_start(self, before: dict[str, Any], sums: Sums) -> Matrix:
        """The last fit's x, a row for each output."""
        changed = [
            name
            for name in ("classes_", "n_features_in_", "feature_names_in_", "_scheme")
            if name in before and not np.array_equal(before[name], getattr(self, name, ()))
        ]
        x = self._coefficients()
        if changed or x.shape[1] != sums.data.n_columns + 1:
            what = {"classes_": "classes", "_scheme": "multi_class"}.get(
                changed[0] if changed else "", "columns"
            )
            raise ValueError(
                f"warm_start=True, but the {what} changed since the last fit. Set "
                "warm_start=False, or fit a clone of the model."
            )
        return x if sums.intercept else x[:, 1:]

    def _fit(self, sums: Sums, start: Matrix | None = None) -> None:
        self.result_ = self._solve(self._problem(sums, *self._strength()), start)
        self._store_x(self.result_.x, sums)
        self.n_iter_ = self.result_.n_iter

    def _problem(self, sums: Sums, alpha: float, l1_ratio: float) -> LinearProblem:
        l2, l1 = penalty(sums, alpha, l1_ratio, penalty_factors(sums.data, self.penalty_factor))
        problem = LinearProblem(sums, l2, l1, *self._box(sums))
        return problem.recentred() if self._solver()._own_coordinates else problem

    def _box(self, sums: Sums) -> tuple[Vector, Vector] | tuple[None, None]:
        if self.bounds is None:
            return None, None
        if not isinstance(self.bounds, (tuple, list, np.ndarray)) or len(self.bounds) != 2:
            raise ValueError(f"bounds must be a pair (lower, upper); got {self.bounds!r}.")
        sides = [
            sums.data.per_column("bounds", side, default)
            for side, default in zip(self.bounds, (-np.inf, np.inf), strict=True)
        ]
        lower, upper = _checks.box(sides, sums.data.n_columns)
        if lower is None or upper is None:
            return None, None
        return per_coefficient(sums, lower, -np.inf), per_coefficient(sums, upper, np.inf)

    def _goal(self) -> Goal:
        return checked_goal(self.tol, 0.0, self.max_iter, self.random_state)

    def _cold_start(self, problem: LinearProblem) -> Vector:
        return problem.null_start() if self._solver()._own_coordinates else np.zeros(problem.size)

    def _solve(self, problem: LinearProblem, start: np.ndarray | None = None) -> Result:
        x = self._cold_start(problem) if start is None else start.ravel()
        return review(problem, solve(problem, x, self._solver(), self._goal(), None, self.verbose))

    def _store_x(self, x: Vector, sums: Sums) -> None:
        blocks = x.reshape(-1, sums.width)
        if sums.intercept:
            self._store(blocks[:, 1:].copy(), blocks[:, 0].copy())
        else:
            self._store(blocks.copy(), np.zeros(len(blocks)))

    # Predicting.

    def _dense_coef(self) -> np.ndarray:
        coef = self.coef_
        if isinstance(coef, np.ndarray):
            return coef
        return coef.toarray() if sparse.issparse(coef) else np.asarray(coef)

    def _coefficients(self) -> Matrix:
        """[b, w], a row for each output."""
        coef = self._dense_coef()
        x = np.empty((len(coef) if coef.ndim == 2 else 1, coef.shape[-1] + 1))
        x[:, 0], x[:, 1:] = self.intercept_, coef
        return x

    def _predict(
        self, data: Data, offset: Vector | None, loss: Loss, probabilities: bool = False
    ) -> Matrix:
        x = self._coefficients()
        sums = Sums(data, loss, None, None, offset, True, len(x), thread_count(self.n_jobs))
        return sums.predict(x.ravel(), probabilities)

    def _input(self, X: Any, offset: Any, outputs: int = 1) -> tuple[Data, Vector | None]:
        data = X if isinstance(X, Data) else self._data_to_predict(X)
        if offset is None:
            return data, self._usual_offset
        return data, _checks.offsets(offset, data.n_rows, outputs)

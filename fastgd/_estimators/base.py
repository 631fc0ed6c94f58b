"""What every estimator shares: from parameters to problems, and from their solutions to scores."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._backends import backend_for
from .._backends.base import Backend, Request
from .._backends.rows import RowsBackend
from .._backends.targets import TargetReader
from .._config import thread_count
from .._data import Data, per_row
from .._data.labels import ClassList
from .._data.per_row import Inputs, paired
from .._losses import Loss
from .._losses.several import Several
from .._problem.linear import LinearProblem
from .._problem.prepare import PerColumn, warn_of_idle_bounds
from .._solvers.base import Goal, Solver
from .._solvers.driver import Run, solve
from .._solvers.registry import SOLVERS, as_solver, checked_goal
from .._solvers.results import Result
from .._types import Matrix, Vector
from .._warnings import warn
from . import scores
from .callbacks import CallbackMixin
from .columns import ColumnsMixin
from .inference import SummaryMixin
from .parts import fit_parts
from .storage import StorageMixin
from .verdict import review

Strength: TypeAlias = tuple[float, float]  # alpha and l1_ratio, checked


def prediction(method: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """Hands a method with a result for each row to X's back end, which returns an array like X."""

    @wraps(method)
    def predict(self: LinearModel, X: Any, offset: Any = None) -> Any:
        if offset is not None:
            paired(X, offset=offset)
        return backend_for(X).predict(method, self, X, offset)

    return predict


class AllOrNothing:
    """Gives a model's attributes as they were. A fit that fails leaves them so, never half new."""

    def __init__(self, model: Any) -> None:
        self.model, self.before = model, vars(model).copy()

    def __enter__(self) -> dict[str, Any]:
        return self.before

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not None:
            self.model.__dict__ = self.before


class LinearModel(SummaryMixin, StorageMixin, ColumnsMixin, CallbackMixin, BaseEstimator):
    """A model is one problem, or one for each of its `_parts`. Their x lie end to end."""

    penalty_factor: Any
    bounds: Any
    standardize: bool = False
    penalty_groups: Any = None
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
    _needs_offset = False  # the fit had one
    _n_targets = 1  # the columns of y
    # A program may route these to `fit` alone, and is then warned rather than refused.
    __metadata_request__score: ClassVar = {"offset": False}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. X is neither copied nor changed.

        Parameters
        ----------
        X : array_like, sparse matrix, table or tensor of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
            The targets. A classifier takes labels of any type, or proportions of successes. A
            matrix fits a model to each of its columns, which for a classifier hold 0 and 1.
        sample_weight : array_like of shape (n_rows,), optional
            Weights count as repeated rows. With proportions, the numbers of trials.
        offset : array_like of shape (n_rows,) or (n_rows, n_classes), optional
            A known part of each score.

        Returns
        -------
        self
        """
        return self._fit_inputs(paired(X, y, sample_weight, offset))

    def _fit_inputs(self, inputs: Inputs) -> Self:
        with AllOrNothing(self) as before, self._calling_back(inputs):
            strength = self._strength()
            backend = self._load(inputs, strength[0] > 0)
            warm = _checks.flag("warm_start", self.warm_start) and self._can_resume(before)
            self._fit(backend, strength, self._warm_start(before, backend) if warm else None)
            self._rows_fitted = backend.n_rows
            self.__dict__.pop("_streams", None)
        return self

    def to_sklearn(self) -> Any:
        """An equal, fitted scikit-learn model.

        Returns
        -------
        sklearn.base.BaseEstimator
        """
        return self._sklearn_template()

    @property
    def solver_(self) -> str:
        """The name of the method that the fit was asked to use."""
        self._require_fit()
        solver = self._solver()
        return next((name for name in SOLVERS if SOLVERS[name] == solver), repr(solver))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, as scikit-learn's method of this name does.

        Returns
        -------
        self
        """
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`.

        Returns
        -------
        self
        """
        check_is_fitted(self, "coef_")
        self.coef_ = self._dense_coef()
        return self

    # What a kind of model says for itself.

    def _strength(self: Any) -> Strength:
        return _checks.number("alpha", self.alpha), _checks.number("l1_ratio", self.l1_ratio, 0, 1)

    def _target_reader(self) -> TargetReader:
        raise NotImplementedError

    def _remember_targets(self, backend: Backend, classes: ClassList | None) -> None:
        return None

    def _can_resume(self, before: dict[str, Any]) -> bool:
        return "coef_" in before

    def _parts(self, backend: Backend) -> Iterable[Backend]:
        return (
            [backend] if self._n_targets == 1 else map(backend.take_target, range(self._n_targets))
        )

    def _count_parts(self) -> int:
        return self._n_targets

    def _shares_passes(self) -> bool:
        """Whether the outputs of the whole back end are its parts."""
        return self._n_targets > 1

    def _has_fixed_loss(self) -> bool:
        """False if each fit also estimates a parameter of the loss."""
        return True

    def _has_fixed_penalty(self) -> bool:
        """False if the penalty depends on the rows."""
        return not self.standardize

    def _without_absent(self, part: Backend, solutions: np.ndarray) -> tuple[Any, Backend | None]:
        """For a fold: the outputs that have a minimum, and their loss. Writes the others' x."""
        return slice(None), part

    def _sklearn_template(self) -> Any:
        """An unfitted estimator of the class that `to_sklearn` returns."""
        raise ValueError(f"scikit-learn has no model that predicts as {self!r} does.")

    def _judged(self, rows: RowsBackend, y: Any, sample_weight: Any) -> RowsBackend:
        """The rows as they count in a cross-validated score."""
        return rows

    def _store(self, coef: Matrix, intercept: Vector) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def _solver(self) -> Solver:
        return as_solver(self.solver)

    def _for_workers(self, n_columns: int, names: list[str] | None, is_table: bool) -> Self:
        """A copy to predict with elsewhere, which no later fit changes. It repeats no warning."""
        self._require_fit()
        self._require_columns(n_columns, names, is_table)
        twin = copy(self)
        twin.n_jobs, twin.result_, twin._needs_offset = 1, [], False
        twin._remember_columns(replace(self._schema(), names=names))
        return twin

    # Fitting.

    def _load(
        self, inputs: Inputs, penalised: bool, baselines: list[int] | None = None, **of_targets: Any
    ) -> Backend:
        """Checks the inputs, and remembers their columns and classes."""
        _checks.integer("verbose", self.verbose)
        intercept = _checks.flag("fit_intercept", self.fit_intercept)
        reader, threads = self._target_reader(**of_targets), thread_count(self.n_jobs)
        request = Request(reader, intercept, penalised, self.penalty_factor, threads, baselines)
        backend, classes = backend_for(inputs.X).load(inputs, request)
        if not isinstance(inputs.X, Data):  # that has been held to the known columns already
            self._remember_columns(backend.schema)
            warn_of_idle_bounds(backend, self.bounds)
        self._needs_offset = inputs.offset is not None and bool(np.any(backend.offset_range))
        self._n_targets = backend.outputs if isinstance(backend.loss, Several) else 1
        self._remember_targets(backend, classes)
        return backend

    def _warm_start(self, before: dict[str, Any], backend: Backend) -> Matrix:
        """The last fit's x, a row for each output."""
        changed = [
            name
            for name in ("classes_", "n_features_in_", "feature_names_in_", "_scheme", "_n_targets")
            if name in before and not np.array_equal(before[name], getattr(self, name, ()))
        ]
        x = self._fitted_x(backend)
        if changed or x.shape[1] != backend.width:
            what = {"classes_": "classes", "_scheme": "multi_class", "_n_targets": "targets"}.get(
                changed[0] if changed else "", "columns"
            )
            raise ValueError(
                f"warm_start=True, but the {what} changed since the last fit. Set "
                "warm_start=False, or fit a clone of the model."
            )
        return x

    def _fitted_x(self, backend: Backend) -> Matrix:
        """The coefficients as a point of this back end, a row for each output."""
        return self._coefficients()[:, int(not backend.intercept) :]

    def _fit(self, backend: Backend, strength: Strength, start: Matrix | None = None) -> None:
        if self._count_parts() == 1:
            self.result_ = self._run(self._problem(backend, *strength), start)()
            self._store_x(self.result_.x, backend)
            self.n_iter_ = self.result_.n_iter
        else:
            self.result_ = fit_parts(self, backend, strength, start)
            self._store_x(np.concatenate([result.x for result in self.result_]), backend)
            self.n_iter_ = np.array([result.n_iter for result in self.result_], dtype=np.int32)

    def _problem(self, backend: Backend, alpha: float, l1_ratio: float) -> LinearProblem:
        return LinearProblem(backend, self._per_column().penalty(backend, alpha, l1_ratio))

    def _per_column(self) -> PerColumn:
        return PerColumn(self.penalty_factor, self.bounds, self.standardize, self.penalty_groups)

    def _goal(self) -> Goal:
        return checked_goal(self.tol, 0.0, self.max_iter, self.random_state)

    def _prepare(
        self, problem: LinearProblem, warm: Any = None
    ) -> tuple[LinearProblem, Vector, Solver]:
        """The problem in the solver's coordinates, the start in those, and the solver."""
        solver = self._solver()
        problem = problem.recentred() if solver._own_coordinates else problem
        if warm is not None:
            return problem, problem.from_user(warm.ravel()), solver
        x = problem.null_start() if solver._own_coordinates else np.zeros(problem.size)
        return problem, x, solver

    def _solve(self, problem: LinearProblem, start: np.ndarray | None) -> tuple[LinearProblem, Run]:
        """The problem as it was solved, and the run. It gives no warning."""
        problem, x, solver = self._prepare(problem, start)
        return problem, solve(
            problem, x, solver, self._goal(), self._callback(problem), self.verbose
        )

    def _run(self, problem: LinearProblem, start: np.ndarray | None) -> Callable[[], Result]:
        """Solves, on any thread. Returns the review, which warns: call it on the user's."""
        return partial(review, *self._solve(problem, start))

    def _store_x(self, x: Vector, backend: Backend) -> None:
        coef, intercept = self._unpacked(x, backend)
        self._store(coef.copy(), intercept)

    def _unpacked(self, x: np.ndarray, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts of a point, or of one in each row."""
        blocks = x.reshape(*x.shape[:-1], -1, backend.width)
        if backend.intercept:
            return blocks[..., 1:], blocks[..., 0].copy()
        return blocks, np.zeros(blocks.shape[:-1])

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
        threads = thread_count(self.n_jobs)
        return scores.predict(
            data, self.coef_, self.intercept_, offset, loss, probabilities, threads
        )

    def _input(self, X: Any, offset: Any, outputs: int = 1) -> tuple[Data, Vector | None]:
        data = X if isinstance(X, Data) else self._data_to_predict(X, only_scores=True)
        if offset is None:
            self._warn_of_missing_offset(offset)
            return data, self._usual_offset
        return data, per_row.offsets(offset, data.n_rows, outputs)

    def _warn_of_missing_offset(self, offset: Any) -> None:
        if self._needs_offset and offset is None and self._usual_offset is None:
            warn(
                "The model was fitted with an offset, but predicts here without one. Pass the new "
                "rows' offset, or offset=0 if they have none. In cross-validation, route it with "
                "set_score_request(offset=True)."
            )

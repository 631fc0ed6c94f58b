"""Thousands of small fits of one estimator."""

import warnings
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._backends import backend_for
from .._backends.cpu import CpuBackend
from .._data import per_row
from .._data.dense import DenseData
from .._data.per_row import Inputs
from .._inference.estimates import Estimates
from .._inference.fits import Fits
from .._inference.hypotheses import two_sided
from .._penalties import Penalty
from .._problem.linear import LinearProblem
from .._selection.batches import ByColumn, ByGroup, ByWeights, Variants
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto, leaves_the_method_open
from .._solvers.strategies.rounds import sample_goal
from .._types import Matrix, Vector
from .._warnings import warn
from .base import LinearModel
from .held_out import rows_of
from .path import require_plain_estimator
from .workers import in_order

MOST_COMPILED = 300  # coefficients; the fit of a wider model is not small


def fit_many(
    estimator: LinearModel,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    weights: Any = None,
    each: Any = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Fits:
    """Fit one estimator many times, with standard errors. Give `groups`, `weights` or `each`.

    A fit that fails marks its own row, and one warning counts them.

    Parameters
    ----------
    estimator : estimator
        Any of fastgd's with one row of coefficients and no cross-validation. It is not changed.
    X, y, sample_weight, offset, exposure
        As in `fit`.
    groups : array_like of shape (n_rows,), optional
        One model for each label, in sorted order.
    weights : array_like of shape (n_models, n_rows), optional
        One model for each row of weights, as in a bootstrap.
    each : array_like, sparse matrix or table of shape (n_rows, n_models), optional
        One model for each of these columns, which follows those of X.
    n_jobs : int, optional
        Threads. By default, the estimator's.

    Returns
    -------
    Fits

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0], [1], [2]] * 2, [0, 2, 1, 1, 3, 7]
    >>> fg.fit_many(fg.LinearRegression(), X, y, groups=list("aaabbb")).coef.round(6)
    array([[0.5],
           [3. ]])
    """
    require_plain_estimator("fit_many", estimator)
    if sum(given is not None for given in (groups, weights, each)) != 1:
        raise ValueError("fit_many needs exactly one of groups, weights and each.")
    backend_for(X).require_rows("fit_many")
    inputs = per_row.exposed(X, y, sample_weight, offset, exposure, groups=groups, each=each)
    model: Any = clone(estimator)
    model.n_jobs, model.warm_start = model.n_jobs if n_jobs is None else n_jobs, False
    backend = model._load(inputs, model._strength()[0] > 0)
    if backend.outputs > 1:
        raise ValueError("fit_many takes one target, and two classes unless they are ordered.")
    variants: Variants
    if groups is not None:
        keys, numbers = per_row.groups(groups, backend.n_rows)
        variants = ByGroup(numbers)
    elif weights is not None:
        variants = ByWeights(weights := _checked_weights(weights, backend.n_rows))
        keys = np.arange(len(weights))
    else:
        keys, variants = _checked_columns(each, backend.n_rows)
        backend = _with_placeholder(backend)
        model._remember_columns(backend.schema)
    return _Many(model, inputs, backend, variants).fitted(keys)


def _checked_weights(values: Any, n_rows: int) -> np.ndarray:
    weights = _checks.unmasked("weights", values)
    weights = weights if weights.dtype.kind in "biu" else _checks.finite("weights", weights)
    if weights.ndim != 2 or weights.shape[1] != n_rows or len(weights) == 0:
        raise ValueError(f"weights must have the shape (models, {n_rows}); got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"weights is negative for model {weights.min(axis=1).argmin()}.")
    return weights


def _checked_columns(each: Any, n_rows: int) -> tuple[np.ndarray, ByColumn]:
    columns = each.tocsc() if sparse.issparse(each) else np.asanyarray(each)
    if columns.dtype.kind not in "biuf" or np.ma.is_masked(columns):
        columns = _checks.floats("each", columns)
    if columns.ndim != 2 or columns.shape[0] != n_rows or columns.shape[1] == 0:
        raise ValueError(f"each must have the shape ({n_rows}, models); got {columns.shape}.")
    names = getattr(each, "column_names", getattr(each, "columns", range(columns.shape[1])))
    return np.asarray(names), ByColumn(columns)


def _with_placeholder(backend: CpuBackend) -> CpuBackend:
    schema = backend.schema
    names = [*map(schema.name, range(schema.n_inputs)), "each"]
    labels = schema.labels or schema.names or range(schema.n_inputs)
    schema = replace(schema, n_inputs=len(names), names=names, labels=[*labels, "each"])
    X = np.zeros((backend.n_rows, backend.data.n_columns + 1), order="F")
    X[:, :-1] = backend.data.block(slice(None))
    return replace(backend, data=DenseData(X, schema=schema))


class _Many:
    def __init__(self, model: Any, inputs: Inputs, backend: CpuBackend, variants: Variants) -> None:
        self.model, self.inputs, self.backend, self.variants = model, inputs, backend, variants
        count = len(variants.edges) - 1
        self.coef, self.std_err, self.p_value = np.full((3, count, backend.data.n_columns), np.nan)
        self.intercept, self.converged = np.full(count, np.nan), np.zeros(count, dtype=bool)

    def fitted(self, keys: np.ndarray) -> Fits:
        problem = self.model._problem(self.backend, *self.model._strength())
        if self._suits_compiled_loop(problem):
            self._fit_batches(problem.recentred())
        if not self.converged.all():
            self.backend.check_values()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            left = np.flatnonzero(~self.converged).tolist()
            failures = {k: why for k in left if (why := self._fit_one(k))}
        if failures:
            k, why = next(iter(failures.items()))
            warn(
                f"{len(failures):,} of the {len(keys):,} fits failed, and have NaN in their rows. "
                f"The first is that of {keys.tolist()[k]!r}: {why}",
                ConvergenceWarning,
            )
        names = self.model._column_names()
        return Fits(
            keys, names, self.coef, self.intercept, self.std_err, self.p_value, self.converged
        )

    def _suits_compiled_loop(self, problem: LinearProblem) -> bool:
        model, goal, backend = self.model, self.model._goal(), self.backend
        is_open = leaves_the_method_open(model._solver(), goal)
        is_the_same = model._has_fixed_loss() and model._has_fixed_penalty()
        is_likelihood = backend.loss.has_likelihood and getattr(model, "class_weight", None) is None
        is_small = backend.has_rows and problem.size <= MOST_COMPILED
        return is_open and is_the_same and is_likelihood and is_small

    def _fit_batches(self, problem: LinearProblem) -> None:
        start, variants = problem.penalty.project(problem.null_start()), self.variants
        if not isinstance(variants, ByGroup):  # these fits are all near the one to X as it is
            aim = sample_goal(1, self.backend.n_rows)
            start = solve(problem, start, Auto(), aim).x
        batches, fit = variants.batches(), partial(variants.fit, problem, start, self.model._goal())
        results = np.vstack(list(in_order(fit, batches, min(self.backend.threads, len(batches)))))
        x, variances, values = np.hsplit(results, [problem.size, 2 * problem.size])
        self.converged, first = np.isfinite(values[:, 0]), int(self.backend.intercept)
        self.coef[:], self.intercept[:] = x[:, first:], x[:, 0] * first
        if problem.shift is not None:
            self.intercept[:] = [problem.to_user(each)[0] for each in x]
        if not problem.penalty.is_sparse:
            self._add_errors(problem, x, variances, values[:, 0])

    def _add_errors(
        self, problem: LinearProblem, x: Matrix, variances: Matrix, values: Vector
    ) -> None:
        backend, ridge = self.backend, problem.penalty.ridge
        df = self.variants.total_weights(backend) - (problem.size - variances @ ridge)
        if problem.quadratic:
            variances *= ((2 * values - x**2 @ ridge) / np.where(df > 0, df, np.nan))[:, None]
        needs_pearson = self.converged & (df > 0) & (not backend.loss.is_canonical)
        for k in np.flatnonzero(needs_pearson).tolist():
            rows = self.variants.one(cast(CpuBackend, problem.backend), k)[0]
            estimates = Estimates(LinearProblem(rows, Penalty(ridge)), x[k])
            variances[k] = estimates.dispersion(df[k]) * (estimates.root**2).sum(axis=0)
        self.std_err[:] = np.sqrt(variances[:, int(backend.intercept) :])
        test_df = df[:, None] if backend.loss.has_dispersion else np.inf
        self.p_value[:] = two_sided(self.coef / self.std_err, test_df)
        if not problem.penalty.is_smooth:  # where a bound holds a weight, its own fit has the say
            self.converged &= [not problem.penalty.active(each).any() for each in x]

    def _fit_one(self, k: int) -> str | None:
        """By the estimator's own `fit` and `summary`. Returns why it failed, if it did."""
        (_, y, weights, _), model = self.inputs, copy(self.model)
        own = per_row.sample_weights(weights, self.backend.n_rows)
        part, rows = self.variants.one(replace(self.backend, weights=own), k)
        part.data.schema = self.backend.schema
        y = y if rows is None else rows_of(y, rows)
        inputs = Inputs(part.data, y, part.weights, part.offset)
        self.coef[k] = self.std_err[k] = self.p_value[k] = self.intercept[k] = np.nan
        try:
            result = model._fit_inputs(inputs).result_
        except ValueError as error:
            return str(error)
        if not result.converged:
            return result.message
        self.coef[k], self.intercept[k] = model.coef_, np.ravel(model.intercept_)[0]
        self.converged[k] = True
        with suppress(ValueError):  # for a fit that has no valid errors
            table = model.summary(*inputs)
            columns = slice(table.has_intercept, table.has_intercept + self.coef.shape[1])
            self.std_err[k], self.p_value[k] = table.std_err[columns], table.p_value[columns]
        return None

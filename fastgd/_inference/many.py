"""Thousands of small fits of one `Spec`, with their errors."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._backends.cpu import CpuBackend
from .._data import per_row
from .._data.dense import DenseData
from .._data.per_row import Inputs
from .._design.terms.numbers import Number
from .._fitting.batches import ByColumn, ByGroup, ByWeights, Variants
from .._fitting.fit import fit, size_of
from .._fitting.training import Training
from .._fitting.workers import in_order
from .._model import Model
from .._penalties import Penalty
from .._problem.linear import LinearProblem
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._solvers.strategies.rounds import sample_goal
from .._types import Matrix, Vector
from .._warnings import CollinearityWarning, warn
from .aliasing import aliasing_of
from .estimates import Estimates
from .fits import Fits
from .hypotheses import two_sided
from .minimum import minimum_of
from .options import Options
from .report import Report
from .weights import Weights

MOST_COMPILED = 300  # coefficients; the fit of a wider model is not small


def fit_each(training: Training, options: Options, groups: Any, weights: Any, each: Any) -> Fits:
    """One of the last three is given."""
    backend: Any = training.backend
    if backend.outputs > 1:
        raise ValueError("fit_many takes one target, and two classes unless they are ordered.")
    variants: Variants
    if groups is not None:
        keys, numbers = per_row.crossed_groups(groups, backend.n_rows)
        variants = ByGroup(numbers)
    elif weights is not None:
        variants = ByWeights(weights := _checked_weights(weights, backend.n_rows))
        keys = np.arange(len(weights))
    else:
        keys, variants = _checked_columns(each, backend.n_rows)
        backend = _with_placeholder(backend)
    if training.inputs.sample_weight is None:  # so that any weights are a bootstrap's
        options = options._replace(weight_kind=options.weight_kind or "frequency")
    return _Many(training, options, backend, variants).fitted(keys)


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
    design = backend.design
    names = [*(term.name for term in design.terms), "each"]
    labels = [*(design.labels or design.names or range(design.n_inputs)), "each"]
    design = type(design)(
        len(names), names, labels, [*design.terms, Number("each", len(names) - 1)]
    )
    X = np.zeros((backend.n_rows, backend.data.n_columns + 1), order="F")
    X[:, :-1] = backend.data.block(slice(None))
    return replace(backend, data=DenseData(X, design=design))


def _open_directions(problem: LinearProblem) -> Matrix | None:
    """Of a problem with the squared loss. A penalty holds the other columns."""
    free = np.flatnonzero(problem.weights(problem.penalty.strength)[0] == 0)
    found = aliasing_of(cast(CpuBackend, problem.backend.take_columns(free))).open_directions
    if found is None:
        return None
    directions = np.zeros((len(found), 1 + problem.backend.n_columns))
    directions[:, np.append(0, free + 1)] = found
    if problem.shift is not None:
        directions[:, 0] -= directions[:, 1:] @ problem.shift
    return directions


def _without_average(term: Any) -> Any:
    """Each fit's levels have an average of their own, which is not kept."""
    return replace(term, unseen="nan") if getattr(term, "unseen", None) == "average" else term


class _Many:
    def __init__(
        self, training: Training, options: Options, backend: CpuBackend, variants: Variants
    ) -> None:
        self.training, self.spec, self.options = training, training.spec, options
        self.backend, self.variants = backend, variants
        count = len(variants.edges) - 1
        self.coef, self.std_err, self.p_value = np.full((3, count, backend.data.n_columns), np.nan)
        self.intercept, self.converged = np.full(count, np.nan), np.zeros(count, dtype=bool)
        self.own_models: dict[int, Model] = {}

    def fitted(self, keys: np.ndarray) -> Fits:
        problem = self.spec.problem(self.backend)
        if self._suits_compiled_loop(problem):
            self._fit_batches(problem.recentred())
        if not self.converged.all():
            self.backend.check_values()
        left = np.flatnonzero(~self.converged).tolist()
        failures = {k: why for k in left if (why := self._fit_one(k))}
        if failures:
            k, why = next(iter(failures.items()))
            warn(
                f"{len(failures):,} of the {len(keys):,} fits failed, and have NaN in their rows. "
                f"The first is that of {keys.tolist()[k]!r}: {why}",
                ConvergenceWarning,
            )
        training, design = self.training, self.backend.design
        shared = training.completed(training.model(np.zeros(size_of(training))))
        if any(term.unseen == "average" for term in design.categories.values()):
            terms = [_without_average(term) for term in shared.design.terms]
            shared = replace(shared, design=replace(shared.design, own_terms=terms))
        found = self.coef, self.intercept, self.std_err, self.p_value, self.converged
        is_each = isinstance(self.variants, ByColumn)
        return Fits(keys, design.column_names, *found, None if is_each else shared, self.own_models)

    def _suits_compiled_loop(self, problem: LinearProblem) -> bool:
        spec, backend = self.spec, self.backend
        is_the_same = not (spec.per_column.standardize or spec.averages)
        is_likelihood = backend.loss.has_likelihood and spec.class_weight is None
        is_counted = self.options.weight_kind in (None, "frequency")
        is_small = backend.has_rows and problem.size <= MOST_COMPILED
        return spec.is_open and is_the_same and is_likelihood and is_counted and is_small

    def _fit_batches(self, problem: LinearProblem) -> None:
        start, variants = problem.penalty.project(problem.null_start()), self.variants
        if not isinstance(variants, ByGroup):  # these fits are all near the one to X as it is
            aim = sample_goal(1, self.backend.n_rows)
            start = solve(problem, start, Auto(), aim).x
        batches, each = variants.batches(), partial(variants.fit, problem, start, self.spec.goal)
        results = np.vstack(list(in_order(each, batches, min(self.backend.threads, len(batches)))))
        x, variances, values = np.hsplit(results, [problem.size, 2 * problem.size])
        self.converged, first = np.isfinite(values[:, 0]), int(self.backend.intercept)
        self.coef[:], self.intercept[:] = x[:, first:], x[:, 0] * first
        if problem.shift is not None:
            self.intercept[:] = [problem.to_user(own)[0] for own in x]
        is_ambiguous = Weights.of("frequency", self.backend, None).is_ambiguous
        is_ambiguous &= self.options.weight_kind is None and self.backend.loss.has_dispersion
        if not (problem.penalty.is_sparse or problem.penalty.ridge.any() or is_ambiguous):
            self._add_errors(problem, x, variances, values[:, 0])

    def _add_errors(
        self, problem: LinearProblem, x: Matrix, variances: Matrix, values: Vector
    ) -> None:
        backend, ridge = self.backend, problem.penalty.ridge
        df = self.variants.total_weights(backend) - problem.size
        if problem.quadratic:
            variances *= (2 * values / np.where(df > 0, df, np.nan))[:, None]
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
        """As `fit` and `summary` would. Returns why it failed, if it did."""
        (_, y, weights, *_), design = self.training.inputs, self.backend.design
        own = per_row.sample_weights(weights, self.backend.n_rows)
        part, rows = self.variants.one(replace(self.backend, weights=own), k)
        part.data.design, y = design, y if rows is None else per_row.rows_of(y, rows)
        self.coef[k] = self.std_err[k] = self.p_value[k] = self.intercept[k] = np.nan
        try:
            training = self.spec.load(Inputs(part.data, y, part.weights, part.offset), design)
            model, result, findings = fit(training)
        except ValueError as error:
            return str(error)
        if not result.converged:
            return result.message
        block, backend = model.blocks[0], training.backend
        if any(finding.category is CollinearityWarning for finding in findings):
            problem = self.spec.problem(
                backend.plain_squares() if backend.intercept else backend.least_squares()
            ).recentred()
            block[int(not backend.intercept) :][
                Estimates(problem, np.zeros(problem.size)).undetermined()
            ] = np.nan
            model = replace(model, open_directions=_open_directions(problem))
        if model.open_directions is not None or backend.extras:
            self.own_models[k] = model
        self.intercept[k], self.coef[k], self.converged[k] = block[0], block[1:], True
        try:
            table = Report(
                minimum_of(training, model, result, self.options), self.options
            ).summary()
        except ValueError:  # the fit has no valid errors
            return None
        columns = slice(table.has_intercept, table.has_intercept + self.coef.shape[1])
        self.std_err[k], self.p_value[k] = table.std_err[columns], table.p_value[columns]
        return None

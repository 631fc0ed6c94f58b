"""Fitting a batch at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.cpu import CpuBackend, in_memory
from .._data.per_row import Inputs, paired
from .._penalties import Penalty, make_penalty
from .._problem.linear import LinearProblem
from .._problem.prepare import split_strengths
from .._solvers.methods import lazy_stream as lazy
from .._solvers.methods.sgd import SGD
from .._solvers.methods.stream import Stream
from .._types import Indices
from .base import AllOrNothing, LinearModel, Strength

LAZY_COLUMNS = 4096  # with fewer, work on every column costs less than the Python of a batch


def fit_batch(model: LinearModel, inputs: Inputs, **of_targets: Any) -> None:
    """The first batch fixes the columns. A fitted model goes on from its coefficients."""
    backend_for(inputs.X).require_rows("partial_fit")
    if model.standardize or not model._has_fixed_loss():
        what = "standardize=True" if model.standardize else "theta=None"
        raise ValueError(f"{what} needs all rows at once. Use fit, not partial_fit.")
    solver = model._solver()
    if isinstance(solver, SGD) and solver.step is not None:
        raise ValueError("partial_fit chooses its own steps. Use SGD(step=None), or call fit.")
    batch = solver.batch_size if isinstance(solver, SGD) else None
    with AllOrNothing(model) as before:
        strength, fitted = model._strength(), "coef_" in before
        if fitted:
            inputs = inputs._replace(X=model._data_to_predict(inputs.X))
        backend = model._load(inputs, strength[0] > 0, **of_targets)
        if "_streams" in before:
            streams = [Stream(**state) for state in before["_streams"]]
        else:
            x = np.zeros(max(model._count_parts(), backend.outputs) * backend.width)
            if fitted:
                x = model._warm_start(before, backend).ravel()
            seen = before.get("_rows_fitted", 0)
            streams = [Stream(part, part, seen) for part in np.split(x, model._count_parts())]
        seed = int(_checks.generator(model.random_state).integers(2**63))
        rng = np.random.default_rng([seed, int(streams[0].seen)])
        step = partial(_after, batch=batch, rng=rng)
        streams = _Batch(model, in_memory(backend, "partial_fit"), strength).fitted(streams, step)
        model._streams = [vars(stream) for stream in streams]
        means = [stream.mean for stream in streams]
        model._store_x(means[0] if len(means) == 1 else np.concatenate(means), backend)
        model.__dict__.pop("result_", None)  # it told of another point


def _after(stream: Stream, problem: LinearProblem, batch: int | None, rng: Any) -> Stream:
    problem.penalty.require_separable("partial_fit")
    if problem.backend.total_weight == 0:
        return stream
    return stream.after(problem.recentred(), batch, rng)


class _Batch(NamedTuple):
    model: LinearModel
    backend: CpuBackend
    strength: Strength

    def fitted(self, streams: list[Stream], step: Callable[..., Stream]) -> list[Stream]:
        model, backend = self.model, self.backend
        may_be_lazy = model._per_column().is_plain and backend.n_columns > LAZY_COLUMNS
        own = backend.data.on_own_columns() if may_be_lazy else None
        if own is None:
            streams = [lazy.settled(stream, self._penalty) for stream in streams]
            streams = [replace(stream, marks=None, last_mark=None) for stream in streams]
            parts = zip(streams, model._parts(backend), strict=True)
            return [step(stream, model._problem(part, *self.strength)) for stream, part in parts]
        entries = np.append(0, own[0] + 1) if backend.intercept else own[0]
        streams = [lazy.made_lazy(stream, backend.width) for stream in streams]
        penalty = self._penalty(entries)
        try:  # nothing is written until every part has succeeded
            ends = [
                step(lazy.taken(stream, entries, penalty), LinearProblem(part, penalty))
                for stream, part in zip(
                    streams, model._parts(replace(backend, data=own[1])), strict=True
                )
            ]
        except ValueError:
            backend.check_values()  # names the user's column
            raise
        streams = [lazy.with_part(s, entries, end) for s, end in zip(streams, ends, strict=True)]
        return [lazy.settled(s, self._penalty) if lazy.is_due(s) else s for s in streams]

    def _penalty(self, entries: Indices) -> Penalty:
        """On some entries of each block of one part."""
        backend = self.backend
        outputs = backend.outputs if self.model._count_parts() == 1 else 1
        alpha, l1_ratio = self.strength
        strengths = np.tile(alpha * (entries >= backend.intercept), outputs)
        return make_penalty(*split_strengths(strengths, l1_ratio), None, None)


class IncrementalRegressor(LinearModel):
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Take one epoch of stochastic steps on a batch, as `LogisticRegression.partial_fit`.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        self
        """
        fit_batch(self, paired(X, y, sample_weight, offset))
        self.n_iter_ = 1
        return self


class IncrementalClassifier(LinearModel):
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Take one epoch of stochastic steps on a batch of rows.

        The model approaches the fit to all rows that it has been given, and a row that is given
        twice counts twice. `tol` and `max_iter` play no part, and there is no `result_`.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `fit`.
        classes : array_like
            Every label that will come. The first call needs it.

        Returns
        -------
        self
        """
        if getattr(self, "firth", False):
            raise ValueError("firth=True needs all rows at once. Use fit, not partial_fit.")
        fit_batch(self, paired(X, y, sample_weight, offset), known=self._classes_of_stream(classes))
        self.n_iter_ = np.ones(self._count_parts(), dtype=np.int32)
        return self

    def _classes_of_stream(self, classes: Any) -> np.ndarray:
        known = vars(self).get("classes_")
        if classes is None:
            if known is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return known
        classes = np.unique(classes)
        if known is not None and not np.array_equal(known, classes):
            raise ValueError(f"classes={classes.tolist()} differs from {known.tolist()} before.")
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least 2 classes; got {classes.tolist()}.")
        return classes

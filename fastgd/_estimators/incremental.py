"""Fitting a batch at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.cpu import CpuBackend, in_memory
from .._data.per_row import Inputs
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
    if problem.backend.total_weight == 0:
        return stream
    return stream.after(problem.recentred(), batch, rng)


class _Batch(NamedTuple):
    model: LinearModel
    backend: CpuBackend
    strength: Strength

    def fitted(self, streams: list[Stream], step: Callable[..., Stream]) -> list[Stream]:
        model, backend = self.model, self.backend
        is_uniform = model.penalty_factor is None and model.bounds is None
        may_be_lazy = is_uniform and backend.n_columns > LAZY_COLUMNS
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

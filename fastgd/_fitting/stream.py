"""Fitting a batch at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.cpu import in_memory
from .._data.frames import as_table, columns_of
from .._data.per_row import Inputs
from .._design import Design
from .._design.matching import read_new, require_table
from .._model import Model
from .._penalties import Penalty, make_penalty
from .._problem.linear import LinearProblem
from .._problem.prepare import split_strengths
from .._solvers.methods import lazy_stream as lazy
from .._solvers.methods.sgd import SGD
from .._solvers.methods.stream import BY_COLUMN, Stream
from .._types import Indices
from .fit import size_of, warm_start
from .outer import null_value
from .spec import Spec
from .training import Training

LAZY_COLUMNS = 4096  # with fewer, work on every column costs less than the Python of a batch
RECENCY = 4  # times a batch's share of the rows so far


def fit_batch(
    spec: Spec,
    inputs: Inputs,
    classes: Any,
    model: Model | None,
    streams: list[Stream] | None,
    seen: float,
    who: str,
) -> tuple[Model, list[Stream]]:
    """Goes on from the `streams` of each part; or else from a `model` that has `seen` some rows."""
    _require_streamable(spec, inputs.X)
    if model is not None:
        inputs = inputs._replace(X=_encoded(model.design, inputs, who))
    training = spec.load(inputs, None if model is None else model.design, classes)
    design, backend = training.backend.design, training.backend
    if streams is None:
        x = np.zeros(size_of(training))
        if model is not None:
            old = replace(model, design=design, coef=_widened(model.weights, model.design, design))
            x = warm_start(training, old).ravel()
        streams = [Stream(part, part, seen) for part in np.split(x, training.n_parts)]
    elif model is not None and model.design.width < design.width:
        streams = [_with_new_levels(each, training, model.design) for each in streams]
    seed = int(_checks.generator(spec.goal.random_state).integers(2**63))
    rng = np.random.default_rng([seed, int(streams[0].seen)])
    step = partial(_after, batch=getattr(spec.solver, "batch_size", None), rng=rng)
    values = _estimates(training, streams, model) if spec.estimated else []
    streams = _advanced(training, streams, step, values)
    first, moments = streams[0], None
    if design.own_terms and first.weight:
        moments = np.array([first.centre, np.sqrt(first.squares / first.weight)])
        moments = moments[:, int(backend.intercept) :]
    x = first.mean if len(streams) == 1 else np.concatenate([stream.mean for stream in streams])
    sources = inputs.sources if model is None else model.sources | inputs.sources
    estimated = {spec.estimated.name: np.squeeze(values)[()]} if values else {}
    return replace(
        training.model(x, moments=moments, estimated=estimated), sources=sources
    ), streams


def with_moments(model: Model, state: dict[str, Any], has_intercept: bool) -> Model:
    """With those of a stream, which has means only if it has an intercept. A batch of wide data
    cannot afford them, so they wait until they are asked for.
    """
    stream = Stream(**state)
    if not (has_intercept and stream.weight):
        return replace(model, moments=None)
    if (marks := stream.last_mark) is not None:
        stream = lazy.taken(stream, np.arange(len(marks)), Penalty(np.zeros(len(stream.x))))
    moments = np.array([stream.centre, np.sqrt(stream.squares / stream.weight)])
    return replace(model, moments=moments[:, 1:])


def _estimates(training: Training, streams: list[Stream], model: Model | None) -> list[float]:
    """Each part's estimated parameter: a mean of the batches' own, the later weighted more."""
    spec, parts = training.spec, training.parts(training.backend)
    if model is None or spec.estimated.name not in model.estimated:
        return [null_value(spec, part) for part in parts]
    earlier, values = np.ravel(model.estimated[spec.estimated.name]), []
    for part, stream, old in zip(parts, streams, earlier, strict=True):
        share = min(RECENCY * part.n_rows / (stream.seen + part.n_rows), 1)
        values.append(old + share * (spec.estimated.best(part, stream.mean, old) - old))
    return values


def _require_streamable(spec: Spec, X: Any) -> None:
    backend_for(X).require_rows("partial_fit")
    settings = {"firth=True": spec.firth, "standardize=True": spec.per_column.standardize}
    if spec.estimated is not None and spec.loss.has_likelihood:
        settings[f"{spec.estimated.name}=None"] = True
    for what in filter(settings.get, settings):
        raise ValueError(f"{what} needs all rows at once. Use fit, not partial_fit.")
    if isinstance(spec.solver, SGD) and spec.solver.step is not None:
        raise ValueError("partial_fit chooses its own steps. Use SGD(step=None), or call fit.")


def _encoded(design: Design, inputs: Inputs, who: str) -> Any:
    """With the levels that this batch adds."""
    if design.own_terms is None and as_table(inputs.X) is None:
        data = read_new(design, inputs.X, who)[0]
        data.design = design
        return data
    table = columns_of(inputs.X)
    require_table(design, table, who)
    return design.extended(table).encode(table)


def _widened(blocks: np.ndarray, old: Design, new: Design, first: int = 0) -> np.ndarray:
    """With zeros for the new columns. The columns begin at `first`."""
    if old is new:
        return blocks
    return np.insert(blocks, np.repeat(first + old.edges[1:], new.widths - old.widths), 0, axis=-1)


def _with_new_levels(stream: Stream, training: Training, old: Design) -> Stream:
    stream, first = lazy.settled(stream, partial(_penalty, training)), training.backend.intercept
    width, design = old.width + first, training.backend.design
    changed: dict[str, Any] = {
        name: _widened(np.reshape(getattr(stream, name), (-1, width)), old, design, first).ravel()
        for name in BY_COLUMN
        if np.ndim(getattr(stream, name))
    }
    return replace(stream, marks=None, last_mark=None, **changed)


def _after(stream: Stream, problem: LinearProblem, batch: int | None, rng: Any) -> Stream:
    problem.penalty.require_separable("partial_fit")
    if problem.backend.total_weight == 0:
        return stream
    return stream.after(problem.recentred(), batch, rng)


def _advanced(
    training: Training, streams: list[Stream], step: Callable[..., Stream], values: list[float]
) -> list[Stream]:
    def parts_of(rows: Any) -> Any:
        own = training.parts(rows)
        return map(spec.estimated.at, own, values) if values else own

    spec, backend = training.spec, in_memory(training.backend, "partial_fit")
    may_be_lazy = spec.per_column.is_plain and backend.n_columns > LAZY_COLUMNS
    own, penalty_of = (
        backend.data.on_own_columns() if may_be_lazy else None,
        partial(_penalty, training),
    )
    if own is None:
        streams = [
            replace(lazy.settled(s, penalty_of), marks=None, last_mark=None) for s in streams
        ]
        parts = zip(streams, parts_of(backend), strict=True)
        return [step(stream, spec.problem(part)) for stream, part in parts]
    entries = np.append(0, own[0] + 1) if backend.intercept else own[0]
    streams, penalty = [lazy.made_lazy(s, backend.width) for s in streams], penalty_of(entries)
    parts = zip(streams, parts_of(replace(backend, data=own[1])), strict=True)
    try:  # nothing is written until every part has succeeded
        ends = [step(lazy.taken(s, entries, penalty), LinearProblem(p, penalty)) for s, p in parts]
    except ValueError:
        backend.check_values()  # names the user's column
        raise
    streams = [lazy.with_part(s, entries, end) for s, end in zip(streams, ends, strict=True)]
    return [lazy.settled(s, penalty_of) if lazy.is_due(s) else s for s in streams]


def _penalty(training: Training, entries: Indices) -> Penalty:
    """On some entries of each block of one part."""
    spec, backend = training.spec, training.backend
    outputs = backend.outputs if training.n_parts == 1 else 1
    strengths = np.tile(spec.alpha * (entries >= backend.intercept), outputs)
    return make_penalty(*split_strengths(strengths, spec.l1_ratio), None, None)

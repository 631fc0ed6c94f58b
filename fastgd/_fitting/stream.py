"""Fitting a batch at a time."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _checks
from .._backends import backend_for
from .._backends.cpu import CpuBackend, in_memory
from .._data.frames import Table, as_table, columns_of
from .._data.per_row import Inputs
from .._data.series import Factor, is_blank
from .._design import Design
from .._design.matching import read_new, require_table
from .._design.term import Term
from .._design.terms.filled import Filled
from .._design.terms.levels import Levels
from .._design.terms.numbers import Number
from .._model import Model
from .._model.links import OneVsOne
from .._problem.prepare import column_moments
from .._solvers.methods.sgd import SGD
from .._solvers.methods.stream import Settings, Stream
from .._types import Indices, Matrix, Vector
from .fit import warm_start
from .outer import null_value
from .spec import Spec
from .training import Training

RECENCY = 4  # times a batch's share of the rows so far


class Progress(NamedTuple):
    """The `streams` of each part; or else a `model` that a fit to so many `rows` has left."""

    model: Model | None
    streams: list[Stream] | None
    rows: int = 0
    strengths: Any = None  # alpha and l1_ratio of the last batch, if all columns had those


def fit_batch(
    spec: Spec,
    inputs: Inputs,
    classes: Any,
    half_life: float | None,
    last: Progress,
    undo: list[Callable[[], None]],
    who: str,
) -> Progress:
    """It may change the `last` streams in place, and adds to `undo` what takes that back."""
    _require_streamable(spec, inputs.X)
    model = last.model
    if model is not None:
        inputs = inputs._replace(X=_encoded(model, inputs, who))
    training = spec.load(inputs, None if model is None else model.design, classes)
    backend = in_memory(training.backend, "partial_fit")
    parts: list[Any] = [*training.parts(backend)]
    penalty = _penalty(spec, backend)
    streams = _streams(training, parts, penalty, last)
    values = _estimates(training, streams, model) if spec.estimated else []
    if values:
        parts = [*map(spec.estimated.at, parts, values)]
    seed = spec.goal.random_state
    seed = 0 if seed is None else int(_checks.generator(seed).integers(2**62))
    strengths = [spec.alpha, spec.l1_ratio] if spec.per_column.is_plain else None
    has_changed = strengths is None or (model is not None and strengths != last.strengths)
    for k, part in enumerate(parts):
        if part.total_weight > 0:
            if not streams[k].rows and part.intercept:
                streams[k] = streams[k].starting(_first_intercepts(spec, part))
            own_life = half_life and half_life * part.n_rows / backend.n_rows  # a pair has fewer
            settings = Settings(penalty, has_changed, own_life, seed)
            streams[k] = streams[k].after(part, settings, undo)
    x = streams[0].answer if len(streams) == 1 else np.vstack([s.answer for s in streams])
    moments = streams[0].moments if backend.design.own_terms else None
    sources = inputs.sources if model is None else model.sources | inputs.sources
    estimated = {spec.estimated.name: np.squeeze(values)[()]} if values else {}
    x = x[:, int(not backend.intercept) :].ravel()
    model = replace(training.model(x, moments=moments, estimated=estimated), sources=sources)
    return Progress(model, streams, strengths=strengths)


def _streams(training: Training, parts: list[Any], penalty: Matrix, last: Progress) -> list[Stream]:
    model, backend = last.model, training.backend
    if model is None:
        return [Stream.empty(backend.n_columns, part.outputs) for part in parts]
    if last.streams is None:
        return _resumed(training, parts, penalty, model, last.rows)
    if len(last.streams) != len(parts) or len(last.streams[0].answer) != parts[0].outputs:
        raise ValueError("multi_class or the targets changed since the last batch. Fit a clone.")
    places = _new_places(model.design, backend.design)
    return [stream.widened(places) if len(places) else stream for stream in last.streams]


def _resumed(
    training: Training, parts: list[Any], penalty: Matrix, model: Model, rows: float
) -> list[Stream]:
    """From a model that has no streams. Without its moments, the batch's stand in."""
    backend = in_memory(training.backend, "partial_fit")
    places, moments = _new_places(model.design, backend.design), model.all_moments
    moments = column_moments(backend) if moments is None else np.insert(moments, places, 0, 1)
    model = replace(model, design=backend.design, coef=np.insert(model.weights, places, 0, 1))
    warm_start(training, model)  # refuses other classes or columns
    if isinstance(model.link, OneVsOne):
        rows *= 2 / len(model.link.classes)
    return [
        Stream.resuming(x, moments, math.ceil(rows) or 1, p if p.total_weight else backend, penalty)
        for x, p in zip(np.split(model.blocks, len(parts)), parts, strict=True)
    ]


def _first_intercepts(spec: Spec, part: CpuBackend) -> Vector:
    """The best constants, unless a few rows would send one to infinity."""
    ends = part.loss.recession(part.with_weight().targets[0], part.outputs)
    if ends is None or not np.any([end.all(axis=0) for end in ends]):
        return spec.problem(part).null_start()[:: part.width]
    return np.zeros(part.outputs) - (0 if part.offset_range is None else part.offset_range[1])


def _estimates(training: Training, streams: list[Stream], model: Model | None) -> list[float]:
    """Each part's estimated parameter: a mean of the batches' own, the later weighted more."""
    spec, parts = training.spec, training.parts(training.backend)
    if model is None or spec.estimated.name not in model.estimated:
        return [null_value(spec, part) for part in parts]
    earlier, values = np.ravel(model.estimated[spec.estimated.name]), []
    for part, stream, old in zip(parts, streams, earlier, strict=True):
        share = min(RECENCY * part.n_rows / (stream.seen + part.n_rows), 1)
        x = stream.answer[0, int(not part.intercept) :]
        values.append(old + share * (spec.estimated.best(part, x, old) - old))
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


def _encoded(model: Model, inputs: Inputs, who: str) -> Any:
    """With the levels that this batch adds."""
    design = model.design
    if design.own_terms is None and as_table(inputs.X) is None:
        data = read_new(design, inputs.X, who)[0]
        data.design = design
        return data
    table = columns_of(inputs.X)
    require_table(design, table, who)
    if design.own_terms:
        terms = [_retyped(model, j, table) for j in range(len(design.own_terms))]
        design = design if terms == design.own_terms else replace(design, own_terms=terms)
    return design.extended(table).encode(table)


def _retyped(model: Model, j: int, table: Table) -> Term:
    """A column that has had no value so far takes the kind of its first values."""
    term = model.design.terms[j]
    if isinstance(term, Levels) and term.levels == [None]:
        if not (isinstance(values := table.read(j), Factor) or is_blank(values)):
            return Number(term.name, j).taking_missing(0.0, True)
    elif isinstance(term, Filled) and isinstance(values := table.read(j), Factor):
        moments = model.all_moments
        means = [] if moments is None else moments[0, model.design.span(j)].round(12).tolist()
        if means == [0, 1] and not is_blank(values):  # so the first column is still unused
            own = Levels.of(term.name, j, values, takes_missing=True)
            return replace(own, levels=[own.levels[0], None, *own.levels[1:]])
    return term


def _new_places(old: Design, new: Design) -> Indices:
    """For each new column, the old one that it comes before."""
    if old.width == new.width:
        return np.zeros(0, np.intp)
    # Numbers that had only been missing go before their indicator.
    goes_first = [
        (type(a), type(b)) == (Levels, Filled) for a, b in zip(old.terms, new.terms, strict=True)
    ]
    return np.repeat(np.where(goes_first, old.edges[:-1], old.edges[1:]), new.widths - old.widths)


def _penalty(spec: Spec, backend: CpuBackend) -> Matrix:
    """The rows ridge, l1, lower and upper: for each of [b, w], or once if all columns agree."""
    if spec.per_column.is_plain:
        l1 = spec.alpha * spec.l1_ratio
        return np.array([[spec.alpha - l1], [l1], [-np.inf], [np.inf]])
    own = spec.problem(backend).penalty
    own.require_separable("partial_fit")
    penalty = np.tile([[0], [0], [-np.inf], [np.inf]], 1 + backend.n_columns)
    for row, values in zip(penalty, (own.ridge, own.l1, *own.box), strict=True):
        if values is not None:
            row[1:] = values[int(backend.intercept) : backend.width]
    return penalty

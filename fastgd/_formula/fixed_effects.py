"""Absorbed levels in a formula: the rows that they leave, and their effects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._backends.cpu import in_memory
from .._data.frames import Table
from .._data.per_row import Inputs
from .._design import Design
from .._diagnostics.absorbed_separation import find_absorbed_separation
from .._fitting.spec import Spec
from .._inference.options import Options
from .._model import Model
from .._problem.connections import ALONE, AT_THE_LIMIT, Factors
from .._types import Mask, Vector
from .._warnings import Finding, SeparationWarning
from .rows import some_of

SEPARATED = 3


def factors_of(variables: list[Any], table: Table) -> Factors:
    """A code's place is that of its level among those that occur."""
    codes, counts = [], []
    for factor in map(table.factor, variables):
        levels = factor.occurring()
        codes.append(factor.places_among(dict(zip(levels, range(len(levels)), strict=True))))
        counts.append(len(levels))
    return Factors(codes, counts)


class LeftOut:
    """The complete rows that the absorbed levels fit exactly, and why."""

    def __init__(self, sources: list[Any], table: Table, used: Mask, inputs: Inputs) -> None:
        self.names, self.rows, some = (
            [s.name for s in sources],
            np.flatnonzero(used),
            some_of(table, used),
        )
        self.first, *_ = factors = [some.factor(source.variable) for source in sources]
        self.factors = Factors([f.codes for f in factors], [len(f.levels) for f in factors])
        self.y, self.weights = inputs.y * 1.0, inputs.sample_weight
        self.reasons = np.zeros(len(self.rows), np.uint8)

    def drop(self, used: Mask, spec: Spec, options: Options) -> None:
        """Takes more rows from those `used`."""
        stays: Any = self.reasons == 0 if self.reasons.any() else slice(None)
        sizes = (np.ones(len(self.y)) if self.weights is None else self.weights)[stays]
        repeats = options.weight_kind in (None, "frequency") and not options.is_conditional
        factors = Factors([codes[stays] for codes in self.factors.codes], self.factors.counts)
        limits = spec.loss.recession(self.y[stays], 1)
        self._mark(used, factors.uninformative(sizes if repeats else sizes > 0, limits))

    def drop_separated(self, used: Mask, spec: Spec, inputs: Inputs, model: Any, x: Vector) -> bool:
        """The same for the rows that run away at the model's x. Says whether there are any."""
        backend = spec.load(inputs).backend
        if spec.estimated is not None:
            backend = spec.estimated.at(backend, model.estimated[spec.estimated.name])
        rows = in_memory(backend, "absorb")
        reasons = np.zeros(rows.n_rows, np.uint8)
        if (found := find_absorbed_separation(rows, x)) is not None:
            reasons[rows.row_weights > 0] = SEPARATED * np.asarray(found.margins)[:, 0]
        return self._mark(used, reasons)

    def _mark(self, used: Mask, reasons: np.ndarray) -> bool:
        self.reasons[self.reasons == 0] = reasons
        used[self.rows] = self.reasons == 0
        if reasons.all():
            why = "y does not vary within the levels of {}, or is predicted perfectly."
            why = "Each row has a level of {} to itself." if self.reasons.max() == ALONE else why
            raise ValueError(why.format(" and ".join(map(repr, self.names))))
        return bool(reasons.any())

    def notes(self, is_conditional: bool) -> tuple[list[str], list[Finding]]:
        counts, notes, findings = np.bincount(self.reasons, minlength=SEPARATED + 1), [], []
        if counts[ALONE]:
            notes.append(f"left out: {counts[ALONE]:,} rows that are alone in a level")
        if counts[AT_THE_LIMIT] and is_conditional:
            notes.append(f"left out: {counts[AT_THE_LIMIT]:,} rows of sets in which none is chosen")
        elif counts[AT_THE_LIMIT]:
            lost, left = self.reasons == AT_THE_LIMIT, self.reasons == 0
            gone = [
                len(set(own[lost][np.bincount(own, left)[own[lost]] == 0].tolist()))
                for own in self.factors.codes
            ]
            each = (
                f"{n:,} levels of {name}" for n, name in zip(gone, self.names, strict=True) if n
            )
            notes.append(f"left out: {counts[AT_THE_LIMIT]:,} rows of {', '.join(each)}")
            notes[-1] += " whose effect is infinite"
            findings.append(
                Finding(f"These were {notes[-1]}, since y is always at its limit there.")
            )
        if counts[SEPARATED]:
            notes.append(f"left out: {counts[SEPARATED]:,} separated rows")
            told = (
                f"The columns and levels predict {counts[SEPARATED]:,} rows perfectly, so these "
                "were left out. A coefficient that rested on them is infinite, and so aliased."
            )
            findings.append(Finding(told, SeparationWarning))
        return notes, findings

    def require_choices(self) -> None:
        """Each set has at most one chosen row, and one weight."""
        sets, (name,), y, weights = self.first, self.names, self.y, self.weights
        if not np.isin(y, (0, 1)).all():
            raise ValueError(
                "A conditional logit's y must say whether each row is chosen, as 0 or 1."
            )
        if (chosen := np.bincount(sets.codes, y)).max() > 1:
            raise ValueError(
                f"A conditional logit takes one chosen row in each set, but the set "
                f"{sets.levels[chosen.argmax()]!r} of {name} has {chosen.max():.0f}. If it holds "
                f"several choices, combine it with what tells them apart: '| {name}:occasion'."
            )
        if weights is not None:
            chosen[sets.codes] = weights
            if (differs := chosen[sets.codes] != weights).any():
                level = sets.levels[sets.codes[differs.argmax()]]
                raise ValueError(f"A set has one weight, but those of {level!r} of {name} differ.")


def normalised(model: Model, rows: Table, weights: Vector | None) -> Model:
    """In each set that it connects with the first factor, a later factor's first level is 0."""
    design: Design = model.design
    factors = factors_of([design.terms[j].variable for j in design.absorbed], rows)
    has_weight = np.ones(rows.n_rows, bool) if weights is None else weights > 0
    first, *later = effects = _effects(model)
    for k, own in enumerate(later, 1):
        count, sets = factors.connected_sets(0, k, has_weight)
        shifts = np.zeros(count)
        shifts[sets[len(first) :][::-1]] = own[::-1]
        first += shifts[sets[: len(first)]]
        own -= shifts[sets[len(first) :]]
    for j, own in zip(design.absorbed, effects, strict=True):
        model.coef[..., design.span(j)] = own[1:] - own[0]
    intercept = np.full_like(model.intercept, sum(own[0] for own in effects))
    return replace(model, intercept=intercept[()])


def _effects(model: Model) -> list[Vector]:
    """The first factor's hold the intercept."""
    effects = [np.append(0, model.weights[0, model.design.span(j)]) for j in model.design.absorbed]
    for own in effects[:1]:
        own += np.ravel(model.intercept)[0]
    return effects


def as_series(model: Model) -> dict[str, pd.Series]:
    terms = (model.design.categories[j] for j in model.design.absorbed)
    return {
        term.name: pd.Series(own, index_of(term), name=term.name)
        for term, own in zip(terms, _effects(model), strict=True)
    }


def index_of(term: Any) -> pd.Index:
    index = pd.Index(term.levels)
    return index.set_names(term.inputs) if index.nlevels == len(term.inputs) else index

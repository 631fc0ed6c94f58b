"""Fits a term for each column, and then adds pairs and fits again, for as long as some earn it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np

from ... import _checks
from ..._backends import backend_for
from ..._data.base import require_matrix
from ..._data.frames import Table, columns_of
from ..._data.per_row import Inputs, labels_of
from ..._design import Design, per_column
from ..._design.terms.binned import Binned
from ..._design.terms.pair import Pair
from ..._model import Model
from ..._types import Indices, Matrix, Vector
from ..fit import Fit, fit
from ..reml.search import Reml
from ..spec import Spec
from ..training import Training
from .bases import with_jumps
from .columns import learn_columns
from .counts import KINDS, Counts
from .pairs import pair_term
from .screening import Found, Screen, n_splits
from .tallies import tallies_of

MOST_ROUNDS = 6
MOST_SCREENED = 64  # columns; a wider table's pairs are sought among those that matter most
Pairs = dict[tuple[int, int], Found]


class Structure(NamedTuple):
    """An additive estimator's arguments of these names."""

    terms: Any
    monotonic_cst: Any
    interactions: Any
    weight_kind: Any

    def kinds(self, design: Design) -> list[Any]:
        if not isinstance(terms := {} if self.terms is None else self.terms, Mapping):
            raise ValueError(f"terms must be a dict, such as {{'age': 'linear'}}; got {terms!r}.")
        return cast(list[Any], per_column.in_order(design, "terms", terms))

    def signs(self, design: Design) -> Indices:
        signs = per_column.per_input(design, "monotonic_cst", self.monotonic_cst, 0)
        if not np.isin(signs, (-1, 0, 1)).all():
            raise ValueError(f"monotonic_cst must hold 1, -1 or 0; got {self.monotonic_cst!r}.")
        return signs.astype(np.intp)

    def pairs(self, design: Design, signs: Indices) -> list[tuple[int, int]] | None:
        """Those that were asked for; None if they are to be found."""
        if isinstance(given := self.interactions, str):
            _checks.choice("interactions, unless it is None or a list of pairs,", given, ["auto"])
            return None
        pairs: dict[frozenset[int], Any] = {}
        for pair in [] if given is None else given if np.iterable(given) else [given]:
            labels = list(pair) if np.iterable(pair) and not isinstance(pair, str) else []
            if not len(labels) == len({*labels}) == 2:
                raise ValueError(f"interactions must list pairs of two columns; got {pair!r}.")
            own = (per_column.in_order(design, "interactions", {label: 1}) for label in labels)
            places = tuple(cast(list[Any], marks).index(1) for marks in own)
            if signs[list(places)].any():
                raise ValueError(
                    f"The pair {pair!r} could turn a monotone effect round. Leave it out of "
                    "interactions, or its columns out of monotonic_cst."
                )
            pairs.setdefault(frozenset(places), places)
        return list(pairs.values())


def fit_additive(
    spec: Spec, inputs: Inputs, structure: Structure, advance: Callable[[], Any]
) -> tuple[Training, Fit]:
    """The training's `spec` has the strengths that were chosen."""
    table = None if backend_for(inputs.X).is_partitioned else _table_of(inputs.X)
    is_table = bool(labels_of(inputs.X))
    inputs = inputs if table is None else inputs._replace(X=table)
    labels = _labels_of_partitions(inputs.X) if table is None else table.labels
    bare = Design.bare(labels, is_table, [])
    kinds, signs = structure.kinds(bare), structure.signs(bare)
    asked, rows = structure.pairs(bare, signs), spec.load(inputs, bare).backend
    if signs.any() and rows.outputs > 1:
        raise ValueError("monotonic_cst needs two classes: with more, no one score is to rise.")
    if structure.weight_kind is not None:
        _checks.choice("weight_kind", structure.weight_kind, KINDS)
    counts = Counts.of(rows, table, inputs.sample_weight, structure.weight_kind)
    if table is None:
        as_levels = [isinstance(kind, str) and kind == "levels" for kind in kinds] & (signs == 0)
        inputs, tallies = inputs._replace(X=rows.survey), tallies_of(rows, bare, as_levels)
    else:
        tallies = [(table, rows.weights)] * len(labels)
    mains, sides = learn_columns(bare, tallies, rows, kinds, signs, counts.n_obs)
    spec = spec._replace(reml=Reml(counts.n_obs, counts.dispersion, advance=advance), warns=False)
    paired = {j for pair in asked or () for j in pair}
    if asked is None:
        paired = {j for j, side in enumerate(sides) if n_splits(side) > 0 and not signs[j]}
    places = sorted(paired) if len(paired) > 1 else []
    asked = asked and [(places.index(i), places.index(j)) for i, j in asked]
    sides, found = [sides[j] for j in places], Pairs()
    model: Model | None = None
    pairs: dict[tuple[int, int], Pair] = {}
    plain, jumps = mains.copy(), defaultdict[int, list[float]](list)
    del rows, tallies
    for rounds_left in range(MOST_ROUNDS, -1, -1):
        design = replace(bare, own_terms=[*mains, *pairs.values(), *sides])
        training = fitted = None  # so that two rounds' rows are never held together
        training = spec.load(inputs, design)
        start, strengths = (None, None) if model is None else _carried(model, design, found)
        fitted = fit(training, spec.with_strengths(strengths), start)
        model = training.model(fitted.result.x, estimated=fitted.model.estimated)
        if not (sides and rounds_left):
            break
        screen = Screen(training.backend, fitted.result.x, sides, counts)
        if asked and not found:
            chosen = asked
        else:
            candidates = asked or _candidates(fitted.model.importances()[places])
            chosen = [*map(tuple, screen.chosen(np.array(candidates), found).tolist())]
        for i, j in chosen:
            found[i, j] = screen.split_further((i, j), found.get((i, j)))
            pairs[i, j] = pair_term(sides[i], sides[j], found[i, j])
            for k, splits in zip((i, j), zip(*found[i, j].splits, strict=True), strict=False):
                side, curve = sides[k], cast(Binned, plain[places[k]])
                if isinstance(side, Binned) and curve.form == "smooth":
                    jumps[k] += [side.edges[split] for split in splits if split < len(side.edges)]
                    mains[places[k]] = with_jumps(curve, jumps[k]) if jumps[k] else curve
        del screen
        if not chosen:
            break
    assert training is not None and fitted is not None
    training.spec = spec.with_strengths(fitted.model.estimated["strengths"])
    design = replace(bare, own_terms=[*mains, *pairs.values()])
    return training, fitted._replace(model=replace(fitted.model, design=design))


def _labels_of_partitions(X: Any) -> list[Any]:
    if getattr(X, "ndim", 0) != 2:
        require_matrix(np.shape(X))
    return labels_of(X) or list(range(X.shape[1]))


def _table_of(X: Any) -> Table:
    if not (kind := backend_for(X)).has_rows:
        kind.require_rows("An additive model")
    if hasattr(X, "tocsc"):
        raise ValueError("An additive model takes no sparse matrix. Pass X.toarray().")
    table = columns_of(X)
    require_matrix((table.n_rows, len(table.labels)))
    return table


def _candidates(importances: Vector) -> list[tuple[int, int]]:
    kept = np.sort(np.argsort(-importances, kind="stable")[:MOST_SCREENED])
    return list(combinations(kept.tolist(), 2))


def _carried(old: Model, design: Design, found: Pairs) -> tuple[Matrix, Vector]:
    """The last round's fit and strengths, as a start for a design with new or changed pairs."""
    start = np.zeros((len(old.weights), 1 + design.width))
    start[:, 0] = old.blocks[:, 0]
    for j, width in enumerate(old.design.widths[: design.n_inputs]):  # new jumps come last
        start[:, 1 + design.edges[j] :][:, :width] = old.weights[:, old.design.span(j)]
    for j, own in enumerate(found.values(), design.n_inputs):
        if j < len(old.design.terms) and isinstance(before := old.design.terms[j], Pair):
            effects = (before.basis @ old.weights[:, old.design.span(j)].T)[before.cells]
            term = cast(Pair, design.terms[j])  # whose basis is orthonormal
            products = np.einsum("ab,abj,abk->kj", own.shares, term.basis[term.cells], effects)
            start[:, 1:][:, design.span(j)] = products
    keys = ((j, own.start) for j, own in old.design.penalties)
    known = dict(zip(keys, old.estimated["strengths"], strict=True))
    return start, np.array([known.get((j, own.start), np.nan) for j, own in design.penalties])

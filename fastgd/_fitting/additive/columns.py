"""The term of each column, from the values that it has in the rows that have weight."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ... import _checks
from ..._backends.base import Backend
from ..._data.base import refuse_value
from ..._data.coded import MOST_CODES
from ..._data.frames import Table
from ..._data.series import Factor
from ..._design import Design, Term
from ..._design.terms.binned import Binned
from ..._design.terms.coded import Coded
from ..._design.terms.grouped import Grouped
from ..._design.terms.line import Line
from ..._design.terms.shrunk import Shrunk
from ..._losses.base import total_weight
from ..._types import Indices, Vector
from . import bases
from .tallies import Tally

KINDS = "smooth", "levels", "linear", "bins"
FEW_VALUES, SCORECARD_BINS = 5, 10
SIDE_CODES, MANY_ROWS = (32, 64), 20_000  # of a side of a pair, up to so many rows and beyond
WIDTHS, USUAL_BENDS, MOST_BENDS = (6, 40), 400, 800  # of a curve, and of all curves


class Values(NamedTuple):
    """A numeric column's distinct values in rising order, and the weight of each and of NaN."""

    distinct: Vector
    weights: Vector
    missing: float

    @classmethod
    def of(cls, term: Term, table: Table, weights: Vector | None) -> "Values":
        values = term.numbers(table)
        if np.isinf(values).any():
            refuse_value(np.inf, int(np.isinf(values).argmax()), f"column {term.name!r}")
        if weights is None:
            distinct, totals = np.unique(values, return_counts=True)
        else:
            distinct, places = np.unique(values, return_inverse=True)
            totals = np.bincount(places, weights)
        kept, lacks = (totals > 0) & (distinct == distinct), np.isnan(distinct[-1])
        return cls(distinct[kept], totals[kept] * 1.0, float(totals[-1] * lacks))

    def edges(self, count: int, by_range: float = 0.0) -> Vector:
        """Of at most `count` bins. A share of them is spread over the range, the rest by rank."""
        distinct, weights = self.distinct, self.weights
        if len(distinct) <= count:
            above = np.arange(1, len(distinct))
        else:
            by_rank = round(count * (1 - by_range))
            weights = _capped(weights, by_rank)
            ends = weights.cumsum()
            ranks = np.arange(1, by_rank) / by_rank * ends[-1]
            above = np.searchsorted(ends - weights / 2, ranks * (1 + 1e-12))
            spread = np.linspace(distinct[0] / 2, distinct[-1] / 2, count - by_rank + 2)[1:-1]
            above = np.union1d(above, np.searchsorted(distinct, 2 * spread))
            above = above[(above > 0) & (above < len(distinct))]
        lower, upper = distinct[above - 1], distinct[above]
        return np.maximum(lower / 2 + upper / 2, np.nextafter(lower, upper))

    def binned(self, term: Term, edges: Vector) -> Binned:
        ends = np.concatenate([[0], np.searchsorted(self.distinct, edges), [len(self.distinct)]])
        totals, centres = np.zeros(len(edges) + 2), np.append(edges[:1] if len(edges) else 0, edges)
        if len(own := np.flatnonzero(np.diff(ends))):
            totals[own] = np.add.reduceat(self.weights, ends[own])
            scaled = self.distinct * (self.weights / totals.sum())  # so that no sum overflows
            means = np.add.reduceat(scaled, ends[own]) / (totals[own] / totals.sum())
            centres[own] = means.clip(self.distinct[ends[own]], self.distinct[ends[own + 1] - 1])
        totals[-1] = self.missing
        return Binned(term.name, term.variable, totals / totals.sum(), edges, centres)


def _capped(weights: Vector, count: int) -> Vector:
    """So that no value, such as a frequent zero, uses up more than one of `count` equal shares."""
    if weights.max() * count <= weights.sum():
        return weights
    largest = -np.sort(-weights)
    shares = largest[::-1].cumsum()[::-1][:count] / np.arange(count, 0, -1)
    return np.minimum(weights, shares[np.argmax(largest[:count] <= shares)])


def learn_columns(
    design: Design,
    tallies: list[Tally],
    rows: Backend,
    kinds: list[Any],
    signs: Indices,
    n_obs: float,
) -> tuple[list[Term], list[Coded]]:
    """Each column's term, and its coarser codes for pairs. `kinds` has the user's, or None."""
    side_codes = SIDE_CODES[int(n_obs > MANY_ROWS)]
    found: list[tuple[Any, Coded]] = []
    for plain, (table, weights), kind, sign in zip(
        replace(design, own_terms=None).terms, tallies, kinds, signs.tolist(), strict=True
    ):
        name = kind if isinstance(kind, str) else None if kind is None else "bins"
        if name is not None:
            _checks.choice(f"terms[{plain.name!r}], unless it is a list of edges,", name, KINDS)
        is_category = isinstance(table.read(plain.variable), Factor)
        if is_category and name not in (None, "levels"):
            raise ValueError(
                f"The column {plain.name!r} holds categories, so its term is 'levels'."
            )
        if is_category or (name == "levels" and not sign):
            found.append(
                _of_levels(plain, table, weights, sign, side_codes, n_obs, kind is not None)
            )
            continue
        values = Values.of(plain, table, weights)
        name = name or ("levels" if len(values.distinct) <= FEW_VALUES else "smooth")
        side = values.binned(plain, values.edges(side_codes - 1))
        found.append((_of_numbers(plain, values, name, kind, sign), side))
    curves = sum(term.form == "smooth" for term, _ in found) * (rows.outputs + 1) / 2
    width = _width(n_obs, max(curves, 1))
    terms = [
        bases.with_basis(term, sign, width) if isinstance(term, Coded) else term
        for (term, _), sign in zip(found, signs.tolist(), strict=True)
    ]
    return terms, [side for _, side in found]


def _width(n_obs: float, curves: float) -> int:
    """The bends that a curve may have. The time is cubic in those of all curves."""
    least = np.clip(MOST_BENDS / curves, 1, WIDTHS[0])
    return int(np.clip(min(2.5 * n_obs**0.25, USUAL_BENDS / curves), least, WIDTHS[1]))


def _of_numbers(plain: Term, values: Values, name: str, kind: Any, sign: int) -> Term:
    if name == "linear":
        return _line(plain, values, sign)
    if name != "bins":
        edges = values.edges(MOST_CODES - 1, by_range=0.5)
    else:
        is_given = not isinstance(kind, str)
        edges = _checked_edges(plain.name, kind) if is_given else values.edges(SCORECARD_BINS)
        # In float32, 0.7 is a little less than 0.7. It still lies on that edge.
        with np.errstate(over="ignore"):
            short = edges.astype(np.float32).astype(float)
        is_on = np.isin(short, values.distinct) & (short != np.floor(short)) & is_given
        edges = np.unique(np.where(is_on, np.minimum(short, edges), edges))
    return replace(values.binned(plain, edges), form=name)


def _checked_edges(name: str, given: Any) -> Vector:
    edges = _checks.floats(f"terms[{name!r}]", given)
    is_sound = edges.ndim == 1 and not np.isnan(edges).any() and (edges[1:] > edges[:-1]).all()
    if not (is_sound and 0 < np.isfinite(edges).sum() <= MOST_CODES - 2):
        raise ValueError(
            f"terms[{name!r}] must be one of {KINDS}, or 1 to {MOST_CODES - 2} edges in rising "
            f"order; got {given!r}."
        )
    return edges[np.isfinite(edges)]


def _line(plain: Term, values: Values, sign: int) -> Line:
    distinct, weights = values[:2] if len(values.distinct) else (np.zeros(1), np.ones(1))
    mean = np.average(distinct, weights=weights)
    variance = float(np.average((distinct - mean) ** 2, weights=weights)) * (len(distinct) > 1)
    own = np.array([mean]), values.missing > 0, variance or 1.0, distinct[[0, -1]], sign
    return Line(plain.name, plain.variable, plain, *own)


def _of_levels(
    plain: Term,
    table: Table,
    weights: Vector | None,
    sign: int,
    side_codes: int,
    n_obs: float,
    is_declared: bool,
) -> tuple[Term, Coded]:
    factor = table.factor(plain.variable)
    if sign and not (factor.is_ranked and len(factor.levels) <= MOST_CODES - 2):
        raise ValueError(
            f"monotonic_cst needs numbers, or an ordered category of up to {MOST_CODES - 2} "
            f"levels, which the column {plain.name!r} is not."
        )
    counted = factor if weights is None else factor[np.flatnonzero(weights)]
    counted = replace(counted, is_declared=True) if is_declared else counted
    term: Any = Shrunk.of(plain.name, plain.variable, counted)
    term = replace(term, levels=factor.levels) if sign else term
    term = term.taking_missing(0, bool(counted.codes.min() < 0))
    places = term.codes(table)[0] + 1
    shares = np.bincount(places, weights, term.width + 1)[1:] / total_weight(places, weights)
    if sign:
        side = Grouped(term.name, term.variable, np.append(shares, 0), term, True, form="levels")
        return side, side
    # Levels of equal weight are kept or dropped together, so that their order means nothing.
    is_common = shares > np.sort(np.append(shares, np.zeros(side_codes)))[-side_codes]
    # Where each level is one observation, as in an identifier, its effect is just noise.
    if term.width == 1 or term.width >= n_obs:
        term, is_common = replace(term, levels=[]), is_common & False
    common = replace(term, levels=[term.levels[k] for k in np.flatnonzero(is_common)])
    shares = np.append(shares[is_common], shares[~is_common].sum())
    return term, Grouped(term.name, term.variable, shares, common)

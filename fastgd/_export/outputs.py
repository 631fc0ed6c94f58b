"""A whole model as a graph: from the terms to the scores, and through the link."""

from collections.abc import Callable
from functools import reduce
from itertools import combinations
from numbers import Real
from operator import and_
from typing import Any, NamedTuple

import numpy as np

from .._losses import Logistic, Loss, Poisson, Probit
from .._losses.cloglog import Cloglog
from .._model import Model, links
from .._model.prediction import NONE
from . import functions
from .graph import ONE, Node, arithmetic, dot, first_equal, is_finite, number, total, where
from .terms import pieces_of
from .variables import Reader

SURE = 100.0  # a pair's score, beyond which its coupled probabilities no longer change
FARTHEST_CHOICE = 350.0  # of a score in a set: the ratio of two exponentials is still a float
MEANS: dict[Any, Callable[[Node], Node]] = {
    Loss.mean: number,
    Poisson.mean: functions.exp,
    Logistic.mean: functions.sigmoid,
    Probit.mean: functions.normal_cdf,
    Cloglog.mean: lambda z: -functions.expm1(-functions.exp(z)),
}


class Outputs(NamedTuple):
    """With `labels`, a prediction is a position among them. The probabilities go by class."""

    inputs: list[str]  # in the model's order
    predictions: list[Node]
    labels: list[Any] | None
    probabilities: list[tuple[Any, Node]]
    is_flat: bool = True  # there is one prediction, which is not a column of a matrix
    sets: tuple[Node, ...] = ()  # among the rows that agree in these, the predictions add up to 1


def outputs_of(model: Model, offset: Any, exposure: Any, has_probabilities: bool = True) -> Outputs:
    reader = Reader(model.design)
    if isinstance(model.link, links.WithinSets):
        return _within_sets(model, reader, offset, exposure)
    scores, link = _scores(model, reader, offset, exposure), model.link
    if isinstance(link, links.Mean):
        means = [MEANS[type(link.loss).mean](score) for score in scores]
        return Outputs(reader.names, means, None, [], link.is_flat and len(means) == 1)
    decision, chances = LINKS[type(link)](link, scores)
    labels = [v if type(v) in (str, int, float, bool) else str(v) for v in link.classes.tolist()]
    probabilities = list(zip(labels, chances, strict=True)) * has_probabilities
    if isinstance(link, links.MultiLabel):
        return Outputs(
            reader.names, [_is_positive(score) for score in scores], [0, 1], probabilities, False
        )
    if link.costs is not None:
        decision = [dot(-costs, chances) for costs in np.transpose(link.costs)]
    is_binary = len(decision) == 1
    best = _is_positive(decision[0]) if is_binary else first_equal(_greatest(decision), decision)
    return Outputs(reader.names, [best], labels, probabilities)


def _within_sets(model: Model, reader: Reader, offset: Any, exposure: Any) -> Outputs:
    """Before they are shared out. Windows do not nest, so a set's greatest score cannot be taken
    off. The mean score of the fit stands in for it.
    """
    if model.open_directions is not None or model.moments is None:
        raise ValueError("A conditional logit with aliased terms cannot be exported. Drop those.")
    (j,) = model.design.absorbed
    sets = model.design.categories[j]
    (score,) = _scores(model.without_sets(), reader, offset, exposure, left_out=j)
    parts = getattr(sets.variable, "parts", None)
    ways = (
        zip(parts, zip(*sets.levels, strict=True), strict=True)
        if parts
        else [(sets.variable, sets.levels)]
    )
    keys, known, _ = zip(*(reader.levels(part, list(own)) for part, own in ways), strict=True)
    mean = arithmetic("exp", functions.within(score, FARTHEST_CHOICE))
    return Outputs(reader.names, [where(reduce(and_, known), mean)], None, [], True, keys)


def _scores(
    model: Model, reader: Reader, offset: Any, exposure: Any, left_out: int = -1
) -> list[Node]:
    """All are NaN in a row that `predict` would refuse, or that the fit does not determine."""
    design, blocks = model.design, model.blocks
    count, open_ = len(blocks), model.open_directions
    blocks = blocks if open_ is None else np.vstack([blocks, open_])
    weights: list[Any] = [blocks[:, 0]]
    terms: list[list[Node]] = [[ONE] for _ in blocks]
    for j, term in enumerate(design.terms):
        means = None if model.moments is None else model.moments[0, design.span(j)]
        try:
            pieces = pieces_of(term, reader, means) if j != left_out else []
        except TypeError as error:
            raise ValueError(
                f"The term {term.name} cannot be exported: {error}. Make it a column of the table."
            ) from error
        for factor, basis, pick in pieces:
            values = basis @ blocks[:, 1:][:, design.span(j)].T
            weights.append(np.ones(len(blocks)) if pick else values[0])
            for own, table in zip(terms, values.T, strict=True):
                own.append(factor * pick(table) if pick else factor)
    for node, shares in _offsets(model, reader, offset, exposure):
        weights.append(np.append(shares, np.zeros(len(blocks) - count)))
        for own in terms:
            own.append(node)
    scores = [dot(*each) for each in zip(np.transpose(weights), terms, strict=True)]
    is_valid = is_finite(scores[0] if count == 1 else total(scores[:count]))
    for move in scores[count:]:
        is_valid &= abs(move) <= 1
    return [where(is_valid, score) for score in scores[:count]]


def _offsets(model: Model, reader: Reader, offset: Any, exposure: Any) -> list[tuple[Node, Any]]:
    """Each with its share in every score. By default they are the columns that the fit named."""
    given, count = {"offset": offset, "exposure": exposure}, np.size(model.intercept)
    for needed, name in model.sources.items():
        keys = [key for key in needed.split(" or ") if key in given]
        if keys and all(given[key] is None for key in keys):
            if name is None:
                raise ValueError(
                    f"The model was fitted with an {needed}. Pass the name of its column as "
                    f"{keys[0]}=, or {NONE[keys[0]]} if the rows have none."
                )
            given[keys[0]] = name

    def read(name: str, value: Any, least: float = -np.inf) -> Node:
        if isinstance(value, str):
            return reader.column(value, "number")
        if not (isinstance(value, Real) and least < float(value) < np.inf):
            raise ValueError(f"{name} must be a column's name, or a number above {least:g}.")
        return number(value)

    found, offset = list[Any](), given["offset"]
    if offset is not None and not (isinstance(offset, Real) and offset == 0):
        is_by_score = isinstance(offset, (list, tuple)) and len(offset) > 1 < count
        nodes = [read("offset", each) for each in (offset if is_by_score else [offset])]
        units = np.eye(len(nodes)) if is_by_score else np.ones(1)
        found += zip(nodes, model.link.offsets(units, len(nodes), count), strict=True)
    if given["exposure"] is not None:
        found.append((functions.log(read("exposure", given["exposure"], 0)), 1.0))
    return [(node, np.broadcast_to(shares, count)) for node, shares in found]


def _is_positive(score: Node) -> Node:
    return where(score > 0, 1, where(score <= 0, 0))


def _greatest(values: list[Node]) -> Node:
    if len(values) == 1:
        return values[0]
    first, second = _greatest(values[: len(values) // 2]), _greatest(values[len(values) // 2 :])
    return where(first < second, second, first)


def _shares(values: list[Node]) -> list[Node]:
    whole = total(values)
    return [value / whole for value in values]


def _softmax(scores: list[Node]) -> list[Node]:
    top, reach = _greatest(scores), -functions.LEAST_EXPONENT
    return _shares([arithmetic("exp", functions.within(z - top, reach)) for z in scores])


# Each link gives the values whose greatest is the predicted class's, and the probabilities.
Linked = tuple[list[Node], list[Node]]


def _multinomial(link: links.Softmax, scores: list[Node]) -> Linked:
    if len(scores) > 1:
        return scores, _softmax(scores)
    z = functions.within(scores[0], -functions.LEAST_EXPONENT)
    return scores, [1 / (1 + arithmetic("exp", each)) for each in (z, -z)]


def _one_vs_rest(link: links.OneVsRest, scores: list[Node]) -> Linked:
    logs = [where(z < 0, z, 0) + arithmetic("log", functions.sigmoid(abs(z))) for z in scores]
    return scores, _softmax(logs)


def _cumulative(link: links.Cumulative, scores: list[Node]) -> Linked:
    """The smaller tails are subtracted, which keeps digits."""
    margins = [edge - scores[0] for edge in link.thresholds.clip(-1e300, 1e300)]  # may be infinite
    mean = MEANS[type(link.binary).mean]
    below, above = [mean(margin) for margin in margins], [mean(-margin) for margin in margins]
    between = [
        where(margin > 0, above[k] - above[k + 1], below[k + 1] - below[k])
        for k, margin in enumerate(margins[:-1])
    ]
    chances = [[below[0], *between, above[-1]][rank] for rank in link.ranks]
    return chances, chances


def _one_vs_one(link: links.OneVsOne, scores: list[Node]) -> Linked:
    classes, lead = range(len(link.classes)), {}
    for score, (i, j) in zip(scores, combinations(classes, 2), strict=True):
        lead[i, j], lead[j, i] = -score, score
    beats = {pair: functions.sigmoid(functions.within(z, SURE)) for pair, z in lead.items()}
    decision, matrix = [], {}
    for i in classes:
        others = [j for j in classes if j != i]
        wins = total([lead[i, j] >= 0 if i < j else lead[i, j] > 0 for j in others])
        margin = total([lead[i, j] for j in others])
        decision.append(wins + margin / (3 * (abs(margin) + 1)))
        matrix[i, i] = 1 + total([beats[j, i] * beats[j, i] for j in others])
        matrix |= {(i, j): 1 - beats[i, j] * beats[j, i] for j in others}
    return decision, _shares([where(p < 0, 0, p) for p in _solved(matrix, classes)])


def _solved(matrix: dict[Any, Node], places: range) -> list[Node]:
    """`links.coupled` minimises pᵀQp, so p is in proportion to (Q + 11ᵀ)⁻¹1. That `matrix` is
    positive definite, and its elimination needs no pivots.
    """
    sides = [ONE for _ in places]
    for k in places:
        for i in places[k + 1 :]:
            ratio = matrix[k, i] / matrix[k, k]
            sides[i] -= ratio * sides[k]
            for j in places[i:]:
                matrix[i, j] -= ratio * matrix[k, j]
    for k in reversed(places):
        later = [-matrix[k, j] * sides[j] for j in places[k + 1 :]]
        sides[k] = total([sides[k], *later]) / matrix[k, k]
    return sides


LINKS: dict[type, Callable[[Any, list[Node]], Linked]] = {
    links.Softmax: _multinomial,
    links.OneVsRest: _one_vs_rest,
    links.OneVsOne: _one_vs_one,
    links.Cumulative: _cumulative,
    links.MultiLabel: lambda link, scores: (scores, [*map(functions.sigmoid, scores)]),
}

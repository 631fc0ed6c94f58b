"""From a row's scores to what is predicted of it. Scores have a column for each row of `coef`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from .._data import per_row
from .._losses import Loss
from .._losses.ordinal import class_probabilities
from .._storage import stored
from .._types import Indices, Matrix, Vector

BLOCK = 2**18  # entries of the rows' linear systems that are held at once


@stored
@dataclass(frozen=True, eq=False)
class Link:
    def offsets(self, offset: Any, n_rows: int, outputs: int) -> Vector | None:
        """The user's, as they are added to the scores."""
        return per_row.offsets(offset, n_rows, outputs)

    def scores(self, scores: Matrix) -> Matrix:
        return scores

    def decision(self, scores: Matrix) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass(frozen=True, eq=False)
class Mean(Link):
    """The mean of each target is the `mean` of this loss."""

    loss: Loss
    is_flat: bool = True  # one target gives a vector

    def predict(self, scores: Matrix) -> np.ndarray:
        scores = self.decision(scores) if self.is_flat else scores
        return scores if self.loss.depends_on_residual else self.loss.mean(scores)


class WithinSets(Mean):
    """A row's probability is its mean's share of its set's. The absorbed term gives the sets."""


def log_shares(scores: Vector, sets: Indices) -> Vector:
    highest = np.full(sets.max() + 1, -np.inf)
    np.fmax.at(highest, sets, scores)
    scores = scores - highest[sets]
    with np.errstate(under="ignore"):
        return scores - np.log(np.bincount(sets, np.exp(scores))[sets])


@dataclass(frozen=True, eq=False)
class Classes(Link):
    """``costs[i, j]`` is that of predicting class j when the truth is i."""

    classes: np.ndarray
    costs: Matrix | None = None

    def offsets(self, offset: Any, n_rows: int, outputs: int) -> Vector | None:
        count = len(self.classes)
        offset = per_row.offsets(offset, n_rows, count if count > 2 else 1)
        require_by_class(offset, count)
        return offset

    def log_probabilities(self, scores: Matrix) -> Matrix:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(scores))

    @np.errstate(under="ignore")
    def probabilities(self, scores: Matrix) -> Matrix:
        return np.exp(self.log_probabilities(scores))

    def highest(self, decision: Any) -> np.ndarray:
        best = decision > 0 if decision.ndim == 1 else decision.argmax(axis=1)
        return self.classes.take(best)

    def cheapest(self, probabilities: Matrix) -> np.ndarray:
        assert self.costs is not None
        return self.classes[(probabilities @ self.costs).argmin(axis=1)]

    def predict(self, scores: Matrix) -> np.ndarray:
        if self.costs is None:
            return self.highest(self.decision(scores))
        return self.cheapest(self.probabilities(scores))


def require_by_class(offset: Vector | None, count: int) -> None:
    if offset is not None and offset.ndim == 1 and count > 2:
        raise ValueError(
            f"offset needs a column for each of the {count} classes: one that is the same for all "
            "has no effect."
        )


class Softmax(Classes):
    """Two classes have one score, in favour of the second."""

    @np.errstate(under="ignore")
    def log_probabilities(self, scores: Matrix) -> Matrix:
        return log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1)


class OneVsRest(Classes):
    offsets = Link.offsets

    @np.errstate(under="ignore")
    def log_probabilities(self, scores: Matrix) -> Matrix:
        return log_softmax(log_expit(scores), axis=1)


class MultiLabel(Classes):
    """Each score is that of a label of its own, which is 0 or 1."""

    offsets = Link.offsets

    @np.errstate(under="ignore")
    def log_probabilities(self, scores: Matrix) -> Matrix:
        return log_expit(scores)

    def highest(self, decision: Any) -> np.ndarray:
        return (decision > 0).astype(int)


class OneVsOne(Classes):
    """There is a score for each pair i < j, in favour of j."""

    def offsets(self, offset: Any, n_rows: int, outputs: int) -> Vector | None:
        if (own := super().offsets(offset, n_rows, outputs)) is None:
            return None
        first, second = np.triu_indices(len(self.classes), 1)
        return np.ascontiguousarray(own[:, second] - own[:, first])

    def decision(self, scores: Matrix) -> Matrix:
        """Each class's wins, plus less than a third for its summed scores, which breaks ties."""
        count = len(self.classes)
        wins, margins = np.zeros((2, count, len(scores)))
        for score, i, j in zip(scores.T, *np.triu_indices(count, 1), strict=True):
            wins[i] += score <= 0
            wins[j] += score > 0
            margins[i] -= score
            margins[j] += score
        return np.ascontiguousarray((wins + margins / (3 * (np.abs(margins) + 1))).T)

    def probabilities(self, scores: Matrix) -> Matrix:
        return coupled(scores, len(self.classes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Cumulative(Classes):
    """P(rank ≤ k) = F(thresholds[k] − score), where F is the `mean` of the `binary` loss."""

    binary: Loss
    thresholds: Vector
    ranks: Indices  # of each class

    offsets = Link.offsets

    def probabilities(self, scores: Matrix) -> Matrix:
        return class_probabilities(self.binary, self.thresholds - scores)[:, self.ranks]

    def decision(self, scores: Matrix) -> Matrix:
        return self.probabilities(scores)

    def sorted(self) -> Cumulative:
        """With its classes in the order that scikit-learn's scorers take them to have."""
        order = np.argsort(self.classes)
        costs = None if self.costs is None else self.costs[np.ix_(order, order)]
        return replace(self, classes=self.classes[order], costs=costs, ranks=self.ranks[order])


def coupled(scores: Matrix, n_classes: int) -> Matrix:
    """The p that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)², where rᵢⱼ is the chance that i beats j.

    This is the second method of Wu, Lin and Weng (2004).
    """
    q, (first, second) = n_classes, np.triu_indices(n_classes, 1)
    result, step = np.empty((len(scores), q)), max(BLOCK // q**2, 1)
    for start in range(0, len(scores), step):
        block = scores[start : start + step]
        beats = np.zeros((len(block), q, q))
        beats[:, first, second], beats[:, second, first] = expit(-block), expit(block)
        system = np.ones((len(block), q + 1, q + 1))
        system[:, :q, :q], system[:, q, q] = -beats * beats.transpose(0, 2, 1), 0
        system[:, range(q), range(q)] = (beats**2).sum(axis=1)
        result[start : start + step] = np.linalg.solve(system, np.eye(q + 1)[q])[:, :q]
    np.maximum(result, np.finfo(float).tiny, out=result)
    return result / result.sum(axis=1, keepdims=True)

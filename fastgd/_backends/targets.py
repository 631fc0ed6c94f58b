"""Turns a user's y and weights into a loss's: numbers as they are, labels as class numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .. import _checks
from .._data import labels, per_row
from .._losses import Logistic, Loss, Multinomial
from .._types import Vector

Encoding: TypeAlias = Callable[[np.ndarray, Vector | None], tuple[Vector, Vector | None]]


class Targets(NamedTuple):
    loss: Loss
    y: Vector
    weights: Vector | None
    outputs: int
    classes: labels.ClassList | None = None


class TargetReader(Protocol):
    """Partitions are each condensed. Those rows are read together, and give each its encoding."""

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets: ...

    def condense(self, y: np.ndarray, weights: Vector | None) -> tuple[np.ndarray, Vector]: ...

    def encoding(self, y: np.ndarray, weights: Vector) -> Encoding: ...


class Numbers(NamedTuple):
    loss: Loss
    warns: bool = True  # of a y that is a column, as scikit-learn's estimators do

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        weights = per_row.sample_weights(sample_weight, n_rows)
        y = _checks.finite("y", per_row.targets(y, n_rows, weights, self.warns))
        return Targets(self.loss, y, weights, self.loss.check_targets(y))

    def condense(self, y: np.ndarray, weights: Vector | None) -> tuple[np.ndarray, Vector]:
        return self.loss.condense(self.read(y, None, len(y)).y, weights)

    def encoding(self, y: np.ndarray, weights: Vector) -> Encoding:
        return _as_floats


class Classes(NamedTuple):
    class_weight: Any
    coupled: bool  # many classes are one softmax model, and not one model each
    known: np.ndarray | None = None  # for a batch, which may lack some of the classes

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        if self.known is None:
            found = labels.read_labels(y, sample_weight, self.class_weight, n_rows)
            listed = labels.ClassList(found.classes, labels.fitted_classes(found))
            found = labels.keep_classes(found, listed.fitted)
        else:
            found = labels.read_batch(y, self.known, sample_weight, self.class_weight, n_rows)
            listed = labels.ClassList(self.known)
        outputs = len(found.classes) if len(found.classes) > 2 else 1
        loss = Multinomial() if self.coupled and outputs > 1 else Logistic()
        return Targets(loss, found.y, found.weights, outputs, listed)

    def condense(self, y: np.ndarray, weights: Vector | None) -> tuple[np.ndarray, Vector]:
        found = labels.Labels(*labels.encode(y), weights)
        if (found.y % 1).any():  # proportions
            return Logistic().condense(found.y, weights)
        return found.classes, found.totals()

    def encoding(self, y: np.ndarray, weights: Vector) -> Encoding:
        seen = labels.Labels(*labels.encode(y), weights)
        factors = None
        if self.class_weight is not None:
            factors = labels.class_factors(self.class_weight, seen.classes, seen.totals())
            seen = labels.weighted(seen, factors)
        return partial(_as_class_numbers, seen.classes, factors, labels.fitted_classes(seen))


def _as_floats(y: np.ndarray, weights: Vector | None) -> tuple[Vector, Vector | None]:
    return _checks.floats("y", y), weights


def _as_class_numbers(
    seen: np.ndarray, factors: Any, kept: Any, y: np.ndarray, weights: Vector | None
) -> tuple[Vector, Vector | None]:
    found = labels.Labels(seen, labels.class_numbers(y, seen), weights)
    found = found if factors is None else labels.weighted(found, factors)
    return labels.keep_classes(found, kept)[1:]

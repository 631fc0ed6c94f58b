"""Turns a user's y and weights into a loss's: numbers as they are, labels as class numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .. import _checks
from .._data import labels, per_row
from .._data.lazy import LazyValues
from .._kernels import kernels
from .._losses import Logistic, Loss, Multinomial, Squared, SquaredHinge
from .._losses.several import Several
from .._types import Matrix, Vector

CACHED, LEAST_ROWS = 2**15, 512  # values and rows of a block of y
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
    several: bool = False  # y may have a column for each of several models

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        weights = per_row.sample_weights(sample_weight, n_rows)
        y = per_row.targets(y, n_rows, weights, self.warns, self.several)
        y = _checks.finite("y", y) if y.ndim == 1 else _finite_by_columns(y)
        loss = self.loss if y.ndim == 1 else Several(self.loss)
        return Targets(loss, y, weights, loss.check_targets(y))

    def condense(self, y: np.ndarray, weights: Vector | None) -> tuple[np.ndarray, Vector]:
        loss, y, *_ = self.read(y, None, len(y))
        return loss.condense(y, weights)

    def encoding(self, y: np.ndarray, weights: Vector) -> Encoding:
        return _as_floats


class Classes(NamedTuple):
    class_weight: Any
    coupled: bool  # many classes are one softmax model, and not one model each
    known: np.ndarray | None = None  # for a batch, which may lack some of the classes
    binary: Loss = Logistic()  # the loss of one class against another
    several: bool = False  # y may have a column of zeros and ones for each of several labels

    def _read_several(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        if self.class_weight is not None:
            raise ValueError("class_weight cannot go with a y of several labels. Fit each alone.")
        targets = Numbers(self.binary, several=True).read(y, sample_weight, n_rows)
        return targets._replace(classes=labels.ClassList(np.arange(targets.outputs)))

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        if self.several and has_columns(y):
            return self._read_several(y, sample_weight, n_rows)
        if self.known is None:
            found = labels.read_labels(y, sample_weight, self.class_weight, n_rows)
            listed = labels.ClassList(found.classes, labels.fitted_classes(found))
            found = labels.keep_classes(found, listed.fitted)
        else:
            found = labels.read_batch(y, self.known, sample_weight, self.class_weight, n_rows)
            listed = labels.ClassList(self.known)
        outputs = len(found.classes) if len(found.classes) > 2 else 1
        loss = Multinomial() if self.coupled and outputs > 1 else self.binary
        if outputs == 1 and type(loss) is not Logistic:  # which alone takes proportions
            loss.check_targets(found.y)
        return Targets(loss, found.y, found.weights, outputs, listed)

    def condense(self, y: np.ndarray, weights: Vector | None) -> tuple[np.ndarray, Vector]:
        if y.ndim == 2:
            return Numbers(self.binary, several=self.several).condense(y, weights)
        found = labels.Labels(*labels.encode(y), weights)
        if (found.y % 1).any():  # proportions
            return Logistic().condense(found.y, weights)
        return found.classes, found.totals()

    def encoding(self, y: np.ndarray, weights: Vector) -> Encoding:
        if y.ndim == 2:
            return _as_floats
        seen = labels.Labels(*labels.encode(y), weights)
        factors = None
        if self.class_weight is not None:
            factors = labels.class_factors(self.class_weight, seen.classes, seen.totals())
            seen = labels.weighted(seen, factors)
        return partial(_as_class_numbers, seen.classes, factors, labels.fitted_classes(seen))


class Signs(NamedTuple):
    """For least squares: 1 for a row's class or labels, and −1 for the others."""

    class_weight: Any

    def read(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        if has_columns(y):
            found = Classes(self.class_weight, False, several=True).read(y, sample_weight, n_rows)
            SquaredHinge().check_targets(found.y)
            return found._replace(loss=Several(Squared()), y=2 * found.y - 1)
        read = labels.read_labels(y, sample_weight, None, n_rows)
        if (read.y % 1).any():
            raise ValueError("Unknown label type: continuous. y must hold class labels.")
        if (
            self.class_weight
        ):  # scikit-learn balances the counts of rows here, and not their weights
            counts = read._replace(weights=None).totals()
            factors = labels.class_factors(self.class_weight, read.classes, counts)
            read = labels.weighted(read, factors)
        listed, count = labels.ClassList(read.classes), len(read.classes)
        if count == 2:
            return Targets(Squared(), 2 * read.y - 1, read.weights, 1, listed)
        signs = np.where(np.arange(count)[:, None] == read.y, 1.0, -1.0).T
        return Targets(Several(Squared()), signs, read.weights, count, listed)


def _finite_by_columns(y: np.ndarray) -> Matrix:
    """In column-major order. A few rows at a time are transposed within the cache."""
    if y.flags.f_contiguous:
        columns = _checks.floats("y", y.T).T
    else:
        columns, step = np.empty(y.shape, order="F"), max(CACHED // y.shape[1], LEAST_ROWS)
        for start in range(0, len(y), step):
            columns[start : start + step] = _checks.floats("y", y[start : start + step])
    if not np.isfinite(kernels.sum_of(columns.ravel("F"))):
        _checks.finite("y", columns)
    return columns


def shape_of(y: Any) -> tuple[int, ...]:
    if isinstance(y, LazyValues):
        return (-1,)
    return tuple(y.shape if hasattr(y, "shape") else np.asarray(y).shape)


def has_columns(y: Any) -> bool:
    return len(shape := shape_of(y)) == 2 and shape[1] > 1


def _as_floats(y: np.ndarray, weights: Vector | None) -> tuple[Vector, Vector | None]:
    return _checks.floats("y", y), weights


def _as_class_numbers(
    seen: np.ndarray, factors: Any, kept: Any, y: np.ndarray, weights: Vector | None
) -> tuple[Vector, Vector | None]:
    found = labels.Labels(seen, labels.class_numbers(y, seen), weights)
    found = found if factors is None else labels.weighted(found, factors)
    return labels.keep_classes(found, kept)[1:]

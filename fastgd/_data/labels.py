"""A classifier's targets: labels or proportions, and class weights."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._types import Indices, Mask, Matrix, Vector
from . import per_row
from .series import in_order

BINARY = np.array([0, 1])


class ClassList(NamedTuple):
    """All classes of y, and which of them the fit has. The others have no weight."""

    classes: np.ndarray
    fitted: Mask | None = None  # None for all


class Labels(NamedTuple):
    classes: np.ndarray
    y: Vector  # each row's class number or, with two classes, its share of the second
    weights: Vector | None

    def totals(self) -> Vector:
        """The weight of each class."""
        if len(self.classes) != 2:
            totals = np.bincount(self.y.astype(np.intp), self.weights, len(self.classes))
            return totals.astype(float)
        weights = 1.0 if self.weights is None else self.weights
        return np.array([(weights * (1 - self.y)).sum(), (weights * self.y).sum()])


def read_labels(y: Any, sample_weight: Any, class_weight: Any, n_rows: int) -> Labels:
    weights = per_row.sample_weights(sample_weight, n_rows)
    labels = Labels(*encode(per_row.targets(y, n_rows, weights)), weights)
    if len(labels.classes) < 2:
        raise ValueError(
            f"y has only one class, {labels.classes.tolist()[0]!r}. A classifier needs at least 2 "
            "classes."
        )
    if class_weight is not None:
        labels = weighted(labels, class_factors(class_weight, labels.classes, labels.totals()))
        if not np.any(labels.weights):
            raise ValueError("class_weight leaves every row with a weight of zero.")
    return labels


def read_batch(
    y: Any, classes: np.ndarray, sample_weight: Any, class_weight: Any, n_rows: int
) -> Labels:
    """For a batch, which may lack some of the classes."""
    weights = per_row.sample_weights(sample_weight, n_rows)
    labels = Labels(classes, class_numbers(per_row.targets(y, n_rows, weights), classes), weights)
    if class_weight is None:
        return labels
    if isinstance(class_weight, str):
        raise ValueError(
            f"class_weight={class_weight!r} cannot be worked out from a batch. Give partial_fit a "
            "dict, such as sklearn.utils.compute_class_weight makes from a large sample."
        )
    return weighted(labels, class_factors(class_weight, classes, labels.totals()))


def encode(labels: np.ndarray) -> tuple[np.ndarray, Vector]:
    """The sorted classes, and each row's class number. Proportions are left as they are."""
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind in "biuf":
        return _encode_numbers(labels)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold labels.")
    if (missing := labels != labels).any():
        raise ValueError(f"y has a missing value at row {missing.argmax()}.")
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels).astype(np.float64)


def _encode_numbers(labels: np.ndarray) -> tuple[np.ndarray, Vector]:
    if labels.itemsize <= 8 and (y := kernels.binary_targets(labels)) is not None:
        return BINARY.astype(labels.dtype), y
    low, high = labels.min(), labels.max()
    whole = labels.dtype.kind != "f"
    if not whole and not np.isfinite([low, high]).all():
        _checks.finite("y", labels)
    is_high = labels == high
    two = np.count_nonzero(is_high) + np.count_nonzero(labels == low) == len(labels)
    if two and (whole or low % 1 == high % 1 == 0):
        return np.array([low, high]), is_high.astype(np.float64)
    if not whole and (fractional := labels != np.floor(labels)).any():
        if low >= 0 and high <= 1:
            return np.array([0, 1]), _checks.floats("y", labels)
        row = fractional.argmax()
        raise ValueError(
            f"Unknown label type: continuous. y is {labels[row]:g} at row {row}, but must hold "
            "class labels, or proportions in [0, 1]. To predict a number, use LinearRegression."
        )
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels).astype(np.float64)


def _encode_objects(labels: np.ndarray) -> tuple[np.ndarray, Vector]:
    values = labels.tolist()
    distinct = list(dict.fromkeys(values))
    for value in distinct:
        # NaN differs from itself, and pandas' NA compares as NA.
        if value is None or not isinstance(same := value == value, (bool, np.bool_)) or not same:
            row = next(row for row, other in enumerate(values) if other is value)
            raise ValueError(f"y has a missing value, {value!r}, at row {row}.")
    if all(type(value) is Decimal for value in distinct):  # a database's numbers
        plain = {v: int(v) if v.is_finite() and v == int(v) else float(v) for v in distinct}
        values, distinct = [plain[value] for value in values], list(plain.values())
    if np.array(distinct).dtype.kind in "biuf" and np.ndim(distinct) == 1:
        return _encode_numbers(np.array(values))
    try:
        distinct.sort()
    except TypeError as error:
        raise ValueError(f"Unknown label type: y mixes kinds of labels ({error}).") from error
    numbers = {value: k for k, value in enumerate(distinct)}
    codes = np.fromiter(map(numbers.__getitem__, values), np.float64, len(values))
    return np.fromiter(distinct, object), codes


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> Vector:
    """Each label's place among a fitted model's classes. Proportions are left as they are."""
    seen, codes = encode(labels)
    places = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in seen.tolist() if label not in places]:
        raise ValueError(f"y has {unknown}, not among the model's classes {classes.tolist()}.")
    if seen.tolist() == classes.tolist():
        return codes
    if (codes % 1).any():
        raise ValueError(f"y has proportions, but the model's classes are {classes.tolist()}.")
    return np.array([places[label] for label in seen.tolist()], float)[codes.astype(np.intp)]


def class_factors(class_weight: Any, classes: np.ndarray, totals: Vector) -> Vector:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    labels = classes.tolist()
    # A fold may lack a class, so a key too many is a mistake only if a class has none.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight has {unknown}, not among the classes of y, {labels}.")
    return np.array(
        [_checks.number(f"class_weight[{c!r}]", class_weight.get(c, 1.0)) for c in labels]
    )


def weighted(labels: Labels, factors: Vector) -> Labels:
    classes, y, weights = labels
    if len(classes) == 2:  # a row's successes and failures are weighted apart
        by_row = factors[0] * (1 - y) + factors[1] * y
        y = np.divide(factors[1] * y, by_row, out=y.copy(), where=by_row > 0)
    else:
        by_row = factors[y.astype(np.intp)]
    if weights is not None:
        by_row *= weights
    return Labels(classes, y, by_row)


def fitted_classes(labels: Labels) -> Mask | None:
    """Weights count as repeated rows, so the fit leaves out a class that has none.

    None if it keeps all, as it also does if fewer than two would be left.
    """
    if labels.weights is None or len(labels.classes) == 2:
        return None
    present = labels.totals() > 0
    return present if 2 <= present.sum() < len(present) else None


def keep_classes(labels: Labels, kept: Mask | None) -> Labels:
    """Renumbers the classes. The rows of the others must have no weight."""
    if kept is None:
        return labels
    return Labels(labels.classes[kept], renumbered(labels.y, kept), labels.weights)


def renumbered(y: Vector, kept: Mask) -> Vector:
    """Class numbers among those that are kept. The others' rows must have no weight."""
    return np.maximum(np.cumsum(kept) - 1.0, 0)[y.astype(np.intp)]


def declared_order(y: Any, classes: np.ndarray) -> Indices:
    """The place of each sorted class in the order that y's type gives. Numbers are in order."""
    if hasattr(type(y), "columns") and getattr(y, "ndim", 2) == 2:  # a Dask Series has `columns`
        y = y[per_row.labels_of(y)[0]]
    dtype, declared = getattr(y, "dtype", None), None
    if type(dtype).__name__ in ("CategoricalDtype", "Enum"):  # pandas, and Polars
        declared = list(cast(Any, dtype).categories)
        if not getattr(dtype, "ordered", True) and declared == in_order(declared):
            declared = None  # as astype("category") leaves them
    elif getattr(getattr(y, "type", None), "ordered", False):  # Arrow
        declared = (y.combine_chunks() if hasattr(y, "chunks") else y).dictionary.to_pylist()
    labels = classes.tolist()
    if declared is None:
        require_order(labels)
        return np.arange(len(labels))
    if not set(labels) <= set(declared):
        raise ValueError("y is a categorical whose order is unknown. Call cat.as_known().")
    return np.array([declared.index(label) for label in labels])


def require_order(labels: list[Any]) -> None:
    if len(labels) > 2 and isinstance(labels[0], (str, bytes)):
        raise ValueError(
            f"y holds text, such as {labels[:3]}, which has no order but the alphabet's. Pass "
            "pandas.Categorical(y, [lowest, ..., highest], ordered=True), or numbers."
        )


def cost_matrix(costs: Any, classes: np.ndarray, places: Indices | None = None) -> Matrix:
    """In the order of `classes`. Costs with no labels have each class at its place."""
    labels = classes.tolist()
    if isinstance(costs, Mapping):
        import pandas as pd

        costs = pd.DataFrame.from_dict(dict(costs), orient="index")
    if (index := per_row.index_of(costs)) is not None:
        if {*index} == {*costs.columns} == {*labels}:
            return _checks.costs(costs.reindex(index=labels, columns=labels), len(labels))
        if not [*index] == [*costs.columns] == [*range(len(labels))]:
            raise ValueError(f"costs has labels, so its rows and columns must be {labels}.")
    matrix = _checks.costs(costs, len(labels))
    return matrix if places is None else matrix[np.ix_(places, places)]

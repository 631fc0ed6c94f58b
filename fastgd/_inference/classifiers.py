"""A formula's fit, or bare weights, with the methods by which a classifier is judged and drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import is_classifier
from sklearn.utils.validation import check_array, check_is_fitted

from .. import _checks
from .._data import per_row
from .._solvers.results import Result
from .._types import Matrix, Vector


class Likeliest:
    """Predicts the class of the highest probability."""

    classes_: np.ndarray

    def predict_proba(self, X: Any, offset: Any = None) -> Matrix:
        raise NotImplementedError

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        return self.classes_[self.predict_proba(X, offset).argmax(axis=1)]


@dataclass(eq=False)
class OfFormula(Likeliest):
    """A row that lacks a value has NaN for its probabilities."""

    fit: Any
    classes_: np.ndarray

    def predict_proba(self, X: Any, offset: Any = None) -> Matrix:
        means = np.asarray(self.fit.predict(X, offset=offset))
        return np.column_stack([1 - means, means]) if means.ndim == 1 else means


@dataclass(eq=False)
class OfWeights(Likeliest):
    """x is the argument of a logistic or multinomial `Objective`."""

    x: Vector
    classes_: np.ndarray

    def predict_proba(self, X: Any, offset: Any = None) -> Matrix:
        X, count = check_array(X, accept_sparse=True, input_name="X"), len(self.classes_)
        d = X.shape[1]
        blocks = 1 if count == 2 and len(self.x) <= d + 1 else count
        if len(self.x) not in (blocks * d, blocks * (d + 1)):
            each = 1 if count == 2 else count
            raise ValueError(
                f"There are {len(self.x)} weights, but {d} columns and the {count} classes of y "
                f"need {each * d}, or {each * (d + 1)} with the intercept first. The weights must "
                "be those of a logistic or multinomial Objective."
            )
        x = self.x.reshape(blocks, -1)
        scores = X @ x[:, -d:].T + x[:, :-d].sum(axis=1)
        if offset is not None:
            scores = scores + _checks.finite("offset", offset).reshape(-1, blocks)
        return special.softmax(np.pad(scores, [(0, 0), (count - blocks, 0)]), axis=1)


def as_classifier(model: Any, X: Any, y: Any, caller: str) -> tuple[Any, Any]:
    """The model with `classes_` and `predict`, and y, which a formula may name."""
    if hasattr(model, "formula") and (classes := _classes_of(model)):
        y = _outcome(model.formula, X) if y is None else y
        return OfFormula(model, pd.Index(classes).to_numpy()), y
    if y is None and not hasattr(model, "formula"):
        raise ValueError(f"{caller} needs y, the true class of each row.")
    if isinstance(model, (Result, np.ndarray, list, tuple)):
        x = _checks.finite("The weights", getattr(model, "x", model), "index").ravel()
        labels = np.unique(np.asarray(per_row.paired(X, y).y))
        is_share = labels.dtype.kind in "iuf" and ((labels >= 0) & (labels <= 1)).all()
        if len(labels) < 2 and not is_share:
            raise ValueError(f"Weights need a y of 0 and 1, or one with every class; got {labels}.")
        return OfWeights(x, np.arange(2) if is_share else labels), y
    if not (hasattr(model, "get_params") and is_classifier(model)):
        raise ValueError(
            f"{caller} takes a classifier, a formula's fit of classes, or the weights that "
            f"minimize found, and this {type(model).__name__} is none of them. For a regression "
            "use model.score or sklearn.metrics."
        )
    check_is_fitted(model)
    return model, y


def _classes_of(fit: Any) -> list[Any] | None:
    is_binomial = getattr(fit.model, "family", None) == "binomial"
    return fit.classes or ([0, 1] if is_binomial else None)


def _outcome(formula: str, X: Any) -> str:
    name = formula.partition("~")[0].strip().strip("`")
    if name not in list(getattr(X, "column_names", getattr(X, "columns", ()))):
        raise ValueError(f"The formula's y, {name}, is no column of X. Pass its values as y.")
    return name

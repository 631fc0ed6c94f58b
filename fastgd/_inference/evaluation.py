"""How well a classifier does on some data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.pipeline import Pipeline

from .._backends import backend_for
from .._data import per_row
from .._data.labels import class_numbers, cost_matrix
from .._storage import stored
from .._types import Indices, Matrix, Vector
from .bins import binned
from .classifiers import OfFormula, as_classifier
from .tables import as_html, as_text

MOST_STEPS = 400  # of a precision-recall curve


class Outcomes(NamedTuple):
    """Weighted rows, with classes as their numbers."""

    truth: Indices
    predicted: Indices
    probabilities: Matrix  # or scores, which rank the rows, from a model that has none
    weights: Vector


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` returns. It prints as a table. A figure that is undefined is NaN.

    Attributes
    ----------
    classes : ndarray
        The order of every entry that has one value a class.
    accuracy : float
    balanced_accuracy : float
        The mean recall of the classes that occur.
    precision, recall, support : ndarray
        One value a class: the share of the rows predicted as it that are of it, the share of its
        own rows that are predicted as it, and those rows' total weight.
    confusion : ndarray
        ``confusion[i, j]`` is the share of class i that was predicted as j. Each row sums to 1.
    cost : float
        The mean cost of a prediction. Without costs, the error rate.
    log_loss : float
        NaN, like `brier`, for a model that gives no probabilities.
    roc_auc : float
        With many classes, the mean of each against the rest.
    brier : float
        The mean squared error of the probability: of the second class if there are two, else
        summed over the classes.
    """

    classes: np.ndarray
    accuracy: float
    balanced_accuracy: float
    precision: Vector
    recall: Vector
    support: Vector
    confusion: Matrix
    cost: float
    log_loss: float
    roc_auc: float
    brier: float
    _curves: tuple[Matrix, Matrix] | None  # for two classes: see `curves`

    def plot(self, ax: Any = None) -> Any:
        """Draw the confusion matrix and, for two classes, precision-recall and calibration curves.

        Parameters
        ----------
        ax : Axes or three Axes, optional
            A single one gets the confusion matrix alone.

        Returns
        -------
        Axes or ndarray of three Axes
        """
        from .evaluation_plot import evaluation

        return evaluation(self, ax)

    def _tables(self) -> list[list[list[str]]]:
        overall = ("accuracy", "balanced_accuracy", "cost", "log_loss", "roc_auc", "brier")
        shares = np.column_stack([self.precision, self.recall, self.confusion])
        header = ["class", "support", "precision", "recall", *(f"as {c}" for c in self.classes)]
        by_class = [
            [str(label), f"{support:.10g}", *(f"{share:.3f}" for share in row)]
            for label, support, row in zip(self.classes, self.support, shares, strict=True)
        ]
        return [
            [list(overall), [f"{getattr(self, name):.4f}" for name in overall]],
            [header, *by_class],
        ]

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self._tables()))

    def _repr_html_(self) -> str:
        return "".join(map(as_html, self._tables()))


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    *,
    costs: Any = None,
) -> Evaluation:
    """Judge a fitted classifier on some data, best on rows that it was not fitted on.

    Parameters
    ----------
    model : classifier, Pipeline, FormulaFit, Result or array_like
        A formula's fit leaves out the rows that lack a value. A `Result`, or its `x`, is read as
        the weights of a logistic or multinomial `Objective`.
    X : array_like, sparse matrix or table of shape (n_rows, n_columns)
    y : array_like of shape (n_rows,)
        Labels, or proportions of successes. For a formula's fit, by default its own column of X.
    sample_weight : array_like of shape (n_rows,), optional
        Weights count as repeated rows.
    offset : array_like, optional
        Passed to the model's predictions.
    costs : array_like of shape (n_classes, n_classes), optional
        What `cost` is measured by; the model's own `costs` by default.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fastgd as fg
    >>> X, y = [[0]] * 4 + [[1]] * 4, [1, 0, 0, 0, 1, 1, 1, 0]
    >>> report = fg.evaluate(fg.LogisticRegression(alpha=0).fit(X, y), X, y)
    >>> report.accuracy
    0.75
    >>> report.confusion
    array([[0.75, 0.25],
           [0.25, 0.75]])
    """
    model, y = as_classifier(model, X, y, "evaluate")
    has_shares = hasattr(model, "predict_proba")
    backend_for(X).require_rows("evaluate")
    outcomes = _outcomes(model, X, y, sample_weight, offset)
    truth, predicted, probabilities, weights = outcomes
    classes = np.asarray(getattr(model, "ordered_classes_", model.classes_))
    shared = {"labels": np.arange(len(classes)), "sample_weight": weights}
    counts = metrics.confusion_matrix(truth, predicted, **shared)
    support = counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        confusion, precision = counts / support[:, None], counts.diagonal() / counts.sum(axis=0)
    return Evaluation(
        classes=classes,
        accuracy=float(counts.trace() / support.sum()),
        balanced_accuracy=float(np.nanmean(confusion.diagonal())),
        precision=precision,
        recall=confusion.diagonal().copy(),
        support=support,
        confusion=confusion,
        cost=float((counts * _costs(model, costs, classes)).sum() / support.sum()),
        log_loss=metrics.log_loss(truth, probabilities, **shared) if has_shares else np.nan,
        roc_auc=_roc_auc(outcomes, np.flatnonzero(support)),
        brier=_brier(truth, probabilities, weights) if has_shares else np.nan,
        _curves=curves(outcomes, has_shares),
    )


def curves(outcomes: Outcomes, has_shares: bool = True) -> tuple[Matrix, Matrix] | None:
    """Recall and precision at some thresholds, and the bins of a calibration. They hold no rows."""
    truth, _, probabilities, weights = outcomes
    if probabilities.shape[1] != 2:
        return None
    steps = np.empty((2, 0))
    if truth.any():
        found = metrics.precision_recall_curve(truth, probabilities[:, 1], sample_weight=weights)
        places = np.unique(np.linspace(0, len(found[0]) - 1, MOST_STEPS).astype(np.intp))
        steps = np.array([found[1][places], found[0][places]])
    if not has_shares:
        return steps, np.empty((4, 0))
    return steps, np.array(binned(probabilities[:, 1], truth.astype(float), weights))


def _outcomes(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Outcomes:
    _, y, sample_weight, *_ = per_row.paired(X, y, sample_weight, offset)
    extra = {} if offset is None else {"offset": offset}
    classes = np.asarray(getattr(model, "ordered_classes_", model.classes_))
    order = [*map(list(model.classes_).index, classes)]
    rank = getattr(model, "predict_proba", None) or model.decision_function
    scores = np.asarray(rank(X, **extra))
    probabilities = (np.column_stack([-scores, scores]) if scores.ndim == 1 else scores)[:, order]
    predicted = class_numbers(np.asarray(model.predict(X, **extra)), classes).astype(np.intp)
    labels = per_row.one_per_row("y", y, n_rows := len(probabilities))
    weights = per_row.sample_weights(sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights
    if isinstance(model, OfFormula):
        if not (known := ~(np.isnan(probabilities).any(axis=1) | pd.isna(labels))).any():
            raise ValueError("Every row lacks a value that the formula needs.")
        labels, predicted, probabilities = labels[known], predicted[known], probabilities[known]
        weights, n_rows = weights[known], int(known.sum())
    if _are_proportions(labels, classes):  # each row is some failures and some successes
        rows, truth = np.tile(np.arange(n_rows), 2), np.repeat([0, 1], n_rows)
        weights = np.concatenate([weights * (1 - labels), weights * labels])
        rows, truth = rows[weights > 0], truth[weights > 0]
    else:
        rows = np.flatnonzero(weights)
        truth = class_numbers(labels[rows], classes).astype(np.intp)
    return Outcomes(truth, predicted[rows], probabilities[rows], weights[weights > 0])


def _are_proportions(labels: np.ndarray, classes: np.ndarray) -> bool:
    zero_one = labels.dtype.kind == "f" and classes.tolist() == [0, 1]
    return zero_one and bool(((labels >= 0) & (labels <= 1)).all())


def _costs(model: Any, costs: Any, classes: np.ndarray) -> Matrix:
    if costs is not None:
        return cost_matrix(costs, classes)
    if isinstance(model, Pipeline):
        return _costs(model[-1], None, classes)
    if hasattr(model, "best_estimator_"):
        return _costs(model.best_estimator_, None, classes)
    own = getattr(model, "costs", None)
    return 1 - np.eye(len(classes)) if own is None else cost_matrix(own, classes)


def _brier(truth: np.ndarray, probabilities: Matrix, weights: Any) -> float:
    """scikit-learn 1.6 has it for two classes alone."""
    errors = probabilities - (truth[:, None] == np.arange(count := probabilities.shape[1]))
    return float(np.average((errors**2).sum(axis=1), weights=weights)) / (2 if count == 2 else 1)


def _roc_auc(outcomes: Outcomes, present: Indices) -> float:
    truth, _, probabilities, weights = outcomes
    if len(present) < 2:
        return np.nan
    areas = [
        metrics.roc_auc_score(truth == k, probabilities[:, k], sample_weight=weights)
        for k in (present if probabilities.shape[1] > 2 else [1])
    ]
    return float(np.mean(areas))

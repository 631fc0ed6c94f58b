"""How well a classifier does on some data."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.pipeline import Pipeline

from .._backends import backend_for
from .._config import thread_count
from .._data import per_row
from .._data.histogram import Histogram
from .._data.labels import class_numbers, cost_matrix
from .._storage import stored
from .._types import Indices, Mask, Matrix, Vector
from .bins import binned
from .classifiers import OfFormula, as_classifier
from .tables import as_html, as_text

MOST_STEPS = 400  # of a precision-recall curve
MOST_BINS, LEAST_BINS = 2**16, 2**10  # of partitions' probabilities: for all classes, and for one


class Outcomes(NamedTuple):
    """Weighted rows, with classes as their numbers."""

    truth: Indices
    predicted: Indices
    probabilities: Matrix  # or scores, which rank the rows, from a model that has none
    weights: Vector


class Ranking(NamedTuple):
    """One class against the rest. An entry may stand for several rows, as in `binned`."""

    probability: Vector
    truth: Mask
    weights: Vector
    squares: Vector | None = None
    rows: Any = 1

    def histogram(self, most: int, has_shares: bool) -> Histogram:
        """By the log odds, so that the bins are as fine near 1 as near 0."""
        p, weights = self.probability.astype(np.float64), self.weights
        amounts = np.column_stack([weights * p, weights, weights**2, np.ones(len(p))])
        by_truth = np.hstack([amounts * ~self.truth[:, None], amounts * self.truth[:, None]])
        return Histogram.of(np.log(p) - np.log1p(-p) if has_shares else p, by_truth, most)

    @classmethod
    def of(cls, histogram: Histogram) -> "Ranking":
        sums = histogram.sums.reshape(-1, 2, 4)
        means = sums[..., 0].sum(axis=1) / sums[..., 1].sum(axis=1)
        bins, truth = sums[..., 1].nonzero()
        return cls(means[bins], truth == 1, *sums[bins, truth, 1:].T)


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
        Dask's collections and lazy tables are read once.
    y : array_like of shape (n_rows,), or str
        Labels, or proportions of successes. Like the next two, it may name a column of X. For a
        formula's fit, by default its own column of X.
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
    if not ((kind := backend_for(X)).is_partitioned and hasattr(model, "get_params")):
        kind.require_rows("evaluate" + " of a formula's fit or of weights" * kind.is_partitioned)
    model, y = as_classifier(model, X, y, "evaluate")
    has_shares = hasattr(model, "predict_proba")
    inputs = per_row.paired(X, y, sample_weight, offset)
    classes = np.asarray(getattr(model, "ordered_classes_", model.classes_))
    if kind.is_partitioned:
        counts, (log_loss, brier), rankings = _of_partitions(model, inputs)
    else:
        X = X if isinstance(model, OfFormula) else inputs.X  # a formula picks its own columns
        counts, (log_loss, brier), rankings = _totals(model, X, *inputs[1:4])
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
        log_loss=float(log_loss / support.sum()),
        roc_auc=_roc_auc(rankings),
        brier=float(brier / support.sum()),
        _curves=curves(rankings, has_shares),
    )


def _totals(model: Any, *given: Any) -> tuple[np.ndarray, Vector, list[Any]]:
    """The confusion's weights; the summed log loss and Brier score; and the classes' `Ranking`."""
    truth, predicted, probabilities, weights = outcomes = _outcomes(model, *given)
    count = probabilities.shape[1]
    counts = np.bincount(truth * count + predicted, weights, count**2).reshape(count, count)
    if not hasattr(model, "predict_proba"):
        return counts, np.full(2, np.nan), rankings_of(outcomes)
    log_loss = metrics.log_loss(truth, probabilities, labels=range(count), sample_weight=weights)
    losses = weights.sum() * np.array([log_loss, _brier(truth, probabilities, weights)])
    return counts, losses, rankings_of(outcomes)


def rankings_of(outcomes: Outcomes) -> list[Ranking]:
    """For each class, or for the second of two."""
    truth, _, probabilities, weights = outcomes
    ranked = range(count) if (count := probabilities.shape[1]) > 2 else [1]
    return [Ranking(probabilities[:, k], truth == k, weights) for k in ranked]


def _of_partitions(model: Any, inputs: per_row.Inputs) -> tuple[Matrix, Vector, list[Ranking]]:
    from .._backends.partitioned.findings import first_read

    threads = thread_count(getattr(model, "n_jobs", None))
    found = first_read(inputs, partial(_of_part, model), _merged, threads)[1]
    if not found:
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return found[0], found[1], [*map(Ranking.of, found[2])]


def _of_part(model: Any, part: Any) -> tuple[Any, ...]:
    y, weights = part.targets
    if weights is not None and not weights.any():
        return ()
    counts, losses, rankings = _totals(model, part.X, y, weights, part.offset)
    most = max(MOST_BINS // len(rankings), LEAST_BINS)
    return (
        counts,
        losses,
        [own.histogram(most, hasattr(model, "predict_proba")) for own in rankings],
    )


def _merged(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    if not (first and second):
        return first or second
    return first[0] + second[0], first[1] + second[1], [*map(Histogram.merged, first[2], second[2])]


def curves(rankings: list[Ranking], has_shares: bool = True) -> tuple[Matrix, Matrix] | None:
    """Recall and precision at some thresholds, and the bins of a calibration. They hold no rows."""
    if len(rankings) > 1:
        return None
    (probability, truth, weights, *more), steps = rankings[0], np.empty((2, 0))
    if truth.any():
        found = metrics.precision_recall_curve(truth, probability, sample_weight=weights)
        places = np.unique(np.linspace(0, len(found[0]) - 1, MOST_STEPS).astype(np.intp))
        steps = np.array([found[1][places], found[0][places]])
    if not has_shares:
        return steps, np.empty((4, 0))
    return steps, np.array(binned(probability, truth.astype(float), weights, *more))


def _outcomes(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Outcomes:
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


def _roc_auc(rankings: list[Ranking]) -> float:
    areas = [
        metrics.roc_auc_score(own.truth, own.probability, sample_weight=own.weights)
        for own in rankings
        if own.truth.any() and not own.truth.all()
    ]
    return float(np.mean(areas)) if areas else np.nan

"""Scores fits on the rows that a fold holds out, with scikit-learn's scorers."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring

from .._backends.rows import RowsBackend
from .._data.per_row import rows_of
from .._fitting.training import Training
from .._types import Indices, Matrix, Vector

NEEDS_EVERY_CLASS = re.compile("brier|log_loss|top_k|roc_auc_ov")  # scorers, by their names
OF_ANY_LOSS = {"neg_mean_deviance": -2, "neg_mean_loss": -1}  # multiples of the mean loss


def judge(
    estimator: Any, training: Training, judged: RowsBackend, test: Indices
) -> Callable[[Matrix, Vector], Any]:
    """A function from some x, and their mean losses, to their scores on the rows `test`."""
    scoring, classes = estimator._scoring(), cast(Any, training.classes)
    name, is_own = scoring if isinstance(scoring, str) else "", callable(scoring)
    is_class = classes is not None and judged.targets[0].ndim == 1
    if (multiple := multiple_of_loss(name, training)) is not None:
        return lambda points, losses: multiple * losses
    needs_all = is_class and NEEDS_EVERY_CLASS.search(name)
    rows = _with_every_class(judged, test) if needs_all else judged.take_rows(test)
    X = rows_of(training.inputs.X, test) if is_own and not rows.data.is_tiled else rows.data
    (y, weights), twin = rows.targets, copy(estimator)
    scorer, extra = (
        check_scoring(twin, scoring),
        {} if weights is None else {"sample_weight": weights},
    )
    if is_class:
        if (y % 1).any():
            raise ValueError("Proportions can only be scored by scoring='neg_log_loss'.")
        classes = classes if is_own else scored_classes(classes)
        y = classes[y.astype(np.intp)]

    def score(x: Vector) -> float:
        model = training.model(x)
        link = replace(model.link, classes=classes) if is_class else model.link
        twin._show(replace(model, link=link, sources={}), 0, _usual_offset=rows.offset)
        return scorer(twin, X, y, **extra)

    return lambda points, losses: [*map(score, points)]


def multiple_of_loss(name: str, training: Training) -> float | None:
    """The factor that makes this scorer of the parts' summed mean losses, if one does."""
    backend = training.backend
    is_class = training.classes is not None and backend.targets[0].ndim == 1
    multiples = ({} if is_class and training.n_parts > 1 else backend.loss.scorers) | OF_ANY_LOSS
    return multiples[name] / training.n_parts if name in multiples else None


def scored_classes(classes: np.ndarray) -> np.ndarray:
    """A named scorer takes the class 1 as positive."""
    return classes if 1 in classes.tolist() else np.arange(len(classes))


@dataclass(eq=False, repr=False)
class Predicting(BaseEstimator):
    """What a scorer is given. Its X is the scores."""

    link: Any

    def predict(self, scores: Matrix) -> Any:
        return self.link.predict(scores)


class Classifying(ClassifierMixin, Predicting):
    @property
    def classes_(self) -> np.ndarray:
        return self.link.classes

    def predict_proba(self, scores: Matrix) -> Matrix:
        return self.link.probabilities(scores)

    def decision_function(self, scores: Matrix) -> Any:
        return self.link.decision(scores)


def _with_every_class(judged: RowsBackend, test: Indices) -> RowsBackend:
    """The test rows, and a row of no weight for each class that they lack."""
    y = judged.targets[0]
    classes, examples = np.unique(y, return_index=True)
    rows = np.append(test, examples[~np.isin(classes, y[test])])
    return judged.take_rows(rows, (np.arange(len(rows)) < len(test)).astype(float))

"""Judges fits on the rows that a fold holds out."""

import copy
import re
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from .._backends.rows import RowsBackend
from .._types import Indices, Matrix, Vector

NEEDS_EVERY_CLASS = re.compile("brier|log_loss|top_k|roc_auc_ov")  # scorers, by their names


class HeldOut:
    """The rows `test` of `judged`, which is X with y and the weights that count in a score."""

    def __init__(self, model: Any, X: Any, judged: RowsBackend, test: Indices) -> None:
        self.model, self.rows = copy.copy(model), judged.take_rows(test)
        scoring = model._scoring()
        name = scoring if isinstance(scoring, str) else ""
        # Some scores are a multiple of the mean loss, which the kernels add up.
        multiples = judged.loss.scorers if model._count_parts() == model._n_targets else {}
        self.multiple = (multiples | {"neg_mean_deviance": -2}).get(name)
        if self.multiple is not None:
            return
        scored = self.rows
        is_class = is_classifier(model) and model._n_targets == 1
        if is_class and NEEDS_EVERY_CLASS.search(name):
            scored = _with_every_class(judged, test)
        self.scorer, self.model._usual_offset = check_scoring(model, scoring), scored.offset
        self.X = rows_of(X, test) if callable(scoring) and not scored.data.is_tiled else scored.data
        self.y, weights = scored.targets
        self.extra = {} if weights is None else {"sample_weight": weights}
        if is_class:
            self._use_labels(keeps_own=callable(scoring))

    def _use_labels(self, keeps_own: bool) -> None:
        """A named scorer takes 1 for the positive class, so labels without one become numbers."""
        if (self.y % 1).any():
            raise ValueError("Proportions can only be scored by scoring='neg_log_loss'.")
        classes = self.model.classes_
        if not keeps_own and 1 not in classes.tolist():
            self.model.classes_ = classes = np.arange(len(classes))
        self.y = classes[self.y.astype(np.intp)]

    def judge(self, points: Matrix) -> tuple[Any, Vector]:
        """The score and the mean loss of each x."""
        by_part = np.hsplit(points, self.model._count_parts())
        parts = zip(self.model._parts(self.rows), by_part, strict=True)
        losses = np.sum([part.values_at(x) for part, x in parts], axis=0) / self.rows.total_weight
        if self.multiple is None:
            return [*map(self._score, points)], losses
        return self.multiple / len(by_part) * losses, losses

    def _score(self, x: Vector) -> float:
        self.model._store_x(x, self.rows)
        return self.scorer(self.model, self.X, self.y, **self.extra)


def _with_every_class(judged: RowsBackend, test: Indices) -> RowsBackend:
    """The test rows, and a row of no weight for each class that they lack."""
    y = judged.targets[0]
    classes, examples = np.unique(y, return_index=True)
    rows = np.append(test, examples[~np.isin(classes, y[test])])
    return judged.take_rows(rows, (np.arange(len(rows)) < len(test)).astype(float))


def rows_of(X: Any, rows: Indices) -> Any:
    """In the user's own kind of array or table."""
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "take") and not isinstance(X, np.ndarray):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]

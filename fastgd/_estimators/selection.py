"""Chooses the penalty by cross-validation. A fold is a view of X's rows, not a copy."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from .. import _checks
from .._backends import backend_for
from .._backends.base import Inputs
from .._backends.cpu import CpuBackend, in_memory
from .._data.alignment import warn_of_other_order
from .._types import Indices, Matrix, Vector
from .base import AllOrNothing, LinearModel
from .path import Progress, alpha_grid, trace, warn_of
from .workers import count_workers, for_worker, in_order

PASSES_PER_ALPHA = 4


class CrossValidated(LinearModel):
    alphas: Any
    l1_ratios: Any
    cv: Any
    scoring: Any
    select: str

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Score every penalty on every fold, then fit all rows with the one that `select` picks.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in the plain estimator's `fit`. The weights also weight the scores.
        groups : array_like of shape (n_rows,), optional
            Rows of one group stay in one fold.

        Returns
        -------
        self
        """
        backend_for(X).require_rows(type(self).__name__)
        with AllOrNothing(self):
            _checks.choice("select", self.select, ("best", "one_se"))
            ratios = [_checks.number("l1_ratios", r, 0, 1) for r in np.ravel(self.l1_ratios)]
            if not ratios:
                raise ValueError("l1_ratios is empty.")
            backend = in_memory(self._load(Inputs(X, y, sample_weight, offset), True), "cv")
            warn_of_other_order(X=X, groups=groups)
            folds = self._folds(X, backend, groups)
            judged = self._judged(backend, y, sample_weight)
            self.alphas_ = alpha_grid(self, backend, self.alphas, ratios)
            self.scores_ = np.empty((len(folds), len(ratios), len(self.alphas_)))
            self._score_folds(X, backend, judged, folds, ratios)
            best_ratio, best_alpha = self._choose()
            self.l1_ratio_, self.alpha_ = ratios[best_ratio], float(self.alphas_[best_alpha])
            self._fit(backend, self._strength())
        return self

    def _score_folds(
        self,
        X: Any,
        backend: CpuBackend,
        judged: CpuBackend,
        folds: list[tuple[Indices, Indices]],
        ratios: list[float],
    ) -> None:
        jobs = list(np.ndindex(self.scores_.shape[:2]))
        passes = PASSES_PER_ALPHA * len(self.alphas_)
        workers = count_workers(backend, len(jobs), backend.pass_cost, passes)

        def run(job: tuple[int, ...]) -> tuple[Matrix, list[str]]:
            fold, messages = for_worker(backend, workers).take_rows(folds[job[0]][0]), list[str]()
            return trace(self, fold, self.alphas_, ratios[job[1]], messages, advance), messages

        failures = []
        with Progress(self.scores_.size, self.verbose) as advance:
            for job, (solutions, messages) in zip(jobs, in_order(run, jobs, workers), strict=True):
                self.scores_[job] = self._scorer(X, judged, folds[job[0]][1])(solutions)
                failures += messages
        warn_of(failures)

    def _strength(self) -> tuple[float, float]:
        return self.alpha_, self.l1_ratio_

    def _judged(self, backend: CpuBackend, y: Any, sample_weight: Any) -> CpuBackend:
        """The rows as they count in a score."""
        return backend

    def _true_values(self, backend: CpuBackend) -> np.ndarray:
        """y as a scorer wants it."""
        assert backend.y is not None
        return backend.y

    def _own_score(self, backend: CpuBackend) -> float | None:
        """If `scoring` is a multiple of the mean loss, which the kernels add up: that multiple."""
        if not isinstance(self.scoring, str) or self._count_parts() > 1:
            return None
        return backend.loss.scorers.get(self.scoring)

    def _folds(self, X: Any, backend: CpuBackend, groups: Any) -> list[tuple[Indices, Indices]]:
        splitter = check_cv(self.cv, backend.y, classifier=is_classifier(self))
        if groups is not None and splitter is not self.cv and not np.iterable(self.cv):
            stratified = isinstance(splitter, StratifiedKFold)
            splitter = (StratifiedGroupKFold if stratified else GroupKFold)(splitter.n_splits)
        rows = np.arange(backend.n_rows)
        folds = [(rows[train], rows[test]) for train, test in splitter.split(X, backend.y, groups)]
        for k, fold in enumerate(folds):
            for side, part in zip(("training", "test"), fold, strict=True):
                if len(part) == 0 or (
                    backend.weights is not None and not backend.weights[part].any()
                ):
                    raise ValueError(f"Fold {k} of cv has no {side} row of any weight.")
        if not folds:
            raise ValueError("cv gave no folds.")
        return folds

    def _scorer(self, X: Any, judged: CpuBackend, test: Indices) -> Callable[[Matrix], Any]:
        """Scores each of some x on the rows `test`."""
        held_out = judged.take_rows(test)
        if (factor := self._own_score(held_out)) is not None:
            total = held_out.total_weight
            return lambda points: factor * held_out.values_at(points) / total
        model, scorer = copy.copy(self), check_scoring(self, self.scoring)
        model._usual_offset = held_out.offset
        rows = _rows_of(X, test) if callable(self.scoring) else held_out.data
        truth = self._true_values(held_out)
        extra = {} if held_out.weights is None else {"sample_weight": held_out.weights}
        if self.scoring == "neg_log_loss" and is_classifier(self):  # a fold may lack a class
            scorer = _mean_log_probability

        def score(x: Vector) -> float:
            model._store_x(x, held_out)
            return scorer(model, rows, truth, **extra)

        return lambda points: [*map(score, points)]

    def _choose(self) -> tuple[int, int]:
        """The indices of the l1_ratio and the alpha. Ties go to the stronger penalty."""
        usable = self.scores_[~np.isnan(self.scores_).all(axis=(1, 2))]
        if len(usable) == 0 or np.isnan(mean := usable.mean(axis=0)).all():
            raise ValueError(f"scoring={self.scoring!r} gave NaN for every penalty.")
        ratio, alpha = np.unravel_index(np.nanargmax(mean), mean.shape)
        slack = 0.0
        if self.select == "one_se" and len(usable) > 1:
            slack = usable[:, ratio, alpha].std(ddof=1) / np.sqrt(len(usable))
        good = mean[ratio] >= mean[ratio, alpha] - slack
        return int(ratio), int(np.where(good, self.alphas_, -1).argmax())


def _mean_log_probability(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
    logs = model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return float(np.average(logs, weights=sample_weight))


def _rows_of(X: Any, rows: Indices) -> Any:
    """A user's own scorer gets rows of the user's own kind."""
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "take") and not isinstance(X, np.ndarray):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]

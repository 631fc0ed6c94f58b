"""Chooses the penalty by cross-validation. A fold is a view of X's rows, not a copy."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from .. import _checks
from .._backends import backend_for
from .._backends.rows import RowsBackend, with_rows
from .._data.per_row import Inputs, paired
from .._selection.trials import Trials
from .._types import Indices, Matrix, Vector
from .base import AllOrNothing, LinearModel
from .held_out import HeldOut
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
        return self._fit_folds(paired(X, y, sample_weight, offset, groups=groups), groups)

    def _fit_folds(self, inputs: Inputs, groups: Any) -> Self:
        backend_for(inputs.X).require_some_rows(type(self).__name__)
        with AllOrNothing(self), self._calling_back(inputs):
            backend = with_rows(self._load(inputs, True), "cv")
            judged = self._judged(backend, inputs.y, inputs.sample_weight)
            folds = self._folds(inputs.X, backend, groups)
            self._choose(partial(self._try, inputs.X, backend, judged, folds), backend)
            self._fit(backend, self._strength())
        return self

    def _choose(self, search: Callable[..., Trials], backend: RowsBackend) -> None:
        """Sets `alpha_` and `l1_ratio_`. ``search(l1_ratios, alphas)`` tries them on every fold."""
        _checks.choice("select", self.select, ("best", "one_se"))
        ratios = [_checks.number("l1_ratios", r, 0, 1) for r in np.ravel(self.l1_ratios)]
        if not ratios:
            raise ValueError("l1_ratios is empty.")
        trials = search(ratios, alpha_grid(self, backend, self.alphas, ratios))
        if isinstance(self.alphas, Integral):
            trials = trials.extended(partial(search, ratios))
        else:
            trials.warn_of_edge()
        self.alphas_, self.scores_ = trials.alphas, trials.scores
        ratio, alpha = trials.within_one_error() if self.select == "one_se" else trials.best()
        self.l1_ratio_, self.alpha_ = ratios[ratio], float(self.alphas_[alpha])

    def _try(
        self,
        X: Any,
        backend: RowsBackend,
        judged: RowsBackend,
        folds: list[tuple[Indices, Indices]],
        ratios: list[float],
        alphas: Vector,
        paths: list[Matrix] | None = None,
    ) -> Trials:
        """`paths` gains the fits of each fold and l1_ratio."""
        scores, losses = np.empty((2, len(folds), len(ratios), len(alphas)))
        jobs = list(np.ndindex(scores.shape[:2]))
        passes = PASSES_PER_ALPHA * len(alphas)
        workers = count_workers(backend, len(jobs), backend.pass_cost, passes)

        def run(job: tuple[int, ...]) -> tuple[Matrix, list[str]]:
            fold, messages = for_worker(backend, workers).take_rows(folds[job[0]][0]), list[str]()
            return trace(self, fold, alphas, ratios[job[1]], messages, advance), messages

        failures = []
        with Progress(scores.size, self.verbose) as advance:
            for job, (solutions, messages) in zip(jobs, in_order(run, jobs, workers), strict=True):
                if job[1] == 0:
                    fold = HeldOut(self, X, judged, folds[job[0]][1])
                scores[job], losses[job] = fold.judge(solutions)
                failures += messages
                if paths is not None:
                    paths.append(solutions)
        warn_of(failures)
        if np.isnan(scores).all():
            raise ValueError(f"scoring={self.scoring!r} gave NaN for every penalty.")
        return Trials(alphas, scores, losses)

    def _scoring(self) -> Any:
        return self.scoring

    def _strength(self) -> tuple[float, float]:
        return self.alpha_, self.l1_ratio_

    def _folds(self, X: Any, backend: RowsBackend, groups: Any) -> list[tuple[Indices, Indices]]:
        if groups is not None:
            groups = _checks.unmasked("groups", groups)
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

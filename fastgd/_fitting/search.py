"""Tries penalties by cross-validation. A fold is a view of X's rows, not a copy."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from .._backends.rows import RowsBackend, with_rows
from .._types import Indices, Matrix, Vector
from .outer import null_value, solve_one
from .path import alpha_grid, progress, trace, warn_of_failures
from .ridge import HeldOut, Ridge
from .training import Training
from .trials import Trials
from .workers import count_workers, for_worker, in_order

PASSES_PER_ALPHA = 4
Judge = Callable[[RowsBackend, Indices], Callable[[Matrix, Vector], Any]]


class Search:
    """``judge(rows, test)`` gives a function from some x and their mean losses to scores."""

    def __init__(
        self, training: Training, folds: list[tuple[Indices, Indices]], judge: Judge
    ) -> None:
        self.training, self.folds, self.judge = training, folds, judge
        self.backend = with_rows(training.backend, "cv")
        self.judged, self.values = training.judged(self.backend), list[float]()
        self.paths: list[Matrix] | None = None  # if a list, it gains each fold's and l1_ratio's x

    def best_grid(self, alphas: Any, ratios: list[float]) -> Trials:
        trials = self.trials(ratios, alpha_grid(self.training, alphas, ratios))
        if isinstance(alphas, Integral):
            return trials.extended(lambda more: self.trials(ratios, more))
        trials.warn_of_edge()
        return trials

    def trials(self, ratios: list[float], alphas: Vector) -> Trials:
        training, backend, failures = self.training, self.backend, []
        scores, losses = np.empty((2, len(self.folds), len(ratios), len(alphas)))
        jobs, passes = list(np.ndindex(scores.shape[:2])), PASSES_PER_ALPHA * len(alphas)
        workers = count_workers(backend, len(jobs), backend.pass_cost, passes)
        if training.spec.estimated is not None and not self.values:
            self.values = [self._common_value(p, alphas.min()) for p in training.parts(backend)]

        ridge = self._ridge(len(alphas)) if 0 in ratios else None
        workers = 1 if ridge and ridge.runs_alone(any(ratios)) else workers

        def run(job: tuple[int, ...]) -> HeldOut:
            if ridge and not ratios[job[1]] and (held := ridge.held_out(job[0], alphas, workers)):
                advance(len(alphas))
                return held
            fold = for_worker(backend, workers).take_rows(self.folds[job[0]][0])
            return HeldOut(*trace(training, fold, alphas, ratios[job[1]], advance))

        with progress(scores.size, training.spec.verbose) as advance:
            for job, held in zip(jobs, in_order(run, jobs, workers), strict=True):
                points, messages, known = held
                if job[1] == 0:
                    test = self.folds[job[0]][1]
                    score = self.judge(self.judged, test)
                if known is None:
                    known = self._mean_losses(self.judged.take_rows(test), points)
                losses[job] = known
                scores[job] = score(points, losses[job])
                failures += messages
                if self.paths is not None:
                    self.paths.append(points)
        warn_of_failures(failures)
        if np.isnan(scores).all():
            raise ValueError("scoring gave NaN for every penalty.")
        return Trials(alphas, scores, losses)

    def _ridge(self, n_alphas: int) -> Ridge | None:
        """The last fit, to all rows, finds it on the training."""
        training = self.training
        if training.ridge is None:
            spec = training.spec.at(1.0, 0.0)
            training.ridge = Ridge.if_it_pays(spec, self.backend, n_alphas, self.folds)
        return training.ridge

    def _common_value(self, part: Any, alpha: float) -> float:
        """Of the estimated parameter, so that all fits are scored by the same loss."""
        spec = self.training.spec._replace(alpha=alpha, verbose=0)
        if part.loss.has_likelihood:
            return null_value(spec, part)
        return spec.estimated.of(solve_one(spec, part).problem.backend)

    def _mean_losses(self, rows: RowsBackend, points: Matrix) -> Vector:
        parts: Any = self.training.parts(rows)
        if self.values:
            parts = map(self.training.spec.estimated.at, parts, self.values)
        by_part = zip(parts, np.hsplit(points, self.training.n_parts), strict=True)
        return np.sum([part.values_at(x) for part, x in by_part], axis=0) / rows.total_weight

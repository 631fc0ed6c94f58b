"""Stochastic descent on rows that arrive in batches."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._problem.base import Scaling
from ..._problem.linear import LinearProblem
from ..._types import Indices, Matrix, Vector
from .sgd import WARM_STEPS, Epochs, batch_rows, standard_plan

OUTGROWN = 4  # times a column's variance so far: its weight was learnt on another scale


@dataclass(frozen=True)
class Stream:
    """What the batches so far have left, in the user's coordinates."""

    x: Vector  # the last point
    mean: Vector  # of the recent points: the answer
    seen: float = 0.0  # rows, with those of a fit that the stream goes on from
    measured: float = 0.0  # rows behind the rest
    weight: float = 0.0
    centre: Vector | float = 0.0  # of [1, X], but 0 for the first
    squares: Vector | float = 0.0  # Σ weight·(x − centre)²
    stiffness: float = 0.0  # the mean of rows / step
    clock: float = 0.0  # the sum of the steps on the penalty, each for its rows' share of it
    # See lazy_stream.py.
    marks: Matrix | None = None
    last_mark: Indices | None = None

    def after(self, problem: LinearProblem, batch: int | None, rng: np.random.Generator) -> Stream:
        """One epoch over the problem's rows. Its penalty is shared among all rows seen."""
        backend = problem.backend
        new, shift = self._with_moments(problem), _shift(problem)
        rows = self.seen + backend.n_rows
        curvature = (
            np.tile(new.squares * rows / new.measured, backend.outputs) + problem.penalty.ridge
        )
        centre = np.tile(new.centre - shift, (backend.outputs, 1))
        scaling = Scaling(centre, np.where(curvature > 0, curvature, 1.0))
        plan = standard_plan(problem, scaling, batch_rows(batch, backend.n_rows), rows)
        own = rows / plan.step
        stiffness = self.stiffness + (own - self.stiffness) * backend.n_rows / new.measured
        step = rows / max(stiffness, own / 2)  # twice this batch's safe step is still stable
        plan = replace(plan, step=step, warm_rows=WARM_STEPS * rows / step)
        x, mean = problem.from_user(problem.penalty.project(self.x)), problem.from_user(self.mean)
        x, mean = self._rescaled(problem, new, x, mean)
        epochs = Epochs(problem, plan, x, mean, self.seen)
        epochs.run(rng, 0.0 if problem.differentiable else problem.at(mean).value)
        x, mean = map(problem.to_user, epochs.points())
        if not np.isfinite([x, mean]).all():
            raise ValueError("partial_fit overflowed on these rows. Rescale X or y, or use fit.")
        clock = self.clock + plan.step_after(rows - backend.n_rows / 2) * backend.n_rows / rows
        return replace(new, x=x, mean=mean, seen=rows, stiffness=stiffness, clock=clock)

    def _rescaled(
        self, problem: LinearProblem, new: Stream, x: Vector, mean: Vector
    ) -> tuple[Vector, Vector]:
        """A weight's noise grows with its column, while the steps that could undo it shrink. So
        the weight of a column that has grown shrinks with it, if that fits the batch better.
        """
        variance = np.asarray(new.squares) / new.weight
        before = self.squares / (self.weight or 1.0) + 0 * variance
        has_grown = (variance > OUTGROWN * before) & (before > 0)
        if not has_grown.any():
            return x, mean
        lost = 1 - np.sqrt(np.divide(before, variance, out=np.ones(len(before)), where=has_grown))

        def shrunk(point: Vector) -> Vector:
            change = -problem.blocks(point) * lost
            change[:, 0] -= (change * (self.centre - _shift(problem))).sum(axis=1)
            return problem.penalty.project(point + change.ravel())

        is_better = not problem.value(mean) <= problem.value(shrunk(mean))
        return (shrunk(x), shrunk(mean)) if is_better else (x, mean)

    def _with_moments(self, problem: LinearProblem) -> Stream:
        """Pools the batch's means and variances with ours, by Chan's formula."""
        backend, scaling = problem.backend, problem.with_penalty(0).scaling()
        weight = backend.total_weight * backend.loss.typical_curvature(*backend.targets)
        share = weight / (self.weight + weight)
        apart = scaling.centre[0] + _shift(problem) - self.centre
        squares = (scaling.curvature * ~scaling.flat)[: backend.width]
        return replace(
            self,
            measured=self.measured + backend.n_rows,
            weight=self.weight + weight,
            centre=self.centre + share * apart,
            squares=self.squares + squares + self.weight * share * apart**2,
        )


def _shift(problem: LinearProblem) -> Vector | float:
    return 0.0 if problem.shift is None else np.append(0.0, problem.shift)

"""Stochastic descent on rows that arrive in batches."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._backends.cpu import in_memory
from ..._data.base import Data
from ..._data.sparse import SparseData
from ..._data.table import TableData
from ..._kernels import kernels
from ..._problem.base import Scaling
from ..._problem.linear import LinearProblem
from ..._types import Indices, Matrix, Vector
from .sgd import WARM_STEPS, Epochs, batch_rows, standard_plan

BY_COLUMN = "x", "mean", "centre", "squares", "nonzeros"  # the fields that have entries
PROBED_ROWS = 16  # if none has a zero, a dense batch is taken to have none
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
    nonzeros: Vector | float = 0.0  # of each column of [1, X], among the `counted` rows
    counted: float = 0.0

    @property
    def caution(self) -> Vector:
        """A factor on each column's step: the root of the share of the rows that use it.

        A rare column has little curvature, so its long steps would fit a few rows' noise. With
        this factor they shrink as the root of its count, as AdaGrad's do.
        """
        return np.sqrt((self.nonzeros + 1) / (self.counted + 1))

    def curvature(self, ridge: Matrix, rows: float) -> Matrix:
        """What each entry's step is divided by, after so many rows."""
        own = self.squares * rows / (self.measured or 1) + ridge
        return np.where(own > 0, own, 1.0) / self.caution

    def after(self, problem: LinearProblem, batch: int | None, rng: np.random.Generator) -> Stream:
        """One epoch over the problem's rows. Its penalty is shared among all rows seen."""
        backend = problem.backend
        new, shift = self._with_moments(problem), _shift(problem)
        rows = self.seen + backend.n_rows
        curvature = new.curvature(problem.blocks(problem.penalty.ridge), rows).ravel()
        centre = np.array([new.centre - shift] * backend.outputs)
        scaling = Scaling(centre, curvature)
        plan = standard_plan(problem, scaling, batch_rows(batch, backend.n_rows), rows)
        own = rows / plan.step
        stiffness = self.stiffness + (own - self.stiffness) * backend.n_rows / new.measured
        step = rows / max(stiffness, own / 2)  # twice this batch's safe step is still stable
        # Among rare columns, the step also shrinks sooner.
        entries = np.subtract(new.nonzeros, self.nonzeros)
        caution = (kernels.dot(entries, new.caution) + 1) / (kernels.sum_of(entries) + 1)
        plan = replace(plan, step=step, warm_rows=WARM_STEPS * caution * rows / step)
        x, mean = problem.from_user(problem.penalty.project(self.x)), problem.from_user(self.mean)
        x, mean = self._rescaled(problem, new, x, mean)
        epochs = Epochs(problem, plan, x, mean, self.seen)
        epochs.run(rng, 0.0 if problem.differentiable else problem.at(mean).value)
        x, mean = map(problem.to_user, epochs.points())
        mean += (problem.blocks(x - mean) * self._lag(new, rows)).ravel()
        if not np.isfinite(x + mean).all():
            raise ValueError("partial_fit overflowed on these rows. Rescale X or y, or use fit.")
        clock = self.clock + plan.step_after(rows - backend.n_rows / 2) * backend.n_rows / rows
        return replace(new, x=x, mean=mean, seen=rows, stiffness=stiffness, clock=clock)

    def _lag(self, new: Stream, rows: float) -> Vector:
        """The share of the way to the last point by which each mean lags. A column's mean goes by
        its own rows, so that a level that has just begun, such as today, counts at once.
        """
        before = self.nonzeros + (self.seen - self.counted)
        after = new.nonzeros + (rows - new.counted)
        kept = np.minimum((before + 1) / (after + 1) * ((rows + 1) / (self.seen + 1)), 1)
        return 1 - np.square(kept) ** ((kernels.recency + 1) / 2)  # NumPy squares far faster

    def _rescaled(
        self, problem: LinearProblem, new: Stream, x: Vector, mean: Vector
    ) -> tuple[Vector, Vector]:
        """A weight's noise grows with its column, while the steps that could undo it shrink. So
        the weight of a column that has grown shrinks with it, if that fits the batch better.
        """
        if not self.weight:
            return x, mean
        variance, before = (np.asarray(each.squares) / each.weight for each in (new, self))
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
        data = in_memory(backend, "partial_fit").with_weight().data
        nonzeros = np.full(backend.width, float(data.n_rows))
        nonzeros[int(backend.intercept) :] = _nonzeros(data)
        if problem.shift is not None:
            nonzeros[1:][problem.shift != 0] = data.n_rows
        return replace(
            self,
            nonzeros=self.nonzeros + nonzeros,
            counted=self.counted + data.n_rows,
            measured=self.measured + backend.n_rows,
            weight=self.weight + weight,
            centre=self.centre + share * apart,
            squares=self.squares + squares + self.weight * share * apart**2,
        )


def _nonzeros(data: Data) -> np.ndarray | int:
    if isinstance(data, SparseData):
        return data.counts()
    if not isinstance(data, TableData):
        if data.block(slice(0, None, data.n_rows // PROBED_ROWS + 1)).all():
            return data.n_rows
        return np.sum([np.count_nonzero(block, axis=0) for _, block in data.row_blocks()], axis=0)
    counts, rows = [], data.stored_rows(slice(None))
    for values, levels, _ in data.columns:
        if levels is None:
            counts.append(np.array([np.count_nonzero(values[rows])]))
        else:
            counts.append(np.bincount(values[rows] + 1, minlength=levels + 1)[1:])
    return np.concatenate(counts)


def _shift(problem: LinearProblem) -> Vector | float:
    return 0.0 if problem.shift is None else np.append(0.0, problem.shift)

"""Descent on rows that arrive in batches. src_cython/solvers/stream.pxi explains the method."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._backends.cpu import CpuBackend
from ..._data.base import BLOCK_VALUES
from ..._data.sparse import SparseData
from ..._data.table import TableData
from ..._kernels import kernels
from ..._losses import Loss
from ..._types import Indices, Matrix, Vector

COUNT, MEAN, SPREAD, PARABOLAS = range(4)  # the fields of a record
FORGETTINGS = 8  # in a half-life; each costs a look at every column
FAINT = 1e-30  # a curvature, where no residual has told of one yet
SCORE_PRECISION = 1.5  # 1 / the variance that rare columns may at first add to a link's score
PULL = 2.5  # of the answer towards the last point, so that it loses the first, poor points


class Settings(NamedTuple):
    penalty: Matrix  # as `kernels.StreamDescent` takes it
    has_changed: bool  # the penalty may have, so every column's answer is worked out again
    half_life: float | None
    seed: int


@dataclass(frozen=True)
class Stream:
    """What the batches so far have left. Entry 0 is the intercept's, even if there is none."""

    records: Matrix  # a row for each column
    answer: Matrix  # a row [b, w] for each output
    centred: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    centres: Vector = field(default_factory=lambda: np.zeros(0))
    rows: int = 0  # all that it has been given
    seen: float = 0.0  # the same, less what has been forgotten
    unaged: int = 0  # rows since it last forgot
    leverage: float = 1.0
    log_curvature: float | None = None

    @classmethod
    def empty(cls, n_columns: int, outputs: int) -> Stream:
        records = np.zeros((1 + n_columns, PARABOLAS + 3 * outputs))
        return cls(records, np.zeros((outputs, 1 + n_columns)))

    @classmethod
    def resuming(
        cls, x: Matrix, moments: Matrix, rows: int, batch: CpuBackend, penalty: Matrix
    ) -> Stream:
        """As if so many rows, with these means and deviations, had led to the blocks x."""
        stream, (means, deviations) = cls.empty(batch.n_columns, len(x)), moments
        records, total = stream.records, rows * batch.total_weight / batch.n_rows
        squares = means**2 + deviations**2
        # The least share of nonzeros that has these moments, or the batch's if that is larger.
        shares = np.divide(means**2, squares, out=np.zeros(len(means)), where=squares > 0)
        shares = np.clip(_nonzero_shares(batch) * (squares > 0), shares, 1)
        shares[(shares == 0) & (squares > 0)] = 1 / rows
        own = np.divide(means, shares, out=np.zeros(len(means)), where=shares > 0)
        records[:, COUNT], records[1:, MEAN] = total * np.append(1, shares), own
        records[1:, SPREAD] = total * np.maximum(deviations**2 - (1 - shares) * own * means, 0)
        centred = np.flatnonzero((np.abs(means) > deviations / 2) & batch.intercept)
        squares[centred] = deviations[centred] ** 2
        curvatures = total * (_typical_curvature(batch, x) or 1.0) * np.append(1, squares)
        ridge, l1 = penalty[:2] * (np.arange(len(records)) > 0)
        curvatures[(curvatures + ridge == 0) & x.any(axis=0)] = curvatures[0]
        point = x.copy()
        point[:, 0] += (x[:, 1 + centred] * means[centred]).sum(axis=1)
        records[:, PARABOLAS::3] = curvatures[:, None]
        records[:, PARABOLAS + 1 :: 3] = ((curvatures + ridge) * point + l1 * np.sign(point)).T
        records[:, PARABOLAS + 2 :: 3] = records[:, PARABOLAS + 1 :: 3]
        stream.answer[:] = x
        leverage = min((1 + np.count_nonzero(squares)) / rows, 1)
        return cls(records, stream.answer, 1 + centred, means[centred], rows, rows, 0, leverage)

    @property
    def moments(self) -> Matrix | None:
        """The mean and the standard deviation of each column."""
        if not (total := self.records[0, COUNT]):
            return None
        counts, means, spreads = self.records[1:, :PARABOLAS].T
        shares = counts / total
        variances = spreads / total + shares * (1 - shares) * means**2
        return np.array([shares * means, np.sqrt(np.maximum(variances, 0))])

    def starting(self, intercepts: Vector) -> Stream:
        return replace(self, answer=np.column_stack([intercepts, self.answer[:, 1:]]))

    def widened(self, places: Indices) -> Stream:
        """With a new column before each of these."""
        return replace(
            self,
            records=np.insert(self.records, 1 + places, 0, axis=0),
            answer=np.insert(self.answer, 1 + places, 0, axis=1),
            centred=self.centred + np.searchsorted(1 + places, self.centred, "right"),
        )

    def after(
        self, batch: CpuBackend, settings: Settings, undo: list[Callable[[], None]]
    ) -> Stream:
        """Visits each row once. Sparse rows cannot afford a copy of every record, so they may
        change ours, and add to `undo` what takes that back.
        """
        (penalty, has_changed, half_life, seed), n_rows = settings, batch.n_rows
        if batch.weights is not None and not batch.weights.all():
            batch.check_values()  # the kernel passes over such rows
        period = math.ceil(half_life / FORGETTINGS) if half_life else math.inf
        entries, rows, unaged = _entries(batch), self.rows, self.unaged
        is_brief = entries is not None and rows and unaged + n_rows < period and not has_changed
        own = (
            self
            if is_brief
            else replace(self, records=self.records.copy(), answer=self.answer.copy())
        )
        loop, prior = own._loop(batch, penalty)
        if is_brief:
            undo.append(partial(loop.undo, self.centred, self.centres))
        if has_changed:
            loop.forget(1.0)
        size = max(BLOCK_VALUES // max(batch.n_columns, 1), 1) if entries is None else n_rows
        while (start := rows - self.rows) < n_rows:
            count = int(min(n_rows - start, max(period - unaged, 1)))  # these rows count alike
            order = start + kernels.shuffled(count, seed + rows)
            # A stream that forgets loses its first points anyway.
            loop.pull = 1 + (PULL - 1) * (0.5 ** (rows / half_life) if half_life else 1)
            for first in range(0, count, size):
                some = order[first : first + size]
                X = entries.kernel if entries else np.ascontiguousarray(batch.data.block(some))
                if not loop.run(batch.rows, X, some, prior):
                    batch.check_values()
                    raise ValueError("partial_fit overflowed on these rows. Rescale X or y.")
            rows, unaged = rows + count, unaged + count if half_life else 0
            if half_life and unaged >= period:
                loop.forget(0.5 ** (unaged / half_life))
                unaged = 0
        log_curvature = None if math.isnan(loop.log_curvature) else loop.log_curvature
        counts = rows, loop.seen, unaged, loop.leverage, log_curvature
        return Stream(own.records, own.answer, loop.centred, loop.centres, *counts)

    def _loop(self, batch: CpuBackend, penalty: Matrix) -> tuple[kernels.StreamDescent, float]:
        """Also returns the weighted curvature of a typical row."""
        loss, known = batch.loss, self.log_curvature
        prior = _typical_curvature(batch, self.answer) if known is None else math.exp(known)
        prior *= batch.total_weight / batch.n_rows
        if batch.intercept and not self.rows:  # the first intercepts count as one row
            self.records[0, PARABOLAS:] = (self.answer[:, :1] * [0, 1, 1] + [1, 0, 0]).ravel()
            self.records[0, PARABOLAS:] *= prior or FAINT
        loop = kernels.StreamDescent(
            self.records, self.answer, penalty, self.centred, self.centres, batch.rows.loss,
            _is_robust(loss), loss.ratio == "rate_ratio" or loss.name == "cloglog", batch.intercept,
        )  # fmt: skip
        loop.seen, loop.leverage = self.seen, self.leverage
        loop.precision = 0.0 if loss.depends_on_residual else SCORE_PRECISION
        loop.log_curvature = math.nan if known is None else known
        return loop, prior


def _entries(batch: CpuBackend) -> SparseData | None:
    """The rows as lists of entries; or None, if they are better read as blocks."""
    data = batch.data
    if isinstance(data, TableData) and data.level_groups:
        data = SparseData(data.as_csr())
    return data.by_rows() if isinstance(data, SparseData) else None


def _nonzero_shares(batch: CpuBackend) -> Vector:
    if (entries := _entries(batch)) is not None:
        X = entries.X
        return np.bincount(X.indices, X.data != 0, batch.n_columns) / X.shape[0]
    counts = [np.count_nonzero(block, axis=0) for _, block in batch.data.row_blocks()]
    return np.sum(counts, axis=0) / batch.n_rows


def _is_robust(loss: Loss) -> bool:
    """Whether it is straight for large residuals, where its curvature says nothing of a step."""
    return bool(loss.slopes or loss.outer_slopes)


def _typical_curvature(batch: CpuBackend, x: Matrix) -> float:
    """For a robust loss, that of the parabolas which have its values and slopes at the blocks x."""
    if not _is_robust(batch.loss):
        return batch.loss.typical_curvature(*batch.targets)
    rows, point = batch.with_weight(), x[0, int(not batch.intercept) :]
    value = rows.values(point)[0]
    slopes = rows.derivatives(point)[:, 0]
    return float((slopes**2 / rows.row_weights).sum() / (2 * value)) if value > 0 else 0.0

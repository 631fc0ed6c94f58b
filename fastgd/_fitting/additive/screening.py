"""Finds the pairs of columns that interact, from cross-tables of the residuals.

Each side of a pair can be split in two: at a value, or into one level and the rest. A pair is
judged by the best product of two splits, whose score test is corrected for all that were tried.
"""

from functools import lru_cache, partial
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from ..._backends.partitioned.partitions import WithPart
from ..._backends.rows import RowsBackend
from ..._data.coded import CodedData
from ..._design.terms.coded import Coded
from ..._kernels import kernels
from ..._types import Indices, Matrix, Vector
from ..reml.blocks import curvatures
from .counts import Counts

# How many false finds are to be expected: of a first pair among all, and of a further split within
# a pair. Where some columns interact, more do, so each pair that is found lowers the bar.
FIRST_PAIR, FURTHER_SPLIT = 0.01, 0.5
MOST_PAIRS, MOST_SPLITS = 20, 7
PAIRS_A_ROUND, SPLITS_A_ROUND = 4, 3
MOST_HELD, MOST_READ = 2**19, 2**22  # numbers in the cross-tables of one batch, and of one read


class Found(NamedTuple):
    splits: list[tuple[int, int]]
    shares: Matrix  # of the rows, by the two sides' codes


def n_splits(side: Coded) -> float:
    """About as many independent ones as the side has. Neighbouring splits are much alike."""
    ordered, others = (np.count_nonzero(own) for own in np.split(side.shares, [side.n_ordered]))
    return float(min(ordered + others - 1, 3.5 * np.sqrt(ordered) + others))


def inside(side: Coded, split: int) -> Vector:
    """1 for the codes that the split sets apart."""
    codes = np.arange(len(side.shares))
    return (codes <= split if split < side.n_ordered else codes == split).astype(float)


class Screen:
    """The residuals at x. The `sides` are the design's last terms."""

    def __init__(self, backend: RowsBackend, x: Vector, sides: list[Coded], counts: Counts) -> None:
        self.backend, self.sides = backend, sides
        self.sizes = np.array([[len(side.shares), side.n_ordered] for side in sides])
        self.n_splits = np.array([max(n_splits(side), 1) for side in sides])
        self.side, dispersion = self.sizes.max(), counts.dispersion_at(backend, x)
        # Exact fits leave residuals of rounding, which are no noise.
        dispersion = max(dispersion, 1e12 * backend.loss.resolution(*backend.targets), 1e-200)
        self.at = x, counts.repeats, dispersion
        self.values = lru_cache(maxsize=1)(partial(_row_values, *self.at))
        # As much as one row tells of a mean; or what a prior of variance 1 does of a log odds.
        is_plain = backend.loss.is_quadratic
        self.ridge = backend.total_weight / counts.n_obs if is_plain else dispersion

    def tables(self, pairs: Indices) -> np.ndarray:
        """By pair, score and two codes: the sums of `_row_values`."""
        own = pairs - len(self.sides), self.side
        task: Any = partial(_tables, self.values, *own)
        if self.backend.is_partitioned:
            task = WithPart(partial(_tables_of_part, *self.at, *own))
        return self.backend.total("pairs", task)

    def best(self, pairs: Indices, tables: np.ndarray) -> tuple[Vector, Indices]:
        """For each pair: the logarithm of how many splits would be as good by chance; the split."""
        outputs, sizes = tables.shape[1], self.sizes[pairs].repeat(tables.shape[1], axis=0)
        found, splits = kernels.best_splits(
            tables.reshape(-1, *tables.shape[2:]), sizes, self.ridge
        )
        own = found.reshape(-1, outputs).argmax(axis=1) + outputs * np.arange(len(pairs))
        tried = 2 * outputs * self.n_splits[pairs].prod(axis=1)
        return np.log(tried) + special.log_ndtr(-np.sqrt(found[own])), splits[own]

    def chosen(self, candidates: Indices, found: dict[tuple[int, int], Found]) -> Indices:
        """The pairs that are to be added, or split further; none if none is clearly needed.

        They share no column, since two that do often tell the same thing.
        """
        most = MOST_READ if self.backend.is_partitioned else MOST_HELD
        step = max(most // (4 * self.backend.outputs * self.side**2), 1)
        batches = np.split(candidates, range(step, len(candidates), step))
        chances = np.concatenate([self.best(own, self.tables(own))[0] for own in batches])
        chosen, busy, count, is_needed = [], set[int](), len(found), False
        for k in np.argsort(chances, kind="stable").tolist():
            if (chance := np.exp(chances[k])) > FURTHER_SPLIT:
                break
            is_new = (pair := tuple(candidates[k].tolist())) not in found
            is_clear = chance * len(candidates) < FIRST_PAIR * (1 + count) ** 2
            has_room = count < min(len(found) + PAIRS_A_ROUND, MOST_PAIRS)
            is_due = is_clear and has_room if is_new else len(found[pair].splits) < MOST_SPLITS
            if is_due and busy.isdisjoint(pair):
                chosen.append(k)
                busy, count, is_needed = busy | {*pair}, count + is_new, is_needed or is_clear
        return candidates[chosen if is_needed else []]

    def split_further(self, pair: tuple[int, int], old: Found | None) -> Found:
        """After each split, the table loses what a fit to its four cells would explain."""
        (first, second), pairs = (self.sides[j] for j in pair), np.array([pair])
        tables, splits = self.tables(pairs), [] if old is None else old.splits.copy()
        own = tables[0, :, : len(first.shares), : len(second.shares)]
        for _ in range(min(SPLITS_A_ROUND, MOST_SPLITS - len(splits))):
            chances, ((i, j),) = self.best(pairs, tables)
            if chances[0] > np.log(FURTHER_SPLIT) or (i, j) in splits:
                break
            splits.append((int(i), int(j)))
            cells = np.add.outer(2 * inside(first, i), inside(second, j))
            for cell in (cells == k for k in range(4)):
                slope, curvature = own[:, cell, :2].sum(axis=1).T
                own[:, cell, 0] -= own[:, cell, 1] * (slope / (curvature + self.ridge))[:, None]
        return Found(splits, own[0, :, :, 3] / own[0, :, :, 3].sum())


def _row_values(
    x: Vector, repeats: Vector | None, dispersion: float, part: RowsBackend
) -> np.ndarray:
    """By score and row: the slope, the curvature, the slope's variance and the weight.

    That variance is the mean of the expected and the observed one, which keeps outliers and rare
    classes from passing for interactions.
    """
    values = np.empty((part.outputs, part.n_rows, 4))
    slopes, curvature, variance, weights = values.transpose(2, 0, 1)
    np.divide(part.derivatives(x).T, np.sqrt(dispersion), out=slopes)
    curvature[:], weights[:] = curvatures(part, x), 1 if part.weights is None else part.weights
    np.square(slopes, out=variance)
    variance /= 1 if repeats is None else np.where(repeats > 0, repeats, 1)
    variance += curvature
    variance /= 2
    return values


def _tables_of_part(
    x: Vector, repeats: Any, dispersion: float, pairs: Indices, side: int, rows: Any, part: Any
) -> np.ndarray:
    values = partial(_row_values, x, repeats and repeats(rows, part), dispersion)
    return _tables(values, pairs, side, rows)


def _tables(values: Any, pairs: Indices, side: int, part: RowsBackend) -> np.ndarray:
    """`pairs` counts from the last of the data's columns."""
    codes = [column.values for column in cast(CodedData, part.data).columns]
    found = [
        kernels.cross_tables(codes, pairs % len(codes), own, side, part.threads)
        for own in values(part)
    ]
    return np.stack(found, axis=1) if len(found) > 1 else found[0][:, None]

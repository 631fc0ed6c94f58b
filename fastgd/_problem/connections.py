"""How the rows tie the levels of several factors to each other."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels import kernels
from .._types import Mask, Matrix

EXACT = 1e-11  # of a residual: what a solve that must be exact may leave
PROBES, PROBED_ROWS = 8, 4e7  # at first; and how many times the rows they may grow to
ROUGH_PROBE = 1e-6
INDEPENDENT = 1e-3  # of a probe's size along any one direction
ALONE, AT_THE_LIMIT = 1, 2


class Factors(NamedTuple):
    """Each factor's int32 code in each row, and its number of levels."""

    codes: list[np.ndarray]
    counts: list[int]

    def take(self, places: Any) -> "Factors":
        return Factors([self.codes[k] for k in places], [self.counts[k] for k in places])

    def uninformative(self, sizes: np.ndarray, limits: Any = None) -> np.ndarray:
        """For each row 0, or why a level fits it exactly: it is `ALONE` there, or `AT_THE_LIMIT`.

        A row stands for so many `sizes` of observations. `limits` is its loss's `recession`.
        """
        has_weight = sizes > 0
        tallies = [has_weight + (sizes > 1).view(np.uint8)]
        tallies += [has_weight & ~falls[:, 0] for falls in limits or () if falls.any()]
        reasons = kernels.peel_levels(*self, np.array(tallies, np.uint8))
        return np.minimum(reasons, AT_THE_LIMIT)

    def occurring(self, rows: Mask) -> list[Mask]:
        found, is_all = [np.zeros(count, bool) for count in self.counts], rows.all()
        for own, codes in zip(found, self.codes, strict=True):
            own[codes if is_all else codes[rows]] = True
        return found

    def connected_sets(self, a: int, b: int, rows: Mask) -> tuple[int, np.ndarray]:
        """Their number, and the set of each level of factor a and then of b."""
        from scipy.sparse.csgraph import connected_components

        ends = self.codes[a][rows], self.counts[a] + self.codes[b][rows]
        shape = (self.counts[a] + self.counts[b],) * 2
        return connected_components(sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape), 0)

    def rank(self, rows: Mask, kernel: Any = None, threads: int = 1) -> tuple[int, Matrix | None]:
        """Of the levels' one-hot columns in these rows; and random effects that change no score,
        unless those only move a constant from one factor to another.

        It is exact for two factors. For more it is exact unless the data is large and has many
        dependencies, of which those among three factors are then counted as coefficients.
        """
        occurs = self.occurring(rows)
        counts = [int(own.sum()) for own in occurs]
        if len(counts) == 1:
            return counts[0], None
        rng = np.random.default_rng(0)
        if len(counts) == 2:  # a constant may move between the factors within each connected set
            count, sets = self.connected_sets(0, 1, rows)
            null = rng.normal(size=(count, 2))[sets] * np.repeat([1, -1], self.counts)[:, None]
            return len(sets) - count, null if len(sets) - count < sum(counts) - 1 else None
        kernel = kernel or kernels.Absorber(*self, [], 0, threads)
        kernel.weigh(rows * 1.0)
        others = np.concatenate(occurs[1:])[:, None]
        # A rough solve can only find too many, so it settles the usual case.
        rough = kernel.null_parts(others * rng.normal(size=(len(others), PROBES)), ROUGH_PROBE)[0]
        if np.linalg.matrix_rank(rough[self.counts[0] :], INDEPENDENT) < min(len(counts), PROBES):
            return sum(counts) - len(counts) + 1, None
        null, most = np.empty((sum(self.counts), 0)), PROBED_ROWS / len(rows)
        while True:
            draws = others * rng.normal(size=(len(others), max(null.shape[1], PROBES)))
            null = np.hstack([null, solved(*kernel.null_parts(draws, EXACT))[0]])
            nullity = int(np.linalg.matrix_rank(null[self.counts[0] :], INDEPENDENT))
            if nullity < null.shape[1]:
                return sum(counts) - nullity, null[:, :2] if nullity >= len(counts) else None
            if 2 * nullity > min(most, 256):
                break
        rank = counts[0]
        for b in range(1, len(counts)):  # each adds no more than it would to any earlier one
            rank += min(
                self.counts[a] + self.counts[b] - self.connected_sets(a, b, rows)[0] - counts[a]
                for a in range(b)
            )
        return min(rank, sum(counts) - nullity), null[:, :2]


def solved(*results: Any) -> tuple[Any, ...]:
    if not results[-1]:
        raise ValueError(
            "The absorbed factors are too weakly connected for their effects to be told apart. "
            "Absorb fewer of them, or merge rare levels."
        )
    return results[:-1]

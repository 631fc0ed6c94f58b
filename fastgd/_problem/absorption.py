"""Weighted least squares with the levels of some terms eliminated, however many they are.

Taking their fit on the levels from the other columns leaves a Gram matrix that is the Schur
complement of the levels' block. That is the theorem of Frisch, Waugh and Lovell.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._backends.cpu import CpuBackend
from .._data.dense import DenseData
from .._kernels import kernels
from .._losses import Squared
from .._types import Mask, Matrix, Vector
from .base import require_hessian_fits
from .connections import EXACT, Factors, solved
from .inverse import NEGLIGIBLE

# Of a column's squares, and of those within the first factor's levels: what rounding and an exact
# solve leave, if the levels explain it.
CONSTANT, EXPLAINED = 1e-24, 1e-14
DEPENDENT = 1e-12  # of what the levels leave: what earlier columns do, if they explain that
FLAT = 1e-200  # of a row's weight: the least curvature that its slope is divided by


class Absorption:
    """Numeric columns are copied, and lose their fit in place. One-hot columns stay codes.

    Attributes
    ----------
    factors : Factors
        The one with the most levels comes first. A baseline has the code 0.
    entries : ndarray
        Where the other columns' weights lie in a point x.
    effects : ndarray
        Those columns' fit on the levels, with a row for each level.
    gram : ndarray
        Of what is left of them.
    kept : ndarray
        Those that the levels and the earlier columns do not explain.
    """

    def __init__(self, rows: CpuBackend, spans: list[slice]) -> None:
        self.spans, self.width, self.threads = spans, rows.width, rows.threads
        counts = [span.stop - span.start + 1 for span in spans]
        self.factors = Factors([_codes(rows, span) for span in self.spans], counts)
        kinds = np.zeros(rows.n_columns, np.int8)
        groups = [group for group in rows.level_groups if group not in self.spans]
        for kind, own in enumerate([groups, spans], 1):
            for span in own:
                kinds[span] = kind
        self.entries, self.is_dummy = np.flatnonzero(kinds < 2) + 1, kinds[kinds < 2] == 1
        require_hessian_fits(len(self.entries))
        numbers = np.cumsum(kinds == 1, dtype=np.int32) - 1
        self.dummies = [np.append(np.int32(-1), numbers[g])[_codes(rows, g)] for g in groups]
        self.kernel = kernels.Absorber(*self.factors, self.dummies, numbers[-1] + 1, rows.threads)
        self.numbers = np.zeros((rows.n_rows, np.count_nonzero(kinds == 0) + 1))  # then a target
        for start, block in rows.data.take_columns(np.flatnonzero(kinds == 0)).row_blocks(16):
            self.numbers[start : start + len(block), :-1] = block
        self.effects = np.zeros((sum(counts), len(self.entries)))
        self.weights: Vector | None = None  # under which all is exact
        self.sizes: Any = 0.0  # the largest mean square that each column has had
        self._rank: Any = None
        self._fit: Any = ()  # the last exact one

    @classmethod
    def of(cls, rows: CpuBackend, terms: list[int] | None = None) -> "Absorption":
        """The data keeps it, so that each user begins where the last one ended."""
        spans = [*map(rows.design.span, by_size(rows.design, terms or rows.design.absorbed))]
        if (kept := rows.data.absorption) is None or kept.spans != spans:
            kept = rows.data.absorption = cls(rows, spans)
        return kept

    def rank(self, rows: Mask) -> tuple[int, Matrix | None]:
        """`Factors.rank`."""
        if self._rank is None or not np.array_equal(rows, self._rank[0]):
            self._rank, self.weights = (rows, self.factors.rank(rows, self.kernel)), None
        return self._rank[1]

    def weigh(self, weights: Vector, target: Any = None, reduction: float = EXACT) -> Any:
        """Projects the columns under these weights. Returns the target's effects, and the
        columns' products with what is left of it.
        """
        is_dummy, is_number, numbers = self.is_dummy, ~self.is_dummy, self.numbers
        is_done = self.weights is not None and np.array_equal(weights, self.weights)
        if is_done and target is None:
            return None
        numbers[:, -1] = 0 if target is None else target
        if not is_done:
            self.kernel.weigh(weights)
        effects, own, products = solved(*self.kernel.project(numbers[:, -is_done:], reduction))
        rest = CpuBackend(
            DenseData(numbers), Squared(), weights, weights, None, False, 1, self.threads
        )
        slopes, gram = np.empty(len(is_dummy)), np.empty((len(is_dummy),) * 2)
        if is_done:
            last = rest.transposed_product(weights * numbers[:, -1])
        else:
            inner, squares = rest.hessian(np.zeros(rest.width)), np.empty((2, len(is_dummy)))
            last = inner[-1]
            gram[np.ix_(is_number, is_number)], squares[:, is_number] = inner[:-1, :-1], own[:, :-1]
            gram[np.ix_(is_dummy, is_number)] = products[:, :-1]
            gram[np.ix_(is_number, is_dummy)] = products[:, :-1].T
            self.effects[:, _compact(is_number)] += effects[:, :-1]
            *found, among = solved(*self.kernel.project(None, reduction))
            self.effects[:, _compact(is_dummy)], squares[:, is_dummy] = found
            gram[np.ix_(is_dummy, is_dummy)] = (among + among.T) / 2
            self.sizes = np.maximum(self.sizes, squares[0] / (total := weights.sum() or 1))
            self._factor(gram, np.maximum(CONSTANT * self.sizes * total, EXPLAINED * squares[1]))
            self.weights = weights if reduction <= EXACT else None
        slopes[is_number], slopes[is_dummy] = last[:-1], products[:, -1]
        return effects[:, -1], slopes

    def _factor(self, gram: Matrix, noise: Vector) -> None:
        self.kept = gram.diagonal() > noise
        self.gram = gram * np.outer(self.kept, self.kept)
        self.factor = kernels.Cholesky(max(len(gram), 1), self.threads)
        if len(gram):
            self.factor.factor(self.gram, DEPENDENT, DEPENDENT)
            self.kept[self.factor.dropped()] = False
            self.factor.factor(gram * np.outer(self.kept, self.kept), 0)

    def solve(self, slopes: Vector) -> Vector:
        return self.factor.solve(slopes) if len(slopes) else slopes

    def fitted(self, weights: Vector, target: Vector, reduction: float = EXACT) -> Vector:
        """A point x whose scores are nearest to the target."""
        if self._fit and all(map(np.array_equal, self._fit, (weights, target))):
            return self._fit[2]
        effects, slopes = self.weigh(weights, target, reduction)
        x = self.point(self.solve(slopes), effects)
        self._fit = (weights, target, x) if reduction <= EXACT else ()
        return x

    def point(self, weights: Vector, effects: Any = 0.0) -> Vector:
        """Whose scores are these effects, plus what is left of the columns under these weights."""
        x, effects = np.zeros(self.width), effects - np.einsum("lj,j->l", self.effects, weights)
        x[self.entries] = weights
        for span, own in zip(self.spans, self.by_factor(effects), strict=True):
            x[0] += own[0]
            x[1:][span] = own[1:] - own[0]
        return x

    def by_factor(self, effects: np.ndarray) -> list[np.ndarray]:
        return np.split(effects, np.cumsum(self.factors.counts)[:-1])

    def null_space(self) -> Matrix:
        """For each column that is not kept, weights of the columns that leave nothing."""
        aliased, lengths = np.flatnonzero(~self.kept), np.sqrt(self.gram.diagonal())
        null = np.zeros((len(aliased), len(lengths)))
        for own, j in zip(null, aliased, strict=True):
            own -= self.solve(self.gram[j])
        null *= np.abs(null) * lengths > NEGLIGIBLE * lengths[aliased, None]
        return null + (aliased[:, None] == np.arange(len(lengths)))

    def left(self) -> Matrix:
        """What is left of the columns, in which those not kept depend exactly on the others."""
        if self.kept.all() and not self.is_dummy.any():
            return self.numbers[:, :-1]
        X = np.zeros((len(self.numbers), len(self.kept)))
        X[:, ~self.is_dummy], places = self.numbers[:, :-1], np.flatnonzero(self.is_dummy)
        for codes in self.dummies:
            X[codes >= 0, places[codes[codes >= 0]]] = 1
        for codes, own in zip(self.factors.codes, self.by_factor(self.effects), strict=True):
            for j in places:
                X[:, j] -= own[codes, j]
        X[:, ~self.kept] = -X @ (self.null_space() * self.kept).T
        return X

    def leverages(self, weights: Vector) -> Vector:
        """Each row's, from the levels alone."""
        (first, *_), size = self.factors.codes, sum(self.factors.counts[1:])
        totals = np.bincount(first, weights)
        found = weights / np.where(totals > 0, totals, 1)[first]
        if size:
            require_hessian_fits(size)
            self.kernel.weigh(weights)
            self.weights, factor = None, kernels.Cholesky(size, self.threads)
            factor.factor(self.kernel.multiply(np.eye(size)), 1e3 * DEPENDENT)
            self.kernel.multiply(factor.inverse_root().T, found)
        return found


def by_size(design: Any, terms: list[int]) -> list[int]:
    return sorted(terms, key=lambda j: (-design.widths[j], j))


def newton_step(rows: CpuBackend, x: Vector, reduction: float = EXACT) -> Vector:
    slopes, weights = rows.derivatives(x)[:, 0], rows.row_weights
    if not rows.loss.is_quadratic:
        weights = np.maximum(rows.pooled_curvature(x)[0], FLAT * weights)
    target = np.divide(slopes, weights, out=slopes, where=weights > 0)
    return -Absorption.of(rows).fitted(weights, target, reduction)


def _compact(chosen: Mask) -> Any:
    """As a slice where that is possible, which is far faster."""
    places = np.flatnonzero(chosen)
    is_run = len(places) and places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if is_run else places


def _codes(rows: CpuBackend, span: slice) -> np.ndarray:
    """Of some one-hot columns: each row's place among them from 1 on, or 0 for none."""
    numbers = np.zeros(rows.width)
    numbers[1:][span] = np.arange(1, span.stop - span.start + 1)
    return replace(rows, offset=None).scores(numbers)[:, 0].astype(np.int32)

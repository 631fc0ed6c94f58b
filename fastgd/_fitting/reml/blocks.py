"""The loss's Hessian, in blocks that are cheap to invert.

The levels of a large category exclude each other, so their part is diagonal, and is eliminated by
a Schur complement. One block is the whole Hessian. Where that would cost too much, each class and
each further large category is a block of its own, and what ties the blocks together is left out.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from ..._backends.base import Backend
from ..._backends.rows import RowsBackend
from ..._design.terms.shrunk import Shrunk
from ..._kernels import kernels
from ..._problem.base import require_hessian_fits
from ..._types import Indices, Matrix, Vector

MANY_LEVELS = 100  # from which a category is eliminated
MOST_JOINT = 800  # coefficients of several classes, or of further categories, in one block
MOST_CROSSED = 2**22  # entries between a category's levels and the other columns
NONE = np.arange(0)


class Block(NamedTuple):
    """[[matrix, crossᵀ], [cross, diag(diagonal)]], on the entries `dense` and `levels` of x."""

    dense: Indices
    matrix: Matrix
    levels: Indices = NONE
    diagonal: Vector = np.zeros(0)
    cross: Matrix | None = None


class Plan(NamedTuple):
    """`large` has the terms that are eliminated. If they are `crossed`, the first is in the block
    of the other columns.
    """

    large: list[int]
    is_crossed: bool
    is_joint: bool  # the classes are

    @classmethod
    def of(cls, backend: Backend, is_exact: bool) -> "Plan":
        design, outputs = backend.design, backend.outputs
        shrunk = (j for j, term in design.categories.items() if isinstance(term, Shrunk))
        large = sorted(shrunk, key=lambda j: -design.widths[j])
        large = [j for j in large if design.widths[j] >= MANY_LEVELS]
        if outputs == 1 and (is_exact or design.widths[large[1:]].sum() <= MOST_JOINT):
            large = large[:1]
        if outputs > 1 and (is_exact or outputs * backend.width <= MOST_JOINT):
            require_hessian_fits(outputs * backend.width)
            return cls([], False, True)
        require_hessian_fits(width := backend.width - int(design.widths[large].sum()))
        is_small = bool(large) and (is_exact or design.widths[large[0]] * width <= MOST_CROSSED)
        return cls(large, is_small, outputs == 1)

    @property
    def is_whole(self) -> bool:
        return self.is_joint and len(self.large) == self.is_crossed

    def value_gradient(self, backend: Backend, x: Vector) -> tuple[float, Vector]:
        """Where the `blocks` are likely to be asked for next, so that one read gives both."""
        if self.is_joint and not self.large:
            backend.prefetch([x])
        return backend.value_gradient(x)

    def blocks(self, backend: Backend, x: Vector) -> list[Block]:
        if self.is_joint and not self.large:
            return [Block(np.arange(len(x)), backend.hessian(x))]
        design, first = backend.design, int(backend.intercept)
        levels = [np.arange(*design.edges[j : j + 2]) for j in self.large]
        others = np.delete(np.arange(design.width), np.concatenate([NONE, *levels]))
        dense, blocks = np.append(np.arange(first), others + first), []
        sums = backend.total("hessian", partial(_sums, x, others, levels, self.is_crossed))
        for k, (matrix, *by_level) in enumerate(sums):
            start = k * backend.width
            own = [
                Block(NONE, np.zeros((0, 0)), start + first + entries, each[:, 0])
                for entries, each in zip(levels, by_level, strict=True)
            ]
            if self.is_crossed:
                cross = np.ascontiguousarray(by_level[0][:, 1 - first :])
                own[0] = own[0]._replace(dense=start + dense, matrix=matrix, cross=cross)
            blocks += own if self.is_crossed else [Block(start + dense, matrix), *own]
        return blocks


def curvatures(part: RowsBackend, x: Vector) -> Matrix:
    """Each row's weighted second derivative in each of its scores."""
    if part.outputs == 1:
        return part.pooled_curvature(x)[0][None]
    shares = special.softmax(part.scores(x), axis=1)
    return np.ascontiguousarray((shares * (1 - shares)).T * part.row_weights)


def _sums(
    x: Vector, others: Indices, levels: list[Indices], is_crossed: bool, part: RowsBackend
) -> tuple[Any, ...]:
    """For each score: the other columns' Hessian, and for each category [Σh, Σhx] by level."""
    rest, found = part.take_columns(others) if levels else part, []
    codes = [_codes(part, columns) for columns in levels]
    for h in curvatures(part, x):
        own = [rest.weighted_squares(h).hessian(np.zeros(rest.width))]
        for k, columns in enumerate(levels):
            is_wide = is_crossed and k == 0
            own.append(np.zeros((len(columns), 1 + len(others) * is_wide)))
            for start, block in (
                rest.data.row_blocks(8) if is_wide else [(0, np.empty((len(h), 0)))]
            ):
                rows = slice(start, start + len(block))
                kernels.add_by_code(own[-1], codes[k][rows], h[rows], block)
        found.append(tuple(own))
    return tuple(found)


def _codes(part: RowsBackend, columns: Indices) -> np.ndarray:
    """Each row's place among a category's columns, or −1. Any layout gives them as scores."""
    own = replace(part.take_columns(columns).plain_squares(), weights=None)
    return own.scores(np.arange(-1.0, len(columns)) + (np.arange(own.width) > 0))[:, 0].astype(
        np.int32
    )


class Inverse:
    """Of a block plus a ridge. A column that depends on earlier ones is held at zero."""

    def __init__(self, block: Block, ridge: Vector, threads: int) -> None:
        self.block, self.pivots = block, block.diagonal + ridge[block.levels]
        self.threads, size = threads, len(block.dense)
        schur = block.matrix + np.diag(ridge[block.dense])
        self.means = np.zeros((len(self.pivots), size))  # of the columns in each level, shrunk
        if block.cross is not None:
            self.means = block.cross / self.pivots[:, None]
            schur -= kernels.gram_of_rows(self.means * np.sqrt(self.pivots)[:, None], threads)
        self.root = np.zeros((0, 0))  # R, with RᵀR the inverse's part for the dense entries
        if size:
            self.factor = kernels.Cholesky(size, threads)
            self.factor.factor(schur, kernels.weak_pivot)
            self.root = self.factor.inverse_root()
        kept = self.root.diagonal()[self.root.diagonal() > 0]
        self.log_determinant = np.log(self.pivots).sum() - 2 * np.log(kept).sum()

    def solve(self, b: Vector, out: Vector) -> None:
        """Both have all of x's entries. einsum, because BLAS's sums depend on its threads."""
        dense, levels = self.block.dense, self.block.levels
        if len(dense):
            out[dense] = self.factor.solve(b[dense] - np.einsum("lj,l->j", self.means, b[levels]))
        out[levels] = b[levels] / self.pivots - np.einsum("lj,j->l", self.means, out[dense])

    @cached_property
    def variances(self) -> Vector:
        """The diagonal, on the dense entries and then on the levels."""
        of_levels = 1 / self.pivots
        if self.means.size:
            self.factor.solve_rows(solved := self.means.copy())
            of_levels += np.einsum("lj,lj->l", solved, self.means)
        return np.append(np.einsum("ij,ij->j", self.root, self.root), of_levels)

    def products(self, rows: sparse.csc_array) -> Matrix:
        """rows · inverse · rowsᵀ, where no two rows have an entry for the same level."""
        of_levels = rows[:, self.block.levels]
        result = np.diag(of_levels**2 @ (1 / self.pivots))
        if len(self.root):
            whitened = rows[:, self.block.dense] @ self.root.T
            if len(own := np.flatnonzero(result.diagonal())):
                whitened[own] -= np.einsum("aj,ij->ai", (of_levels @ self.means)[own], self.root)
            upper = np.triu(kernels.gram_of_rows(whitened.T, self.threads))
            result += upper + np.triu(upper, 1).T
        return result

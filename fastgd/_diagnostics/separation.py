"""Finds a direction along which no row's loss ever rises and some row's falls for ever.

Such a direction proves that there is no minimum. Whatever the search proposes is checked on every
row, so a large but finite optimum is never taken for one.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._problem.inverse import Inverse
from .._types import EPSILON, Indices, Mask, Matrix, Vector

TIE = 1e-11  # of the terms of a score: a smaller margin is rounding
NOISE = 1e-9  # of a direction's largest entry: a smaller one is rounding
RULED_OUT = -1e3  # an offset that leaves a class no curvature
UNFELT = 1e-100  # of a column's squares: what rows at the exponential's floor leave it
INTERCEPT_COST = 1e-3  # beside a column's, in the linear programme: it is never the one to blame
MOST_PROJECTED = 2000  # coefficients; beyond, only columns that miss every unsure row are found
MOST_PROGRAMMED = 120  # coefficients of a linear programme
MOST_ROUNDS = 40
SPARE_ROWS = 20  # for each coefficient of a sample, and beyond them in a round of the programme
FEW_COLUMNS = 4  # a message names fewer than these if they separate as much as all


class Separation(NamedTuple):
    n_separated: int  # rows
    n_rows: int
    columns: Indices  # that are to blame
    margins: Mask | None = None  # that grow for ever, in the rows of positive weight


class Cone:
    """The directions v that the penalty and the bounds leave open, and their margins on the rows.

    Row i has a margin for each class k: the score of `leaders[i, k]` less that of k.
    """

    shift: Vector | None = None  # that X has lost. Its values were rounded before that

    def __init__(self, backend: CpuBackend, can_fall: Mask, can_rise: Mask) -> None:
        self.backend = backend.with_weight()
        self.plain = replace(self.backend, weights=None, offset=None)
        self.can_fall, self.can_rise = self.blocks(can_fall), self.blocks(can_rise)
        self.free = self.can_fall | self.can_rise

    def blocks(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.backend.outputs, -1)

    @cached_property
    def leaders(self) -> Indices:
        limits: Any = self.backend.loss.recession(self.backend.targets[0], self.backend.outputs)
        falls, rises = limits
        if self.backend.outputs == 1:  # a score that may go neither way must lead 0, and 0 lead it
            return np.column_stack([~falls, rises]).astype(np.intp)
        return np.broadcast_to(rises.argmax(axis=1)[:, None], rises.shape)

    @cached_property
    def squares(self) -> Vector:
        return self.plain.least_squares().moments(np.zeros(self.backend.width))[1]

    @cached_property
    def scale(self) -> Vector:
        return np.sqrt(np.where(self.squares > 0, self.squares / self.backend.n_rows, 1.0))

    def take_columns(self, columns: Indices) -> tuple[Cone, Indices]:
        places = np.concatenate([[0], columns + 1]) if self.backend.intercept else columns
        sides = self.can_fall[:, places], self.can_rise[:, places]
        cone = Cone(self.backend.take_columns(columns), *sides)
        cone.shift = None if self.shift is None else self.shift[columns]
        return cone, places

    def margins(self, v: Matrix, with_offsets: bool = False) -> Matrix:
        scores = (self.backend if with_offsets else self.plain).scores(v.ravel())
        if self.backend.outputs == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return np.take_along_axis(scores, self.leaders, axis=1) - scores

    def unsure(self, x: Matrix) -> Mask:
        """The margins that are not running away at x. None of a row that may go neither way is."""
        is_held = self.leaders[:, :1] > self.leaders[:, 1:2]
        return (self.margins(x, with_offsets=True) < self.backend.loss.sure_margin) | is_held

    def signs(self, v: Matrix) -> Matrix:
        """Of the margins, with 0 for a tie."""
        margins, squares = self.margins(v), (v * v).sum(axis=0)
        terms = self.plain.least_squares().influence(0 * squares, 0 * squares, squares)
        terms = np.sqrt(terms + squares[0] * self.backend.intercept)
        lost = 0.0 if self.shift is None else 4 * EPSILON * np.abs(self.shift * v[:, 1:]).sum()
        return np.sign(margins) * (np.abs(margins) > TIE * terms[:, None] + lost)

    def tidy(self, v: Matrix, reference: Matrix) -> Matrix:
        """v without rounding noise, and inside the cone."""
        noise = NOISE * np.abs(reference * self.scale).max()
        allowed = np.where(v > 0, self.can_rise, self.can_fall)
        return np.where(allowed & (np.abs(v * self.scale) > noise), v, 0.0)

    def tied_rows(self, tied: Mask) -> Backend:
        """Rows whose Hessian at zero is flat along the directions that keep the `tied` margins."""
        if self.backend.outputs == 1:
            return self.plain.weighted_squares(tied.all(axis=1).astype(float))
        # The softmax's Hessian among a row's tied classes is flat where they move as one.
        return replace(self.plain, offset=np.where(tied, 0.0, RULED_OUT))

    def redundant(self, free: Mask) -> Mask:
        """The first class's entries that can stay at zero, since all classes may move as one."""
        held = np.zeros_like(free)
        held[0] = (free & self.can_fall & self.can_rise).all(axis=0) & (self.backend.outputs > 1)
        return held

    def project(self, x: Matrix, tied: Mask, free: Mask, is_slope: bool = False) -> Matrix:
        """A direction like x, on the `free` entries, whose `tied` margins are zero.

        For a slope x it is one that gains, and it is zero only if no such direction does.
        """
        origin, rows, held = np.zeros(x.size), self.tied_rows(tied), self.redundant(free)
        x, free = x if is_slope else x - x[0] * held[0], free & ~held
        felt = self.blocks(rows.moments(origin)[1]) > UNFELT * self.scale**2
        v, units = np.where(free, x, 0.0).ravel(), free / self.scale ** (2 * is_slope)
        if x.size > MOST_PROJECTED:
            return self.blocks(v) * units * ~felt
        inverse = Inverse(rows, origin, origin, (free & felt).ravel())
        if is_slope:
            v = (v - inverse.product(inverse.solve(v))) * units.ravel()
        for _ in range(3):
            v -= inverse.solve(inverse.product(v))
        return self.blocks(v)

    def direction(self, x: Matrix, tied: Mask, free: Mask, is_slope: bool) -> Matrix:
        """`project`, without rounding noise."""
        v = self.project(x, tied, free, is_slope)
        noise = NOISE * np.abs(x / self.scale if is_slope else x * self.scale).max()
        return v * (np.abs(v * self.scale) > noise)

    def pull(self, x: Matrix) -> Matrix:
        """A slope that favours the rows that are sure at x."""
        weights = np.where(self.unsure(x).all(axis=1), 0.0, 1.0)
        if not weights.any():
            return 0 * x
        return -self.blocks(replace(self.plain, weights=weights).value_gradient(0 * x.ravel())[1])

    def by_projection(self, x: Matrix, guide: Matrix, is_slope: bool) -> Matrix | None:
        """Follows the `guide`. The rows that are sure at x may move, and the others must not."""
        tied, free = self.unsure(x), self.free
        for _ in range(MOST_ROUNDS // 4):
            projected = self.direction(guide, tied, free, is_slope)
            v = self.tidy(projected, projected)
            if not v.any():
                return None
            signs = self.signs(v)
            if signs.min() >= 0:
                return v if signs.any() else None
            blocked = free & np.where(
                projected > 0, ~self.can_rise, ~self.can_fall & (projected < 0)
            )
            if blocked.any():
                free = free & ~blocked
            elif tied[signs < 0].all():
                return None
            else:
                tied |= signs < 0
        return None

    def separates(self, v: Matrix) -> bool:
        signs = self.signs(v)
        return bool(signs.min() >= 0 and signs.any())

    def is_pinned_by_a_sample(self, x: Matrix) -> bool:
        """Whether a few rows that are unsure at x leave no direction, or only such as change no
        score at all. This is the healthy case.
        """
        stride = self.backend.n_rows // (SPARE_ROWS * (self.backend.width + 10))
        if stride < 4:
            return False
        rows = self.backend.take_rows(np.arange(0, self.backend.n_rows, stride))
        sample = Cone(rows, self.can_fall, self.can_rise)
        mixture = np.random.default_rng(0).uniform(1, 2, x.shape) / sample.scale
        if not (v := sample.direction(mixture, sample.unsure(x), self.free, False)).any():
            return True
        has_unseen = (self.free & (sample.squares == 0)).any()  # whose units it cannot know
        return not has_unseen and bool(np.abs(self.plain.scores(v.ravel())).max() < NOISE)

    def search(self, x: Matrix, thorough: bool) -> Matrix | None:
        """The run's own direction comes first. But a row that other columns have saturated gives
        the run no slope to follow, so the column that separates it may point anywhere.
        """
        pull = 0 * x if self.is_pinned_by_a_sample(x) else self.pull(x)
        is_open = pull.any() and self.direction(pull, self.unsure(x), self.free, True).any()
        if not (is_open or thorough):
            return None
        if self.separates(v := self.tidy(x, x)):
            return v
        for guide in (x, pull) if is_open else ():
            if (found := self.by_projection(x, guide, guide is pull)) is not None:
                return found
        return self.by_programme() if x.size <= MOST_PROGRAMMED else None

    def by_programme(self, wanted: Mask | None = None) -> Matrix | None:
        """The direction of least L1 norm with positive `wanted` margins, or else with any.

        The linear programme gains the rows that its last solution got most wrong.
        """
        from scipy.optimize import linprog

        classes, size = self.leaders.shape[1], self.free.size
        floor = np.zeros(self.leaders.shape) if wanted is None else wanted.astype(float)
        slopes = np.full(self.leaders.shape, -1.0)  # the gradient of the margins' sum, by score
        for k in range(classes):
            slopes[np.arange(len(slopes)), self.leaders[:, k]] += 1
        total = self.blocks(self.plain.transposed_product(slopes[:, -self.backend.outputs :]))
        rows, least = (total / self.scale).reshape(1, size), np.ones(1)
        cost = np.ones(self.free.shape)
        cost[:, : int(self.backend.intercept)] = INTERCEPT_COST
        limits = np.where(np.concatenate([self.can_rise, self.can_fall]).ravel(), np.inf, 0.0)
        entered = np.zeros(floor.shape, dtype=bool)
        for _ in range(MOST_ROUNDS):
            solution = linprog(
                np.tile(cost.ravel(), 2), np.hstack([-rows, rows]), -least,
                bounds=np.column_stack([np.zeros(2 * size), limits]),
            )  # fmt: skip
            if not solution.success:
                return None
            v = self.blocks(solution.x[:size] - solution.x[size:]) / self.scale
            v = self.tidy(v, v)
            signs = self.signs(v)
            wrong = np.flatnonzero(signs < floor)
            if len(wrong) == 0:
                return v if signs.any() else None
            wrong = wrong[~entered.flat[wrong]]
            if len(wrong) == 0:
                return None
            worst = wrong[np.argsort((self.margins(v) - floor).flat[wrong])[: size + SPARE_ROWS]]
            entered.flat[worst] = True
            rows = np.concatenate([rows, self._margin_rows(*np.divmod(worst, classes))])
            least = np.concatenate([least, floor.flat[worst]])
        return None

    def _margin_rows(self, rows: Indices, classes: Indices) -> Matrix:
        block = self.backend.data.block(rows)
        block = np.column_stack([np.ones(len(rows)), block]) if self.backend.intercept else block
        identity = np.eye(self.leaders.shape[1])[:, -self.backend.outputs :]
        contrasts = identity[self.leaders[rows, classes]] - identity[classes]
        return (contrasts[:, :, None] * (block / self.scale)[:, None]).reshape(len(rows), -1)

    def weightiest(self, v: Matrix) -> Indices:
        """The columns of v, in falling order of their effect on the scores."""
        first = int(self.backend.intercept)
        totals = self.plain.least_squares().moments(np.zeros(self.backend.width))[0]
        spread = np.sqrt(np.maximum(self.scale**2 - first * (totals / self.backend.n_rows) ** 2, 0))
        sizes = ((np.ptp(v, axis=0) if len(v) > 1 else np.abs(v[0])) * spread)[first:]
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]

    def culprits(self, v: Matrix, separated: Mask) -> Indices:
        """The columns of v, weightiest first; or the first few, if they separate as much."""
        columns = self.weightiest(v)
        for count in range(1, min(len(columns), FEW_COLUMNS, MOST_PROGRAMMED // len(v))):
            if self.take_columns(np.sort(columns[:count]))[0].by_programme(separated) is not None:
                return columns[:count]
        return columns


def find_separation(
    backend: CpuBackend,
    x: Vector,
    can_fall: Mask,
    can_rise: Mask,
    thorough: bool,
    shift: Vector | None = None,
) -> Separation | None:
    """How the run that reached x is running away, if it is.

    A `thorough` search does not rely on the run having got far.
    """
    cone = Cone(backend, can_fall, can_rise)
    cone.shift = shift
    at, columns = cone.blocks(x), np.flatnonzero(cone.free[:, int(backend.intercept) :].any(axis=0))
    if len(columns) < backend.n_columns:  # what the other columns contribute is an offset
        scores, (cone, places) = cone.backend.scores(x), cone.take_columns(columns)
        at = at[:, places]
        cone.backend = replace(cone.backend, offset=scores - cone.plain.scores(at.ravel()))
    if (v := cone.search(at, thorough)) is None:
        return None
    separated = cone.signs(v) > 0
    count = int(separated.any(axis=1).sum())
    return Separation(count, len(separated), columns[cone.culprits(v, separated)], separated)

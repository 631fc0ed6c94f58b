"""A minimum, the inverse of its Hessian, and the coordinates in which a model reports it."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import in_memory
from .._backends.rows import RowsBackend
from .._kernels import kernels
from .._penalties import Penalty
from .._problem.inverse import NEGLIGIBLE, Inverse
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import EPSILON, Mask, Matrix, Vector
from .density import density_rows

NULL_TOL = 1e-12  # the null model's likelihood is printed to more digits than a usual tol gives
SHORT = 0.3  # standard errors from the minimum
RESOLUTIONS = 1e4  # of the problem's: a change in F that rounding may explain
IN_SPAN = 1e-18  # the mean square of what is left of a column of ones, if it depends on the others
UNFELT = 1e-100  # of a column's curvature in the other classes: what is left where it is ruled out


class Estimates:
    """The minimum x of a smooth problem. Results are in the user's coordinates, and with many
    classes are contrasts with the first.

    `root` is a matrix R with RᵀR the inverse Hessian. Its rows are the whitened directions. Where
    the Hessian depends on y, its expected value is taken, as in R.
    """

    def __init__(
        self, problem: LinearProblem, x: Vector, n_obs: float = 0, order: list[int] | None = None
    ) -> None:
        """A quantile needs `n_obs`. `order` lists the classes, with the reference first."""
        self.problem, self.backend, self.x, self.order = problem, problem.backend, x, order
        free = ~problem.penalty.nonsmooth
        if self.backend.outputs > 1:  # only differences between classes count, so hold the first
            problem.blocks(free)[0] &= problem.blocks(problem.penalty.ridge)[0] > 0
        expected = self.backend
        if expected.loss.slopes:
            expected = density_rows(in_memory(expected, "This loss"), x, n_obs)
        elif not expected.loss.is_canonical:
            expected = expected.map(partial(at_means, x))
        self.inverse = Inverse(expected, x, problem.penalty.ridge, free, problem.shift)
        self.root = self.inverse.root()
        shrinkage = kernels.dot(problem.penalty.ridge, (self.root**2).sum(axis=0))
        self.n_parameters = float(free.sum() - self.inverse.nullity - shrinkage)
        self.loss, gradient = self.backend.value_gradient(x)
        self.gradient = gradient + problem.penalty.ridge * x

    def reported(self, rows: Matrix, bound: bool = False) -> Matrix:
        """Each row as it is reported; with `bound`, the sizes of its terms added up instead."""
        blocks = rows.reshape(len(rows), self.backend.outputs, self.backend.width)
        blocks = np.abs(blocks) if bound else blocks.copy()
        if (shift := self.problem.shift) is not None:
            blocks[..., 0] += (blocks[..., 1:] * (np.abs(shift) if bound else -shift)).sum(axis=2)
        blocks = self.contrasts(blocks, bound)
        return blocks.reshape(len(rows), blocks.shape[1] * self.backend.width)

    def contrasts(self, blocks: np.ndarray, bound: bool = False) -> np.ndarray:
        """`Loss.reported`, against the reference class."""
        if self.order is None:
            return self.backend.loss.reported(blocks, bound)
        if self.backend.outputs == 1:  # the two classes change places
            return blocks if bound else -blocks
        return self.backend.loss.reported(blocks[..., self.order, :], bound)

    def undetermined(self) -> Mask:
        """What changes along a direction that changes no score."""
        if self.backend.outputs == 1 and not self.inverse.nullity:
            return np.zeros(len(self.x), dtype=bool)
        squares = self.problem.blocks(self.inverse.lengths**2)
        is_empty = self.inverse.empty | (squares < UNFELT * squares.max(axis=0)).ravel()
        empty = np.flatnonzero(is_empty)[:, None] == np.arange(len(self.x))
        flat = np.concatenate([self.inverse.null_space(), empty])
        moves = np.abs(self.reported(flat)) > NEGLIGIBLE * self.reported(flat, True)
        return np.asarray(moves.any(axis=0))

    def dispersion(self, df_resid: float, always: bool = False) -> float:
        """Pearson's estimate; or, unless it is `always` wanted, 1 for a family that has none."""
        if not (always or self.backend.loss.has_dispersion):
            return 1.0
        if self.problem.quadratic:
            return 2 * self.loss / df_resid
        return self.backend.total("pearson", partial(_pearson, self.x)) / df_resid

    def is_short(self, gradient: Vector, dispersion: float) -> bool:
        """Whether a Newton step would move x by a good share of its error."""
        if self.backend.loss.slopes:  # whose gradient is not zero at the minimum
            return False
        decrement = kernels.dot(gradient, self.inverse.solve(gradient))
        return decrement > SHORT**2 * dispersion + RESOLUTIONS * self.problem.resolution()

    @cached_property
    def polished(self) -> Vector:
        """x after a Newton step, which leaves no residual in a row that is fitted exactly."""
        return self.x if self.backend.loss.slopes else self.x - self.inverse.solve(self.gradient)

    @cached_property
    def is_exact(self) -> bool:
        """Whether all residuals of least squares are rounding errors."""
        if not self.problem.quadratic:
            return False
        rounding = self.problem.resolution() + (EPSILON * self.inverse.norm(self.x)) ** 2
        gain = kernels.dot(self.gradient, self.x - self.polished)
        is_small = self.loss <= 2 * gain + RESOLUTIONS * rounding
        return is_small and self.backend.values(self.polished)[0] <= RESOLUTIONS * rounding


def at_means(x: Vector, part: RowsBackend) -> RowsBackend:
    """The curvature is linear in y, so its expected value is that of y's mean."""
    return replace(part, y=part.loss.mean(part.scores(x)[:, 0]))


def expected_curvatures(x: Vector, part: RowsBackend) -> Vector:
    """Each row's, with its weight."""
    return (part if part.loss.is_canonical else at_means(x, part)).pooled_curvature(x)[0]


def _pearson(x: Vector, part: RowsBackend) -> float:
    part = part.with_weight()
    mean = part.loss.mean(part.scores(x)[:, 0])
    return _weighted_sum((part.targets[0] - mean) ** 2 / part.loss.variance(mean), part)


def _weighted_sum(values: Vector, part: RowsBackend) -> float:
    return float((values if part.weights is None else values * part.weights).sum())


def least_loss(backend: Backend) -> float:
    """That of the saturated model, which fits each row by itself."""
    return backend.total("saturated", lambda part: _weighted_sum(part.loss.least(part.y), part))


def log_density(backend: Backend) -> float:
    return backend.total("density", lambda part: _weighted_sum(part.loss.log_density(part.y), part))


def log_normalisers(backend: Backend, dispersion: float) -> float:
    """Where each weight divides its row's dispersion."""

    def of_part(part: RowsBackend) -> float:
        part = part.with_weight()
        return part.loss.log_normaliser(part.targets[0], part.row_weights / dispersion).sum()

    return backend.total("density", of_part)


def constant_weights(problem: LinearProblem) -> Vector | None:
    """The block of x whose score is 1 in every row. It may be the user's own constant column, or a
    full set of dummies. None if there is none.
    """
    if problem.backend.intercept:
        return np.eye(1, problem.backend.width)[0]
    rows = problem.backend.least_squares().map(partial(with_targets, 1.0))
    inverse = Inverse(rows, x := np.zeros(rows.width), np.zeros(rows.width))
    for _ in range(3):
        value, gradient = rows.value_gradient(x)
        x = x - inverse.solve(gradient)
    return x * inverse.takes_part(x) if value < IN_SPAN * rows.total_weight else None


def with_targets(value: float, part: RowsBackend) -> RowsBackend:
    return replace(part, y=np.full(part.n_rows, value))


def null_loss(backend: Backend, has_constant: bool = True) -> float:
    """The least loss with no columns."""
    if not has_constant:
        return backend.value_of_intercepts(np.zeros(backend.outputs))
    if backend.offset_range is None and (backend.takes_rows or backend.loss.has_likelihood):
        return backend.value_of_intercepts(backend.loss.start(*backend.targets, backend.outputs))
    rows = backend.without_columns()
    bare = LinearProblem(rows, Penalty(np.zeros(rows.outputs * rows.width)))
    return solve(bare, bare.null_start(), Auto(), Goal(NULL_TOL)).result.value

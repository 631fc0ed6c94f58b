"""A loss over a back end's rows plus a penalty, as a `Problem`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._backends import costs
from .._backends.base import Backend
from .._kernels import kernels
from .._penalties import Penalty
from .._types import Indices, Mask, Matrix, Vector
from .base import Problem, Scaling, require_hessian_fits

CENTRING_ERROR = 1e-14  # of a column's sum of squares: what is left of a constant one
ORDINARY_WEIGHTS = 20  # powers of two from 1, within which the mean weight is left as it is
LARGEST_EXPONENT = 960
MOST_NUDGES = 512  # units in the last place that a weight may move to suit its intercept


class LinearProblem(Problem):
    """x has a block [b, w] for each output. X has lost `shift`, which the intercepts absorb."""

    convex = has_dual = True
    whole: LinearProblem | None = None  # what this is a part of

    def __init__(self, backend: Backend, penalty: Penalty, shift: Vector | None = None) -> None:
        self.backend, self.penalty, self.shift = backend, penalty, shift
        self.size, self.tally, self.threads = len(penalty.ridge), backend.tally, backend.threads
        self.rows_per_pass = backend.n_rows
        self.quadratic, self.differentiable = backend.loss.is_quadratic, not backend.loss.slopes
        self.newton_cost = backend.hessian_cost + costs.of_factor(self.size)

    def blocks(self, x: np.ndarray) -> np.ndarray:
        """A view of x with a row for each output."""
        return x.reshape(self.backend.outputs, -1)

    def weights(self, x: np.ndarray) -> np.ndarray:
        """The same without the intercepts."""
        return self.blocks(x)[:, int(self.backend.intercept) :]

    def columns_of(self, entries: Mask) -> Indices:
        return np.flatnonzero(self.weights(entries).any(axis=0))

    def with_their_groups(self, columns: Mask) -> Mask:
        """These columns, and all that the penalty ties to them."""
        if self.penalty.is_separable:
            return columns
        self.weights(entries := np.zeros(self.size, dtype=bool))[:] = columns
        return np.asarray(self.weights(self.penalty.with_their_groups(entries)).any(axis=0))

    @property
    def has_free_intercept(self) -> bool:
        is_bounded = self.penalty.box[0] is not None
        return self.backend.intercept and not (
            is_bounded and self.blocks(self.penalty.nonsmooth)[:, 0].any()
        )

    def level_groups(self) -> Sequence[slice]:
        return self.backend.level_groups if self.has_free_intercept else ()

    # Related problems.

    def recentred(self) -> LinearProblem:
        """The same problem without what would cancel: far columns' values, and y's offsets."""
        backend = self.backend.without_offsets()
        if (shift := backend.far_values() if self.has_free_intercept else None) is not None:
            backend = backend.shifted(shift)
        return self if backend is self.backend else LinearProblem(backend, self.penalty, shift)

    def normalised(self) -> tuple[Any, float]:
        exponent = math.frexp(self.backend.total_weight / self.backend.n_rows)[1]
        if abs(exponent) <= ORDINARY_WEIGHTS:
            return self, 1.0
        # A power of two changes no digit. The limit keeps the penalty from overflowing.
        strongest = max(self.penalty.ridge.max(), self.penalty.strength.max(), 1.0)
        factor = 2.0 ** min(-exponent, LARGEST_EXPONENT - math.frexp(strongest)[1])
        penalty = self.penalty.scaled(factor)
        return LinearProblem(self.backend.reweighted(factor), penalty, self.shift), 1 / factor

    def with_penalty(self, factor: float) -> LinearProblem:
        return LinearProblem(self.backend, self.penalty.scaled(factor), self.shift)

    def on(self, backend: Backend) -> LinearProblem:
        """The same problem, with its rows in another form."""
        twin = LinearProblem(backend, self.penalty, self.shift)
        twin.whole = self
        return twin

    def take_columns(self, columns: Indices) -> tuple[LinearProblem, Indices]:
        """The problem with all other weights held at zero, and where its x lies in ours."""
        backend, shift = self.backend, None if self.shift is None else self.shift[columns]
        entries = np.concatenate([[0], columns + 1]) if backend.intercept else columns
        if backend.outputs > 1:
            entries = (backend.width * np.arange(backend.outputs)[:, None] + entries).ravel()
        part = LinearProblem(backend.take_columns(columns), self.penalty.take(entries), shift)
        part.whole = self
        return part, entries

    # Points.

    def representable(self, x: Vector) -> Vector:
        """A point next to x that loses less in `to_user`, where b − shift·w is rounded.

        A change in the last digits of a far column's weight moves that intercept by fractions of
        its own last digit, and the scores by far less.
        """
        if self.shift is None:
            return x
        user, errors = kernels.move_intercepts(x, self.shift, -1)
        x, nudges = x.copy(), np.arange(-MOST_NUDGES, MOST_NUDGES + 1)
        curvatures = self.blocks(self.scaling(x).curvature)
        terms = np.abs(self.shift * self.weights(x * ~self.penalty.active(x)))
        for k, j in enumerate(terms.argmax(axis=1)):
            moves = nudges * np.spacing(self.weights(x)[k, j]) * (terms[k, j] > 0)
            digit = np.spacing(self.blocks(user)[k, 0])
            misses = (errors[k] - moves * self.shift[j] + digit / 2) % digit - digit / 2
            cost = misses**2 * curvatures[k, 0] + moves**2 * curvatures[k, 1 + j]
            self.weights(x)[k, j] += moves[cost.argmin()]
        return self.penalty.project(x)

    def most_curved(self, start: Vector) -> Vector:
        """A loss is taken to be so where the scores are zero."""
        return np.zeros(self.size)

    def null_start(self) -> Vector:
        """Zero weights, and intercepts that suit them."""
        x, backend = np.zeros(self.size), self.backend
        if not backend.intercept:
            return x
        intercepts = backend.loss.start(*backend.targets, backend.outputs)
        if backend.offset_range is not None:  # a few huge offsets can put the mean far from all
            guesses = [intercepts, *(intercepts - offset for offset in backend.offset_range)]
            values = backend.total("start", partial(_values_of_intercepts, guesses))
            intercepts = guesses[np.nan_to_num(values, nan=np.inf).argmin()]
        x[:: backend.width] = intercepts
        return x

    @cached_property
    def zero_sum_columns(self) -> Mask:
        """The entries of a block that sum to zero over the classes, at the minimum returned."""
        return np.asarray(
            ~self.blocks(self.penalty.nonsmooth).any(axis=0) & self.backend.is_coupled
        )

    def centring(self, centre: Matrix) -> kernels.Centring:
        common = self.zero_sum_columns / self.backend.outputs if self.backend.is_coupled else None
        return kernels.Centring(centre, common, self.threads)

    def sum_to_zero(self, v: Vector) -> Vector:
        if not self.backend.is_coupled:
            return v
        return (self.blocks(v) - self.blocks(v).mean(axis=0) * self.zero_sum_columns).ravel()

    # Values and derivatives.

    def smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self.backend.value_gradient(x)
        slope = self.penalty.ridge * x
        return value + kernels.dot(slope, x) / 2, gradient + slope

    def start_value(self, x: Vector) -> float:
        """`value`, with no pass over X where x has no weights. A NaN in X then goes unnoticed."""
        if self.weights(x).any():
            return self.value(x)
        intercepts = x[:: self.backend.width] * self.backend.intercept
        return self.backend.value_of_intercepts(intercepts) + self.penalty.value(x)

    def value(self, x: Vector) -> float:
        return float(self.backend.values(x).sum()) + self.penalty.value(x)

    def hessian(self, x: Vector, sample: Backend | None = None, single: bool = False) -> Matrix:
        require_hessian_fits(self.size)
        matrix = (sample or self.backend).hessian(x, single)
        matrix.ravel()[:: self.size + 1] += self.penalty.ridge
        return matrix

    def newton_matrix(self, x: Vector) -> Matrix:
        return self.made_definite(self.hessian(x))

    def made_definite(self, matrix: Matrix) -> Matrix:
        """Adds curvature along what the classes have in common, which changes no step."""
        if self.backend.is_coupled:
            outputs, width = self.backend.outputs, self.backend.width
            columns = np.flatnonzero(self.zero_sum_columns)
            typical = self.blocks(matrix.diagonal()).min(axis=0)[columns] / outputs
            by_block = matrix.reshape(outputs, width, outputs, width)
            by_block[:, columns, :, columns] += typical[:, None, None]
        return matrix

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self.backend.hessian_product(x, v) + self.penalty.ridge * v

    def oracle(self, second_order: bool = False) -> kernels.Oracle:
        return self.backend.oracle(self, second_order)

    def scaling(self, x: Vector | None = None) -> Scaling:
        backend = self.backend
        if x is None:  # every row has the loss's typical curvature
            typical = backend.loss.typical_curvature(*backend.targets)
            moments = backend.least_squares().moments(np.zeros(backend.width))
            first, second = (np.tile(typical * m, backend.outputs) for m in moments)
        else:
            first, second = (backend.moments if self.weights(x).any() else backend.null_moments)(x)
        if not np.isfinite(second).all():
            self.check_values()
        first, second = self.blocks(first), self.blocks(second)
        centre = first / first[:, :1] if self.has_free_intercept else np.zeros_like(first)
        centre[:, 0] = 0
        spread = np.maximum(second - centre * first, CENTRING_ERROR * second)
        curvature = spread.ravel() + self.penalty.ridge
        flat = curvature == 0
        if flat.any() and first.ravel()[flat].any():
            self.check_values(flat=True)
        return Scaling(centre, np.where(flat, 1.0, curvature), flat)

    def critical_factors(self, slopes: np.ndarray) -> np.ndarray:
        """`Penalty.critical_factors` for each column, from one gradient or from one a row."""
        factors = self.penalty.critical_factors(slopes)
        factors = factors.reshape(*slopes.shape[:-1], self.backend.outputs, -1)
        factors = factors[..., int(self.backend.intercept) :]
        return factors[..., 0, :] if self.backend.outputs == 1 else factors.max(axis=-2)

    def resolution(self) -> float:
        return self.backend.loss.resolution(*self.backend.targets)

    def far_resolution(self, x: Vector) -> float:
        """What F is at an exact fit, once the values of the far columns have been rounded."""
        loss, (y, weights) = self.backend.loss, self.backend.targets
        if self.shift is None or not loss.depends_on_residual:
            return 0.0
        size = np.sqrt(((self.shift * self.weights(x)) ** 2).sum())
        return loss.resolution(np.full_like(y, size / 8), weights)  # half of a last digit, not 4

    def require_differentiable(self, solver: str) -> None:
        if not self.differentiable:
            raise ValueError(
                f"solver={solver!r} needs a smooth loss, which loss={self.backend.loss.name!r} is "
                "not. Use solver='auto' for the exact optimum, or 'gd' for subgradient steps."
            )

    def check_values(self, flat: bool = False) -> None:
        if self.whole is not None:  # only it knows the user's rows and columns
            return self.whole.check_values(flat)
        self.backend.check_values(refuse_tiny=flat and not self.weights(self.penalty.ridge).all())

    # Costs.

    @property
    def newton_price(self) -> float:
        """A Newton iteration's cost, in iterations of L-BFGS."""
        return self.newton_cost / (self.backend.pass_cost + costs.ITERATION)

    def prefers_factor(self, passes: float) -> bool:
        return self.newton_cost < passes * self.backend.pass_cost + costs.NEGLIGIBLE_FACTOR


def _values_of_intercepts(guesses: list[Vector], backend: Backend) -> Vector:
    return np.array([backend.value_of_intercepts(intercepts) for intercepts in guesses])

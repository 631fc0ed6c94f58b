"""The gaps of many ridge fits at once, from what their solutions leave of (M + αI)v = s.

F is quadratic, so a gap is half the square of a distance, to which each kind of rounding adds. In
the columns' space that distance is the residual's length in the norm of (M + αI)⁻¹. In the rows'
space αv is a dual point, and it is the residual's plain length.
"""

from typing import NamedTuple

import numpy as np

from ..._backends.squares import targets_of
from ..._kernels import kernels
from ..._problem.base import ABOUT_ZERO
from ..._problem.ridge import ColumnSystem, Pass, RidgeSystem
from ..._types import EPSILON, SMALLEST, Matrix, Vector

CURVATURES = (1e-5, 1e-8, 1e-10)  # shares of its diagonal that a matrix may be shown to exceed


class Verdicts(NamedTuple):
    """Each has the shape (alphas, targets)."""

    values: Matrix
    gaps: Matrix
    allowed: Matrix
    doubts: Matrix  # how far rounding is likely to have moved the values
    floors: Matrix  # no better solution could get smaller gaps from this evidence

    @property
    def proven(self) -> np.ndarray:
        return (self.gaps <= self.allowed) & (self.allowed < np.inf)


class RidgeCertificate:
    """`relative` is the share of F that a gap may be."""

    def __init__(self, system: RidgeSystem, relative: float) -> None:
        self.system, self.relative = system, relative
        self.total = system.backend.total_weight
        squares = system.null_values + self.total * system.means**2 / 2
        self.resolution = (4 * EPSILON) ** 2 * squares
        for k in (squares < SMALLEST**2).nonzero()[0]:  # its gap may have underflowed
            self.resolution[k] = np.nan if targets_of(system.backend)[k].any() else 0
        self.curvatures: dict[float, float] = {}  # the share that has been shown at each alpha

    def from_matrix(self, alphas: Vector, v: np.ndarray) -> Verdicts:
        """With no pass over X, so the gaps include M's rounding."""
        system, residuals = self.system, self.system.residuals(alphas, v)
        gains = (np.einsum("iat,it->at", v, system.sides) + _inner(v, residuals)) / 2
        sizes = _norms(v, system.lengths**2)
        if isinstance(system, ColumnSystem):
            sizes += system.target_lengths
            values, terms = system.null_values - gains, sizes**2
            allowed = self._allowed(values - kernels.gram_error * terms)
            errors = kernels.gram_error * sizes
            distances = self._in_columns(alphas, residuals, errors, np.sqrt(2 * allowed) - errors)
        else:
            values, terms = alphas[:, None] * np.array([gains, sizes**2])
            allowed, trace = self._allowed(values - kernels.gram_error * terms), self._trace()
            errors = kernels.gram_error * system.lengths.max() * sizes
            errors += kernels.sum_error * np.sqrt(2 * system.null_values)
            errors += kernels.sum_error * _norms(v) * (trace + np.sqrt(alphas * trace)[:, None])
            distances = _norms(residuals)
        gaps = (distances + errors) ** 2 / 2  # in the columns' space, the intercepts' errors
        return Verdicts(values, gaps, allowed, kernels.sum_error * terms, errors**2 / 2)

    def from_pass(self, alpha: float, v: Matrix, x: Matrix, found: Pass, is_last: bool) -> Verdicts:
        """If this `is_last` step leaves F about zero, a share of the null model's F stands in."""
        system, values, residuals = self.system, found.values[None], found.residuals[:, None]
        allowed, least = self._allowed(values), ABOUT_ZERO * system.null_values
        allowed = np.maximum(allowed, self.relative * least * (is_last & (values < least)))
        rounding = np.abs(found.levels) / np.sqrt(self.total)
        terms = x[:, system.first :] * system.column_lengths
        rounding += kernels.unit_roundoff * np.sqrt(np.einsum("tj,tj->t", terms, terms))
        if isinstance(system, ColumnSystem):
            errors = kernels.sum_error * np.sqrt(2 * values * system.backend.width)
            room = np.sqrt(2 * allowed) - rounding
            distances = self._in_columns(np.array([alpha]), residuals, errors, room)
        else:
            distances = _norms(residuals)
            distances += kernels.sum_error * np.sqrt(alpha * self._trace()) * _norms(v[:, None])
        gaps = (distances + rounding) ** 2 / 2
        return Verdicts(values, gaps, allowed, 0 * values, rounding[None] ** 2 / 2)

    def as_returned(self, verdicts: Verdicts, x: np.ndarray) -> tuple[np.ndarray, Verdicts]:
        """x in the user's coordinates, and the gaps with the rounding of its intercepts."""
        user, errors = self.system.to_user(x)
        errors += (
            self.system.first * kernels.unit_roundoff * (abs(x[..., 0]) + abs(self.system.means))
        )
        gaps = (np.sqrt(verdicts.gaps) + np.sqrt(self.total / 2) * errors) ** 2
        return user, verdicts._replace(gaps=gaps)

    def _allowed(self, values: Matrix) -> Matrix:
        return np.maximum(self.relative * values, self.resolution)

    def _trace(self) -> float:
        """Of ZZᵀ before centring, which bounds the rounding of Zᵀv and of its scores."""
        return kernels.dot(*[self.system.column_lengths * self.system.scale] * 2)

    def _in_columns(
        self, alphas: Vector, residuals: np.ndarray, errors: Matrix, room: Matrix
    ) -> Matrix:
        """The penalty's curvature bounds the distances. Where that needs more than their `room`, a
        factor is asked for more. `errors` are the residuals', divided by the columns' lengths.
        """
        system, distances = self.system, np.full(errors.shape, np.inf)
        if system.penalised.all():
            distances = _norms(residuals) + errors * system.lengths.max()
            distances = np.where(alphas[:, None] > 0, distances / np.sqrt(alphas)[:, None], np.inf)
        doubtful = np.flatnonzero(((distances > room) & (room > 0)).any(axis=1))
        for k in doubtful[np.argsort(alphas[doubtful])]:
            diagonal = system.lengths**2 + alphas[k] * system.penalised
            sizes = _norms(residuals[:, k : k + 1], 1 / diagonal)[0] + errors[k]
            needed = np.nan_to_num((sizes / room[k]) ** 2, nan=np.inf)
            if (needed <= CURVATURES[0]).any():
                shown = self._curvature(alphas[k], diagonal, needed[needed <= CURVATURES[0]].max())
                distances[k] = np.fmin(distances[k], sizes / np.sqrt(shown))
        return distances

    def _curvature(self, alpha: float, diagonal: Vector, needed: float) -> float:
        """A share of this diagonal that the true M + αI exceeds. It holds at any larger alpha."""
        known = max((each for at, each in self.curvatures.items() if at <= alpha), default=0.0)
        if known >= needed or alpha in self.curvatures:
            return known
        added, self.curvatures[alpha] = alpha * self.system.penalised, known
        for share in (each for each in CURVATURES if each > known):
            if self.system.factor(added - (share + kernels.gram_error) * diagonal).least_pivot > 0:
                self.curvatures[alpha] = share
                break
        return self.curvatures[alpha]


def _inner(a: np.ndarray, b: np.ndarray) -> Matrix:
    return np.einsum("iat,iat->at", a, b)


def _norms(v: np.ndarray, weights: Vector | None = None) -> Matrix:
    return np.sqrt(_inner(v, v) if weights is None else _inner(v * weights[:, None, None], v))

"""Solves ridge regression directly, for many alphas and targets at once.

One reduction to a band serves all alphas. Its rounding is that of M's largest entries, so an alpha
that it leaves unproven gets a Cholesky factor of its own, and then steps from passes over X.
"""

from collections.abc import Iterator

import numpy as np

from ..._kernels import kernels
from ..._problem.ridge import RidgeSystem
from ..._types import Matrix, Vector
from ..base import Goal
from ..certificate.ridge import RidgeCertificate, Verdicts

BAND_PRICE = 4  # Cholesky factors
MOST_SOLVED = 2**19  # numbers in the solutions that are worked on at once
FACTOR_SIZE = 17  # of the band's, for each row
POLISHED = 1e-14  # of the null model's F: a gap that leaves the scores seven digits
LIKELY = 0.01  # of the allowed gap: the likely error of a value that needs no pass
MOST_STEPS = 3  # from passes; each gains as many digits as the first solution had


class DirectRidge:
    def __init__(self, system: RidgeSystem, goal: Goal) -> None:
        self.system, self.certificate = system, RidgeCertificate(system, goal.relative)
        self.rotated: Matrix | None = None  # the sides, once there is a band
        self.factored: set[float] = set()  # the alphas whose solutions are not the band's
        self.last: tuple[float, kernels.Cholesky] | None = None

    def solutions(self, alphas: Vector) -> Iterator[tuple[slice, np.ndarray, Verdicts]]:
        """For a few of the alphas at a time. It takes no pass over X."""
        size, targets = self.system.sides.shape
        if len(alphas) >= BAND_PRICE and self.system.penalised.all() and self.rotated is None:
            self.system.band.rotate(rotated := self.system.sides.copy())
            self.rotated = rotated
        step = max(MOST_SOLVED // (size * max(targets, FACTOR_SIZE)), 1)
        for start in range(0, len(alphas), step):
            yield (span := slice(start, start + step)), *self._solved(alphas[span])

    def points(self, alphas: Vector, polish: bool = False) -> tuple[np.ndarray, Verdicts]:
        """The user's x for each alpha and target. To `polish` is to make the values as exact as
        the gaps, and to give weak directions the digits that M lacks.
        """
        system, points, parts = self.system, [], []
        for span, v, verdicts in self.solutions(alphas):
            x, is_done = system.points(v), verdicts.proven
            if polish:  # `summary` knows one target's rows by the last digits of its value
                is_done &= (verdicts.doubts <= LIKELY * verdicts.allowed) & (v.shape[2] > 1)
                is_done &= self._is_polished(verdicts)
            if len(left := np.flatnonzero(~is_done.all(axis=1))):
                found = self._by_passes(alphas[span][left], v[:, left], some := x[left], polish)
                x[left] = some
                for each, rows in zip(verdicts, found, strict=True):
                    each[left] = rows
            points.append(x)
            parts.append(verdicts)
        x = points[0] if len(points) == 1 else np.concatenate(points)
        return self.certificate.as_returned(Verdicts(*np.concatenate(parts, axis=1)), x)

    def proves(self, alphas: Vector, v: np.ndarray, verdicts: Verdicts) -> np.ndarray:
        """Whether all of each alpha's `solutions` converge, once passes have improved them."""
        left = np.flatnonzero(~(proven := np.array(verdicts.proven.all(axis=1))))
        step = MOST_SOLVED // (self.system.backend.width * v.shape[2]) + 1
        for some in (left[start : start + step] for start in range(0, len(left), step)):
            found = self._by_passes(alphas[some], own := v[:, some], self.system.points(own))
            v[:, some], proven[some] = own, found.proven.all(axis=1)
        return proven

    def _is_polished(self, verdicts: Verdicts) -> np.ndarray:
        return verdicts.gaps <= POLISHED * self.system.null_values + self.certificate.resolution

    def _by_passes(
        self, alphas: Vector, v: np.ndarray, x: np.ndarray, polish: bool = False
    ) -> Verdicts:
        """Improves the solutions and their points where they lie."""
        system, parts = self.system, []
        for k, found in enumerate(system.passes(alphas, v, x)):
            alpha, own = alphas[k], slice(k, k + 1)
            for taken in range(MOST_STEPS + 1):
                verdicts = self.certificate.from_pass(alpha, v[:, k], x[k], found, taken > 0)
                is_done = verdicts.proven.all()
                if polish and taken == 0:
                    is_done &= self._is_polished(verdicts).all()
                if is_done or taken == MOST_STEPS or self._factor(alpha).least_pivot == 0:
                    break
                v[:, k] += (change := self._by_factor(alpha, found.residuals))
                x[k] += system.steps(change)
                x[k, :, 0] -= found.levels / system.backend.total_weight
                (found,) = system.passes(alphas[own], v[:, own], x[own])
            parts.append(verdicts)
        return Verdicts(*np.concatenate(parts, axis=1))

    def inverse_forms(self, alphas: Vector, sides: Matrix) -> Matrix:
        """sᵀ(M + αI)⁻¹s for each alpha, and each column s of the sides."""
        forms = np.empty((len(alphas), sides.shape[1]))
        self.system.band.rotate(rotated := np.array(sides, order="C"))
        step = max(MOST_SOLVED // (len(sides) * FACTOR_SIZE), 1)
        for span in (slice(start, start + step) for start in range(0, len(alphas), step)):
            forms[span] = self.system.band.inverse_forms(alphas[span], rotated)
        for k in np.flatnonzero([alpha in self.factored for alpha in alphas]):
            forms[k] = np.einsum("ik,ik->k", sides, self._by_factor(alphas[k], sides))
        return forms

    def _solved(self, alphas: Vector) -> tuple[np.ndarray, Verdicts]:
        if self.rotated is None:
            return self._by_factors(alphas)
        v = self.system.band.solve(np.ascontiguousarray(alphas), self.rotated)
        self.system.band.rotate(v.reshape(len(v), -1), back=True)
        verdicts = self.certificate.from_matrix(alphas, v)
        is_best = verdicts.proven | (verdicts.gaps < 2 * verdicts.floors)
        if (unproven := ~is_best.all(axis=1)).any():
            v[:, unproven], again = self._by_factors(alphas[unproven])
            self.factored.update(alphas[unproven])
            for each, rows in zip(verdicts, again, strict=True):
                each[unproven] = rows
        return v, verdicts

    def _by_factors(self, alphas: Vector) -> tuple[np.ndarray, Verdicts]:
        v = np.empty((len(self.system.sides), len(alphas), len(self.system.means)))
        for k, alpha in enumerate(alphas):
            v[:, k] = self._by_factor(alpha, self.system.sides)
        return v, self.certificate.from_matrix(alphas, v)

    def _factor(self, alpha: float) -> kernels.Cholesky:
        if self.last is None or self.last[0] != alpha:
            self.last = alpha, self.system.factor(alpha * self.system.penalised)
        return self.last[1]

    def _by_factor(self, alpha: float, sides: Matrix) -> Matrix:
        self._factor(alpha).solve_rows(rows := np.array(sides.T, order="C"))
        return rows.T

"""The errors and tests of a fit whose terms have penalties of their own.

The penalties are read as a prior, as in mgcv. The intervals then hold on average along a curve.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from .._backends.base import Backend
from .._data import Data
from .._fitting.reml.criterion import Posterior
from .._model.scores import linear_scores
from .._storage import stored
from .._types import Indices, Matrix, Vector
from . import sandwich
from .errors import Errors
from .hypotheses import Test
from .minimum import Minimum
from .options import Options
from .report import Report

MOST_HELD = 2**20  # scores
NODES = 32


@stored
@dataclass(frozen=True, eq=False)
class Smoothing:
    """The covariance of [b, w] is rootᵀ·root + diag(`diagonal`). The second part is that of the
    levels that were eliminated.

    Attributes
    ----------
    tests : dict
        For each smooth: its effective degrees of freedom, its statistic and its p-value.
    deviations : dict
        The standard deviation of each random intercept.
    """

    root: Matrix
    diagonal: Vector
    edf: float
    tests: dict[str, list[float]]
    deviations: dict[str, float]

    def variances(self, data: Data, threads: int) -> Vector:
        """Of each row's score. A level's column is its own square."""
        found = linear_scores(data, self.diagonal[1:], 0.0, None, False, threads)[:, 0]
        for rows in np.array_split(self.root, data.n_rows * len(self.root) // MOST_HELD + 1):
            if len(rows):
                found += (
                    linear_scores(data, rows[:, 1:], rows[:, 0], None, False, threads) ** 2
                ).sum(1)
        return found

    def whole_root(self) -> Any:
        """Sparse."""
        own = sparse.diags_array(np.sqrt(self.diagonal), format="csr")[self.diagonal > 0]
        return sparse.vstack([sparse.csr_array(self.root), own], "csr")


def whole_root(at: Posterior, shift: Vector | None) -> tuple[Matrix, Vector]:
    """Of the inverse Hessian, as `Smoothing` has it, in the user's coordinates."""
    (inverse,) = at.inverses
    root, diagonal = np.zeros((len(inverse.root), len(at.x))), np.zeros(len(at.x))
    root[:, inverse.block.dense] = inverse.root
    root[:, inverse.block.levels] = -np.einsum("ij,lj->il", inverse.root, inverse.means)
    diagonal[inverse.block.levels] = 1 / inverse.pivots
    if shift is not None:
        root[:, 0] -= (root[:, 1:] * shift).sum(axis=1)
    return root, diagonal


def smooth_test(at: Posterior, entries: Indices, dispersion: float, df_resid: float) -> Test:
    """That a curve is zero, by Wood (2013): a Wald test of its values, under a pseudo-inverse whose
    rank is a fraction. That inverse has a sign to choose, so both choices are averaged.
    """
    (inverse,), root = at.inverses, at.root_of(entries)
    assert root is not None
    places = np.searchsorted(inverse.block.dense, entries)
    # The rank is the term's share of the trace of 2F − F², where F = 1 − (H + S)⁻¹·S.
    ridges, columns = at.ridge[inverse.block.dense], inverse.root.T @ root
    of_levels = at.ridge[inverse.block.levels] @ (inverse.means @ columns) ** 2
    ranks = (columns[places].diagonal() > 0) - ridges[places] * (ridges @ columns**2 + of_levels)
    sizes, axes = np.linalg.eigh(inverse.block.matrix[np.ix_(places, places)])
    values = axes * np.sqrt(np.maximum(sizes, 0))  # whose products are those of the curve's values
    variances, axes = np.linalg.eigh(values.T @ columns[places] @ values)
    kept = np.flatnonzero(variances > 1e-12 * variances.max())[::-1]
    if not len(kept):
        return Test.of(np.nan, 0, df_resid)
    z = at.model.x[entries] @ values @ axes[:, kept] / np.sqrt(dispersion * variances[kept])
    rank = float(np.clip(ranks.sum(), 1, len(kept)))
    whole, share, z = int(rank), rank % 1, np.append(z, 0)
    middle = float(z[:whole] @ z[:whole] + share * z[whole] ** 2)
    apart = np.sqrt(2 * share * (1 - share)) * z[whole - 1] * z[whole]
    chances = [_tail(middle + own, whole, share, df_resid) for own in (apart, -apart)]
    return Test.of(middle, rank, df_resid)._replace(p_value=float(np.mean(chances)))


def _tail(statistic: float, whole: int, share: float, df_resid: float) -> float:
    """Under the null the statistic is a χ² with `whole` − 1 degrees of freedom, plus two weighted
    squares. It is a χ² of them all, times a mean of the weights that two angles give.
    """
    larger = (1 + share + np.sqrt(1 - share**2)) / 2
    angles = np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES / 2) ** 2
    means, shares = larger * angles + (1 + share - larger) * (1 - angles), np.ones(1)
    if whole > 1:  # the other squares' part of the sum has a beta distribution
        nodes, shares = special.roots_jacobi(NODES, 0, (whole - 1) / 2 - 1)
        means = means[:, None] + (1 - means[:, None]) * (nodes + 1) / 2
    scaled, df = max(statistic, 0) / means.reshape(NODES, -1), whole + 1
    if df_resid == np.inf:
        return float(special.chdtrc(df, scaled).mean(axis=0) @ shares / shares.sum())
    return float(special.fdtrc(df, df_resid, scaled / df).mean(axis=0) @ shares / shares.sum())


class SmoothReport(Report):
    """Of the terms that have no penalty. `fit` has the others' scores as an offset."""

    def __init__(
        self, fit: Minimum, options: Options, whole: Backend, edf: float, root: Matrix
    ) -> None:
        self.whole, self.edf, self.root = whole, edf, root
        super().__init__(fit, options)

    @property
    def null_rows(self) -> Any:
        return self.whole

    @cached_property
    def n_parameters(self) -> float:
        return self.edf

    def _errors(self) -> Any:
        root = np.sqrt(self.dispersion) * self.root
        spread = sandwich.Spread(root, np.zeros(root.shape[1], bool))
        return Errors("posterior", self.df_resid if self.has_dispersion else np.inf, spread)

    def _overall_test(self) -> Test:
        """The strengths were fitted too, so the likelihood ratio has no known distribution."""
        return Test.of(np.nan, 0, self.df)

"""Tests of several coefficients at once."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from .._types import Indices, Matrix, Vector

SINGULAR = 1e-12  # of an estimate's error: what is left of it, if it depends on the others


class Test(NamedTuple):
    """A joint test.

    Attributes
    ----------
    statistic : float
        F where the single tests use t, and otherwise χ².
    df : float
        The number of restrictions that were tested.
    p_value : float
    """

    statistic: float
    df: float
    p_value: float

    @classmethod
    def of(cls, chi_squared: float, df: float, df_resid: float) -> "Test":
        if not df > 0:
            return cls(np.nan, 0, np.nan)
        if df_resid == np.inf:
            return cls(float(chi_squared), df, float(special.chdtrc(df, chi_squared)))
        ratio = float(chi_squared / df)
        return cls(ratio, df, float(special.fdtrc(df, df_resid, ratio)))


def wald(estimates: Vector, root: Matrix, df_resid: float) -> Test:
    """That all are zero, given their covariance rootᵀ·root. NaN if that is singular."""
    errors, count = np.linalg.norm(root, axis=0), len(estimates)
    is_known = np.isfinite(errors + estimates).all() and (errors > 0).all()
    if not (0 < count <= len(root) and is_known):
        return Test.of(np.nan, count, df_resid)
    factor = linalg.qr(root / errors, mode="r")[0][:count]
    if np.abs(factor.diagonal()).min() < SINGULAR:
        return Test.of(np.nan, count, df_resid)
    whitened = linalg.solve_triangular(factor, estimates / errors, trans="T")
    return Test.of(whitened @ whitened, count, df_resid)


def independent(rows: Matrix) -> Indices:
    """As many of the rows as their rank."""
    factor, order = linalg.qr((rows / np.abs(rows).max(axis=1)[:, None]).T, mode="r", pivoting=True)
    return order[: np.count_nonzero(np.abs(factor.diagonal()) > SINGULAR)]


def root_of(covariance: Matrix) -> Matrix:
    errors = np.sqrt(covariance.diagonal()) + (covariance.diagonal() == 0)
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    return (vectors * np.sqrt(values * (values > SINGULAR))).T * errors


def critical_value(level: float, df: float) -> float:
    """The standard errors on each side of a two-sided interval."""
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if df == np.inf else special.stdtrit(df, tail))


def two_sided(statistic: np.ndarray, df: float | np.ndarray) -> np.ndarray:
    """The p-value of a z or t statistic."""
    lower = -np.abs(statistic)
    return 2 * (special.ndtr(lower) if np.all(df == np.inf) else special.stdtr(df, lower))

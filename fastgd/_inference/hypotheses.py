"""Tests of several coefficients at once."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from .._types import Matrix, Vector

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
    if not 0 < count <= len(root) or not (
        errors.min() > 0 and np.isfinite(errors + estimates).all()
    ):
        return Test.of(np.nan, count, df_resid)
    factor = linalg.qr(root / errors, mode="r")[0][:count]
    if np.abs(factor.diagonal()).min() < SINGULAR:
        return Test.of(np.nan, count, df_resid)
    whitened = linalg.solve_triangular(factor, estimates / errors, trans="T")
    return Test.of(whitened @ whitened, count, df_resid)

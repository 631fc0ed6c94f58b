"""Tests of several coefficients at once."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from .._storage import stored
from .._types import Indices, Mask, Matrix, Vector
from .tables import wrapped

SINGULAR = 1e-12  # of an estimate's error: what is left of it, if it depends on the others
DEPENDENT = 1e-8  # the same of a null direction


class _Figures(NamedTuple):
    statistic: float
    df: float
    p_value: float


@stored
class Test(_Figures):
    """A joint test. It prints as a sentence, and unpacks as its three attributes.

    Attributes
    ----------
    statistic : float
        F where the single tests use t, and otherwise χ².
    df : float
        The number of restrictions that were tested.
    p_value : float
    """

    _df_resid = np.nan  # infinite for χ²; where it is not known, only the figures print

    @classmethod
    def of(cls, chi_squared: float, df: float, df_resid: float) -> "Test":
        if not df > 0:
            return cls(np.nan, 0, np.nan)
        if df_resid == np.inf:
            test = cls(float(chi_squared), df, float(special.chdtrc(df, chi_squared)))
        else:
            ratio = float(chi_squared / df)
            test = cls(ratio, df, float(special.fdtrc(df, df_resid, ratio)))
        test._df_resid = float(df_resid)
        return test

    def __repr__(self) -> str:
        if np.isnan(self.p_value):
            return "The data does not determine this test."
        if np.isnan(self._df_resid):
            return super().__repr__()
        name, df = "Chi-squared", f"{self.df:g}"
        if self._df_resid < np.inf:
            name, df = "F", f"{df} and {self._df_resid:.10g}"
        freedom = f"{df} degree{'s' * (df != '1')} of freedom"
        return f"{name} is {self.statistic:.4g} on {freedom}, and p = {self.p_value:.3g}."

    def __state__(self) -> dict[str, Any]:
        return self._asdict() | vars(self)

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> "Test":
        test = tuple.__new__(cls, state.pop("test", None) or map(state.pop, cls._fields))
        vars(test).update(state)
        return test


class Contrast(Test):
    """A `Test` with what it tests.

    Attributes
    ----------
    estimate, std_err : float or ndarray
        A number for a dict or a vector, and otherwise one for each row.
    conf_int : ndarray
        A lower and an upper limit in the last axis.
    """

    estimate: Any
    std_err: Any
    conf_int: np.ndarray

    def __new__(cls, test: Test, estimate: Any, std_err: Any, conf_int: Any) -> "Contrast":
        self = super().__new__(cls, *test)
        self.estimate, self.std_err, self.conf_int = estimate, std_err, conf_int
        self._df_resid = test._df_resid
        return self

    def __repr__(self) -> str:
        rows = np.column_stack([self.estimate, self.std_err, self.conf_int.reshape(-1, 2)])
        sentence = "The estimate is {:.4g} (standard error {:.4g}, interval {:.4g} to {:.4g})."
        return "\n".join(wrapped([*(sentence.format(*row) for row in rows), super().__repr__()]))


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


def estimable(rows: np.ndarray, chosen: Mask, null_space: Any) -> np.ndarray:
    """Contrasts of the `chosen` entries of the last axis, which no move in the null space changes.

    They are all zero if the model without those entries has the same scores.
    """
    if null_space is None:
        return rows[..., chosen]
    null = null_space[:, np.flatnonzero(chosen)]
    is_alone = np.diff(null.indptr) == 1  # as for an empty cell
    is_left = ~np.isin(np.arange(null.shape[1]), null[np.flatnonzero(is_alone)].indices)
    null = null[np.flatnonzero(~is_alone)].toarray()[:, is_left]
    rows, null = rows[..., chosen][..., is_left], null[null.any(axis=1)]
    if not len(null):
        return rows
    sizes = np.where(null.any(axis=0), np.abs(null).max(axis=0), 1)
    null = null / sizes
    return rows / sizes @ linalg.null_space(null / np.abs(null).max(axis=1)[:, None], DEPENDENT)


def critical_value(level: float, df: float) -> float:
    """The standard errors on each side of a two-sided interval."""
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if df == np.inf else special.stdtrit(df, tail))


def two_sided(statistic: np.ndarray, df: float | np.ndarray) -> np.ndarray:
    """The p-value of a z or t statistic."""
    lower = -np.abs(statistic)
    return 2 * (special.ndtr(lower) if np.all(df == np.inf) else special.stdtr(df, lower))

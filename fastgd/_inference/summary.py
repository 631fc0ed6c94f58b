"""A fitted model's table of estimates, errors, tests and intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._types import Matrix
from . import printing
from .hypotheses import Test, independent, root_of, wald
from .terms import Term, named


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `summary` returns. It prints as a table.

    The arrays follow `names`. For a multinomial model they have a row for each class but the
    first, holding contrasts with the first. A coefficient that the data does not determine has
    NaN for its error, test and interval.

    Attributes
    ----------
    names : list of str
        The intercept, if there is one, and then the columns. An ordinal model's thresholds
        come last.
    coef, std_err, statistic, p_value : ndarray
        `statistic` is ``coef / std_err``, and `p_value` is its two-sided test. With profile
        intervals, `p_value` is the likelihood-ratio test.
    conf_int : ndarray
        A lower and an upper limit in the last axis, at confidence `level`.
    cov : ndarray
        The covariance of ``coef.ravel()``.
    loglik, null_loglik : float
        The log-likelihood, with no penalty, and that of the model with no columns.
    lr_p_value : float
        The likelihood-ratio test between the two, or for least squares the F test. With robust
        errors it is the Wald test on `cov`.
    aic, bic : float
    deviance, null_deviance : float
        Twice the summed loss, less that of a model which fits each row by itself.
    dispersion : float
        The factor on the inverse information: Pearson's estimate, or 1.
    r_squared : float
        The share of the null deviance that the model explains. For classes it is McFadden's.
    n_rows : int
        The rows that have weight.
    n_obs : float
        The same, with frequency weights counted as repeated rows.
    df_resid : float
        The degrees of freedom of t statistics. With z statistics it is the observations less the
        coefficients, except that `LogisticRegression.summary` and `LinearRegression.summary` then
        give infinity.
    classes : list or None
        None unless the model is a classifier.
    has_intercept : bool
    method : str
        How the model, its errors and its intervals were found.
    """

    names: list[str]
    coef: np.ndarray
    std_err: np.ndarray
    statistic: np.ndarray
    p_value: np.ndarray
    conf_int: np.ndarray
    cov: Matrix
    level: float
    loglik: float
    null_loglik: float
    lr_p_value: float
    aic: float
    bic: float
    n_obs: float
    df_resid: float
    classes: list[Any] | None
    method: str
    has_intercept: bool
    # The defaults are for summaries of the formats 1 and 2.
    deviance: float = np.nan
    null_deviance: float = np.nan
    dispersion: float = np.nan
    _ratio: str | None = None  # the name of exp(coef), or "" if it has no meaning
    n_rows: int | None = None
    _df: float | None = None  # of the tests; infinite for z
    _root: Matrix | None = None  # B with BᵀB = cov, which keeps twice the digits
    _terms: list[Term] | None = None
    _notes: tuple[str, ...] = ()

    @property
    def _test_df(self) -> float:
        return self.df_resid if self._df is None else self._df

    @property
    def r_squared(self) -> float:
        """1 less the ratio of the deviances or, for classes, of the log-likelihoods."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.classes is not None and np.isfinite(self.loglik):
                return float(1 - np.divide(self.loglik, self.null_loglik))
            return float(1 - np.divide(self.deviance, self.null_deviance))

    def test(self, *names: str) -> Test:
        """The Wald test that some coefficients are all zero, in every class.

        Parameters
        ----------
        *names : str
            Each is a coefficient, or else a term, or else a column, which stands for every term
            that uses it.

        Returns
        -------
        Test
        """
        chosen = np.isin(self.names, [each for name in names for each in self._named(name)])
        if not names:
            raise ValueError("test needs at least one name.")
        return self._test_entries(np.broadcast_to(chosen, self.coef.shape).ravel())

    def _test_entries(self, chosen: np.ndarray) -> Test:
        chosen = chosen & ~np.isnan(self.coef.ravel())  # an aliased coefficient was not fitted
        estimates = np.where(np.isnan(self.p_value), np.nan, self.coef).ravel()[chosen]
        return wald(estimates, self._covariance_root()[:, chosen], self._test_df)

    def contrast(self, L: Any, value: Any = 0.0) -> Test:
        """The Wald test that ``L @ coef.ravel()`` equals `value`.

        Parameters
        ----------
        L : array_like, or dict, or list of dicts
            A row for each restriction. A dict gives the factors of some coefficients by name,
            such as ``{"dose[high]": 1, "dose[low]": -1}``.
        value : float or array_like

        Returns
        -------
        Test
        """
        rows = [L] if isinstance(L, dict) else L
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            rows = [self._row_of(row) for row in rows]
        L, coef = np.atleast_2d(_checks.finite("L", rows)), self.coef.ravel()
        if L.ndim != 2 or L.shape[1] != coef.size or not L.any(axis=1).all():
            raise ValueError(
                f"L must have a column for each of the {coef.size} coefficients, and no row of "
                f"zeros; got the shape {L.shape}."
            )
        used = L.any(axis=0)
        coef = np.where(np.isnan(self.p_value.ravel()), np.nan, coef)[used]
        estimates = L[:, used] @ coef - _checks.finite("value", value)
        kept = independent(np.column_stack([L, np.broadcast_to(value, len(L))]))
        return wald(estimates[kept], self._covariance_root() @ L[kept].T, self._test_df)

    def _row_of(self, factors: dict[str, float]) -> list[float]:
        labels = printing.labels(self)
        if unknown := [name for name in factors if name not in labels]:
            raise ValueError(f"{unknown[0]!r} is no coefficient. They are {labels[:20]}.")
        return [factors.get(label, 0.0) for label in labels]

    def _named(self, name: str) -> list[str]:
        found = [name] if name in self.names else named(str(name), self._terms or [])
        if not found:
            known = [term.name for term in self._terms or []] or self.names
            raise ValueError(f"{name!r} is no coefficient, column or term. There are {known[:20]}.")
        return found

    def _covariance_root(self) -> Matrix:
        return root_of(np.nan_to_num(self.cov)) if self._root is None else self._root

    @property
    def _ratio_name(self) -> str:
        return "odds_ratio" * (self.classes is not None) if self._ratio is None else self._ratio

    def _exponential(self, values: np.ndarray, name: str) -> np.ndarray:
        if self._ratio_name != name or not name:
            raise AttributeError(
                f"{self.method.partition(';')[0]} has no {name or 'ratios'}: see coef."
            )
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(values)

    @property
    def odds_ratio(self) -> np.ndarray:
        """``exp(coef)``, under the logit link."""
        return self._exponential(self.coef, "odds_ratio")

    @property
    def rate_ratio(self) -> np.ndarray:
        """``exp(coef)``, under the log link."""
        return self._exponential(self.coef, "rate_ratio")

    @property
    def ratio_conf_int(self) -> np.ndarray:
        """The intervals of the odds or rate ratios."""
        return self._exponential(self.conf_int, self._ratio_name)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each coefficient, indexed by name, or by class and name.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        index = pd.Index(self.names, name="name")
        if self.classes is not None and self.coef.ndim == 2:
            index = pd.MultiIndex.from_product([self.classes[1:], index], names=["class", "name"])
        return pd.DataFrame(self._columns(), index=index)

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {
            name: getattr(self, name) for name in ("coef", "std_err", "statistic", "p_value")
        }
        columns |= {"lower": self.conf_int[..., 0], "upper": self.conf_int[..., 1]}
        if self._ratio_name:
            columns[self._ratio_name] = getattr(self, self._ratio_name)
        return {name: values.ravel() for name, values in columns.items()}

    def __repr__(self) -> str:
        return printing.text(self)

    def _repr_html_(self) -> str:
        return printing.html(self)

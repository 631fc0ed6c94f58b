"""A fitted model's table of estimates, errors, tests and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._storage import stored
from .._types import Mask, Matrix
from . import printing
from .headings import Heading, named
from .hypotheses import Contrast, Test, critical_value, estimable, independent, wald
from .tables import WIDTH


@stored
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
        coefficients.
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
    deviance: float
    null_deviance: float
    dispersion: float
    n_rows: int
    _ratio: str  # the name of exp(coef), or "" if it has no meaning
    _df: float  # of the tests; infinite for z
    _root: Matrix  # B with BᵀB = cov, which keeps twice the digits
    _terms: list[Heading]
    _notes: tuple[str, ...]
    _null_space: Any = None  # if there are aliased coefficients: see `Aliasing`
    _undetermined: Mask | None = None  # of ``coef.ravel()``: infinite, or one choice among many
    _absorbed: Sequence[str] = ()
    _clusters: str = ""  # what the errors are clustered by, if it has a name
    _width: int = WIDTH  # of a printed line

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
        if not names:
            raise ValueError("test needs at least one name.")
        chosen = np.zeros(len(self.names), dtype=bool)
        chosen[[j for name in names for j in self._named(name)]] = True
        return self._test_of(chosen)

    def _test_of(self, chosen: Mask) -> Test:
        """Of some `names`. With aliased coefficients, of what the data determines of them."""
        shape = -1, self.coef.size // len(self.names), len(self.names)
        known = np.where(np.isnan(self.p_value), np.nan, self.coef)
        rows = np.vstack([np.where(np.isnan(self.coef), 0, known).ravel(), self._root])
        rows = estimable(rows.reshape(shape), chosen, self._null_space).reshape(len(rows), -1)
        return wald(rows[0], rows[1:], self._df)

    def contrast(self, L: Any, value: Any = 0.0) -> Contrast:
        """Estimates ``L @ coef.ravel()``, with the Wald test that it equals `value`.

        Parameters
        ----------
        L : array_like, or dict, or list of dicts
            A row for each restriction. A dict gives the factors of some coefficients by name,
            such as ``{"dose[high]": 1, "dose[low]": -1}``, and so does a labelled Series or table.
        value : float or array_like

        Returns
        -------
        Contrast
        """
        if hasattr(L, "to_dict") and L.axes[-1].dtype.kind != "i":  # pandas, with labels
            L = L.to_dict() if L.ndim == 1 else L.to_dict("records")
        rows: Any = [L] if isinstance(L, dict) else L
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            rows = [self._row_of(row) for row in rows]
        is_one = isinstance(L, dict) or np.ndim(rows) == 1
        L, coef = np.atleast_2d(_checks.finite("L", rows)), self.coef.ravel()
        if L.ndim != 2 or L.shape[1] != coef.size or not L.any(axis=1).all():
            raise ValueError(
                f"L must have a column for each of the {coef.size} coefficients, and no row of "
                f"zeros; got the shape {L.shape}."
            )
        is_unknown = np.isnan(self.p_value.ravel())
        lacks = np.where(L[:, is_unknown].any(axis=1), np.nan, 0)
        estimate, root = L @ np.where(is_unknown, 0, coef) + lacks, self._root @ L.T
        kept = independent(np.column_stack([L, np.broadcast_to(value, len(L))]))
        test = wald((estimate - _checks.finite("value", value))[kept], root[:, kept], self._df)
        std_err = np.linalg.norm(root, axis=0) + lacks
        distances = critical_value(self.level, self._df) * np.outer(std_err, [-1, 1])
        found = estimate, std_err, estimate[:, None] + distances
        return Contrast(test, *(own[0] if is_one else own for own in found))

    def _row_of(self, factors: dict[str, float]) -> list[float]:
        labels = printing.labels(self)
        if unknown := [name for name in factors if name not in labels]:
            raise ValueError(f"{unknown[0]!r} is no coefficient. They are {labels[:20]}.")
        return [factors.get(label, 0.0) for label in labels]

    def _named(self, name: str) -> list[int]:
        found = [j for j, own in enumerate(self.names) if own == name][-1:]
        if not (found := found or named(str(name), self._terms)):
            known = [term.name for term in self._terms] or self.names
            raise ValueError(f"{name!r} is no coefficient, column or term. There are {known[:20]}.")
        return found

    def _exponential(self, values: np.ndarray, name: str) -> np.ndarray:
        if self._ratio != name or not name:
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
        return self._exponential(self.conf_int, self._ratio)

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
        if self._ratio:
            columns[self._ratio] = getattr(self, self._ratio)
        return {name: values.ravel() for name, values in columns.items()}

    def __repr__(self) -> str:
        return printing.text(self)

    def _repr_html_(self) -> str:
        return printing.html(self)

"""A fitted model's table of estimates, errors, tests and intervals."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._types import Matrix
from .tables import as_html, as_text


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What `summary` returns. It prints as a table.

    The arrays follow `names`. For a multinomial model they have a row for each class but the
    first, holding contrasts with the first. A coefficient that the data does not determine has
    NaN for its error, test and interval.

    Attributes
    ----------
    names : list of str
        The intercept, if there is one, and then the columns.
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
    n_obs : float
        The total weight of the rows.
    df_resid : float
        The degrees of freedom of a t statistic; infinite for a z statistic.
    classes : list or None
        None for least squares.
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

    @property
    def odds_ratio(self) -> np.ndarray:
        """``exp(coef)``, for a classifier. Its interval is ``exp(conf_int)``."""
        if self.classes is None:
            raise AttributeError("Least squares has no odds_ratio: see coef.")
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.coef)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each coefficient, indexed by name, or by class and name."""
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
        if self.classes is not None:
            columns["odds_ratio"] = self.odds_ratio
        return {name: values.ravel() for name, values in columns.items()}

    def _rows(self) -> list[list[str]]:
        columns, tail = self._columns(), 50 * (1 - self.level)
        titles = {"statistic": "z" if self.df_resid == np.inf else "t"}
        titles |= {"lower": f"{tail:g}%", "upper": f"{100 - tail:g}%"}
        labels = self.names
        if self.classes is not None and self.coef.ndim == 2:
            labels = [f"{label}: {name}" for label in self.classes[1:] for name in self.names]
        formats = [".3g" if name in ("statistic", "p_value") else ".5g" for name in columns]
        return [["", *(titles.get(name, name) for name in columns)]] + [
            [label, *map(format, values, formats)]
            for label, *values in zip(labels, *columns.values(), strict=True)
        ]

    def _footer(self) -> list[str]:
        return [
            f"observations {self.n_obs:,.10g}, AIC {self.aic:.7g}, BIC {self.bic:.7g}",
            f"log-likelihood {self.loglik:.7g}, against {self.null_loglik:.7g} with no columns "
            f"(p = {self.lr_p_value:.3g})",
        ]

    def __repr__(self) -> str:
        return "\n".join([self.method, as_text(self._rows()), *self._footer()])

    def _repr_html_(self) -> str:
        footer = "<br>".join(map(escape, self._footer()))
        return f"<p>{escape(self.method)}</p>{as_html(self._rows())}<p>{footer}</p>"

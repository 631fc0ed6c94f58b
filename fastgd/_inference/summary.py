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
    n_obs : float
        The total weight of the rows.
    df_resid : float
        The degrees of freedom of a t statistic; infinite for a z statistic.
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
        if self._ratio_name:
            columns[self._ratio_name] = getattr(self, self._ratio_name)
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
        if np.isnan(self.loglik):
            return [
                f"observations {self.n_obs:,.10g}",
                f"deviance {self.deviance:.7g}, against {self.null_deviance:.7g} with no columns "
                f"(p = {self.lr_p_value:.3g})",
            ]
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

"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._inference.summary import Summary
from .._types import Vector
from . import anova, margins, prediction, residuals
from .kept import Kept


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FormulaFit(Summary):
    """A `Summary` that has kept its data. An aliased coefficient is NaN.

    Attributes
    ----------
    formula : str
    n_dropped : int
        The rows that were dropped for missing values.
    """

    formula: str
    n_dropped: int
    _kept: Kept

    @property
    def model(self) -> Any:
        """The estimator, fitted to the columns that the formula made."""
        return self._kept.model

    def predict(
        self, new: Any = None, interval: str | None = None, offset: Any = None, exposure: Any = None
    ) -> Any:
        """The mean of y, or the probability of the second class, or that of each of many classes.

        Parameters
        ----------
        new : table, optional
            By default, the rows of the fit. A row with a missing value gets NaN.
        interval : {"confidence", "prediction"}, optional
            Limits for the mean, or for a new y of weight 1, at the fit's `level`.
        offset, exposure : str, float or array_like, optional
            By default, the columns of `new` that have the names which the fit was given.

        Returns
        -------
        ndarray or DataFrame
            With an interval, a DataFrame of mean, lower and upper.
        """
        given = {"offset": offset, "exposure": exposure}
        if new is None and (offset is not None or exposure is not None):
            raise ValueError("offset and exposure belong to new rows. Pass those too.")
        return prediction.predict(self._kept, new, interval, given)

    def margins(self) -> margins.Margins:
        """The average marginal effect of each variable, through all of its terms.

        For a number it is the slope of the prediction, and for a level the change from the first
        level. Each is averaged over the rows of the fit, with their weights.

        Returns
        -------
        Margins
        """
        return margins.margins(self._kept)

    def anova(self) -> pd.DataFrame:
        """Type II tests: each term against the model of all others that do not contain it.

        They are likelihood-ratio tests, or F tests where a dispersion is estimated. Robust errors,
        a penalty and absorbed levels give Wald tests.

        Returns
        -------
        DataFrame
            The statistic, df and p_value of each term.
        """
        return anova.by_term(self, self._kept)

    def residuals(self, kind: str = "deviance") -> np.ndarray:
        """One for each row of the fit.

        Parameters
        ----------
        kind : {"deviance", "pearson", "response"}
            The signed root of a row's share of the deviance; y less its mean, over its standard
            deviation at a dispersion of 1; or y less its mean.

        Returns
        -------
        ndarray
            With many classes, the last two kinds have a column for each.
        """
        return residuals.residuals(self._kept, kind)

    @property
    def leverage(self) -> Vector:
        """Each row's share of the coefficients. For least squares, the hat matrix's diagonal."""
        return residuals.leverage(self._kept)

    @property
    def cooks_distance(self) -> Vector:
        """How far the coefficients would move without each row, in squared standard errors each."""
        return residuals.cooks_distance(self._kept)

"""What `fit` returns."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import pandas as pd

from .._data import Data
from .._data.per_row import Inputs
from .._estimators.base import model_of
from .._inference.report import Report
from .._inference.summary import Summary
from .._model import Model
from .._types import Mask
from . import anova, margins, prediction, residuals
from .rows import some_of
from .training_rows import TrainingRows, kept_columns, report_on


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FormulaFit(Summary):
    """A `Summary` that can predict. An aliased coefficient is NaN.

    The methods that read the fit's rows need ``keep_rows=True`` to work after a pickle.

    Attributes
    ----------
    formula : str
    n_dropped : int
        The rows that were dropped for missing values.
    model : estimator
        Fitted to the columns that the formula made.
    """

    formula: str
    n_dropped: int
    model: Any
    _model: Model  # on the formula's own design
    _kept: Mask  # its columns that are not aliased
    _absorbs: bool  # its last term
    _rows: TrainingRows | None = None
    _keeps_rows: bool = False

    def predict(
        self, new: Any = None, interval: str | None = None, offset: Any = None, exposure: Any = None
    ) -> Any:
        """The mean of y, or the probability of the second class, or that of each of many classes.

        Parameters
        ----------
        new : table, optional
            By default, the rows of the fit. A row gets NaN if it has a missing value, or if the
            fit's rows do not determine its prediction.
        interval : {"confidence", "prediction"}, optional
            Limits for the mean, or for a new y of weight 1, at the fit's `level`.
        offset, exposure : str, float or array_like, optional
            By default, the columns of `new` that have the names which the fit was given.

        Returns
        -------
        ndarray, Series or DataFrame
            The fit's own rows come with their index. An interval gives a DataFrame of mean, lower
            and upper.
        """
        if new is None and (offset is not None or exposure is not None):
            raise ValueError("offset and exposure belong to new rows. Pass those too.")
        return prediction.predict(self, new, interval, offset, exposure)

    def margins(self) -> margins.Margins:
        """The average marginal effect of each variable, through all of its terms.

        For a number it is the slope of the prediction. For a level, a flag or a column of 0 and 1
        it is the change from the first value. Each is averaged over the fit's weighted rows.

        Returns
        -------
        Margins
        """
        return margins.margins(self)

    def anova(self) -> pd.DataFrame:
        """Type II tests: each term against the model of all others that do not contain it.

        They are likelihood-ratio tests, or F tests where a dispersion is estimated. Robust errors,
        a penalty and absorbed levels give Wald tests.

        Returns
        -------
        DataFrame
            The statistic, df and p_value of each term.
        """
        return anova.by_term(self)

    def residuals(self, kind: str = "deviance") -> Any:
        """One for each row of the fit.

        Parameters
        ----------
        kind : {"deviance", "pearson", "response"}
            The signed root of a row's share of the deviance; y less its mean, over its standard
            deviation at a dispersion of 1; or y less its mean.

        Returns
        -------
        Series
            With the table's index. With many classes, the last two kinds are a DataFrame.
        """
        return self._by_row(residuals.residuals(self, kind))

    @property
    def leverage(self) -> pd.Series:
        """Each row's share of the coefficients. For least squares, the hat matrix's diagonal."""
        return self._by_row(residuals.leverage(self))

    @property
    def cooks_distance(self) -> pd.Series:
        """How far the coefficients would move without each row, in squared standard errors each."""
        return self._by_row(residuals.cooks_distance(self))

    def _by_row(self, values: Any) -> Any:
        index = self._training.index
        return (
            pd.Series(values, index)
            if values.ndim == 1
            else pd.DataFrame(values, index, self.classes)
        )

    @property
    def _training(self) -> TrainingRows:
        if self._rows is None:
            raise ValueError(
                "This needs the rows of the fit, which were not stored with it. Use the fit before "
                "it is stored, or pickle one that was made with keep_rows=True."
            )
        return self._rows

    @cached_property
    def _data(self) -> Data:
        """All of the formula's columns, in the fit's rows."""
        return self._model.design.encode(some_of(self._training.table, self._training.used))

    @cached_property
    def _report(self) -> Report:
        rows, model = self._training, model_of(self.model)
        inputs = Inputs(
            kept_columns(self._data, self._kept), rows.y, rows.sample_weight, rows.offset
        )
        return report_on(self.model, model, inputs, rows.options, self.classes)

    def __state__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        own = {"estimator": state.pop("model"), "model": state.pop("_model")}
        rows, keeps = state.pop("_rows"), state.pop("_keeps_rows")
        return own | state | {"pickled": rows if keeps else None}

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> "FormulaFit":
        own = {"model": state.pop("estimator"), "_model": state.pop("model")}
        rows = state.pop("pickled", None)
        return cls(**own, **state, _rows=rows, _keeps_rows=rows is not None)

    def __copy__(self, memo: Any = None) -> "FormulaFit":
        """A copy keeps the rows, unlike a pickle."""
        return replace(self)

    __deepcopy__ = __copy__

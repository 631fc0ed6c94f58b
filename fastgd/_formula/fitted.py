"""What `fit` returns."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._data import Data
from .._data.per_row import Inputs
from .._design.terms.offset import Offset
from .._estimators.base import model_of
from .._export.methods import Exportable
from .._inference.report import Report
from .._inference.smooths import Smoothing
from .._inference.summary import Summary
from .._model import Model
from .._model.links import WithinSets
from .._types import Mask
from . import anova, margins, prediction, residuals, smooths
from .fixed_effects import as_series
from .rows import some_of
from .training_rows import TrainingRows, kept_columns, report_on, with_offsets


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FormulaFit(Summary, Exportable):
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
    _model: Model  # on the formula's own design: its terms, then those absorbed, then the offsets
    _kept: Mask  # its columns, other than offsets, that are not aliased
    _rows: TrainingRows | None = None
    _keeps_rows: bool = False
    _smoothing: Smoothing | None = None  # if it has smooths or random intercepts

    def predict(
        self, new: Any = None, interval: str | None = None, offset: Any = None, exposure: Any = None
    ) -> Any:
        """The mean of y, or the probability of the second class, or that of each of many classes.

        Parameters
        ----------
        new : table, dict or list of dicts, optional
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
        return prediction.predict(self, new, interval, offset, exposure)

    def contributions(self, new: Any = None, offset: Any = None, exposure: Any = None) -> Any:
        """Why each row got its score: what each term adds, beside an average row of the fit.

        Parameters
        ----------
        new, offset, exposure
            As in `predict`.

        Returns
        -------
        DataFrame
            As that of `LogisticRegression.contributions`.
        """
        return prediction.contributions(self, new, offset, exposure)

    def margins(self, by: Any = None) -> margins.Margins:
        """The average marginal effect of each variable, through all of its terms.

        For a number it is the slope of the prediction. For a level, a flag or a column of 0 and 1
        it is the change from the first value. Each is averaged over the fit's weighted rows.

        Parameters
        ----------
        by : str or array_like, optional
            A variable of the formula, or a label for each row of the table. The averages are then
            taken within each of its groups.

        Returns
        -------
        Margins
        """
        return margins.margins(self, by)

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
    def fixed_effects(self) -> dict[str, pd.Series]:
        """The effects of each absorbed factor. The first has the intercept.

        Only differences within a set of connected levels have a meaning. In each such set, the
        first level of a later factor is zero.
        """
        return {} if isinstance(self._model.link, WithinSets) else as_series(self._model)

    @property
    def smooths(self) -> pd.DataFrame:
        """For each ``s(x)``: its effective degrees of freedom `edf`, and the `statistic` and
        `p_value` of the test that it is zero.
        """
        return smooths.table_of(self._smoothing)

    @property
    def random_sd(self) -> dict[str, float]:
        """The standard deviation of each ``(1 | g)``, by its column."""
        return {} if self._smoothing is None else dict(self._smoothing.deviations)

    @property
    def random_effects(self) -> dict[str, pd.Series]:
        """The effects of each ``(1 | g)``, by level. A level that the fit never saw has 0."""
        return smooths.random_effects(self._model)

    @property
    def leverage(self) -> pd.Series:
        """Each row's share of the coefficients. For least squares, the hat matrix's diagonal."""
        return self._by_row(residuals.leverage(self))

    @property
    def cooks_distance(self) -> pd.Series:
        """How far the coefficients would move without each row, in squared standard errors each."""
        return self._by_row(residuals.cooks_distance(self))

    def _outputs(self, offset: Any, exposure: Any) -> Any:
        """With two classes the prediction is the second's probability, as that of `predict` is."""
        from .._export.outputs import outputs_of

        outputs = outputs_of(self._model, offset, exposure)
        if outputs.labels is None or prediction.has_many_means(self):
            return outputs
        return outputs._replace(predictions=[outputs.probabilities[1][1]], labels=None)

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
    def _inputs(self) -> Inputs:
        """The columns that have a coefficient, and all offsets."""
        rows, design, data = self._training, self._model.design, self._data
        offsets: list[Any] = [term for term in design.terms if isinstance(term, Offset)]
        if offsets:
            data = data.take_columns(np.arange(len(self._kept)))
            data.design = replace(design, own_terms=design.terms[: -len(offsets)])
        offset = with_offsets(rows.offset, offsets, some_of(rows.table, rows.used))
        return Inputs(data, rows.y, rows.sample_weight, offset)

    @cached_property
    def _report(self) -> Report:
        if self._smoothing is not None:
            raise ValueError(
                "A fit with s() or (1 | g) has no likelihood-ratio test. See its smooths and its "
                "own anova(), or compare fits by their aic."
            )
        inputs = self._inputs._replace(X=kept_columns(self._inputs.X, self._kept))
        model, options = model_of(self.model), self._training.options
        return report_on(self.model, model, inputs, options, self.classes, True)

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

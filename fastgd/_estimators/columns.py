"""What a model remembers of X's columns, and holds later input to."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data import Data, as_data, as_frame
from .._data.schema import Level, LevelList, Schema, Text
from .._warnings import users_frame, warn

MOST_LISTED = 5


class ColumnsMixin:
    n_features_in_: int
    # A model whose coefficients were set by hand has only these defaults.
    _levels: dict[int, list[Level]] = {}  # noqa: RUF012
    _baselines: list[int] = []  # noqa: RUF012
    _textual: list[int] = []  # noqa: RUF012 (columns whose levels go by their text)
    _labels: list[Any] | None = None

    @property
    def coef_names_(self) -> np.ndarray:
        """A name for each column of `coef_`: ``column``, or ``column[level]`` for a category."""
        self._require_fit()
        return np.array(self._column_names(), dtype=object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """For a table with categories, the summed size of each input column's weights.

        Feature selectors take it as ``importance_getter="feature_importances_"``.
        """
        if not self._levels:
            raise AttributeError("Only a model with categorical columns has feature_importances_.")
        owners = np.repeat(np.arange(self.n_features_in_), self._schema().widths)
        sizes = abs(vars(self)["coef_"]).reshape(-1, len(owners)).sum(axis=0)
        return np.bincount(owners, sizes, self.n_features_in_)

    def _column_names(self) -> list[str]:
        """One name a model column."""
        return self._schema().model_names

    def _schema(self) -> Schema:
        names = getattr(self, "feature_names_in_", None)
        names = None if names is None else np.asarray(names).tolist()
        return Schema(self._count_inputs(), names, self._levels, self._baselines, self._labels)

    def _count_inputs(self) -> int:
        return vars(self).get("n_features_in_") or np.shape(vars(self)["coef_"])[-1]

    def _remember_columns(self, schema: Schema) -> None:
        self.n_features_in_ = schema.n_inputs
        self._levels = {j: LevelList(levels) for j, levels in schema.levels.items()}
        self._baselines, self._labels = schema.baselines.copy(), schema.labels
        self._textual = [j for j, levels in self._levels.items() if Text in map(type, levels)]
        for j in self._textual:
            self._levels[j][:] = [str(v) if type(v) is Text else v for v in self._levels[j]]
        if schema.levels and (schema.widths != 1).any():
            _refuse_selector()
        if schema.names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _data_to_predict(self, X: Any, only_scores: bool = False) -> Data:
        """X as `Data` with the columns of the fit."""
        self._require_fit()
        if (frame := as_frame(X)) is not None:
            self._require_columns(frame.shape[1], frame.names, is_table=True)
            if self._labels not in (None, frame.labels) and {*self._labels} == {*frame.labels}:
                warn(
                    "X has the columns of the fit in another order, but columns that are only "
                    "numbered go by position. Put them in the order of the fit."
                )
            schema = self._schema()
            return (only_scores and frame.few_rows(schema)) or frame.data(schema)
        data = as_data(X)
        if data is not X:
            names = None if data.schema is None else data.schema.names
            self._require_columns(data.n_columns, names, is_table=False)
        return data

    def _require_fit(self) -> None:
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")

    def _require_columns(self, count: int, names: list[str] | None, is_table: bool) -> None:
        """The wording is scikit-learn's, which users' code and filters match."""
        model, fitted = type(self).__name__, self.__dict__.get("feature_names_in_")
        if self._levels and not is_table:
            categorical = [self._schema().name(position) for position in self._levels]
            raise ValueError(
                f"{model} was fitted on a table with the categorical columns {categorical}, so X "
                "must be a table too."
            )
        if fitted is None:
            if names is not None:
                warn(f"X has feature names, but {model} was fitted without feature names")
        elif names is None:
            warn(f"X does not have valid feature names, but {model} was fitted with feature names")
        elif names != np.asarray(fitted).tolist():
            raise ValueError(_difference(list(fitted), names))
        if count != (expected := self._count_inputs()):
            raise ValueError(
                f"X has {count} features, but {model} is expecting {expected} features as input."
            )


def _refuse_selector() -> None:
    """A feature selector takes `coef_` to have one weight a column, and would misread it."""
    frame = users_frame()[0]
    caller = frame and frame.f_locals.get("self")
    if getattr(caller, "importance_getter", None) == "auto":
        raise ValueError(
            f"{type(caller).__name__} expects one weight a column, but X's categorical columns "
            "have one a level. Give it importance_getter='feature_importances_', or one-hot "
            "encode those columns first."
        )


def _difference(fitted: list[str], given: list[str]) -> str:
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted({*given} - {*fitted}), sorted({*fitted} - {*given})
    if unseen:
        message += f"Feature names unseen at fit time:\n{_listed(unseen)}"
    if missing:
        message += f"Feature names seen at fit time, yet now missing:\n{_listed(missing)}"
    if not unseen and not missing:
        moved = [f"{a} is where {b} was" for a, b in zip(given, fitted, strict=False) if a != b]
        message += f"Feature names must be in the same order as they were in fit.\n{_listed(moved)}"
    return message + "Select the columns with X[list(model.feature_names_in_)]."


def _listed(names: list[str]) -> str:
    shown = names[:MOST_LISTED] + ["..."] * (len(names) > MOST_LISTED)
    return "".join(f"- {name}\n" for name in shown)

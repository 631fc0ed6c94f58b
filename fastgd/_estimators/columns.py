"""What a model remembers of X's columns, and holds later input to."""

from __future__ import annotations

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._data import Data, as_data


class ColumnsMixin:
    def _data_to_fit(self, X: Any) -> Data:
        """X as `Data`. Remembers its columns."""
        data = as_data(X)
        self.n_features_in_ = data.n_columns
        return data

    def _data_to_predict(self, X: Any) -> Data:
        """X as `Data` with the columns of the fit."""
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        data = as_data(X)
        if data.n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {data.n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return data

    def _column_names(self) -> list[str]:
        """One name a model column."""
        return [f"x{j}" for j in range(self.n_features_in_)]

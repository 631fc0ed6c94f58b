"""Huber regression, with a scale that is part of the objective."""

from typing import Any

import numpy as np

from ..._backends import backend_for
from ..._backends.rows import with_rows
from ..._data.per_row import Inputs
from ..._fitting.estimated import JointScale
from ..._fitting.fit import Fit
from ..._fitting.training import Training
from ..._model import Model
from ..regressor import ResidualRegressor
from .base import Adapter


class HuberRegressor(Adapter, ResidualRegressor):
    """scikit-learn's `HuberRegressor`."""

    loss = "huber"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _task(self) -> dict[str, Any]:
        return super()._task() | {"estimated": JointScale(self.epsilon), "several": False}

    def _fitted(self, inputs: Inputs, groups: Any, callback_for: Any) -> tuple[Training, Fit, Any]:
        with_rows(backend_for(inputs.X), type(self).__name__)
        return super()._fitted(inputs, groups, callback_for)

    def _adapted(self, training: Training, fitted: Fit, more: dict[str, Any]) -> tuple[Model, Any]:
        rows, delta = with_rows(training.backend, "outliers_"), fitted.model.estimated["delta"]
        more["outliers_"] = np.abs(rows.targets[0] - rows.scores(fitted.result.x)[:, 0]) > delta
        more["scale_"] = delta / self.epsilon
        return fitted.model, fitted.result

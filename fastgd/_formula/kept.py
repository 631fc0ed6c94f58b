"""What a formula's fit keeps, and its means as functions of the coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from .._backends.cpu import CpuBackend
from .._config import thread_count
from .._data.per_row import Inputs
from .._estimators.inference import report_of
from .._estimators.ordinal import OrdinalRegression
from .._inference.options import Options
from .._inference.report import Report
from .._inference.summary import Summary
from .._losses import Logistic, Loss, NegativeBinomial, Poisson, Squared
from .._losses.ordinal import class_probabilities
from .._types import Matrix
from .design import Design


@dataclass(eq=False)
class Kept:
    """A row has one score; or one for each class but the first; or one for each threshold."""

    model: Any
    design: Design
    frame: pd.DataFrame  # the variables, in the rows that were used
    index: pd.Index  # of those rows in the user's table
    inputs: Inputs
    options: Options
    labels: list[Any] | None  # of the class numbers in y
    sources: dict[str, str | None]  # the columns of the offset and exposure; None for an array
    summary: Summary  # without the aliased coefficients

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def report(self) -> Report:
        return report_of(self.model, self.inputs, self.options, self.labels, is_quiet=True)

    @property
    def is_ordinal(self) -> bool:
        return isinstance(self.model, OrdinalRegression)

    @property
    def has_many_means(self) -> bool:
        return self.is_ordinal or self.summary.coef.ndim == 2

    @cached_property
    def weights(self) -> np.ndarray:
        weights = self.inputs.sample_weight
        return np.ones(len(self.frame)) if weights is None else weights

    @cached_property
    def loss(self) -> Loss:
        """The one whose `mean` is the model's link."""
        if self.is_ordinal:
            return self.model._binary()
        if (theta := getattr(self.model, "theta_", None)) is not None:
            return Poisson() if theta == np.inf else NegativeBinomial(theta)
        return Logistic() if hasattr(self.model, "classes_") else self.model._loss()

    @cached_property
    def blocks(self) -> np.ndarray:
        """[b, w] of each score: first of the estimates, then of each row of their errors' root."""
        summary, model = self.summary, self.model
        stack = np.vstack([summary.coef.ravel(), summary._covariance_root()])
        stack[1:, np.isnan(summary.std_err.ravel())] = np.nan
        if self.is_ordinal:
            weights, thresholds = np.hsplit(stack, [len(model.coef_)])
            weights = np.repeat(weights[:, None], thresholds.shape[1], axis=1)
            return np.concatenate([thresholds[:, :, None], -weights], axis=2)
        if self.options.absorb is not None:  # the levels count as known
            blocks = np.zeros((len(stack), *model._coefficients().shape))
            is_shown = np.isin(model._column_names(), summary.names)
            blocks[0], blocks[:, 0, np.append(False, is_shown)] = model._coefficients(), stack
            return blocks
        blocks = stack.reshape(len(stack), -1, len(summary.names))
        return np.pad(blocks, [(0, 0), (0, 0), (int(not summary.has_intercept), 0)])

    def rows(self, X: pd.DataFrame) -> CpuBackend:
        data = self.model._data_to_predict(X)
        return CpuBackend(data, Squared(), None, threads=thread_count(self.model.n_jobs))

    def scores(self, rows: CpuBackend, offset: Any) -> Matrix:
        scores = np.hstack([rows.scores(block.copy()) for block in self.blocks[0]])
        return scores if offset is None else scores + (-1) ** self.is_ordinal * offset[:, None]

    def means(self, scores: Matrix) -> tuple[Matrix, np.ndarray]:
        """A row's means, and the slope of each in each score."""
        if not self.has_many_means:
            return self.loss.mean(scores), self.loss.mean_slope(scores)[:, :, None]
        count = scores.shape[1]
        above = np.eye(count + 1, count, -1)  # marks the class that follows each score
        if self.is_ordinal:
            slopes = (np.eye(count + 1, count) - above) * self.loss.mean_slope(scores)[:, None]
            return class_probabilities(self.loss, scores), slopes
        p = softmax(np.pad(scores, [(0, 0), (1, 0)]), axis=1)
        return p, p[:, :, None] * (above - p[:, None, 1:])

    @cached_property
    def fitted(self) -> Matrix:
        return self.means(self.scores(self.rows(self.inputs.X), self.inputs.offset))[0]

    def require_no_absorbed(self, what: str) -> None:
        if self.options.absorb is not None:
            raise ValueError(f"{what} would need the errors of the levels that absorb left out.")

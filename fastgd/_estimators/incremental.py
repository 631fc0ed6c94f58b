"""`partial_fit`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.per_row import paired
from .._fitting.stream import fit_batch
from .._model.prediction import new_inputs
from .._solvers.methods.stream import Stream
from .base import LinearModel


@dataclass(eq=False, repr=False, kw_only=True)
class SingleFit(LinearModel):
    """An estimator that is given its penalty."""

    l1_ratio: float = 0.0
    warm_start: bool = False

    def _fit_batch(self, *given: Any, classes: Any = None) -> Self:
        """`given` is X, y, the weights, the offset and the exposure."""
        own = vars(self)
        model = self._current() if "coef_" in own else None
        inputs = paired(*given) if model is None else new_inputs(model, *given)
        streams = [Stream(**state) for state in own.get("_streams", ())]
        earlier = model, streams or None, own.get("_rows_fitted", 0)
        model, streams = fit_batch(self._spec(), inputs, classes, *earlier, type(self).__name__)
        n_iter = 1 if classes is None else [1] * len(streams)
        self._show(model, n_iter, _streams=[vars(stream) for stream in streams])
        return self


class IncrementalRegressor(SingleFit):
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Take one epoch of stochastic steps on a batch, as `LogisticRegression.partial_fit`.

        Parameters
        ----------
        X : array_like, sparse matrix or table of shape (n_rows, n_columns)
        y : array_like of shape (n_rows,)
        sample_weight : array_like of shape (n_rows,), optional
        offset : array_like of shape (n_rows,), optional
            A known part of each score.

        Returns
        -------
        self
        """
        return self._fit_batch(X, y, sample_weight, offset, None)


class IncrementalClassifier(SingleFit):
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Take one epoch of stochastic steps on a batch of rows.

        The model approaches the fit to all rows that it has been given, and a row that is given
        twice counts twice. `tol` and `max_iter` play no part, and there is no `result_`.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `fit`.
        classes : array_like
            Every label that will come. The first call needs it.

        Returns
        -------
        self
        """
        known = vars(self).get("classes_")
        if classes is None and known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        classes = known if classes is None else np.unique(classes)
        if known is not None and not np.array_equal(known, classes):
            raise ValueError(f"classes={classes.tolist()} differs from {known.tolist()} before.")
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least 2 classes; got {classes.tolist()}.")
        return self._fit_batch(X, y, sample_weight, offset, None, classes=classes)

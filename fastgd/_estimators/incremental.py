"""`partial_fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _checks
from .._data.per_row import paired
from .._fitting.stream import Progress, fit_batch
from .._model.prediction import new_inputs
from .._solvers.methods.stream import Stream
from .base import LinearModel


@dataclass(eq=False, repr=False, kw_only=True)
class SingleFit(LinearModel):
    """An estimator that is given its penalty."""

    l1_ratio: float = 0.0
    warm_start: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Incremental(SingleFit):
    """One that has `partial_fit`."""

    half_life: float | None = None

    def _fit_batch(self, *given: Any, classes: Any = None) -> Self:
        """`given` is X, y, the weights, the offset and the exposure."""
        own, half_life = vars(self), self.half_life
        if half_life is not None:
            half_life = _checks.number("half_life", half_life, 1)
        model = self._current() if "coef_" in own else None
        inputs = paired(*given) if model is None else new_inputs(model, *given)
        streams = [Stream(**state) for state in own.get("_streams", ())] or None
        last = Progress(model, streams, own.get("_rows_fitted", 0), own.get("_strengths"))
        spec, who = self._spec(), type(self).__name__
        undo: list[Callable[[], None]] = []
        try:
            new = fit_batch(spec, inputs, classes, half_life, last, undo, who)
        except BaseException:
            for take_back in undo:
                take_back()
            raise
        assert new.model is not None and new.streams is not None
        states = [dict(vars(stream)) for stream in new.streams]
        n_iter = 1 if classes is None else [1] * len(states)
        self._show(new.model, n_iter, _streams=states, _strengths=new.strengths)
        return self


class IncrementalRegressor(Incremental):
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Learn from one more batch of rows, as `LogisticRegression.partial_fit` does.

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


class IncrementalClassifier(Incremental):
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, offset: Any = None
    ) -> Self:
        """Learn from one more batch of rows, each of which is read once.

        The model approaches the fit to all rows that it has been given, and a row that is given
        twice counts twice. With `half_life`, older rows count less. `solver`, `tol` and `max_iter`
        play no part, and there is no `result_`.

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
        is_known = classes is None or (known is not None and _are_same(known, classes))
        classes = known if is_known else np.unique(classes)
        if not (is_known or known is None or _are_same(known, classes)):
            raise ValueError(f"classes={classes.tolist()} differs from {known.tolist()} before.")
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least 2 classes; got {classes.tolist()}.")
        return self._fit_batch(X, y, sample_weight, offset, None, classes=classes)


def _are_same(known: Any, classes: Any) -> bool:
    return np.asarray(known).tolist() == np.asarray(classes).tolist()

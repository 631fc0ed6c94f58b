"""`score`: accuracy, R², and the share of the deviance that a model explains."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._backends import backend_for
from .._config import thread_count
from .._data import per_row
from .._data.lazy import Lazy
from .._data.per_row import Inputs
from .._inference.estimates import least_loss, null_loss
from .._model.prediction import for_parts, new_inputs, predict
from .._problem.prepare import PerColumn
from .._tensors import as_numpy


def of_predictions(estimator: Any, X: Any, y: Any, weights: Any, offset: Any) -> float:
    """Accuracy or R²."""
    model, name = estimator._current(), type(estimator).__name__
    X, y, weights, offset, _ = inputs = new_inputs(model, X, y, weights, offset, None)
    of_labels = hasattr(model.link, "classes")
    if backend_for(X).is_partitioned:
        from .._backends.partitioned.predictions import score

        function = for_parts(model, "predict", X, name)
        return score(function, inputs, of_labels, thread_count(estimator.n_jobs))
    predicted = as_numpy(estimator.predict(*arguments(X, offset)))
    weights = per_row.sample_weights(weights, len(predicted))
    y = per_row.targets(y, len(predicted), weights, warns=False, several=True)
    return (accuracy_score if of_labels else r2_score)(y, predicted, sample_weight=weights)


def arguments(X: Any, offset: Any) -> tuple[Any, ...]:
    """A subclass's methods may take X alone, as scikit-learn's do."""
    return (X,) if offset is None else (X, offset)


def of_deviance(estimator: Any, *given: Any) -> float:
    """The scores serve as the columns of X, and a weight of 1 picks out each target's own."""
    model, spec = estimator._current(), estimator._spec()
    X, y, weights, offset, _ = new_inputs(model, *given)
    if isinstance(X, Lazy):
        scores = X.map(for_parts(model, "scores", X, type(estimator).__name__), None)
    else:
        scores = predict(model, "scores", X, None, spec.threads, type(estimator).__name__)
    offset = estimator._usual_offset if offset is None else offset
    plain = spec._replace(per_column=PerColumn(), intercept=True, takes_missing=False)
    training, shares = plain.load(Inputs(scores, y, weights, offset)), []
    if (backend := training.backend).outputs != backend.n_columns:
        raise ValueError(f"y has {backend.outputs} columns, but the model {backend.n_columns}.")
    for k, part in enumerate(training.parts(backend)):
        if spec.estimated and spec.estimated.name in model.estimated:
            part = spec.estimated.at(part, np.ravel(model.estimated[spec.estimated.name])[k])
        least = least_loss(part)
        left, whole = part.values(np.eye(part.width)[k + 1])[0] - least, null_loss(part) - least
        shares.append(1 - left / whole if whole > 0 else float(left <= 0))
    return float(np.mean(shares))

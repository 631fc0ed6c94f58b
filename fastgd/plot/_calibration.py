"""The picture of predictions against what happened."""

from typing import Any

import numpy as np

from .._axes import axes_or_new
from .._tensors import as_numpy


def calibration(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, ax: Any = None
) -> Any:
    """Draw the observed mean against the predicted one, in bins of equal weight, with a 95% band.

    A model that is well calibrated follows the diagonal.

    Parameters
    ----------
    model : estimator, Pipeline or FormulaFit
        Fitted. With many classes there is a line for each.
    X, y, sample_weight, offset
        Rows to judge it on, as in `fit`. At best they were not fitted.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    from .._data import labels, per_row
    from .._inference.bins import binned
    from .._inference.evaluation_plot import draw_calibration

    _, y, sample_weight, *_ = per_row.paired(X, as_numpy(y), sample_weight, offset)
    classes = getattr(model, "classes_", getattr(model, "classes", None))
    if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
        raise ValueError(f"{type(model).__name__} gives no probabilities to calibrate.")
    method = getattr(model, "predict_proba", model.predict)
    predicted = np.asarray(as_numpy(method(X) if offset is None else method(X, offset=offset)))
    weights = per_row.sample_weights(sample_weight, n := len(predicted))
    y, predicted = per_row.targets(y, n, weights), predicted.reshape(n, -1)
    if classes is not None and not (y.dtype.kind == "f" and (y % 1).any()):
        order = np.argsort(classes)
        y = order[labels.class_numbers(y, np.asarray(classes)[order]).astype(np.intp)]
    ax, is_many = axes_or_new(ax), predicted.shape[1] > 2
    weights = (np.ones(n) if weights is None else weights) * np.isfinite(predicted[:, 0])
    shown = enumerate(predicted.T if is_many else predicted.T[-1:])
    curves = [binned(own, (y == k if is_many else y) * 1.0, weights) for k, own in shown]
    names = np.asarray(classes, str).tolist() if is_many else ["observed"]
    draw_calibration(ax, curves, names, classes is not None)
    return ax

"""The picture of predictions against what happened."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_of_names
from ._bins import Z, binned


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

    per_row.paired(X, y, sample_weight, offset)
    classes = getattr(model, "classes_", getattr(model, "classes", None))
    if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
        raise ValueError(f"{type(model).__name__} gives no probabilities to calibrate.")
    method = getattr(model, "predict_proba", model.predict)
    predicted = np.asarray(method(X) if offset is None else method(X, offset=offset))
    weights = per_row.sample_weights(sample_weight, n := len(predicted))
    y, predicted = per_row.targets(y, n, weights), predicted.reshape(n, -1)
    if classes is not None and not (y.dtype.kind == "f" and (y % 1).any()):
        order = np.argsort(classes)
        y = order[labels.class_numbers(y, np.asarray(classes)[order]).astype(np.intp)]
    ax, lines, is_many = axes_or_new(ax), [], predicted.shape[1] > 2
    weights = (np.ones(n) if weights is None else weights) * np.isfinite(predicted[:, 0])
    for k, own in enumerate(predicted.T if is_many else predicted.T[-1:]):
        centre, mean, error, total = binned(own, (y == k if is_many else y) * 1.0, weights)
        middle, half = mean, Z * error
        if classes is not None:  # Wilson's interval, which a share of 0 or 1 does not collapse
            middle = (total * mean + Z**2 / 2) / (total + Z**2)
            half = Z * np.sqrt(total * mean * (1 - mean) + Z**2 / 4) / (total + Z**2)
        lines += ax.plot(centre, mean, marker="o", markersize=4, color=f"C{k}")
        ax.fill_between(centre, middle - half, middle + half, color=f"C{k}", alpha=0.2, lw=0)
    lines.append(ax.axline((centre[0], centre[0]), slope=1, color="0.4", ls=":"))
    names = np.asarray(classes, str).tolist() if is_many else ["observed"]
    legend_of_names(ax, lines, [*names, "perfect"])
    predicted_name, seen = ("mean", "mean") if classes is None else ("probability", "share")
    ax.set(xlabel=f"predicted {predicted_name}", ylabel=f"observed {seen}, with 95% band")
    return ax

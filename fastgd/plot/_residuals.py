"""The picture of a fit's residuals."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_below
from .._inference.bins import binned
from .._inference.evaluation_plot import Z
from ._effect import checked

MOST_POINTS = 5000


def residuals(fit: Any, ax: Any = None, kind: str = "pearson") -> Any:
    """Draw the residuals against the fitted means, with their local mean and its 95% band.

    Under a right model, the mean of Pearson's residuals is zero everywhere. At most 5,000 rows are
    drawn, but the band uses all.

    Parameters
    ----------
    fit : FormulaFit
        From `fastgd.fit`. With many classes, each row has a point for each class.
    ax : Axes, optional
    kind : {"pearson", "deviance", "response"}

    Returns
    -------
    Axes
    """
    values, means = np.asarray(checked(fit).residuals(kind)), np.asarray(fit.predict())
    means, is_used = (
        means if values.size == means.size else means.max(axis=1),
        fit._training.weights > 0,
    )
    means, values, ax = means[is_used].ravel(), values[is_used].ravel(), axes_or_new(ax)
    shown = np.random.default_rng(0).permutation(len(values))[:MOST_POINTS]
    ax.scatter(means[shown], values[shown], s=8, alpha=0.35, lw=0, label="rows")
    centre, mean, error, _ = binned(means, values, np.ones(len(values)))
    ax.plot(centre, mean, color="C1", marker=".", label="local mean, with 95% band")
    ax.fill_between(centre, mean - Z * error, mean + Z * error, color="C1", alpha=0.25, lw=0)
    ax.axhline(0, color="0.4", lw=0.8)
    fitted = "fitted mean" if fit.classes is None else "fitted probability"
    ax.set(xlabel=fitted, ylabel=f"{kind.replace('pearson', 'Pearson')} residual")
    legend_below(ax)
    return ax

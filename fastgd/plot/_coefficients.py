"""The picture of a summary."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_of_names
from .._inference.summary import Summary


def coefficients(summary: Summary, ax: Any = None) -> Any:
    """Draw each column's coefficient with its confidence interval. The intercept is left out.

    Parameters
    ----------
    summary : Summary
        From a model's `summary` method.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not isinstance(summary, Summary):
        raise ValueError(
            f"This picture takes a model's summary; got {type(summary).__name__}. For an additive "
            "model, use plot.terms."
        )
    ax = axes_or_new(ax)
    first = int(summary.has_intercept)
    names, coef = summary.names[first:], np.atleast_2d(summary.coef)[:, first:]
    limits = summary.conf_int.reshape(len(coef), -1, 2)[:, first:]
    points = []
    for k in range(len(coef)):
        heights = np.arange(len(names)) + 0.7 * (k - (len(coef) - 1) / 2) / len(coef)
        ax.hlines(heights, *limits[k].T, color=f"C{k}")
        points += ax.plot(coef[k], heights, "o", color=f"C{k}", markersize=4)
    if summary.classes is not None and len(coef) > 1:
        labels = [f"{label} against {summary.classes[0]}" for label in summary.classes[1:]]
        legend_of_names(ax, points, labels)
    ax.axvline(0, color="0.6", lw=0.8, zorder=0)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    quantity = f"log {summary._ratio}".replace("_", " ") if summary._ratio else "coefficient"
    ax.set(
        ylim=(len(names) - 0.5, -0.5), xlabel=f"{quantity}, with {100 * summary.level:g}% interval"
    )
    return ax

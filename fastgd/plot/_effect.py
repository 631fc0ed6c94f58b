"""The picture of one variable's effect."""

from textwrap import shorten
from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_of_names

MOST_LABELS, LONGEST_TITLE = 30, 70


def effect(fit: Any, name: str, ax: Any = None) -> Any:
    """Draw the predicted mean against one variable, with its confidence band.

    Other numbers are held at their mean, categories at their commonest level, and an exposure at 1.

    Parameters
    ----------
    fit : FormulaFit
        From `fastgd.fit`.
    name : str
        A column that the formula's terms use.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    from .._formula.prediction import along

    values, found, held = along(checked(fit), name)
    ax, is_level = axes_or_new(ax), np.asarray(values).dtype == object
    classes, count, lines = fit.classes, found.shape[2], []
    for k, (mean, lower, upper) in enumerate(found.T):
        if is_level:
            places = np.arange(len(values)) + 0.5 * (k - (count - 1) / 2) / count
            ax.vlines(places, lower, upper, color=f"C{k}")
            lines += ax.plot(places, mean, "o", color=f"C{k}")
        else:
            ax.fill_between(values, lower, upper, color=f"C{k}", alpha=0.2, lw=0)
            lines += ax.plot(values, mean, color=f"C{k}")
    if is_level:
        ticks = range(0, len(values), len(values) // MOST_LABELS + 1)
        labels = [str(values[k]) for k in ticks]
        ax.set_xticks(ticks, labels, rotation=90 * (sum(map(len, labels)) > 50), parse_math=False)
        ax.set_xlim(-0.5, len(values) - 0.5)
    y = fit.formula.partition("~")[0].strip()
    quantity = f"predicted {y}" + " per unit of exposure" * ("exposure" in fit._model.sources)
    if count > 1:
        legend_of_names(ax, lines, list(map(str, classes)))
    if classes is not None:
        quantity = f"probability of {y}" + f" = {classes[1]}" * (count == 1)
    if held:
        pairs = (
            f"{k} = {v:.3g}" if isinstance(v, float) else f"{k} = {v}" for k, v in held.items()
        )
        ax.set_title(shorten(f"at {', '.join(pairs)}", LONGEST_TITLE), size=10, parse_math=False)
    ax.set_xlabel(name, parse_math=False)
    ax.set_ylabel(f"{quantity},\nwith {100 * fit.level:g}% interval", parse_math=False)
    return ax


def checked(fit: Any) -> Any:
    if not hasattr(fit, "formula"):
        raise ValueError(f"This picture takes a fit from fastgd.fit; got {type(fit).__name__}.")
    return fit

"""The gradient as a field of arrows."""

from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_below
from .._data.bounds import finite_box
from .._toolbox.functions.function import Function, as_function
from ._surface import draw_function, mesh

ARROWS = 13  # along each side


def gradients(
    f: Function, bounds: Any, *, names: tuple[str, str] = ("x", "f"), ax: Any = None
) -> Any:
    """Draw the gradient of a function of two variables, as arrows over its contours.

    Each arrow points uphill, and its length is in proportion to the slope.

    Parameters
    ----------
    f : Function, Objective or callable
    bounds : (lower, upper)
        The region to show.
    names : (str, str)
        What to call the argument and the function.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.plot.gradients(fg.quadratic([[1, 0], [0, 4]]), (-1, 1)).get_xlabel()
    'x[0]'
    """
    if (f := as_function(f))._size not in (None, 2):
        raise ValueError(f"Gradients can be drawn for two variables, and f has {f._size}.")
    lower, upper = finite_box(bounds, 2, "gradients")
    ax, margin = axes_or_new(ax), (upper - lower) / ARROWS / 2
    draw_function(ax, f, lower, upper, names)
    points = mesh(lower + margin, upper - margin, ARROWS)[2]
    with np.errstate(all="ignore"):
        slopes = np.ma.masked_invalid([f.gradient(x) for x in points])
    longest = np.ma.filled(np.abs(slopes / margin).max(), 0.0)
    ax.quiver(
        *points.T, *slopes.T, color="C0", angles="xy", scale_units="xy", scale=longest / 2 or 1
    )
    ax.plot([], [], color="C0", marker=">", label="gradient, which points uphill")
    legend_below(ax)
    return ax

"""The definition of convexity, as a picture."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._axes import axes_or_new
from .._toolbox.functions.function import Function, as_function
from ._surface import checked_names, values_at


def chord(
    f: Function, a: ArrayLike, b: ArrayLike, *, names: tuple[str, str] = ("x", "f"), ax: Any = None
) -> Any:
    """Draw a function along the line from `a` to `b`, and the straight chord between its ends.

    A convex function never lies above a chord, and a concave one never lies below.

    Parameters
    ----------
    f : Function, Objective or callable
        Of any number of variables.
    a, b : float or array_like of shape (n_variables,)
    names : (str, str)
        What to call the argument and the function.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.plot.chord(lambda x: x[0] ** 3, -1, 2).get_xlabel()
    'x'
    """
    f, (x, symbol) = as_function(f), checked_names(names)
    a, b, shares = f._vector(a, "a"), f._vector(b, "b"), np.linspace(0, 1, 201)
    if len(a) != len(b):
        raise ValueError(f"a has {len(a)} values but b has {len(b)}.")
    points = np.linspace(a, b, len(shares))
    values = values_at(f, points).filled(np.nan)
    if not np.isfinite(values[[0, -1]]).all():
        raise ValueError("f must be finite at a and at b. Choose points inside its domain.")
    line, places = (
        np.linspace(values[0], values[-1], len(shares)),
        shares if len(a) > 1 else points[:, 0],
    )
    ax, rounding = axes_or_new(ax), 1e-12 * np.nanmax(np.abs(values))
    ax.plot(places, values, label=symbol)
    ax.plot(places[[0, -1]], line[[0, -1]], "o--", color="0.3", label="chord from a to b")
    for name, sign, colour in (("below", -1, "C2"), ("above", 1, "C3")):
        if (where := sign * (values - line) > rounding).any():
            style = {"color": colour, "alpha": 0.2, "linewidth": 0, "interpolate": True}
            ax.fill_between(
                places, values, line, where, label=f"{symbol} {name} the chord", **style
            )
    ax.set(xlabel=x if len(a) == 1 else f"t, in {x} = (1 − t)·a + t·b", ylabel=f"{symbol}({x})")
    ax.legend(fontsize="small")
    return ax

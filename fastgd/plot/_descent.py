"""A run's path over the function."""

from typing import Any

import numpy as np

from .._axes import axes_or_new
from .._data.per_column import finite_box
from .._functions.function import Function, as_function
from .._solvers.result import Result
from .._types import Matrix, Vector


def descent(f: Function, result: Result, *, bounds: Any = None, ax: Any = None) -> Any:
    """Draw a run's path: on the curve of one variable, or on the contours of two.

    Parameters
    ----------
    f : Function or Objective
    result : Result
    bounds : (lower, upper), optional
        The region to show. By default, the path's surroundings.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[1, 0], [0, 9]], [1, 1])
    >>> fg.plot.descent(f, fg.minimize(f, solver="gd")).get_ylabel()
    'x[1]'
    """
    as_function(f)
    path = result.history.x
    if path is None:
        raise ValueError(
            f"A path can be drawn for one or two variables, and this run has {len(result.x)}. Use "
            "fg.plot.convergence."
        )
    size = path.shape[1]
    lower, upper = _around(path) if bounds is None else finite_box(bounds, size, "descent")
    ax = axes_or_new(ax)
    if size == 1:
        xs = np.linspace(lower, upper, 400)
        ax.plot(xs[:, 0], _values(f, xs), color="0.6")
        path = np.column_stack([path[:, 0], result.history.value])
        ax.set(xlabel="x", ylabel="f(x)", xlim=(lower[0], upper[0]))
    else:
        _contours(ax, f, lower, upper)
    (line,) = ax.plot(*path.T, marker=".", linewidth=1, label=result.solver)
    ax.plot(*path[0], "o", color=line.get_color(), markerfacecolor="white")
    ax.plot(*path[-1], "*", color="C3", markersize=11)
    return ax


def _around(path: Matrix) -> tuple[Vector, Vector]:
    """The path, and room on every side of its end."""
    low, high = path.min(axis=0), path.max(axis=0)
    span = np.where(high > low, high - low, (high - low).max() or 1.0)
    lower = np.minimum(low - span / 8, path[-1] - span / 2)
    return lower, np.maximum(high + span / 8, path[-1] + span / 2)


def _values(f: Function, points: Matrix) -> Any:
    with np.errstate(all="ignore"):
        return np.ma.masked_invalid([f.value(x) for x in points])


def _contours(ax: Any, f: Function, lower: Vector, upper: Vector) -> None:
    xs, ys = np.meshgrid(*np.linspace(lower, upper, 80).T)
    values = _values(f, np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
    if values.count() and values.min() < values.max():
        # Around a minimum, equal steps in the root of the area give evenly spaced rings.
        levels = np.unique(np.quantile(values.compressed(), np.linspace(0.06, 0.98, 14) ** 2))
        ax.contour(xs, ys, values, levels, colors="0.7", linewidths=0.7, linestyles="solid")
    ax.set(xlabel="x[0]", ylabel="x[1]", xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))

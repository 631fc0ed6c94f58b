"""A function of one or two variables, as the background of a picture."""

from typing import Any

import numpy as np

from .._toolbox.functions.function import Function
from .._types import Matrix, Vector

MOST_STRETCH = 10  # a region whose sides differ by more cannot be drawn to one scale


def values_at(f: Function, points: Matrix) -> Any:
    with np.errstate(all="ignore"):
        return np.ma.masked_invalid([f.value(x) for x in points])


def mesh(lower: Vector, upper: Vector, count: int) -> tuple[Matrix, Matrix, Matrix]:
    """Both coordinates of a square grid, and its points as rows."""
    xs, ys = np.meshgrid(*np.linspace(lower, upper, count).T)
    return xs, ys, np.column_stack([xs.ravel(), ys.ravel()])


def checked_names(names: Any) -> tuple[str, str]:
    if isinstance(names, str) or np.shape(names) != (2,):
        raise ValueError(f"names must be a pair, such as ('x', 'f'); got {names!r}.")
    return str(names[0]), str(names[1])


def draw_function(ax: Any, f: Function, lower: Vector, upper: Vector, names: Any) -> None:
    x, name = checked_names(names)
    if len(lower) > 2:
        raise ValueError(f"A function of one or two variables can be drawn, but not {len(lower)}.")
    if len(lower) == 1:
        xs = np.linspace(lower, upper, 400)
        ax.plot(xs[:, 0], values_at(f, xs), color="0.6", label=name)
        ax.set(xlabel=x, ylabel=f"{name}({x})", xlim=(lower[0], upper[0]))
        return
    xs, ys, points = mesh(lower, upper, 80)
    values = values_at(f, points).reshape(xs.shape)
    if values.count() and values.min() < values.max():
        lines = ax.contour(
            xs, ys, values, _levels(values.compressed()), colors="0.7", linewidths=0.7,
            linestyles="solid",
        )  # fmt: skip
        ax.clabel(lines, fmt="%.10g", fontsize="x-small", colors="0.45")
        ax.plot([], [], color="0.7", linewidth=0.7, label=f"contours of {name}")
    ax.set(xlabel=f"{x}[0]", ylabel=f"{x}[1]", xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
    if max(upper - lower) <= MOST_STRETCH * min(upper - lower):
        ax.set_aspect("equal")  # so that the gradient meets the contours at right angles


def _levels(values: Vector) -> Vector:
    """Around a minimum, equal steps in the root of the area give evenly spaced rings."""
    is_hill = np.mean(values) < np.median(values)
    shares = np.linspace(0.1, 0.97, 9) ** 2
    levels = np.unique(np.quantile(values, 1 - shares if is_hill else shares))
    if len(levels) < 2:
        return levels
    units = 10 ** np.floor(np.log10(np.gradient(levels) / 2))  # short labels
    return np.unique(np.round(levels / units) * units)

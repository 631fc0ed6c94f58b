"""The paths of runs over a function."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._axes import axes_or_new, legend_below
from .._data.bounds import finite_box
from .._solvers.results import Result
from .._toolbox.functions.constraints import Constraint, as_list, checked_constraint
from .._toolbox.functions.function import Function, as_function
from .._toolbox.functions.problem import FunctionProblem
from .._types import Matrix, Vector
from ._convergence import labels_of
from ._surface import MOST_STRETCH, draw_function, mesh, values_at

MOST_GRID_POINTS = 101  # along a side; more would be a smear


def descent(
    f: Function,
    result: Result,
    *others: Result,
    bounds: Any = None,
    constraints: Any = (),
    labels: Sequence[str] | None = None,
    names: tuple[str, str] = ("x", "f"),
    ax: Any = None,
) -> Any:
    """Draw the paths of runs: on the curve of one variable, or on the contours of two.

    Parameters
    ----------
    f : Function, Objective or callable
    result, *others : Result
    bounds : (lower, upper), optional
        The region to show. By default, the paths' surroundings. Give a grid search's own bounds,
        and its points are drawn too.
    constraints : LinearConstraint, NonlinearConstraint, dict or a list of them
        What they rule out is shaded.
    labels : list of str, optional
        For the legend. By default, the solvers' names.
    names : (str, str)
        What to call the argument and the function.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[1, 0], [0, 9]], [1, 1])
    >>> fg.plot.descent(f, fg.minimize(f, solver="gd"), fg.minimize(f)).get_ylabel()
    'x[1]'
    """
    f, results = as_function(f), [result, *others]
    paths = [*map(_path, results)]
    labels, size = labels_of(results, labels), paths[0].shape[1]
    lower, upper = _around(paths) if bounds is None else finite_box(bounds, size, "descent")
    ax = axes_or_new(ax)
    draw_function(ax, f, lower, upper, names)
    for k, given in enumerate(as_list(constraints)):
        constraint = checked_constraint(
            given, f"constraints[{k}]", FunctionProblem(f, size), result.x
        )
        _shade(ax, constraint, size)
    if as_list(constraints):
        ax.plot([], [], color="C3", linestyle="dashed", label="edge of a constraint")
    for each, path, label in zip(results, paths, labels, strict=True):
        if bounds is not None and (
            grid := re.fullmatch(r"GridSearch\(points=(\d+)\)", each.solver)
        ):
            _grid(ax, f, lower, upper, int(grid[1]))
        path = path if size == 2 else np.column_stack([path[:, 0], each.history.value])
        (line,) = ax.plot(*path.T, marker=".", linewidth=1, label=label)
        marks = {"color": line.get_color(), "linestyle": "none", "zorder": 3}
        ax.plot(*path[0], "o", markerfacecolor="white", **marks)
        ax.plot(*path[-1], "*", markersize=11, **marks)
    ax.plot([], [], "o", color="0.3", markerfacecolor="white", label="start")
    ax.plot([], [], "*", color="0.3", markersize=9, label="end")
    legend_below(ax)
    return ax


def _path(result: Any) -> Matrix:
    if not isinstance(result, Result):
        raise ValueError(f"descent takes results of minimize; got {result!r}. Name bounds=.")
    if result.history.x is None:
        raise ValueError(
            f"A path can be drawn for one or two variables, and this run has {len(result.x)}. Use "
            "fg.plot.convergence."
        )
    return result.history.x


def _around(paths: list[Matrix]) -> tuple[Vector, Vector]:
    """The paths, and room on every side of their ends."""
    points, ends = np.concatenate(paths), np.array([path[-1] for path in paths])
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.full(len(low), (high - low).max() or 1.0)
    if (high > low).all() and span[0] > MOST_STRETCH**2 * (high - low).min():
        span = high - low
    lower = np.minimum(low - span / 8, ends.min(axis=0) - span / 2)
    return lower, np.maximum(high + span / 8, ends.max(axis=0) + span / 2)


def _grid(ax: Any, f: Function, lower: Vector, upper: Vector, count: int) -> None:
    if count <= MOST_GRID_POINTS:
        line = np.linspace(lower, upper, count)
        points = mesh(lower, upper, count)[2].T if len(lower) == 2 else (line, values_at(f, line))
        ax.plot(
            *points, ".", color="0.35", markersize=1.5 if count > 30 else 3, label="grid points"
        )


@np.errstate(all="ignore")
def _shade(ax: Any, constraint: Constraint, size: int) -> None:
    """An inequality's forbidden side, and the edge of any constraint."""
    lower, upper = np.transpose([ax.get_xlim(), ax.get_ylim()])
    xs, ys, points = mesh(lower, upper, 120)
    values = np.array([constraint.values(x[:size]) for x in points])
    is_equality = constraint.lower == constraint.upper  # whose edge is where the sign changes
    excesses = np.where(is_equality, values - constraint.lower, constraint.misses(values))
    for excess, has_side in zip(excesses.T.reshape(-1, *xs.shape), ~is_equality, strict=True):
        if np.nanmin(excess) < 0 < np.nanmax(excess):
            ax.contour(xs, ys, excess, [0], colors="C3", linestyles="dashed", linewidths=1.2)
        if has_side and np.nanmax(excess) > 0:
            ax.contourf(xs, ys, excess, [0, np.inf], colors="C3", alpha=0.08)

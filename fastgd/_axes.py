"""What all pictures share. matplotlib is imported here alone."""

from typing import Any

import numpy as np

try:
    from matplotlib import pyplot, transforms
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Pictures need matplotlib: install it, or fastgd with its 'plot' extra."
    ) from error


def axes_or_new(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def axes_or_grid(ax: Any, count: int, columns: int) -> Any:
    """A flat array of so many."""
    if ax is not None:
        if len(axes := np.ravel(ax)) < count:
            raise ValueError(f"ax needs an Axes for each of {count} pictures, but has {len(axes)}.")
        return axes[:count]
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(3.2 * columns, 2.6 * rows), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])


def legend_below(ax: Any) -> None:
    """Where it hides no contour, if the figure's layout makes room for it."""
    if ax.figure.figure.get_layout_engine() is None:
        ax.legend(fontsize="small")
        return
    below = transforms.offset_copy(ax.transAxes, ax.figure, y=-32, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    ax.legend(fontsize="small", ncols=3, frameon=False, columnspacing=1, **place)


def legend_of_names(ax: Any, *entries: Any) -> None:
    """A legend of the user's own names, in which a dollar sign starts no formula."""
    for text in ax.legend(*entries, fontsize="small").get_texts():
        text.set_parse_math(False)

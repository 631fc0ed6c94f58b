"""What all pictures share. matplotlib is imported here alone."""

from typing import Any

import numpy as np

try:
    from matplotlib import pyplot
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


def legend_of_names(ax: Any, *entries: Any) -> None:
    """A legend of the user's own names, in which a dollar sign starts no formula."""
    for text in ax.legend(*entries, fontsize="small").get_texts():
        text.set_parse_math(False)

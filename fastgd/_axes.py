"""Where a picture is drawn."""

from typing import Any

try:
    from matplotlib import pyplot
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Pictures need matplotlib: install it, or fastgd with its 'plot' extra."
    ) from error


def axes_or_new(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax

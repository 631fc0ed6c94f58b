"""What all pictures share. matplotlib is imported here alone."""

from typing import Any

try:
    from matplotlib import pyplot
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Pictures need matplotlib: install it, or fastgd with its 'plot' extra."
    ) from error


def axes_or_new(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def legend_of_names(ax: Any, *entries: Any) -> None:
    """A legend of the user's own names, in which a dollar sign starts no formula."""
    for text in ax.legend(*entries, fontsize="small").get_texts():
        text.set_parse_math(False)

"""The objective against the work done."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._axes import axes_or_new
from .._solvers.results import Result

AXES = {"iteration": "iteration", "passes": "passes over the data", "seconds": "seconds"}


def convergence(
    *results: Result,
    x: str = "iteration",
    labels: Sequence[str] | None = None,
    optimum: float | None = None,
    ax: Any = None,
) -> Any:
    """Draw the objective as each run went on.

    Parameters
    ----------
    *results : Result
    x : {"iteration", "passes", "seconds"}
        What the horizontal axis counts.
    labels : sequence of str, optional
        One for each run. By default, its solver.
    optimum : float, optional
        If given, the distance from this value is drawn, on a logarithmic axis.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fastgd as fg
    >>> run = fg.minimize(fg.quadratic([[1, 0], [0, 9]], [1, 1]), solver="gd")
    >>> fg.plot.convergence(run).get_xlabel()
    'iteration'
    """
    _checks.choice("x", x, AXES)
    if not results or not all(isinstance(result, Result) for result in results):
        raise ValueError(
            "convergence takes one or more results of minimize, such as model.result_. Unpack a "
            "list of them with *."
        )
    labels = labels_of(results, labels)
    ax = axes_or_new(ax)
    for result, label in zip(results, labels, strict=True):
        values = result.history.value
        work = np.arange(len(values)) if x == "iteration" else getattr(result.history, x)
        if optimum is not None:
            values = np.where(values == optimum, np.nan, np.abs(values - optimum))
        ax.plot(work, values, marker="." if len(values) <= 30 else None, label=label)
    ax.set(xlabel=AXES[x], ylabel="objective" if optimum is None else "distance from the optimum")
    if optimum is not None or _one_dwarfs_the_rest(results):
        ax.set_yscale("log")
    if x == "iteration":
        ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def labels_of(results: Sequence[Result], labels: Sequence[str] | None) -> Sequence[str]:
    labels = [result.solver for result in results] if labels is None else labels
    if isinstance(labels, str) or len(labels) != len(results):
        raise ValueError(f"labels must be a list with one for each of the {len(results)} results.")
    return labels


def _one_dwarfs_the_rest(results: Sequence[Result]) -> bool:
    """Whether a run rose so far that a linear axis would flatten the others."""
    values = np.concatenate([result.history.value for result in results])
    return bool(values.min() > 0 and values.max() > 10 * max(r.history.value[0] for r in results))

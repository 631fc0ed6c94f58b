"""The picture of a regularisation path."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._axes import axes_or_new, legend_of_names

if TYPE_CHECKING:
    from .._estimators.path import Path

NAMED = 10  # as many as matplotlib has colours


def path(path: Path, ax: Any = None) -> Any:
    """Draw each weight against alpha, with the penalty weakening to the right.

    The ten columns whose weights grow largest are coloured and named. With many classes, a
    column has one line for each.

    Parameters
    ----------
    path : Path
        From `fastgd.path`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = axes_or_new(ax)
    order = np.argsort(path.alphas)
    alphas = path.alphas[order]
    coefs = path.coefs.reshape(len(alphas), -1, len(path.names))[order]
    sizes = np.abs(coefs).max(axis=(0, 1))
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    marker = "o" if len(alphas) == 1 else None
    if len(ranked) > NAMED:  # one line with breaks in it draws faster than thousands
        rest = coefs[:, :, ranked[NAMED:]].reshape(len(alphas), -1).T
        rest = np.column_stack([rest, np.full(len(rest), np.nan)])
        along = np.tile([*alphas, np.nan], len(rest))
        ax.plot(along, rest.ravel(), color="0.75", lw=0.7, marker=marker)
    named = [
        ax.plot(alphas, coefs[:, :, j], color=f"C{k}", marker=marker, label=path.names[j])[0]
        for k, j in enumerate(ranked[:NAMED])
    ]
    if named:
        labels = [path.names[j] for j in ranked[:NAMED]]
        legend_of_names(ax, named, labels)
    alpha_axis(ax, alphas)
    ax.set_ylabel("weight")
    return ax


def alpha_axis(ax: Any, alphas: np.ndarray) -> None:
    """On a log scale, with the penalty weakening to the right."""
    if alphas.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(alphas[alphas > 0], default=1.0))
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha")

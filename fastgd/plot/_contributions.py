"""The picture of why one row got its score."""

from typing import Any

import numpy as np

from .. import _checks
from .._axes import axes_or_new
from .._data.frames import first_row
from .._losses import Poisson
from .._model.links import Mean, Softmax


def contributions(model: Any, row: Any = None, most: int = 12, ax: Any = None) -> Any:
    """Draw the steps from the baseline to one row's score, the largest first.

    Parameters
    ----------
    model : fitted estimator, FormulaFit or Series
        Or, with no `row`, one row of `contributions` itself. Of several scores, pick one there.
    row : dict, or a table or an array of one row, optional
    most : int
        The steps to draw. Beyond so many, the smallest are joined.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    shares = model if row is None else model.contributions(row)
    if not hasattr(shares, "iloc") or (shares.ndim == 2 and len(shares) != 1):
        raise ValueError("Pass a model and one row, or one row of the model's contributions.")
    shares = shares.iloc[0] if shares.ndim == 2 else shares
    if shares.index.nlevels > 1:
        raise ValueError(
            f"The model has several scores. Pass one, as in model.contributions(row)"
            f"[{shares.index[0][0]!r}]."
        )
    if shares.isna().any():
        raise ValueError(
            "The row has no score: it lacks a value, or the fit does not determine it."
        )
    baseline, steps = shares["baseline"], shares.drop("baseline")
    steps = steps.iloc[np.argsort(-steps.abs().to_numpy(), kind="stable")]
    values = row if isinstance(row, dict) else first_row(row) or {}
    names = [f"{name} = {_shown(values[name])}" if name in values else name for name in steps.index]
    sizes = steps.to_numpy()
    if len(sizes) > _checks.integer("most", most, 1):
        names = [*names[: most - 1], f"{len(sizes) - most + 1} others"]
        sizes = np.append(sizes[: most - 1], sizes[most - 1 :].sum())
    ends, ax = baseline + sizes.cumsum(), axes_or_new(ax)
    colours = ["C3" if size > 0 else "C0" for size in sizes]
    ax.barh(range(len(sizes)), sizes, 0.7, ends - sizes, color=colours)
    ax.secondary_yaxis("right").set_yticks(range(len(sizes)), [f"{size:+.3g}" for size in sizes])
    ax.axvline(baseline, color="0.6", lw=0.8, label=f"baseline {baseline:.3g}")
    ax.axvline(shares.sum(), color="0.2", lw=0.8, ls="--", label=f"this row {shares.sum():.3g}")
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.use_sticky_edges = False
    ax.margins(x=0.05)
    ax.set(ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.set_xlabel("score" if row is None else _meaning(model), parse_math=False)
    ax.legend(fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _meaning(model: Any) -> str:
    """Of its one score."""
    estimator = model.model if hasattr(model, "formula") else model
    link = estimator._current().link
    if isinstance(link, Softmax):
        what = "log odds of" if hasattr(estimator, "predict_proba") else "score in favour of"
        return f"{what} {getattr(model, 'classes', link.classes)[1]}"
    if type(link) is Mean and isinstance(link.loss, Poisson):
        return "logarithm of the prediction"
    return "prediction" if type(link) is Mean and link.loss.depends_on_residual else "score"


def _shown(value: Any) -> str:
    import pandas as pd

    if pd.isna(value):
        return "missing"
    return f"{value:g}" if isinstance(value, float) else str(value)

"""The picture of a cross-validation."""

from typing import Any

import numpy as np

from .._axes import axes_or_new
from ._path import alpha_axis


def cv(model: Any, ax: Any = None) -> Any:
    """Draw the held-out metric against alpha, with a band of one standard error over the folds.

    Parameters
    ----------
    model : LogisticRegressionCV, LinearRegressionCV or GLMCV
        Fitted.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if np.ndim(getattr(model, "scores_", 0)) != 3:
        raise ValueError("cv takes a fitted LogisticRegressionCV, LinearRegressionCV or GLMCV.")
    ax, order = axes_or_new(ax), np.argsort(model.alphas_)
    alphas, scores = model.alphas_[order], model.scores_[:, :, order]
    errors = scores.std(axis=0) / np.sqrt(max(len(scores) - 1, 1))
    ratios = getattr(model, "l1_ratios_", np.ravel(model.l1_ratios))
    for k, (ratio, mean) in enumerate(zip(ratios, scores.mean(axis=0), strict=True)):
        ax.plot(alphas, mean, color=f"C{k}", marker=".", label=f"l1_ratio {ratio:g}")
        ax.fill_between(alphas, mean - errors[k], mean + errors[k], color=f"C{k}", alpha=0.2, lw=0)
    chosen = f"chosen: alpha {model.alpha_:.3g}, l1_ratio {model.l1_ratio_:g}"
    ax.axvline(model.alpha_, color="0.3", ls="--", lw=1, label=chosen)
    alpha_axis(ax, alphas)
    name = model.scoring if isinstance(model.scoring, str) else "metric"
    ax.set_ylabel(f"held-out {name}, ± one standard error")
    ax.legend(fontsize="small")
    return ax

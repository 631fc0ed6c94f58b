"""The pictures of an `Evaluation`, and of any calibration."""

from typing import Any, TypeAlias

import numpy as np

from .._axes import axes_or_new, legend_of_names, pyplot

Evaluation: TypeAlias = Any  # whose module imports this one
MOST_WRITTEN = 12  # classes; with more, the cells are too small for their numbers
Z = 1.959964  # standard errors on each side of a 95% band


def evaluation(report: Evaluation, ax: Any) -> Any:
    binary = len(report.classes) == 2
    if ax is None and binary:
        ax = pyplot.subplots(1, 3, figsize=(11, 3.6), layout="constrained")[1]
    if np.ndim(ax) == 0:
        return _confusion(report, axes_or_new(ax))
    if not binary or np.shape(ax) != (3,):
        raise ValueError("ax must be one Axes or, for two classes, a sequence of three.")
    _confusion(report, ax[0])
    _precision_recall(report, ax[1])
    if not report._curves[1].size:  # the model gives no probabilities
        ax[2].set_axis_off()
        return ax
    draw_calibration(ax[2], [report._curves[1]], ["observed"], True)
    ax[2].set_title("Calibration")
    return ax


def _confusion(report: Evaluation, ax: Any) -> Any:
    count = len(report.classes)
    ax.imshow(report.confusion, cmap="Blues", vmin=0, vmax=1)
    ticks = range(0, count, count // 25 + 1)
    labels = [str(report.classes[k]) for k in ticks]
    crowded = sum(map(len, labels)) > 30
    ax.set_xticks(ticks, labels, rotation=90 if crowded else 0, parse_math=False)
    ax.set_yticks(ticks, labels, parse_math=False)
    if count <= MOST_WRITTEN:
        for i, j in np.argwhere(report.confusion > 0):
            share = report.confusion[i, j]
            ax.text(
                j, i, f"{share:.0%}" if share >= 0.005 else "<1%", ha="center", va="center",
                color="white" if share > 0.5 else "black", size=10 if count <= 5 else 8,
            )  # fmt: skip
    ax.set(xlabel="predicted", ylabel="true", title=f"Accuracy {report.accuracy:.1%}")
    return ax


def _precision_recall(report: Evaluation, ax: Any) -> None:
    ax.plot(*report._curves[0], drawstyle="steps-post")
    ax.plot(report.recall[1], report.precision[1], "o", color="C1", label="predict()")
    ax.axhline(report.support[1] / report.support.sum(), color="grey", ls=":", label="guessing")
    ax.set(xlabel="recall", ylabel="precision", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.set_title(f"Finding class {report.classes[1]}", parse_math=False)
    ax.legend(loc="lower left")


def draw_calibration(ax: Any, curves: list[Any], names: list[str], are_shares: bool) -> None:
    """Each curve is what `binned` returns."""
    lines = []
    for k, (centre, mean, error, total) in enumerate(curves):
        middle, half = mean, Z * error
        if are_shares:  # Wilson's interval, which a share of 0 or 1 does not collapse
            middle = (total * mean + Z**2 / 2) / (total + Z**2)
            half = Z * np.sqrt(total * mean * (1 - mean) + Z**2 / 4) / (total + Z**2)
        lines += ax.plot(centre, mean, marker="o", markersize=4, color=f"C{k}")
        ax.fill_between(centre, middle - half, middle + half, color=f"C{k}", alpha=0.2, lw=0)
    lines.append(ax.axline((centre[0], centre[0]), slope=1, color="0.4", ls=":"))
    legend_of_names(ax, lines, [*names, "perfect"])
    predicted, seen = ("probability", "share") if are_shares else ("mean", "mean")
    ax.set(xlabel=f"predicted {predicted}", ylabel=f"observed {seen}, with 95% band")

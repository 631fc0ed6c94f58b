"""The pictures of an `Evaluation`."""

from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import precision_recall_curve

from .._axes import axes_or_new, pyplot

Evaluation: TypeAlias = Any  # whose module imports this one
MOST_WRITTEN = 12  # classes; with more, the cells are too small for their numbers
BINS = 10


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
    _calibration(report, ax[2])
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
                color="white" if share > 0.5 else "black", size=10 if count <= 5 else 6,
            )  # fmt: skip
    ax.set(xlabel="predicted", ylabel="true", title=f"Accuracy {report.accuracy:.1%}")
    return ax


def _precision_recall(report: Evaluation, ax: Any) -> None:
    truth, _, probabilities, weights = report._outcomes
    if report.support[1] > 0:
        precision, recall, _ = precision_recall_curve(
            truth, probabilities[:, 1], sample_weight=weights
        )
        ax.plot(recall, precision, drawstyle="steps-post")
    ax.plot(report.recall[1], report.precision[1], "o", color="C1", label="predict()")
    ax.axhline(report.support[1] / report.support.sum(), color="grey", ls=":", label="guessing")
    ax.set(xlabel="recall", ylabel="precision", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.set_title(f"Finding class {report.classes[1]}", parse_math=False)
    ax.legend(loc="lower left")


def _calibration(report: Evaluation, ax: Any) -> None:
    """By hand, as scikit-learn's `calibration_curve` takes no weights."""
    truth, _, probabilities, weights = report._outcomes
    chance = probabilities[:, 1]
    bins = np.minimum(chance * BINS, BINS - 1).astype(np.intp)
    total, expected, seen = (np.bincount(bins, weights * v) for v in (1, chance, truth))
    used = total > 0
    points = expected[used] / total[used], seen[used] / total[used]
    ax.plot(*points, lw=1)
    ax.scatter(*points, s=10 + 300 * total[used] / total.sum())
    ax.axline((0, 0), (1, 1), color="grey", ls=":")
    ax.set(xlabel="predicted probability", ylabel="observed share", title="Calibration")
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))

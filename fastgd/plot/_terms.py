"""The picture of an additive model."""

import math
from typing import Any

import numpy as np

from .._axes import axes_or_grid, legend_of_names

Z, MOST_LABELS, LONGEST_LABEL, LONGEST_TITLE = 1.96, 20, 16, 28


def terms(model: Any, names: Any = None, ax: Any = None) -> Any:
    """Draw what each term adds to the score, with its 95% band.

    An effect is shown from its mean over the fit's rows. A pair is a map, without a band; with
    several classes it is that of the class which it moves most.

    Parameters
    ----------
    model : AdditiveClassifier or AdditiveRegressor
    names : str or list of str, optional
        Some of its `term_names_`. By default, all.
    ax : Axes or array of Axes, optional
        One for each term.

    Returns
    -------
    ndarray of Axes
    """
    from .._estimators.additive import Additive
    from .._fitting.additive.effects import effects

    if not isinstance(model, Additive):
        raise ValueError(
            f"This picture takes an additive estimator; got {type(model).__name__}. For a fit of "
            "fastgd.fit, use plot.effect."
        )
    fitted, known = model._current(), model.term_names_
    names = [names] if isinstance(names, str) else names
    places = range(len(known)) if names is None else list(map(model._place, names))
    axes = axes_or_grid(ax, len(places), math.ceil(math.sqrt(len(places))))
    for j, own in zip(places, axes, strict=True):
        term, values = fitted.design.terms[j], effects(fitted, j)
        title = ":\n".join(term.inputs) if len(term.name) > LONGEST_TITLE else term.name
        own.set_title(
            title if j >= fitted.design.n_inputs else term.name, size=10, parse_math=False
        )
        if j >= fitted.design.n_inputs:
            _pair(own, term, values)
            continue
        if own is axes[0] or own.get_subplotspec() is None or own.get_subplotspec().is_first_col():
            own.set_ylabel(_quantity(model), size=8, parse_math=False)
        own.axhline(0, color="0.6", lw=0.8, zorder=0)
        draw = _levels if term.takes_levels else _curve  # type: ignore[attr-defined]
        lines = draw(own, term, values, Z * model._errors[j])
        if len(values) > 1 and own is axes[0]:
            legend_of_names(own, lines, list(map(str, model.classes_)))
    return axes


def _quantity(model: Any) -> str:
    if hasattr(model, "classes_"):
        return "log odds" + f" of {model.classes_[-1]}" * (len(model.classes_) == 2)
    return "effect" if model.family == "gaussian" else "effect on the link's scale"


def _aside(k: int, count: int) -> float:
    """How far the points of class k are moved, as a share of the gap, so that all can be seen."""
    return 0.5 * (k - (count - 1) / 2) / count


def _points(ax: Any, places: Any, values: Any, margins: Any, k: int) -> Any:
    ax.vlines(places, values - margins, values + margins, color=f"C{k}")
    return ax.plot(places, values, "o", color=f"C{k}", markersize=4)


def _label(axis: Any, places: Any, labels: list[Any], may_turn: bool = True) -> None:
    step = max(math.ceil(len(labels) / MOST_LABELS), 1)
    texts = [str(label)[:LONGEST_LABEL] for label in labels[::step]]
    turn = 90 * (may_turn and sum(map(len, texts)) > 25)
    axis.set_ticks(places[::step], texts, rotation=turn, size=8, parse_math=False)


def _levels(ax: Any, term: Any, values: Any, margins: Any) -> list[Any]:
    labels, lines = getattr(term, "listed", term).suffixes, []
    places = order = np.arange(len(labels))
    if len(labels) > MOST_LABELS and not hasattr(term, "listed"):  # not all can be named
        order = np.argsort(values[-1, places], kind="stable")
    for k, (own, margin) in enumerate(zip(values[:, order], margins[:, order], strict=True)):
        lines += _points(ax, places + _aside(k, len(values)), own, margin, k)
    _label(ax.xaxis, places, [labels[k] for k in order])
    ax.set_xlim(-0.5, max(len(labels), 1) - 0.5)
    return lines


def _curve(ax: Any, term: Any, values: Any, margins: Any) -> list[Any]:
    """A missing value's effect is at the right-hand end."""
    if not term.width:
        return []
    if term.form == "linear":
        x, has_missing = np.insert(term.ends, 1, term.means), term.has_indicator
    else:
        x, has_missing = term.centres, term.shares[-1] > 0
    shown, lines = np.arange(len(x)), []
    if term.form == "bins":
        x, shown = _borders(term).repeat(2)[1:-1], shown.repeat(2)
    for k, (own, margin) in enumerate(zip(values[:, shown], margins[:, shown], strict=True)):
        if term.form == "levels":
            gap = np.diff(x).min() if len(x) > 1 else 1
            lines += _points(ax, x + gap * _aside(k, len(values)), own, margin, k)
            ax.set_xticks(x, [f"{value:.6g}" for value in x])
        else:
            ax.fill_between(x, own - margin, own + margin, color=f"C{k}", alpha=0.2, lw=0)
            lines += ax.plot(x, own, color=f"C{k}")
        if has_missing:
            place = x[-1] + 0.1 * (np.ptp(x) or 1)
            aside = 0.1 * np.ptp(x) * _aside(k, len(values))
            _points(ax, [place + aside], values[k, -1:], margins[k, -1:], k)
    if has_missing:
        where: dict[str, Any] = {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
        }
        where["annotation_clip"] = False
        ax.annotate("missing", (place, 0.03), (6, 0), size=8, color="0.4", rotation=90, **where)
        ax.update_datalim([(place + 0.06 * (np.ptp(x) or 1), 0)])
    return lines


def _borders(term: Any) -> np.ndarray:
    """Of the bins. The outer ones end as far beyond their centres as they begin before them."""
    inner = term.edges if len(term.edges) else term.centres + 0.5
    return np.concatenate(
        [2 * term.centres[:1] - inner[0], term.edges, 2 * term.centres[-1:] - inner[-1]]
    )


def _pair(ax: Any, term: Any, values: Any) -> None:
    """Numbers are spaced by their bins, so that the rows fill the map about evenly."""
    grid = values[(values**2 @ term.shares).argmax()][term.cells]
    for along, side, axis in zip((0, 1), term.sides, (ax.xaxis, ax.yaxis), strict=True):
        if side.takes_levels:
            labels = [*side.listed.suffixes, "other"]
        else:
            labels = [*(f"{centre:.3g}" for centre in side.centres), "missing"]
        used = np.flatnonzero(side.shares)
        step = 1 if side.takes_levels else len(used) // 6 + 1
        ticks, grid = np.arange(len(used))[::-step][::-1], grid.take(used, along)
        _label(axis, ticks, [labels[k] for k in used[ticks]], may_turn=not along)
        axis.set_label_text(side.name, size=8, parse_math=False)
    size = np.abs(grid).max() or 1
    image = ax.imshow(grid.T, "RdBu_r", vmin=-size, vmax=size, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax)

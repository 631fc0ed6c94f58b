"""Average marginal effects: how the mean prediction changes with each of the table's variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._backends.cpu import CpuBackend
from .._data.frames import Columns, Table
from .._data.series import Factor, as_factor, read_pandas
from .._inference.hypotheses import critical_value, two_sided
from .._inference.tables import as_html, as_text
from .._losses import Squared
from .._storage import stored
from .._types import Vector
from .._warnings import warn
from . import prediction
from .prediction import FormulaFit
from .rows import some_of

STEP, NEAR_ZERO = 1e-5, 1e-4  # of a value's size, for a difference; of the spread, the least size
JUMP = 0.01  # of a variable's range: a change over that step that no slope explains
UNFELT = 1e-9  # of a coefficient: its share in an effect that rounding explains
MOST_GROUPS = 1000
ROUNDING = 1e-4  # of an effect's error
# Of two totals, a difference that rounding explains: between levels, and over a short step.
CANCELLED, CANCELLED_IN_STEP = 1e-10, 1e-13


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Margins:
    """What `FormulaFit.margins` returns. It prints as a table.

    Attributes
    ----------
    names : list of str
        Each numeric variable, and each level but the first of a categorical one.
    effect, std_err, p_value : ndarray
        They follow `names`. With more than two classes, they have a row for each class.
    conf_int : ndarray
        A lower and an upper limit in the last axis.
    classes : list or None
        Of those rows.
    groups : list or None
        With `by`, the labels of its groups. The arrays then have a first axis for them.
    """

    names: list[str]
    effect: np.ndarray
    std_err: np.ndarray
    p_value: np.ndarray
    conf_int: np.ndarray
    classes: list[Any] | None
    groups: list[Any] | None = None

    def to_pandas(self) -> pd.DataFrame:
        """A DataFrame with a row for each effect, indexed by any group, any class and the name.

        Returns
        -------
        pandas.DataFrame
        """
        axes = {"group": self.groups, "class": self.classes, "name": self.names}
        axes = {name: labels for name, labels in axes.items() if labels is not None}
        index = pd.MultiIndex.from_product([*axes.values()], names=[*axes])
        index = index if len(axes) > 1 else pd.Index(self.names, name="name")
        columns = {name: getattr(self, name) for name in ("effect", "std_err", "p_value")}
        columns |= {"lower": self.conf_int[..., 0], "upper": self.conf_int[..., 1]}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def _rows(self) -> list[list[str]]:
        table = self.to_pandas()
        labels = [": ".join(map(str, at)) if type(at) is tuple else at for at in table.index]
        cells = zip(labels, table.to_numpy(), strict=True)
        return [["", *table]] + [[label, *(f"{v:.4g}" for v in row)] for label, row in cells]

    def __repr__(self) -> str:
        return as_text(self._rows())

    def _repr_html_(self) -> str:
        return as_html(self._rows())


def margins(fit: FormulaFit, by: Any) -> Margins:
    if not prediction.loss_of(fit).is_quadratic:
        prediction.require_no_absorbed(fit, "Marginal effects")
    design, (groups, codes) = fit._model.design, _groups(fit._training, by)
    smooths = [term for term in design.terms if term.penalties and not term.takes_levels]
    shown = {name for term in design.terms[: len(fit._terms)] + smooths for name in term.inputs}
    shown -= {name for j in design.absorbed for name in design.terms[j].inputs}
    effects, is_many = _Effects(fit, codes), prediction.has_many_means(fit)
    found = [each for name in design.names if name in shown for each in effects.of(name)]
    names, changes = [name for name, _ in found], [change for _, change in found]
    # The groups, then the means, then the estimate and its errors' root, then the names.
    stack = np.reshape(changes, (-1, *effects.unknown.shape)).transpose(1, 3, 2, 0)
    stack = stack if is_many else stack[:, 0]
    stack = stack[0] if groups is None else stack
    effect, moves, unknown = np.split(stack, [1, effects.n_known], axis=-2)
    effect, std_err = effect[..., 0, :], np.linalg.norm(moves, axis=-2)
    std_err[(np.abs(unknown) > UNFELT).any(axis=-2) | np.isnan(effect)] = np.nan
    distance = critical_value(fit.level, fit._df) * std_err
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = two_sided(effect / std_err, fit._df)
    limits = np.stack([effect - distance, effect + distance], axis=-1)
    return Margins(
        names, effect, std_err, p_value, limits, fit.classes if is_many else None, groups
    )


def _groups(rows: Any, by: Any) -> tuple[list[Any] | None, np.ndarray]:
    """Those that have weight, and each row's place among them, or −1."""
    if by is None:
        return None, np.zeros(len(rows.y), np.intp)
    if isinstance(by, str) and by not in rows.table.positions:
        raise ValueError(
            f"{by!r} is no variable of the formula, so pass its values: by=data[{by!r}]."
        )
    if isinstance(by, str):
        factor = rows.table.factor(by)[np.flatnonzero(rows.used)]
    else:
        if np.ndim(by) != 1 or len(by) not in (len(rows.used), len(rows.y)):
            raise ValueError(
                f"by must be one name, or a label for each of {len(rows.used):,} rows."
            )
        own = pd.Series(by)
        own = own[rows.used] if len(own) == len(rows.used) else own
        if isinstance(by, pd.Series) and not own.index.equals(rows.index):
            if not (by.index.is_unique and rows.index.isin(by.index).all()):
                raise ValueError("by has other labels than the table's rows. Pass by.to_numpy().")
            own = by.loc[rows.index]
        factor = as_factor(read_pandas(own))
    if len(groups := factor[np.flatnonzero(rows.weights)].occurring()) > MOST_GROUPS:
        raise ValueError(
            f"by has {len(groups):,} groups, which is past the limit of {MOST_GROUPS:,}."
        )
    return groups, factor.places_among({label: k for k, label in enumerate(groups)})


def _root_of(fit: FormulaFit) -> tuple[Any, int]:
    """Of the errors; and its number of rows plus 1. Further rows measure how far an effect rests
    on the coefficients that have no error.
    """
    if fit._smoothing is not None:
        return (root := fit._smoothing.whole_root()), 1 + root.shape[0]
    root = (root := prediction.root_blocks(fit)).reshape(len(root), -1)
    lacks = np.flatnonzero(np.isnan(root).any(axis=0))
    return np.vstack([np.nan_to_num(root), lacks[:, None] == np.arange(root.shape[1])]), 1 + len(
        root
    )


def _change(after: np.ndarray, before: np.ndarray, share: float = CANCELLED) -> np.ndarray:
    """An effect that is zero whatever the coefficients is exactly so, and has no error. Its
    p-value would otherwise test one rounding error against another.
    """
    change = after - before
    size, whole = (np.linalg.norm(each[:, 1:], axis=1) for each in (change, before))
    is_small = np.abs(change[:, 0]) <= share * (np.abs(before[:, 0]) + whole)
    return np.where((is_small & (size <= share * whole))[:, None], 0.0, change)


class _Effects:
    """For each group, an effect is a change of each mean, and then that along the errors' root."""

    def __init__(self, fit: FormulaFit, groups: np.ndarray) -> None:
        self.fit, self.rows, weights = fit, fit._training, fit._training.weights
        self.root, self.n_known = _root_of(fit)
        outputs = self.root.shape[1] // (1 + fit._model.design.width) + prediction.has_many_means(
            fit
        )
        self.members = [np.flatnonzero(groups == k) for k in range(groups.max() + 1)]
        totals = np.bincount(groups + 1, weights)[groups + 1]
        self.shares = weights / np.where(groups < 0, np.inf, totals)
        self.unknown = np.full((len(self.members), 1 + self.root.shape[0], outputs), np.nan)

    def of(self, name: str) -> list[tuple[str, np.ndarray]]:
        values, used = self.rows.table.read(name), self.rows.used
        if isinstance(values, np.ndarray) and (
            values.dtype == bool or not prediction.is_category(self.fit, name)
        ):
            own = values[used]
            if not np.array_equal(
                np.unique(own[own == own]) if np.nanmax(own) == 1 else [], [0, 1]
            ):
                return [(name, self._slope(name, values.astype(float)))]
            ends = [np.full(len(used), flag, values.dtype) for flag in (1, 0)]
            one, zero = (self._total(self._with(name, end), self.shares) for end in ends)
            return [(name, _change(one, zero))]
        if not prediction.is_category(self.fit, name):  # a date, say
            return [(name, self.unknown)]
        factor = as_factor(values)
        levels = factor[np.flatnonzero(used)].occurring()
        at_levels = (
            np.full(len(used), np.argmax(factor.codes == factor.levels.index(v))) for v in levels
        )
        first, *others = (
            self._total(self._with(name, values[rows]), self.shares) for rows in at_levels
        )
        return [
            (f"{name}[{v}]", _change(other, first))
            for v, other in zip(levels[1:], others, strict=True)
        ]

    def _with(self, name: str, values: Any) -> Table:
        """The fit's rows, if this column had these values."""
        old, values = (
            self.rows.table,
            getattr(values, "reset_index", lambda drop: values)(drop=True),
        )
        table = Columns(old.columns | {name: values}, old.n_rows)
        table.known |= {
            v: own for v, own in old.known.items() if name not in getattr(v, "inputs", [name])
        }
        return some_of(table, self.rows.used)

    def _total(self, table: Table, weights: Vector) -> np.ndarray:
        """The weighted sum of each mean, and its change along each row of the root."""
        fit, data = self.fit, self.fit._model.design.encode(table)
        scores = prediction.scores_of(fit, data, self.rows.offset)
        scores[weights == 0] = 0
        means = prediction.means_of(fit, scores)
        slopes, totals = prediction.slopes_of(fit, scores, means) * weights[:, None, None], []
        for own in self.members:
            rows = CpuBackend(
                data if len(own) == len(means) else data.take_rows(own), Squared(), None
            )
            gradient = [
                rows.transposed_product(each) for each in slopes[own].reshape(len(own), -1).T
            ]
            moves = self.root @ np.reshape(gradient, (means.shape[1], -1)).T
            totals.append(np.vstack([(weights[own] * means[own].T).sum(axis=1), moves]))
        return np.array(totals)

    def _slope(self, name: str, values: Vector) -> np.ndarray:
        """The steps stay within the data's range, so the slope at its ends is one-sided."""
        own = values[self.rows.used]
        low, high, spread = np.nanmin(own), np.nanmax(own), np.nanstd(own)
        if low == high:
            return self.unknown
        nearest = np.clip(np.nanmin(np.abs(own[own != 0]), initial=1), NEAR_ZERO * spread, spread)
        least = 0 if low * high > 0 else nearest if low * high == 0 else spread
        step = STEP * np.clip(np.abs(values), least, spread)
        terms = [
            v for _, v in prediction.variables_of(self.fit) if name in getattr(v, "inputs", ())
        ]
        if any(getattr(variable, "lagged", ()) for variable in terms):  # all rows must move alike
            step, low, high = np.full_like(step, step[step > 0].min()), np.inf, -np.inf
        found = self._difference(name, values, step, low, high)
        if found is not None and terms:  # a logarithm may bend sharply, and a root have no slope
            wider = self._difference(name, values, 2 * step, low, high)
            agrees = wider is not None and np.allclose(
                found[:, 0], wider[:, 0], JUMP, ROUNDING * np.nanmax(np.abs(found), initial=0), True
            )
            found = 2 * found - wider if agrees else None
        if found is None:
            warn(f"A term jumps or is too steep, so {name} has no slope, and gets NaN.")
        return self.unknown if found is None else found

    def _difference(self, name: str, values: Vector, step: Vector, low: float, high: float) -> Any:
        is_inside = (low <= values) & (values <= high)
        above = np.where(is_inside, np.minimum(values + step, high), values + step)
        below = np.where(is_inside, np.maximum(values - step, low), values - step)
        ends = self._with(name, above), self._with(name, below)
        for _, variable in prediction.variables_of(self.fit):
            if name in getattr(variable, "inputs", ()):
                first, second = (end.read(variable) for end in ends)
                if isinstance(first, Factor):
                    return None
                change, span = (
                    np.nanmax(np.abs(first * 1.0 - second)),
                    np.ptp(first[first == first] * 1.0),
                )
                if not 0 < change < JUMP * span:
                    return None
        weights = self.shares / np.nan_to_num(above - below, nan=np.inf)[self.rows.used]
        is_known = np.isfinite(values[self.rows.used])  # the other rows have no slope to average
        for own in () if is_known.all() else self.members:
            weights[own] /= self.shares[own] @ is_known[own] or np.nan
        after, before = (self._total(end, weights) for end in ends)
        return _change(after, before, CANCELLED_IN_STEP)

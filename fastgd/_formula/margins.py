"""Average marginal effects: how the mean prediction changes with each of the table's variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._inference.hypotheses import critical_value, two_sided
from .._inference.tables import as_html, as_text
from .._types import Vector
from .._warnings import warn
from .kept import Kept

STEP = 1e-5  # of a variable's spread, for a central difference
JUMP = 0.01  # of a column's range: a change over that step that no slope explains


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
    """

    names: list[str]
    effect: np.ndarray
    std_err: np.ndarray
    p_value: np.ndarray
    conf_int: np.ndarray
    classes: list[Any] | None

    def to_pandas(self) -> pd.DataFrame:
        """A DataFrame with a row for each effect, indexed by name, or by class and name.

        Returns
        -------
        pandas.DataFrame
        """
        index = pd.Index(self.names, name="name")
        if self.classes is not None:
            index = pd.MultiIndex.from_product([self.classes, index], names=["class", "name"])
        columns = {name: getattr(self, name) for name in ("effect", "std_err", "p_value")}
        columns |= {"lower": self.conf_int[..., 0], "upper": self.conf_int[..., 1]}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def _rows(self) -> list[list[str]]:
        table = self.to_pandas()
        labels = [f"{at[0]}: {at[1]}" if self.classes else at for at in table.index]
        cells = zip(labels, table.to_numpy(), strict=True)
        return [["", *table]] + [[label, *(f"{v:.4g}" for v in row)] for label, row in cells]

    def __repr__(self) -> str:
        return as_text(self._rows())

    def _repr_html_(self) -> str:
        return as_html(self._rows())


def margins(kept: Kept) -> Margins:
    if not kept.loss.is_quadratic:
        kept.require_no_absorbed("Marginal effects")
    names, changes, design = list[str](), list[np.ndarray](), kept.design
    for name in design.variables:
        if name == design.coded.get(kept.options.absorb):
            continue
        if name in design.levels or kept.frame[name].dtype == bool:
            labels, own = _of_levels(kept, name)
        else:
            labels, own = [name], [_of_number(kept, name)]
        names, changes = names + labels, changes + own
    stack = np.transpose(changes)  # means, then the estimate and its errors' root, then names
    stack, summary = stack if kept.has_many_means else stack[0], kept.summary
    effect, std_err = stack[..., 0, :], np.linalg.norm(stack[..., 1:, :], axis=-2)
    distance = critical_value(summary.level, summary._test_df) * std_err
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = two_sided(effect / std_err, summary._test_df)
    limits = np.stack([effect - distance, effect + distance], axis=-1)
    classes = summary.classes if kept.has_many_means else None
    return Margins(names, effect, std_err, p_value, limits, classes)


def _columns_at(kept: Kept, name: str, values: Any) -> pd.DataFrame:
    """The model's columns that depend on a variable, if it had these values."""
    frame = kept.frame.copy(deep=False)
    frame[name] = values
    return kept.design.columns(frame, name)


def _total(kept: Kept, changed: pd.DataFrame, weights: Vector) -> np.ndarray:
    """The weighted sum of each mean, and then its change along each row of the errors' root."""
    columns = dict(kept.inputs.X.items()) | dict(changed.items())
    rows = kept.rows(pd.DataFrame(columns, copy=False))
    means, slopes = kept.means(kept.scores(rows, kept.inputs.offset))
    by_score = (slopes * weights[:, None, None]).reshape(len(weights), -1).T
    gradient = np.reshape([rows.transposed_product(own) for own in by_score], (means.shape[1], -1))
    root = kept.blocks[1:].reshape(len(kept.blocks) - 1, -1)
    return np.vstack([(weights * means.T).sum(axis=1), root @ gradient.T])


def _of_levels(kept: Kept, name: str) -> tuple[list[str], list[np.ndarray]]:
    """The change from the first level, were every row at each other level."""
    shares, design = kept.weights / kept.weights.sum(), kept.design
    if name not in design.levels:
        ends = [_columns_at(kept, name, np.full(len(shares), flag)) for flag in (False, True)]
        return [name], [_total(kept, ends[1], shares) - _total(kept, ends[0], shares)]
    levels = design.levels[name].tolist()
    columns = (design.at_levels(name, np.full(len(shares), k)) for k in range(len(levels)))
    first, *others = (_total(kept, _columns_at(kept, name, own), shares) for own in columns)
    return [f"{name}[{level}]" for level in levels[1:]], [other - first for other in others]


def _of_number(kept: Kept, name: str) -> np.ndarray:
    """The mean slope. The steps stay within the data's range, outside which a spline is unknown."""
    values = kept.frame[name].to_numpy()
    unknown = np.full((len(kept.blocks), kept.blocks.shape[1] + kept.has_many_means), np.nan)
    if values.dtype.kind not in "if" or (low := values.min()) == (high := values.max()):
        return unknown
    spread = values.std()
    step = STEP * (np.minimum(np.abs(values), spread) if low * 1.0 * high > 0 else spread)
    above, below = np.minimum(values + step, high), np.maximum(values - step, low)
    ends = _columns_at(kept, name, above), _columns_at(kept, name, below)
    for column in ends[0]:
        change = np.abs(ends[0][column].to_numpy() - ends[1][column].to_numpy()).max()
        if not 0 < change < JUMP * np.ptp(ends[0][column].to_numpy()):
            warn(f"The model's column {column} jumps, so {name} has no slope, and gets NaN.")
            return unknown
    weights = kept.weights / kept.weights.sum() / (above - below)
    change = _total(kept, ends[0], weights) - _total(kept, ends[1], weights)
    return change if ends[0].shape[1] else unknown  # all its columns may be aliased

"""How much the rows tell, which their weights leave open."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.rows import RowsBackend
from ..._data import per_row
from ..._data.frames import Table
from ..._data.series import Factor
from ..._losses import Logistic
from ..._types import Indices, Vector
from ..reml.search import pearson

KINDS = "frequency", "precision", "sampling"
FEW_REPEATS = 5  # of the average observation's row: whole weights up to that are frequencies
FEW_SHARED = 0.1  # of the rows: so many may have another row's X by chance


class Counts(NamedTuple):
    """Frequencies are repeated rows. Other weights, and the classes', only say which matter more.

    The dispersion is estimated, since most counts and shares vary more than their family has it.
    Only that of classes is known.
    """

    repeats: Vector | None  # the observations that each row stands for; None if all are 1
    n_obs: float
    dispersion: float | None

    @classmethod
    def of(cls, rows: RowsBackend, table: Table, sample_weight: Any, kind: Any) -> "Counts":
        (y, weights), loss = rows.targets, rows.loss
        is_share = not loss.has_dispersion and not _are_whole(y)  # its weight is its denominator
        is_class = isinstance(loss, Logistic) and not is_share
        if weights is None:
            return cls(None, rows.n_rows, 1.0 if is_class else None)
        own = per_row.sample_weights(sample_weight, rows.n_rows)  # without the class weights
        own = np.where(weights > 0, 1.0 if own is None else own, 0.0)
        if kind is None and not is_share and _are_whole(own):
            is_few = (own**2).sum() <= FEW_REPEATS * own.sum()
            kind = "frequency" if is_few or _is_tally(table, y, np.flatnonzero(own)) else None
        repeats = own if kind == "frequency" and not is_share else np.sign(own)
        kish = (weights**2 / np.where(repeats > 0, repeats, 1)).sum() / weights.sum()
        return cls(repeats, repeats.sum(), kish if is_class else None)

    def dispersion_at(self, rows: RowsBackend, x: Vector) -> float:
        return self.dispersion or rows.total("pearson", partial(pearson, x)) / self.n_obs


def _is_tally(table: Table, y: Vector, rows: Indices) -> bool:
    """Of rows whose weights are large and whole, as a survey's may be too. Had each row been seen
    so often, its X would also have been seen with another y.
    """
    patterns = np.zeros(len(rows), np.intp)
    for j in range(len(table.labels)):
        values = table.read(j)
        patterns = _refined(
            patterns, (values.codes if isinstance(values, Factor) else values)[rows]
        )
    if patterns.max() + 1 > (1 - FEW_SHARED) * len(rows):
        return False
    if _refined(patterns, y[rows]).max() + 1 == len(rows) >= 2 * len(np.unique(y[rows])):
        return True
    raise ValueError(
        "The model depends on what these weights mean. Set weight_kind='frequency' if they count "
        "repeated rows, or weight_kind='sampling' if they only say which rows matter more."
    )


def _refined(groups: Indices, values: Any) -> Indices:
    """The groups, split by these values and numbered from 0."""
    codes = np.unique(np.asarray(values), return_inverse=True)[1]
    return np.unique(groups * len(groups) + codes, return_inverse=True)[1]


def _are_whole(values: Vector) -> bool:
    return bool((values == np.floor(values)).all())

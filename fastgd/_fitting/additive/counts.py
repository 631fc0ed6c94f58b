"""How much the rows tell, which their weights leave open."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.partitioned.groups import first_keys, row_keys
from ..._backends.partitioned.partitions import WithPart
from ..._backends.partitioned.source import Part
from ..._backends.rows import RowsBackend
from ..._data import per_row
from ..._data.frames import Columns, Table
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

    # The observations that each row stands for; None if all are 1. For partitions, a function of
    # one's rows and its `Part`.
    repeats: Any
    n_obs: float
    dispersion: float | None

    @classmethod
    def of(cls, rows: Any, table: Table | None, sample_weight: Any, kind: Any) -> "Counts":
        """Partitions have no `table`."""
        if table is None:
            sums = _Sums(*rows.total("counts", WithPart(_sums_of_part)))
        else:
            own = _own(rows, per_row.sample_weights(sample_weight, rows.n_rows))
            sums = _Sums.of(rows, own)
        is_share = not rows.loss.has_dispersion and sums.odd_y > 0  # its weight is its denominator
        is_class = isinstance(rows.loss, Logistic) and not is_share
        if not sums.weighted:
            return cls(None, rows.n_rows, 1.0 if is_class else None)
        if kind is None and not (is_share or sums.odd_own):
            is_few = sums.own_squares <= FEW_REPEATS * sums.own
            is_repeated = is_few or (
                _is_tally(*_some_patterns(rows))
                if table is None
                else _is_tally(table, rows.targets[0], np.flatnonzero(own))
            )
            kind = "frequency" if is_repeated else None
        is_counted = kind == "frequency" and not is_share
        kish = (sums.squares_each if is_counted else sums.squares) / rows.total_weight
        repeats: Any = partial(_repeats_of_part, is_counted)
        if table is not None:
            repeats = own if is_counted else np.sign(own)
        return cls(repeats, sums.own if is_counted else sums.rows, kish if is_class else None)

    def dispersion_at(self, rows: RowsBackend, x: Vector) -> float:
        return self.dispersion or rows.total("pearson", partial(pearson, x)) / self.n_obs


class _Sums(NamedTuple):
    """Over the rows that have weight. A row's `own` weight is without its class's."""

    weighted: int  # partitions
    odd_y: int  # partitions whose values are not all whole
    odd_own: int
    rows: float
    own: float
    own_squares: float
    squares: float  # of the weights
    squares_each: float  # the same, each over its own

    @classmethod
    def of(cls, rows: RowsBackend, own: Vector) -> "_Sums":
        flags = rows.weights is not None, not _are_whole(rows.targets[0]), not _are_whole(own)
        squares = rows.row_weights**2
        terms = np.sign(own), own, own**2, squares, squares / np.where(own > 0, own, 1)
        return cls(*map(int, flags), *(each.sum() for each in terms))  # type: ignore[call-arg]


def _own(rows: RowsBackend, sample_weight: Vector | None) -> Vector:
    return np.where(rows.row_weights > 0, 1.0 if sample_weight is None else sample_weight, 0.0)


def _sums_of_part(rows: RowsBackend, part: Part) -> tuple[Any, ...]:
    return tuple(_Sums.of(rows, _own(rows, part.targets[1])))


def _repeats_of_part(is_counted: bool, rows: RowsBackend, part: Part) -> Vector:
    own = _own(rows, part.targets[1])
    return own if is_counted else np.sign(own)


def _some_patterns(rows: Any) -> tuple[Table, Vector, Indices]:
    """A sample of the partitions' rows that keeps those of one X together. A key stands for X."""
    keys, y = rows.total("patterns", WithPart(_keyed_rows), first_keys)
    return Columns({0: keys}, len(y)), y, np.arange(len(y))


def _keyed_rows(rows: RowsBackend, part: Part) -> tuple[np.ndarray, Vector]:
    kept = rows.row_weights > 0
    return first_keys((row_keys(part)[kept], rows.targets[0][kept]))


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

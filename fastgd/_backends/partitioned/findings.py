"""The first read: checks every partition, and finds the rows, levels and labels that there are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._data import as_data, per_row
from ..._data.base import FAR
from ..._data.frames import Columns, MatrixTable, Table
from ..._data.per_row import Inputs
from ..._data.series import Factor, in_order, is_blank
from ..._design.design import Design, constants
from ..._design.gaps import gaps_of
from ..._kernels import kernels
from ..._losses import Squared
from ..._storage import stored
from ..._types import Matrix, Vector
from ..cpu import CpuBackend
from .dask.plans import require_same_index
from .partitions import Partitions, source_of
from .source import Part

Condense: TypeAlias = Callable[[np.ndarray, Vector | None], tuple[np.ndarray, Vector]]


@stored
@dataclass(frozen=True)
class Findings:
    """What some partitions with rows hold."""

    columns: Columns  # condensed: a design learns from them what it would from all rows
    far_values: Vector  # for each input column; see `Backend`
    costs: Vector  # of reading every row, of each output, and of every outer product
    y: np.ndarray  # condensed
    weights: Vector
    offset_range: Matrix | None
    gaps: Any = 0  # see `gaps_of`
    moments: Matrix | None = None  # the columns' means and variances, if all are plain numbers

    def merged(self, other: Findings) -> Findings:
        counted = [f for f in (self, other) if f.weights.any()] or [self]
        first, last = counted[0].far_values, counted[-1].far_values
        offset_range = counted[0].offset_range
        if offset_range is not None and len(counted) == 2:
            least, mean, most = np.stack([offset_range, np.asarray(other.offset_range)], axis=1)
            mean = np.average(mean, 0, [f.weights.sum() for f in counted])
            offset_range = np.array([least.min(axis=0), mean, most.max(axis=0)])
        columns, moments = _joined(self.columns, other.columns), counted[0].moments
        if moments is not None and other.moments is not None and len(counted) == 2:
            share = other.weights.sum() / (self.weights.sum() + other.weights.sum())
            changes = other.moments - moments
            moments = moments + share * changes
            moments[1] += share * (1 - share) * changes[0] ** 2
        return Findings(
            columns,
            np.where(FAR * np.abs(first - last) < np.abs(first), first, 0.0),
            self.costs + other.costs,
            np.concatenate([self.y, other.y]),
            np.concatenate([self.weights, other.weights]),
            offset_range,
            self.gaps + other.gaps,
            moments,
        )


def _condensed(table: Table) -> Columns:
    """One row of each level that occurs, and each numeric column's `constants`, or else NaN if it
    has no values.
    """
    columns: dict[Any, Any] = dict(zip(table.labels, constants(table)[:, None], strict=True))
    for j, label in enumerate(table.labels):
        if isinstance(values := table.read(j), Factor):
            columns[label] = replace(values, codes=np.unique(values.codes))
        elif is_blank(values):
            columns[label] = np.full(1, np.nan)
    return Columns(columns, 1)


def _joined(first: Columns, second: Columns) -> Columns:
    if first.labels != second.labels:
        raise ValueError(
            f"The partitions differ in their columns: one has {first.labels[:20]}, and another "
            f"{second.labels[:20]}. Give them all the same columns, in the same order."
        )
    pairs = zip(first.labels, first.columns.values(), second.columns.values(), strict=True)
    return Columns({label: _joined_column(label, a, b) for label, a, b in pairs}, 1)


def _joined_column(label: Any, a: Any, b: Any) -> Any:
    if is_blank(a) or is_blank(b):  # whose type is an engine's guess
        known = b if is_blank(a) else a
        if type(known) is Factor:
            return replace(known, codes=np.union1d(known.codes, -1))
        return known if is_blank(known) else np.zeros(1)
    if type(a) is not type(b):
        raise ValueError(
            f"The partitions differ in their columns: {label!r} holds numbers in one, and "
            "categories or text in another. Give it one type."
        )
    return _levels(a, b) if type(a) is Factor else a * (a == b)


def _levels(*factors: Factor) -> Factor:
    """They are sorted, unless some partition has asked for another order."""
    levels = list(dict.fromkeys(level for each in factors for level in each.levels))
    places = {level: k for k, level in enumerate(levels)}
    codes = np.union1d(*(each.places_among(places) for each in factors))
    has_order = any(each.has_order and each.levels != in_order(each.levels) for each in factors)
    return replace(factors[0], codes=codes, levels=levels, has_order=has_order)


class Survey(NamedTuple):
    """It may stand for the X of a further load, which then needs no first read."""

    partitions: Partitions
    findings: Findings


def take_survey(
    inputs: Inputs, condense: Condense, takes_missing: bool, threads: int, verbose: int = 0
) -> Survey:
    inspect = partial(_findings, condense, takes_missing)
    partitions, found = first_read(inputs, inspect, Findings.merged, threads, verbose)
    if not found.weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return Survey(partitions, found)


def first_read(
    inputs: Inputs, function: Callable[[Part], Any], combine: Any, threads: int, verbose: int = 0
) -> tuple[Partitions, Any]:
    """Checks that the arguments are paired, and gives the function each partition with rows."""
    if inputs.y is None:
        raise ValueError("y must be passed with X, but the target y is None.")
    for trusting in (True, False):
        unread = Partitions(source_of(inputs, threads, trusting), threads, verbose)
        partitions, found = unread.surveyed(partial(_if_paired, function), combine)
        if partitions is not None:
            return partitions, found
    raise ValueError("The partitions' lengths change each time that they are computed.")


def _if_paired(function: Callable[[Part], Any], part: Part) -> Any:
    require_same_index(part)
    return function(part)


def _findings(condense: Condense, takes_missing: bool, part: Part) -> Findings:
    (y, weights), gaps = part.targets, np.zeros(0)
    if (table := part.table or (MatrixTable(part.X) if takes_missing else None)) is None:
        data, columns = as_data(part.X), Columns({}, 1)
    else:
        design, columns = Design.learn(_declared(table)), _condensed(table)
        if takes_missing:
            design = design.taking_missing(gaps := gaps_of(table, weights))
        data = design.encode(table)
    outputs = np.shape(part.offset)[1] if np.ndim(part.offset) == 2 else 1
    offset = per_row.offsets(part.offset, data.n_rows, outputs)
    counted = weights if weights is not None and weights.any() else None
    backend = CpuBackend(data, Squared(), None, counted, offset, outputs=outputs)
    far, design, layout = backend.far_values(), backend.design, data.kernel
    rows = backend.plain_squares() if far is None else backend.plain_squares().shifted(far)
    sums = np.array([each[1:] for each in rows.moments(np.zeros(rows.width))], np.float64)
    if not np.isfinite(sums[0]).all():
        backend.check_values()
    means, deviations = kernels.means_and_deviations(sums, rows.total_weight, far)
    return Findings(
        columns,
        np.zeros(design.n_inputs) if far is None else far[design.edges[:-1]],
        data.n_rows * np.array([layout.row_cost, layout.output_cost, layout.gram_cost]),
        *condense(y, weights),
        backend.offset_range,
        gaps,
        None if design.own_terms else np.array([means, deviations**2]),
    )


def _declared(table: Table) -> Table:
    """Whether text is really numbers is judged from all partitions' levels, and not from one's."""
    if table.matrix() is not None:
        return table
    columns = {label: table.read(j) for j, label in enumerate(table.labels)}
    factors = {k: replace(v, is_declared=True) for k, v in columns.items() if type(v) is Factor}
    return Columns(columns | factors, table.n_rows)

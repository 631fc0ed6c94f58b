"""The first round: checks every partition, and finds the rows, levels and labels that there are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ... import _checks
from ..._data import as_data, per_row
from ..._data.base import FAR
from ..._data.frames import Columns, Table, as_table, columns_of
from ..._data.per_row import Inputs
from ..._data.series import Factor, in_order
from ..._design.design import Design, constants
from ..._design.gaps import gaps_of
from ..._losses import Squared
from ..._storage import stored
from ..._types import Matrix, Vector
from ..cpu import CpuBackend
from .partitions import Partitions, count_rows
from .plans import require_same_index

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

    def merged(self, other: Findings) -> Findings:
        counted = [f for f in (self, other) if f.weights.any()] or [self]
        first, last = counted[0].far_values, counted[-1].far_values
        offset_range = counted[0].offset_range
        if offset_range is not None and len(counted) == 2:
            least, mean, most = np.stack([offset_range, np.asarray(other.offset_range)], axis=1)
            mean = np.average(mean, 0, [f.weights.sum() for f in counted])
            offset_range = np.array([least.min(axis=0), mean, most.max(axis=0)])
        return Findings(
            _joined(self.columns, other.columns),
            np.where(FAR * np.abs(first - last) < np.abs(first), first, 0.0),
            self.costs + other.costs,
            np.concatenate([self.y, other.y]),
            np.concatenate([self.weights, other.weights]),
            offset_range,
            self.gaps + other.gaps,
        )


def _condensed(table: Table) -> Columns:
    """One row of each level that occurs, and each numeric column's `constants`."""
    columns: dict[Any, Any] = dict(zip(table.labels, constants(table)[:, None], strict=True))
    for j, label in enumerate(table.labels):
        if isinstance(factor := table.read(j), Factor):
            columns[label] = replace(factor, codes=np.unique(factor.codes))
    return Columns(columns, 1)


def _joined(first: Columns, second: Columns) -> Columns:
    kinds = [[(k, type(v)) for k, v in each.columns.items()] for each in (first, second)]
    if kinds[0] != kinds[1]:
        raise ValueError(
            "The partitions differ in their columns, or in which of them are categorical. Give "
            "them all the same columns and types."
        )
    pairs = zip(first.columns.items(), second.columns.values(), strict=True)
    return Columns(
        {k: _levels(a, b) if type(a) is Factor else a * (a == b) for (k, a), b in pairs}, 1
    )


def _levels(*factors: Factor) -> Factor:
    """They are sorted, unless some partition has asked for another order."""
    levels = list(dict.fromkeys(level for each in factors for level in each.levels))
    places = {level: k for k, level in enumerate(levels)}
    codes = np.union1d(*(each.places_among(places) for each in factors))
    has_order = any(each.has_order and each.levels != in_order(each.levels) for each in factors)
    return replace(factors[0], codes=codes, levels=levels, has_order=has_order)


class _Report(NamedTuple):
    lengths: list[int]
    aligned: bool
    findings: Findings | None

    def merged(self, other: _Report) -> _Report:
        a, b = self.findings, other.findings
        findings = a.merged(b) if a and b else a or b
        return _Report(self.lengths + other.lengths, self.aligned and other.aligned, findings)


def take_survey(
    inputs: Inputs, condense: Condense, takes_missing: bool, threads: int
) -> tuple[Partitions, Findings]:
    """The partitions that have rows, and what they hold."""
    if inputs.y is None:
        raise ValueError("y must be passed with X, but the target y is None.")
    inspect = partial(_inspect, condense, takes_missing)
    for trusting in (True, False):
        partitions = Partitions.of(inputs, threads, trusting)
        report = partitions.total("survey", inspect, threads, _Report.merged)
        if report.aligned:
            break
    else:
        raise ValueError("The partitions' lengths change each time that they are computed.")
    if report.findings is None:
        raise ValueError("X is empty: it has 0 sample(s) while a minimum of 1 is required.")
    if not report.findings.weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return partitions.without_empty(report.lengths), report.findings


def targets_of(part: Inputs) -> tuple[np.ndarray, Vector | None]:
    """y as it is, and the checked weights, which in one partition may all be zero."""
    n_rows, weights = count_rows(part.X), part.sample_weight
    if weights is not None and not _checks.floats("sample_weight", weights).any():
        weights = np.zeros(n_rows)
    else:
        weights = per_row.sample_weights(weights, n_rows)
    return per_row.targets(part.y, n_rows, weights, warns=False, several=True), weights


def _inspect(condense: Condense, takes_missing: bool, part: Inputs) -> _Report:
    n_rows = count_rows(part.X)
    aligned = all(count_rows(values) == n_rows for values in part[:4] if np.ndim(values))
    found = _findings(condense, takes_missing, part) if n_rows and aligned else None
    return _Report([n_rows], aligned, found)


def _findings(condense: Condense, takes_missing: bool, part: Inputs) -> Findings:
    require_same_index(part)
    (y, weights), gaps = targets_of(part), np.zeros(0)
    if (table := columns_of(part.X) if takes_missing else as_table(part.X)) is None:
        data, columns = as_data(part.X), Columns({}, 1)
    else:
        design, columns = Design.learn(table), _condensed(table)
        if takes_missing:
            design = design.taking_missing(gaps := gaps_of(table, weights))
        data = design.encode(table)
    outputs = np.shape(part.offset)[1] if np.ndim(part.offset) == 2 else 1
    offset = per_row.offsets(part.offset, data.n_rows, outputs)
    CpuBackend(data, Squared(), None, intercept=False).scores(np.zeros(data.n_columns))  # NaN?
    counted = weights if weights is not None and weights.any() else None
    backend = CpuBackend(data, Squared(), None, counted, offset, outputs=outputs)
    far, design, layout = backend.far_values(), backend.design, data.kernel
    return Findings(
        columns,
        np.zeros(design.n_inputs) if far is None else far[design.edges[:-1]],
        data.n_rows * np.array([layout.row_cost, layout.output_cost, layout.gram_cost]),
        *condense(y, weights),
        backend.offset_range,
        gaps,
    )

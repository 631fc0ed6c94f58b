"""The first round: checks every partition, and finds the rows, levels and labels that there are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ... import _checks
from ..._data import Data, as_data, as_frame, per_row
from ..._data.base import FAR
from ..._data.per_row import Inputs
from ..._data.schema import Level, Schema
from ..._data.series import Factor
from ..._losses import Squared
from ..._types import Matrix, Vector
from ..cpu import CpuBackend
from .partitions import Partitions, count_rows

Condense: TypeAlias = Callable[[np.ndarray, Vector | None], tuple[np.ndarray, Vector]]


class Levels(NamedTuple):
    """A categorical column's levels, in the partitions so far."""

    declared: dict[Level, None]
    seen: set[Level]
    ascending: bool  # no partition has asked for another order than the sorted one

    @classmethod
    def of(cls, factor: Factor, occurring: list[Level]) -> Levels:
        declared = factor.levels if factor.ordered else occurring
        return cls(dict.fromkeys(declared), set(occurring), declared == _sorted(declared))

    def merged(self, other: Levels) -> Levels:
        ascending = self.ascending and other.ascending
        return Levels(self.declared | other.declared, self.seen | other.seen, ascending)

    def in_order(self) -> list[Level]:
        levels = [level for level in self.declared if level in self.seen]
        return _sorted(levels) if self.ascending else levels


def _sorted(levels: list[Level]) -> list[Level]:
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


@dataclass(frozen=True)
class Findings:
    """What some partitions with rows hold."""

    n_inputs: int
    names: list[str] | None
    labels: list[Any] | None
    levels: dict[int, Levels]
    constants: Vector  # see `Frame.constants`
    far_values: Vector  # for each input column; see `Backend`
    costs: Vector  # of reading every row, of each output, and of every outer product
    y: np.ndarray  # condensed
    weights: Vector
    offset_range: Matrix | None

    def merged(self, other: Findings) -> Findings:
        layouts = [(f.n_inputs, f.names, list(f.levels)) for f in (self, other)]
        if layouts[0] != layouts[1]:
            raise ValueError(
                "The partitions differ in their columns, or in which of them are categorical. Give "
                "them all the same columns and types."
            )
        counted = [f for f in (self, other) if f.weights.any()] or [self]
        first, last = counted[0].far_values, counted[-1].far_values
        offset_range = counted[0].offset_range
        if offset_range is not None and len(counted) == 2:
            least, mean, most = np.stack([offset_range, np.asarray(other.offset_range)], axis=1)
            mean = np.average(mean, 0, [f.weights.sum() for f in counted])
            offset_range = np.array([least.min(axis=0), mean, most.max(axis=0)])
        return Findings(
            self.n_inputs,
            self.names,
            self.labels,
            {j: levels.merged(other.levels[j]) for j, levels in self.levels.items()},
            self.constants * (self.constants == other.constants),
            np.where(FAR * np.abs(first - last) < np.abs(first), first, 0.0),
            self.costs + other.costs,
            np.concatenate([self.y, other.y]),
            np.concatenate([self.weights, other.weights]),
            offset_range,
        )

    def schema(self) -> Schema:
        levels = {j: levels.in_order() for j, levels in self.levels.items()}
        return Schema(self.n_inputs, self.names, levels, labels=self.labels)


class _Report(NamedTuple):
    lengths: list[int]
    aligned: bool
    findings: Findings | None

    def merged(self, other: _Report) -> _Report:
        a, b = self.findings, other.findings
        findings = a.merged(b) if a and b else a or b
        return _Report(self.lengths + other.lengths, self.aligned and other.aligned, findings)


def take_survey(inputs: Inputs, condense: Condense, threads: int) -> tuple[Partitions, Findings]:
    """The partitions that have rows, and what they hold."""
    if inputs.y is None:
        raise ValueError("y must be passed with X, but the target y is None.")
    for trusting in (True, False):
        partitions = Partitions.of(inputs, threads, trusting)
        report = partitions.total("survey", partial(_inspect, condense), threads, _Report.merged)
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


def _inspect(condense: Condense, part: Inputs) -> _Report:
    n_rows = count_rows(part.X)
    aligned = all(count_rows(values) == n_rows for values in part if np.ndim(values))
    return _Report([n_rows], aligned, _findings(condense, part) if n_rows and aligned else None)


def _findings(condense: Condense, part: Inputs) -> Findings:
    _require_same_order(part)
    data, schema, levels, constants = _read(part.X)
    y, weights = targets_of(part)
    outputs = np.shape(part.offset)[1] if np.ndim(part.offset) == 2 else 1
    offset = per_row.offsets(part.offset, data.n_rows, outputs)
    CpuBackend(data, Squared(), None, intercept=False).scores(np.zeros(data.n_columns))  # NaN?
    counted = weights if weights is not None and weights.any() else None
    backend = CpuBackend(data, Squared(), None, counted, offset, outputs=outputs)
    far, starts = backend.far_values(), schema.starts
    layout = data.kernel
    return Findings(
        schema.n_inputs,
        schema.names,
        schema.labels,
        levels,
        constants,
        np.zeros(schema.n_inputs) if far is None else far[starts],
        data.n_rows * np.array([layout.row_cost, layout.output_cost, layout.gram_cost]),
        *condense(y, weights),
        backend.offset_range,
    )


def _read(block: Any) -> tuple[Data, Schema, dict[int, Levels], Vector]:
    if (frame := as_frame(block)) is None:
        data = as_data(block)
        return data, Schema(data.n_columns), {}, np.zeros(data.n_columns)
    schema = frame.schema()
    factors = frame.factors() if schema.levels else {}
    levels = {j: Levels.of(factor, schema.levels[j]) for j, factor in factors.items()}
    constants = frame.constants() if levels else np.zeros(schema.n_inputs)
    return frame.data(schema), schema, levels, constants


def _require_same_order(part: Inputs) -> None:
    """Indexes that share no label, or that both rise, only count the rows."""
    ours = per_row.index_of(part.X)
    for name, values in part._asdict().items() if ours is not None else ():
        theirs = per_row.index_of(values)
        if theirs is None or ours.equals(theirs):
            continue
        both_rise = ours.is_monotonic_increasing and theirs.is_monotonic_increasing
        if not both_rise and ours.isin(theirs).any():
            raise ValueError(
                f"X and {name} have their index in different orders. Make {name} a column of the "
                "same table before you hand that to Dask."
            )

"""The first round: checks every partition, and finds the rows, levels and labels that there are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ... import _checks
from ..._data import Data, as_data, as_frame
from ..._data.frames import Factor
from ..._data.schema import Level, Schema
from ..._losses.base import LOSSES
from ..._types import Vector
from ..cpu import Sums
from .graph import Part, Partitions, count_rows

# From a partition's y and weights, totals by name. They are added over the partitions.
Tally: TypeAlias = Callable[[np.ndarray, Vector | None], dict[Any, float]]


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
    levels: dict[int, Levels]
    shift: Vector  # a value of each input column that lies far from zero; else 0
    costs: Vector  # of a pass and of a Gram matrix
    weight: float
    offset: Vector  # its weighted sum
    totals: dict[Any, float]
    target_type: np.dtype

    def merged(self, other: Findings) -> Findings:
        layouts = [(f.n_inputs, f.names, list(f.levels), f.offset.shape) for f in (self, other)]
        if layouts[0] != layouts[1]:
            raise ValueError(
                "The partitions differ in their columns, or in which of them are categorical. Give "
                "them all the same columns and types."
            )
        totals = {
            key: self.totals.get(key, 0.0) + other.totals.get(key, 0.0)
            for key in self.totals | other.totals
        }
        return Findings(
            self.n_inputs,
            self.names,
            {j: levels.merged(other.levels[j]) for j, levels in self.levels.items()},
            np.where(np.abs(self.shift - other.shift) < np.abs(self.shift) / 30, self.shift, 0.0),
            self.costs + other.costs,
            self.weight + other.weight,
            self.offset + other.offset,
            totals,
            np.result_type(self.target_type, other.target_type),
        )

    def schema(self) -> Schema:
        levels = {j: levels.in_order() for j, levels in self.levels.items()}
        return Schema(self.n_inputs, self.names, levels)


class Survey(NamedTuple):
    partitions: Partitions  # those that have rows
    findings: Findings
    whole: Part


class _Report(NamedTuple):
    lengths: list[int]
    aligned: bool
    findings: Findings | None

    def merged(self, other: _Report) -> _Report:
        a, b = self.findings, other.findings
        findings = a.merged(b) if a and b else a or b
        return _Report(self.lengths + other.lengths, self.aligned and other.aligned, findings)


def take_survey(whole: Part, tally: Tally, threads: int) -> Survey:
    if whole.y is None:
        raise ValueError("y must be passed with X, but the target y is None.")
    for trusting in (True, False):
        partitions = Partitions.of(whole, threads, trusting)
        report = partitions.total("survey", partial(_inspect, tally), threads, _Report.merged)
        if report.aligned:
            break
    else:
        raise ValueError("The partitions' lengths change each time that they are computed.")
    if report.findings is None:
        raise ValueError("X is empty: it has 0 sample(s) while a minimum of 1 is required.")
    if report.findings.weight == 0:
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return Survey(partitions.without_empty(report.lengths), report.findings, whole)


def targets_of(part: Part) -> tuple[np.ndarray, Vector | None]:
    """y as it is, and the checked weights, which in one partition may all be zero."""
    n_rows, weights = count_rows(part.X), part.sample_weight
    y = _checks.one_per_row("y", np.asarray(part.y), n_rows)
    if weights is not None and not _checks.floats("sample_weight", weights).any():
        return y, np.zeros(n_rows)
    return y, _checks.sample_weights(weights, n_rows)


def _inspect(tally: Tally, part: Part) -> _Report:
    n_rows = count_rows(part.X)
    aligned = all(count_rows(values) == n_rows for values in part if np.ndim(values))
    return _Report([n_rows], aligned, _findings(tally, part) if n_rows and aligned else None)


def _findings(tally: Tally, part: Part) -> Findings:
    data, schema, levels = _read(part.X)
    Sums(data, LOSSES["squared"], None, intercept=False).predict(np.zeros(data.n_columns))  # NaN?
    shift = data.recentred()[1]
    starts = np.cumsum(schema.widths) - schema.widths
    y, weights = targets_of(part)
    weight = data.n_rows if weights is None else weights.sum()
    offset = np.zeros(())
    if part.offset is not None:
        outputs = np.shape(part.offset)[1] if np.ndim(part.offset) == 2 else 1
        offsets = _checks.offsets(part.offset, data.n_rows, outputs)
        offset = np.sum(np.asarray(offsets).T * (1.0 if weights is None else weights), axis=-1)
    return Findings(
        schema.n_inputs,
        schema.names,
        levels,
        np.zeros(schema.n_inputs) if shift is None else shift[starts],
        data.n_rows * np.array([data.kernel.row_cost, data.kernel.gram_cost]),
        float(weight),
        offset,
        tally(y, weights),
        y.dtype,
    )


def _read(block: Any) -> tuple[Data, Schema, dict[int, Levels]]:
    if (frame := as_frame(block)) is None:
        data = as_data(block)
        return data, Schema(data.n_columns), {}
    schema = frame.schema()
    factors = frame.factors() if schema.levels else {}
    levels = {j: Levels.of(factor, schema.levels[j]) for j, factor in factors.items()}
    return frame.data(schema), schema, levels

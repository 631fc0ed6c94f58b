"""X in partitions, as one more layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._dask import unsupported
from ..._data import Data, as_data, as_frame
from ..._data.schema import Schema
from ..._types import Indices, Vector
from .graph import Part, Partitions
from .survey import Survey


class Shape(NamedTuple):
    """What is asked of a kernel layout in choosing a method."""

    n_rows: int
    n_columns: int
    row_cost: float
    gram_cost: float


@dataclass(frozen=True)
class Reader:
    """Makes one partition's `Data`, on a worker."""

    schema: Schema
    shift: Vector | None = None
    columns: Indices | None = None

    def __call__(self, block: Any) -> Data:
        frame = as_frame(block)
        data = as_data(block) if frame is None else frame.data(self.schema)
        if self.shift is not None:
            data = data.shifted(self.shift)
        return data if self.columns is None else data.take_columns(self.columns)


@dataclass(eq=False)
class PartitionedData(Data):
    partitions: Partitions
    reader: Reader
    kernel: Shape  # type: ignore[assignment]
    far: Vector  # the shift that `recentred` would apply
    threads: int

    @classmethod
    def of(cls, survey: Survey, schema: Schema, threads: int) -> PartitionedData:
        n_rows = sum(survey.partitions.lengths or [])
        shape = Shape(n_rows, int(schema.widths.sum()), *(survey.findings.costs / n_rows).tolist())
        far = np.repeat(survey.findings.shift, schema.widths)
        return cls(survey.partitions, Reader(schema), shape, far, threads)

    def __post_init__(self) -> None:
        self.schema = self.reader.schema if self.reader.columns is None else None

    @property
    def level_groups(self) -> list[slice]:
        schema, columns = self.reader.schema, self.reader.columns
        edges = np.cumsum([0, *schema.widths])
        edges = edges if columns is None else np.searchsorted(columns, edges)
        return [slice(edges[j], edges[j + 1]) for j in schema.levels if edges[j] < edges[j + 1]]

    def take_columns(self, columns: Indices, threads: int = 1) -> Data:
        share, (n_rows, _, row_cost, gram_cost) = len(columns) / self.n_columns, self.kernel
        shape = Shape(n_rows, len(columns), row_cost, gram_cost * share**2)
        columns = columns if self.reader.columns is None else self.reader.columns[columns]
        return replace(self, reader=replace(self.reader, columns=columns), kernel=shape)

    def shifted(self, shift: Vector) -> Data:
        return replace(self, reader=replace(self.reader, shift=shift))

    def recentred(self) -> tuple[Data, Vector | None]:
        if self.reader.shift is not None or self.reader.columns is not None or not self.far.any():
            return self, None
        return self.shifted(self.far), self.far

    def magnitudes(self) -> Vector:
        task = partial(_magnitudes, self.reader)
        return self.partitions.total("magnitudes", task, self.threads, np.maximum)

    def take_rows(self, rows: Indices) -> NoReturn:
        raise unsupported("A method that picks single rows")

    def block(self, rows: Indices | slice) -> NoReturn:
        raise unsupported("A method that copies rows")


def _magnitudes(reader: Reader, part: Part) -> Vector:
    return reader(part.X).magnitudes()

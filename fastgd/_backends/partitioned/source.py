"""What a source of partitions offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from ... import _checks
from ..._data import per_row
from ..._data.frames import Table, as_table
from ..._types import Vector

Combine = Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False)
class Part:
    """One partition of each argument. `place` says where it lies, for a message."""

    number: int
    place: str
    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    groups: Any = None

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0])

    @property
    def is_aligned(self) -> bool:
        given = self.y, self.sample_weight, self.offset
        return all(_length(own) in (None, self.n_rows) for own in given)

    @cached_property
    def table(self) -> Table | None:
        return as_table(self.X)

    @cached_property
    def targets(self) -> tuple[np.ndarray, Vector | None]:
        """y as it is, and the checked weights, which in one partition may all be zero."""
        n_rows, weights = self.n_rows, self.sample_weight
        if weights is not None and not _checks.floats("sample_weight", weights).any():
            weights = np.zeros(n_rows)
        else:
            weights = per_row.sample_weights(weights, n_rows)
        return per_row.targets(self.y, n_rows, weights, warns=False, several=True), weights


class Source(Protocol):
    @property
    def name(self) -> str:
        """The subject of a message."""

    def places(self) -> Iterable[str]:
        """Its files, folders or patterns, as far as it knows them."""

    def total(
        self,
        name: str,
        function: Callable[[Part], Any],
        combine: Combine,
        threads: int,
        advance: Callable[[], Any] | None,
    ) -> Any:
        """One read. Joins the function's results in the partitions' order, and may call `advance`
        after each. A function must not keep its partition.
        """

    def with_lengths(self, lengths: list[int]) -> Self:
        """After the first read, which has counted each partition's rows."""

    def with_groups(self, X: Any, groups: list[Any], threads: int) -> Self:
        """Its parts then have a list of these columns."""


def _length(values: Any) -> int | None:
    if hasattr(values, "shape"):
        return values.shape[0] if values.shape else None
    return len(values) if hasattr(values, "__len__") else None


def add(a: Any, b: Any) -> Any:
    """Nested tuples are added by their entries."""
    if isinstance(a, tuple):
        return tuple(map(add, a, b))
    with np.errstate(all="ignore"):
        return None if a is None else a + b


def visit(function: Callable[[Part], Any], part: Part) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(part)
    except ValueError as error:
        raise ValueError(f"In {part.place}: {error}") from error

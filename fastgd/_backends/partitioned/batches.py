"""A lazy table as a source. Its engine reads while our threads work on the batches before."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.lazy import Lazy, columns_for, on_batch
from ..._data.per_row import Inputs
from ..._futures import result_of
from ..._kernels import kernels
from .source import Combine, Part, visit

VALUES, LEAST_ROWS, MOST_ROWS = 2**22, 2**10, 2**18  # in a partition


@dataclass(frozen=True)
class LazySource:
    """The partitions have one length, whatever the engine's batches, so that the sums do too."""

    arguments: tuple[Any, ...]  # X, y, the weights and the offset
    rows: int
    groups: tuple[Any, ...] = ()

    @classmethod
    def of(cls, inputs: Inputs) -> LazySource:
        for name, values in zip(inputs._fields[:4], inputs, strict=False):
            _require_column(name, values)
        if not inputs.X.columns:
            raise ValueError("X is empty: it has 0 feature(s) while a minimum of 1 is required.")
        return cls(inputs[:4], min(max(VALUES // len(inputs.X.columns), LEAST_ROWS), MOST_ROWS))

    @property
    def name(self) -> str:
        return self.arguments[0].engine.name

    def places(self) -> Iterable[str]:
        return self.arguments[0].engine.places()

    def with_lengths(self, lengths: list[int]) -> LazySource:
        return self

    def with_groups(self, X: Any, groups: list[Any], threads: int) -> LazySource:
        for values in groups:
            _require_column("groups", values)
        return replace(self, groups=tuple(groups))

    def total(
        self,
        name: str,
        function: Callable[[Part], Any],
        combine: Combine,
        threads: int,
        advance: Callable[[], Any] | None,
    ) -> Any:
        def work(number: int, batch: Any) -> Any:
            place = f"the batch from row {number * self.rows:,}"
            part = Part(number, place, batch)
            return visit(lambda _: function(self._evaluated(part)), part)

        engine, stop = self.arguments[0].engine, list[bool]()
        pool = ThreadPoolExecutor(threads, initializer=kernels.stop_when_filled, initargs=(stop,))
        read = _Read(pool, work, combine, advance, engine.joined, self.rows, threads)
        try:
            engine.read(columns_for(self.arguments + self.groups), self.rows, read.take)
            return read.result()
        finally:  # Ctrl-C, or an error, ends the work that has begun
            stop.append(True)
            pool.shutdown(cancel_futures=True)

    def _evaluated(self, part: Part) -> Part:
        own, groups = ([on_batch(v, part.X) for v in vs] for vs in (self.arguments, self.groups))
        return Part(part.number, part.place, *own, *[groups] * bool(groups))


class _Read:
    """Cuts the engine's batches into partitions, and joins their results in order."""

    def __init__(
        self,
        pool: ThreadPoolExecutor,
        work: Callable[[int, Any], Any],
        combine: Combine,
        advance: Callable[[], Any] | None,
        joined: Callable[[list[Any]], Any],
        rows: int,
        most_running: int,
    ) -> None:
        self.pool, self.work, self.combine, self.advance = pool, work, combine, advance
        self.joined, self.rows, self.most_running = joined, rows, most_running
        self.pieces, self.held, self.count = list[Any](), 0, 0
        self.running, self.sums = deque[Future[Any]](), list[Any]()
        self.error: BaseException | None = None

    def take(self, batch: Any) -> bool:
        """It may run on the engine's thread, which would wrap an error in one of its own."""
        try:
            while len(batch) and self.error is None:
                self.pieces.append(piece := batch.slice(0, self.rows - self.held))
                batch, self.held = batch.slice(len(piece)), self.held + len(piece)
                if self.held == self.rows:
                    self._submit()
        except BaseException as error:
            self.error = error
        return self.error is not None

    def result(self) -> Any:
        """None if there are no rows."""
        if self.error is not None:
            raise self.error
        if self.held:
            self._submit()
        self._collect(0)
        return self.sums[0] if self.sums else None

    def _submit(self) -> None:
        self.running.append(self.pool.submit(self.work, self.count, self.joined(self.pieces)))
        self.pieces, self.held, self.count = [], 0, self.count + 1
        self._collect(self.most_running)

    def _collect(self, most_left: int) -> None:
        while len(self.running) > most_left:
            own = result_of(self.running.popleft())
            self.sums = [self.combine(self.sums[0], own) if self.sums else own]
            if self.advance is not None:
                self.advance()


def _require_column(name: str, values: Any) -> None:
    if not (values is None or isinstance(values, Lazy) or np.isscalar(values)):
        raise ValueError(
            f"The rows of a lazy table have no order by which {name} could be paired with them. "
            f"Make {name} a column of the table, and pass its name: {name}='column'."
        )

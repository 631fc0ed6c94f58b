"""The arguments of a call, all cut into the partitions of X."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np
from dask.callbacks import Callback
from scipy import sparse

from .... import _checks
from ...._data.per_row import Inputs, index_of
from ..source import Combine, Part, add, visit
from . import is_dask
from .graph import Graph, Tasks, new_keys, reduce_tasks
from .plans import files_of, in_order_of, with_used_columns


class Chunks(NamedTuple):
    """A Dask collection, cut along its rows."""

    keys: list[Any]
    lengths: list[int] | None

    @classmethod
    def of(cls, name: str, collection: Any, graph: Graph) -> Chunks:
        """Adds the collection's tasks to the graph."""
        if getattr(collection, "ndim", 0) not in (1, 2):
            raise ValueError(
                f"{name} must be a Dask array or DataFrame of one or two dimensions, not this "
                f"{type(collection).__name__}."
            )
        graph.add(collection := with_used_columns(collection))
        keys = list(collection.__dask_keys__())
        if not hasattr(collection, "chunks"):
            return cls(keys, None)
        if collection.ndim == 2:
            joined, rows = new_keys("join", len(keys)), keys
            keys = [row[0] if len(row) == 1 else key for key, row in zip(joined, rows, strict=True)]
            graph.tasks |= {k: (_side_by_side, row) for k, row in zip(joined, rows, strict=True)}
        lengths = list(collection.chunks[0])
        return cls(keys, None if math.isnan(sum(lengths)) else lengths)


def require_two_dimensions(X: Any) -> None:
    if getattr(X, "ndim", 0) != 2:
        raise ValueError("X must be a 2D array or a DataFrame. Reshape your data.")


@dataclass(frozen=True)
class DaskSource:
    """`sources[k]` has a key, or a task, for each argument in partition `numbers[k]`."""

    graph: Graph
    sources: list[list[Any]]
    numbers: list[int]
    lengths: list[int] | None  # of the empty partitions too
    files: Sequence[str] = ()

    name = "The Dask collection"

    @classmethod
    def of(cls, inputs: Inputs, threads: int, trusting: bool = True) -> DaskSource:
        """Cuts everything as X is cut. It takes a round to count rows that are needed but unknown.

        If `trusting`, collections with as many partitions as X are taken to be cut alike.
        """
        require_two_dimensions(inputs.X)
        given, graph = inputs._asdict(), Graph()
        del given["sources"]
        chunks = {name: Chunks.of(name, v, graph) for name, v in given.items() if is_dask(v)}
        given |= {name: in_order_of(inputs.X, name, values) for name, values in given.items()}
        count = len(chunks["X"].keys)
        alike = trusting and all(len(each.keys) == count for each in chunks.values())
        if not alike or any(np.ndim(given[name]) for name in given if name not in chunks):
            chunks = _counted(graph, chunks, threads)
        lengths = chunks["X"].lengths
        fields = [_cut(name, chunks.get(name, given[name]), chunks["X"], graph) for name in given]
        sources = list(map(list, zip(*fields, strict=True)))
        return cls(graph, sources, list(range(count)), lengths, files_of(inputs.X))

    def places(self) -> Iterable[str]:
        return self.files

    def with_lengths(self, lengths: list[int]) -> DaskSource:
        kept = np.flatnonzero(lengths).tolist()
        return replace(self, sources=[self.sources[k] for k in kept], numbers=kept, lengths=lengths)

    def with_groups(self, X: Any, groups: list[Any], threads: int) -> DaskSource:
        ours, fields = Chunks(self.lengths or [], self.lengths), []
        for values in groups:
            if is_dask(values := in_order_of(X, "groups", values)):
                values = Chunks.of("groups", values, self.graph)
                if len(values.keys) != len(ours.keys):
                    values = _counted(self.graph, {"": values}, threads)[""]
            fields.append(_cut("groups", values, ours, self.graph))
        placed = zip(self.numbers, self.sources, strict=True)
        return replace(self, sources=[[*own[:4], [f[k] for f in fields]] for k, own in placed])

    def tasks(self, name: str, function: Callable[[Part], Any]) -> Tasks:
        keys = new_keys(name, len(self.sources))
        return {
            key: (partial(_visit, function, number), *sources)
            for key, number, sources in zip(keys, self.numbers, self.sources, strict=True)
        }

    def as_array(self, function: Callable[[Part], np.ndarray], empty: np.ndarray) -> Any:
        """The results one below the other, still lazy. `empty` is one with no rows."""
        tasks, zeros = self.tasks("predict", function), [0] * (empty.ndim - 1)
        name = next(iter(tasks))[0]  # type: ignore[index]
        blocks: Any = {(name, k, *zeros): task for k, task in enumerate(tasks.values())}
        chunks = (tuple(self.lengths or [np.nan] * len(tasks)), *((n,) for n in empty.shape[1:]))
        return dask.array.Array(self.graph.leading_to(blocks, name), name, chunks, meta=empty)

    def total(
        self,
        name: str,
        function: Callable[[Part], Any],
        combine: Combine,
        threads: int,
        advance: Callable[[], Any] | None,
    ) -> Any:
        """A cluster calls no callback: its dashboard shows the tasks by their `name`."""
        tasks = self.tasks(name, function)
        watch = advance and Callback(posttask=lambda key, *_: key in tasks and advance())
        with watch or nullcontext():
            return reduce_tasks(self.graph, tasks, combine, threads)


def _visit(function: Callable[[Part], Any], number: int, X: Any, *rest: Any) -> Any:
    function = deepcopy(function)  # arrays may come off the wire unaligned; copies are aligned
    return visit(function, Part(number, f"partition {number}", _as_scipy(X), *rest))


def _counted(graph: Graph, chunks: dict[str, Chunks], threads: int) -> dict[str, Chunks]:
    unknown = [key for each in chunks.values() if each.lengths is None for key in each.keys]
    if not unknown:
        return chunks
    tasks = zip(new_keys("count", len(unknown)), unknown, strict=True)
    counts = iter(
        reduce_tasks(graph, {key: (_length, block) for key, block in tasks}, add, threads)
    )
    return {
        name: each._replace(lengths=each.lengths or [next(counts) for _ in each.keys])
        for name, each in chunks.items()
    }


def _length(block: Any) -> list[int]:
    return [int(block.shape[0])]


def _cut(name: str, values: Any, X: Chunks, graph: Graph) -> list[Any]:
    """A key or a task for each partition of X."""
    lengths = X.lengths
    if isinstance(values, Chunks):
        if lengths is None or values.lengths in (None, lengths):
            return values.keys
    elif values is None or values.ndim == 0:
        return [(partial(_identity, values),)] * len(X.keys)
    assert lengths is not None
    edges = np.cumsum([0, *lengths]).tolist()
    theirs = np.cumsum([0, *values.lengths] if isinstance(values, Chunks) else [0, len(values)])  # type: ignore[misc]
    if theirs[-1] != edges[-1]:
        raise ValueError(
            f"X has {edges[-1]} rows but {name} has {theirs[-1]}: inconsistent numbers of samples."
        )
    spans = list(pairwise(edges))
    if isinstance(values, Chunks):
        return [_span(name, values.keys, theirs, start, end) for start, end in spans]
    rows = values if index_of(values) is None else values.iloc
    # Once persisted, the pieces stay on a cluster's workers from round to round.
    pieces = [dask.delayed(partial(_identity, rows[start:end]))() for start, end in spans]
    for piece in (pieces := dask.persist(*pieces, optimize_graph=False)):
        graph.add(piece)
    return [piece.key for piece in pieces]


def _span(name: str, keys: list[Any], edges: np.ndarray, start: int, end: int) -> Any:
    """A task for rows start..end of the chunks that begin at `edges`."""
    first = min(int(np.searchsorted(edges, start, "right")), len(keys)) - 1
    last = max(int(np.searchsorted(edges, end, "left")), first + 1)
    cuts = [slice(max(start - edge, 0), end - edge) for edge in edges[first:last].tolist()]
    return (partial(_end_to_end, name, cuts), keys[first:last])


def _identity(value: Any) -> Any:
    return value


def _end_to_end(name: str, cuts: list[slice], blocks: Sequence[Any]) -> np.ndarray:
    rows = (getattr(block, "iloc", block)[cut] for block, cut in zip(blocks, cuts, strict=True))
    pieces = [_checks.unmasked(name, piece) for piece in rows]
    return np.concatenate([piece for piece in pieces if len(piece)] or pieces)


def _as_scipy(block: Any) -> Any:
    """Blocks of the `sparse` package become SciPy's."""
    return block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block


def _side_by_side(blocks: Sequence[Any]) -> Any:
    blocks = [_as_scipy(block) for block in blocks]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack(blocks, "csr")
    return np.ma.hstack(blocks) if any(map(np.ma.is_masked, blocks)) else np.hstack(blocks)

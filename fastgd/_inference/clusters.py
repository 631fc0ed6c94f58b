"""The spread of the groups' gradients, on rows in memory or in partitions."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._backends.partitioned.groups import group_columns, keys_of, mixed
from .._backends.partitioned.partitions import WithPart
from .._backends.rows import RowsBackend
from .._types import Indices, Matrix, Vector
from .estimates import Estimates

MOST_HELD = 2**23  # numbers of the groups' gradients, for one read


class Clusters(NamedTuple):
    """Sums over some groups. Two ways of grouping are followed by the cells that they make."""

    size: int  # the groups that have weight
    meat: Matrix  # Σ ggᵀ, whitened
    squares: Vector  # Σ g²

    @classmethod
    def of(cls, estimates: Estimates, sums: Matrix) -> Clusters:
        """A row of `sums` has a group's weight and then its gradient."""
        moves = sums[:, 1:] @ estimates.root.T
        return cls(int((sums[:, 0] > 0).sum()), moves.T @ moves, (sums[:, 1:] ** 2).sum(axis=0))

    def merged(self, other: Clusters) -> Clusters:
        return Clusters(*(a + b for a, b in zip(self, other, strict=True)))  # type: ignore[operator]


def of_rows(estimates: Estimates, x: Vector, ways: list[Indices]) -> list[Clusters]:
    ways = [*ways, _cells(*ways)[1]] if len(ways) == 2 else ways
    sums = (estimates.backend.total("groups", partial(_group_sums, x, own)) for own in ways)
    return [Clusters.of(estimates, own) for own in sums]


def of_partitions(estimates: Estimates, x: Vector) -> list[Clusters]:
    """Each read finishes as many groups as may be held, in the order of their keys."""
    backend: Any = estimates.backend
    most, found = max(MOST_HELD // (len(x) + 1), 1), dict[int, Clusters]()
    lasts: dict[int, Any] | None = None
    while lasts is None or lasts:
        task = WithPart(partial(_keyed_sums, x, lasts, most))
        ways, lasts = backend.total("groups", task, partial(_joined, most)), {}
        for way, pieces in ways.items():
            keys, sums = _compacted(pieces, most)
            own = Clusters.of(estimates, sums)
            found[way] = found[way].merged(own) if way in found else own
            lasts |= {way: keys[-1]} if len(keys) == most else {}
    return list(found.values())


def _cells(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """A row of each, and each row's cell."""
    return np.unique(first * (second.max() + 1) + second, True, True)[1:]


def _keyed_sums(x: Vector, lasts: Any, most: int, rows: RowsBackend, part: Any) -> dict[int, Any]:
    """For each way that has a last key, the groups that come next. At first all ways do."""
    ways = [(keys_of(labels), places) for labels, places in group_columns(part)]
    if len(ways) > 2:
        raise ValueError(f"groups may have one or two columns; got {len(ways)}.")
    if len(ways) == 2:
        examples, cells = _cells(ways[0][1], ways[1][1])
        first, second = (keys[places[examples]] for keys, places in ways)
        ways.append((mixed(first) + second, cells))
    found = {}
    for way in range(len(ways)) if lasts is None else lasts:
        keys, sums = ways[way][0], _group_sums(x, ways[way][1], rows)
        is_next = slice(None) if lasts is None else keys > lasts[way]
        found[way] = [_compacted([(keys[is_next], sums[is_next])], most)]
    return found


def _joined(most: int, first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
    """The pieces are added up only when they have doubled, so that the time stays linear."""
    both = {way: first[way] + second[way] for way in first}
    for way, pieces in both.items():
        if sum(len(keys) for keys, _ in pieces) >= 2 * len(pieces[0][0]):
            both[way] = [_compacted(pieces, most)]
    return both


def _compacted(pieces: list[Any], most: int) -> tuple[np.ndarray, Matrix]:
    """The least keys, each with its sum."""
    keys, sums = map(np.concatenate, zip(*pieces, strict=True))
    keys, places = np.unique(keys, return_inverse=True)
    entries = np.ones(len(places)), places, np.arange(len(places) + 1)
    return keys[:most], sparse.csc_array(entries, (len(keys), len(places))).tocsr()[:most] @ sums


def _group_sums(x: Vector, groups: Indices, part: RowsBackend) -> Matrix:
    """The weight and the gradient of each group's rows, a row for each group."""
    sums = np.zeros((groups.max() + 1, 1 + len(x)))
    sums[:, 0] = np.bincount(groups, part.weights)
    for rows, gradients in part.row_gradients(x):
        places = np.arange(len(gradients) + 1)
        members = sparse.csc_array((np.ones(len(gradients)), groups[rows], places))
        if members.shape[0] < len(gradients):
            sums[: members.shape[0], 1:] += members @ gradients
        else:  # most groups have none of these rows
            np.add.at(sums[:, 1:], groups[rows], gradients)
    return sums

"""Gives each row a fold, by a rule that does not depend on how the rows are cut into partitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._types import Indices
from ..cpu import CpuBackend
from .backend import PartitionedBackend
from .groups import first_keys, group_columns, keys_of, mixed, row_keys
from .partitions import WithPart
from .source import Part

MOST_BALANCED = 2**14  # groups; chance balances the folds of more
FEW_TWINS = 0.05  # of the rows: so many may equal another
Rule = Callable[[CpuBackend, Part], Indices]


class Folds(NamedTuple):
    training: list[PartitionedBackend]
    held_out: list[PartitionedBackend]

    @classmethod
    def of(cls, backend: PartitionedBackend, rule: Rule, count: int) -> Folds:
        """It takes a read, to find what each fold holds."""
        numbered = backend.map(WithPart(partial(_numbered, rule)))
        found = numbered.total("folds", partial(_contents, count))

        def side(k: int, is_held_out: bool) -> PartitionedBackend:
            own = [each for j in range(count) if (j == k) == is_held_out for each in found[j]]
            if not any(weights.any() for _, _, weights in own):
                name = "test" if is_held_out else "training"
                raise ValueError(f"Fold {k} of cv has no {name} row of any weight.")
            lengths, *targets = zip(*own, strict=True)
            changes = {"n_rows": sum(lengths), "targets": tuple(map(np.concatenate, targets))}
            return numbered.map(partial(_side, k, is_held_out), **changes)

        return cls(*([side(k, held) for k in range(count)] for held in (False, True)))


def by_position(backend: PartitionedBackend, count: int, stratified: bool, seed: Any) -> Rule:
    """With no `seed`, the folds of scikit-learn's `KFold` or `StratifiedKFold` on the same rows."""
    lengths = np.array(backend.partitions.lengths)
    sizes, order = lengths[:, None], np.zeros(1, np.intp)
    if stratified:
        numbers, counts, firsts = zip(*backend.total("classes", WithPart(_classes)), strict=True)
        if all(own is not None for own in counts):  # y holds no proportions
            sizes = np.zeros((len(lengths), len(counts[0])), np.intp)
            sizes[list(numbers)] = counts
            firsts = firsts + (lengths.cumsum() - lengths)[list(numbers), None]
            order = np.argsort(np.min(firsts, axis=0), kind="stable")
    # The classes, in the order in which they appear, are laid end to end and dealt out in turn.
    totals, ends = sizes.sum(axis=0), np.empty(len(order), np.intp)
    ends[order] = totals[order].cumsum()
    after, before = (
        (own[:, None] - np.arange(count) - 1) // count for own in (ends, ends - totals)
    )
    edges = (after - before).cumsum(axis=1)
    return partial(_at_positions, sizes.cumsum(axis=0) - sizes, edges, seed)


def by_group(backend: PartitionedBackend, count: int) -> Rule:
    """A few groups go to the emptiest fold, the largest first. Many go by their labels' keys."""
    sizes = backend.total("groups", WithPart(_group_sizes), _joined_sizes)
    if not sizes:
        return partial(_at_keys, count)
    if len(sizes) < count:
        raise ValueError(f"cv has {count} folds, but groups has only {len(sizes)} groups.")
    folds, filled = {}, np.zeros(count)
    for label in sorted(sizes, key=lambda label: (sizes[label], label), reverse=True):
        folds[label] = int(filled.argmin())
        filled[folds[label]] += sizes[label]
    return partial(_at_labels, folds)


def by_values(backend: PartitionedBackend, count: int) -> Rule:
    """For rows that come in no fixed order. Equal rows share a fold, which biases the scores."""
    keys = backend.total("rows", WithPart(_sample_of_keys), first_keys)[0]
    if len(np.unique(keys)) < (1 - FEW_TWINS) * len(keys):
        raise ValueError(
            f"{backend.partitions.source.name} gives its rows in another order at each read, and "
            "many of them are equal, so they cannot keep their folds. Sort it, write it to files, "
            "or pass groups='column' with a column that identifies the rows."
        )
    return partial(_at_values, count)


def _keys(rows: CpuBackend, part: Part) -> np.ndarray:
    """In float32, since a query may round an average differently each time."""
    return row_keys(part, np.atleast_2d(rows.targets[0].T), np.float32)


def _sample_of_keys(rows: CpuBackend, part: Part) -> tuple[np.ndarray, np.ndarray]:
    return first_keys((keys := _keys(rows, part), keys))


def _at_values(count: int, rows: CpuBackend, part: Part) -> Indices:
    return (_keys(rows, part) % count).astype(np.intp)


def _classes(rows: CpuBackend, part: Part) -> list[tuple[int, Any, Any]]:
    """The partition's number, and each class's count and first row."""
    if (y := rows.targets[0]).ndim > 1 or (y % 1).any():
        return [(part.number, None, None)]
    classes, rows_first, own = np.unique(y.astype(np.intp), return_index=True, return_counts=True)
    counts, firsts = np.zeros(size := max(rows.outputs, 2), np.intp), np.full(size, np.inf)
    counts[classes], firsts[classes] = own, rows_first
    return [(part.number, counts, firsts)]


def _at_positions(starts: Any, edges: Any, seed: Any, rows: CpuBackend, part: Part) -> Indices:
    folds, count = np.zeros(rows.n_rows, np.intp), edges.shape[1]
    for k, start in enumerate(starts[part.number]):
        own = np.flatnonzero(rows.y == k) if len(edges) > 1 else np.arange(rows.n_rows)
        places = start + np.arange(len(own))
        if seed is None:
            folds[own] = np.searchsorted(edges[k], places, "right")
        else:  # each run of `count` rows has one in each fold, from a random one on
            turns = mixed(mixed([seed, k]).sum() + (places // count).astype(np.uint64)) % count
            folds[own] = (places + turns.astype(np.intp)) % count
    return folds


def _groups(part: Part) -> tuple[np.ndarray, Indices]:
    if len(columns := group_columns(part)) > 1:
        raise ValueError("groups should be one column, with a value for each row.")
    return columns[0]


def _group_sizes(rows: CpuBackend, part: Part) -> Counter[Any]:
    """It is empty if there are too many."""
    labels, places = _groups(part)
    if len(labels) > MOST_BALANCED:
        return Counter()
    return Counter(dict(zip(labels.tolist(), np.bincount(places).tolist(), strict=True)))


def _joined_sizes(first: Counter[Any], second: Counter[Any]) -> Counter[Any]:
    return both if first and second and len(both := first + second) <= MOST_BALANCED else Counter()


def _at_keys(count: int, rows: CpuBackend, part: Part) -> Indices:
    labels, places = _groups(part)
    return (keys_of(labels) % count).astype(np.intp)[places]


def _at_labels(folds: dict[Any, int], rows: CpuBackend, part: Part) -> Indices:
    labels, places = _groups(part)
    if new := [label for label in labels.tolist() if label not in folds]:
        raise ValueError(f"groups changed between two reads: it now has {new[0]!r}.")
    return np.array([folds[label] for label in labels.tolist()])[places]


def _numbered(rule: Rule, rows: CpuBackend, part: Part) -> tuple[CpuBackend, Indices]:
    return rows, rule(rows, part)


def _side(k: int, is_held_out: bool, numbered: tuple[CpuBackend, Indices]) -> CpuBackend | None:
    rows, own = numbered[0], np.flatnonzero((numbered[1] == k) == is_held_out)
    return None if not len(own) else rows if len(own) == rows.n_rows else rows.take_rows(own)


def _contents(count: int, numbered: tuple[CpuBackend, Indices]) -> tuple[list[Any], ...]:
    """For each fold that has rows here: their number, and their condensed y and weights."""
    sides = (_side(k, True, numbered) for k in range(count))
    return tuple([(s.n_rows, *s.loss.condense(*s.targets))] if s else [] for s in sides)


def in_one_order(backend: PartitionedBackend) -> PartitionedBackend:
    """Its reads must give the rows in the order of the first."""
    return replace(backend, partitions=replace(backend.partitions, needs_order=True))

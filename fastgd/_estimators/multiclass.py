"""Many classes from binary models: one against the rest, and one against one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from .._backends.rows import RowsBackend
from .._data.labels import Labels
from .._types import Mask, Matrix, Vector

NEVER = -100.0  # the score of a class that the rows lack
MOST_PAIRS = 100_000
BLOCK = 2**18  # entries of the rows' linear systems that are held at once


def against_the_rest(backend: RowsBackend) -> Iterator[RowsBackend]:
    assert backend.y is not None
    for k in range(backend.outputs):
        offset = backend.offset
        if offset is not None and offset.ndim == 2:
            offset = np.ascontiguousarray(offset[:, k])
        yield _binary(backend, backend.y == k, offset)


def pairs(backend: RowsBackend) -> Iterator[RowsBackend]:
    """Class j against class i, for each i < j, on views of their rows."""
    if (count := backend.outputs * (backend.outputs - 1) // 2) > MOST_PAIRS:
        raise ValueError(
            f"multi_class='ovo' would need {count:,} models for {backend.outputs} classes, past "
            f"the limit of {MOST_PAIRS:,}. Use 'multinomial' or 'ovr'."
        )
    for i, j in zip(*np.triu_indices(backend.outputs, 1), strict=True):
        pair = backend.take_rows(np.flatnonzero((backend.y == i) | (backend.y == j)))
        offset = None if pair.offset is None else pair.offset[:, j] - pair.offset[:, i]
        yield _binary(pair, pair.y == j, offset)


def _binary(backend: RowsBackend, positive: Any, offset: Vector | None) -> RowsBackend:
    return replace(backend, y=positive * 1.0, offset=offset, outputs=1)


def on_present_classes(
    backend: RowsBackend, solutions: np.ndarray
) -> tuple[Any, RowsBackend | None]:
    """A fold may lack a class, whose intercept would fall for ever. Writes that limit down.

    Returns the outputs that are left to solve for, and their loss if there are any.
    """
    assert backend.y is not None
    present = Labels(np.arange(max(backend.outputs, 2)), backend.y, backend.weights).totals() > 0
    if present.all():
        return slice(None), backend
    if backend.outputs == 1:
        solutions[:, 0, 0] = NEVER * (int(present[0]) - int(present[1]))
        return None, None
    solutions[:, ~present, 0] = NEVER
    if present.sum() < 2:
        return None, None
    y = np.maximum(np.cumsum(present) - 1.0, 0)[backend.y.astype(np.intp)]
    offset = None if backend.offset is None else np.ascontiguousarray(backend.offset[:, present])
    return present, replace(backend, y=y, offset=offset, outputs=int(present.sum()))


def with_absent(x: Matrix, fitted: Mask, scheme: str) -> Matrix:
    """The rows [b, w] of a fit to some of the classes, among rows that rule the others out."""
    if scheme == "ovo":
        first, second = (fitted[side] for side in np.triu_indices(len(fitted), 1))
        kept, levels = first & second, NEVER * (first * 1.0 - second)
    else:
        kept, levels = fitted, np.full(len(fitted), NEVER)
    whole = np.zeros((len(kept), x.shape[1]))
    whole[:, 0], whole[kept] = levels, np.vstack([-x, x]) / 2 if len(x) == 1 else x
    if scheme != "ovo":  # below the fitted classes' mean, and so below their highest, on any row
        whole[~kept] += whole[kept].mean(axis=0)
    return whole


def pair_offsets(offset: Matrix) -> Matrix:
    first, second = np.triu_indices(offset.shape[1], 1)
    return np.ascontiguousarray(offset[:, second] - offset[:, first])


def votes(scores: Matrix, n_classes: int) -> Matrix:
    """Each class's wins, plus less than a third for its summed scores, which breaks ties."""
    wins, margins = np.zeros((2, n_classes, len(scores)))
    for score, i, j in zip(scores.T, *np.triu_indices(n_classes, 1), strict=True):
        wins[i] += score <= 0
        wins[j] += score > 0
        margins[i] -= score
        margins[j] += score
    return np.ascontiguousarray((wins + margins / (3 * (np.abs(margins) + 1))).T)


def coupled(scores: Matrix, n_classes: int) -> Matrix:
    """The p that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)², where rᵢⱼ is the chance that i beats j.

    This is the second method of Wu, Lin and Weng (2004).
    """
    q, (first, second) = n_classes, np.triu_indices(n_classes, 1)
    result, step = np.empty((len(scores), q)), max(BLOCK // q**2, 1)
    for start in range(0, len(scores), step):
        block = scores[start : start + step]
        beats = np.zeros((len(block), q, q))
        beats[:, first, second], beats[:, second, first] = expit(-block), expit(block)
        system = np.ones((len(block), q + 1, q + 1))
        system[:, :q, :q], system[:, q, q] = -beats * beats.transpose(0, 2, 1), 0
        system[:, range(q), range(q)] = (beats**2).sum(axis=1)
        result[start : start + step] = np.linalg.solve(system, np.eye(q + 1)[q])[:, :q]
    np.maximum(result, np.finfo(float).tiny, out=result)
    return result / result.sum(axis=1, keepdims=True)

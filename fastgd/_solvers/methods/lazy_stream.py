"""A stream whose batches touch few of very many columns.

A batch works on its own columns alone. The others are owed three things: the zeros that they held,
in their moments; the penalty's steps; and the mean's pull towards their last point. They get those
when a batch next touches them, and whenever the rows seen have grown by a good share.

Row m of `Stream.marks` holds the stream's `seen`, `weight` and `clock` after a batch, and
`Stream.last_mark` says which of those each entry of a block is up to date with.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from ..._kernels import kernels
from ..._penalties import Penalty
from ..._types import Indices, Matrix
from .stream import BY_COLUMN, Stream

GROWTH = 1.25  # of the rows seen, at which every column is brought up to date
MOST_MARKS = 4096
NEVER = -1  # the mark of a column that has had no entry, and so is owed nothing
PenaltyOf = Callable[[Indices], Penalty]  # on some entries of a block, for all outputs


def made_lazy(stream: Stream, width: int) -> Stream:
    """With arrays of its own, which will be changed in place."""
    if stream.last_mark is not None:  # one that was stored without `nonzeros` counts from now on
        return stream if np.ndim(stream.nonzeros) else replace(stream, nonzeros=np.zeros(width))
    x, mean = np.array(stream.x), np.array(stream.mean)
    moments = stream.centre, stream.squares, stream.nonzeros
    centre, squares, nonzeros = (np.array(v) if np.ndim(v) else np.zeros(width) for v in moments)
    is_used = ((x != 0) | (mean != 0)).reshape(-1, width).any(axis=0) | (centre != 0)
    last_mark = np.where(is_used, np.int16(0), np.int16(NEVER))
    return replace(
        stream,
        x=x,
        mean=mean,
        centre=centre,
        squares=squares,
        nonzeros=nonzeros,
        marks=_mark(stream),
        last_mark=last_mark,
    )


def taken(stream: Stream, entries: Indices, penalty: Penalty) -> Stream:
    """A plain stream of some entries of each block, with what they are owed."""
    assert stream.marks is not None and stream.last_mark is not None
    marks = stream.marks.T.copy()
    marks[0] = (marks[0] / (stream.seen or 1)) ** (kernels.recency + 1)  # what the mean keeps
    kept_mean, weight, clock = marks.take(stream.last_mark.take(entries), axis=1)
    x, mean, (centre,), (squares,), (nonzeros,) = (
        blocks.take(entries, axis=1) for blocks in _by_column(stream, len(stream.last_mark))
    )
    kept = weight / stream.weight if stream.weight else 1.0
    centre, squares = centre * kept, squares + weight * (1 - kept) * centre**2
    ridge = penalty.ridge.reshape(x.shape)
    part = replace(
        stream, centre=centre, squares=squares, nonzeros=nonzeros, marks=None, last_mark=None
    )
    steps = (stream.clock - clock) / part.curvature(ridge, stream.seen)
    if penalty.l1 is not None:
        x -= np.clip(x, -steps * penalty.l1.reshape(x.shape), steps * penalty.l1.reshape(x.shape))
    x /= 1 + steps * ridge
    mean = x + (mean - x) * kept_mean
    return replace(part, x=x.ravel(), mean=mean.ravel())


def with_part(stream: Stream, entries: Indices, part: Stream) -> Stream:
    """Writes a `taken` stream back, in place."""
    assert stream.marks is not None and stream.last_mark is not None
    wholes, parts = _by_column(stream, len(stream.last_mark)), _by_column(part, len(entries))
    for whole, values in zip(chain(*wholes), chain(*parts), strict=True):
        whole[entries] = values  # a block at a time, which NumPy indexes faster
    stream.last_mark[entries] = len(stream.marks)
    arrays = {name: getattr(stream, name) for name in (*BY_COLUMN, "last_mark")}
    return replace(part, marks=np.vstack([stream.marks, _mark(part)]), **arrays)


def is_due(stream: Stream) -> bool:
    marks = stream.marks
    return marks is not None and (stream.seen > GROWTH * marks[0, 0] or len(marks) > MOST_MARKS)


def settled(stream: Stream, penalty_of: PenaltyOf) -> Stream:
    """With nothing owed to any column."""
    if stream.last_mark is None:
        return stream
    entries = np.flatnonzero(stream.last_mark != NEVER)
    stream = made_lazy(stream, len(stream.last_mark))
    stream = with_part(stream, entries, taken(stream, entries, penalty_of(entries)))
    assert stream.last_mark is not None
    stream.last_mark[entries] = 0
    return replace(stream, marks=_mark(stream))


def _by_column(stream: Stream, width: int) -> list[Matrix]:
    return [getattr(stream, name).reshape(-1, width) for name in BY_COLUMN]


def _mark(stream: Stream) -> np.ndarray:
    return np.array([[stream.seen, stream.weight, stream.clock]], dtype=float)

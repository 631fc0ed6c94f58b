"""A pair's term: a smooth surface, and a corner for each product of splits that was found."""

import numpy as np

from ..._data.coded import MOST_CODES
from ..._design.terms.coded import Coded
from ..._design.terms.pair import Pair
from ..._types import TINY, Indices
from . import bases
from .screening import Found, inside

SIDE_CELLS = 16  # of a grid, where both sides have so many codes
WAVES, SIDE_WIDTH, SURFACE_WIDTH = 4, 8, 16
CORNER = 0.5  # the prior's size for a split, beside 1 for the first wave


def pair_term(first: Coded, second: Coded, found: Found) -> Pair:
    down = _Axis(first, [i for i, _ in found.splits], second)
    across = _Axis(second, [j for _, j in found.splits], first)
    cells = np.add.outer(down.cells * across.count, across.cells)
    shares = np.bincount(cells.ravel(), found.shares.ravel(), down.count * across.count).astype(
        float
    )
    surface = np.kron(down.smooth, across.smooth)
    features = [bases.leading(surface - shares @ surface, shares, SURFACE_WIDTH)]
    for one, other in zip(down.steps, across.steps, strict=True):
        own = np.kron(one, other)[:, None]
        features.append(CORNER * (own - shares @ own))
    variables, grid = [first.variable, second.variable], cells.astype(np.uint8)
    term = Pair(f"{first.name}:{second.name}", variables, shares, [first, second], grid)
    return bases.with_parts(term, "pair", bases.orthonormal("pair", np.hstack(features), shares))


class _Axis:
    """A side of the grid. Its features have a row for each of its cells."""

    def __init__(self, side: Coded, splits: list[int], other: Coded) -> None:
        self.cells = _merged(side, splits, MOST_CODES // min(len(other.shares), SIDE_CELLS))
        self.count = self.cells.max() + 1
        weights = np.eye(self.count)[self.cells].T * side.shares
        shares = weights.sum(axis=1)
        means = weights / np.maximum(shares, TINY)[:, None]
        features = np.hstack([bases.waves(side, WAVES), bases.indicators(side)])
        self.smooth = bases.leading(means @ features, shares, SIDE_WIDTH)
        steps = (inside(side, split) for split in splits)
        self.steps = [means @ (step - side.shares @ step) for step in steps]


def _merged(side: Coded, splits: list[int], most: int) -> Indices:
    """Each code's cell, of which there are at `most` so many. None lies across a split."""
    count, shares = side.n_ordered, side.shares
    if len(shares) <= most:
        return np.arange(len(shares))
    if not count:
        ranks = shares + np.isin(np.arange(len(shares)), splits)
        is_kept = ranks > np.sort(ranks)[-most]
        return np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum())
    # Each further cut is the farthest from those before it.
    cuts = {-1, count - 1, *(split for split in splits if split < count)}
    places = np.append(shares[:count].cumsum() + np.arange(1, count + 1) / count, 0)
    while len(cuts) <= most - (len(shares) - count):
        distances = np.abs(places[:-1, None] - places[list(cuts)]).min(axis=1)
        cuts.add(int(distances.round(9).argmax()))
    cells = np.searchsorted(sorted(cuts)[1:], np.arange(count))
    return np.append(cells, cells[-1] + 1 + np.arange(len(shares) - count))

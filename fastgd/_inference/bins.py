"""Means of rows with similar predictions."""

from typing import Any

import numpy as np

from .._types import Vector


def binned(
    x: Vector, y: Vector, weights: Vector, squares: Any = None, rows: Any = 1
) -> tuple[np.ndarray, ...]:
    """In bins of about equal weight: the mean x, the mean y, its standard error, and the weight.

    An entry may stand for so many `rows`, whose squared weights add up to its `squares`.
    """
    given = np.broadcast_arrays(x, y, weights, weights**2 if squares is None else squares, rows)
    x, y, weights, squares, rows = (values[weights > 0] for values in given)
    count = int(np.clip(np.sqrt(rows.sum()) / 2, 2, 20))
    edges = np.quantile(x, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    total, rows = np.bincount(bins, weights), np.bincount(bins, rows)
    centre, mean = (np.bincount(bins, weights * values) / total for values in (x, y))
    squares = np.bincount(bins, squares * (y - mean[bins]) ** 2)
    return centre, mean, np.sqrt(squares * rows / np.maximum(rows - 1, 1)) / total, total

"""Means of rows with similar predictions."""

import numpy as np

from .._types import Vector


def binned(x: Vector, y: Vector, weights: Vector) -> tuple[np.ndarray, ...]:
    """In bins of about equal weight: the mean x, the mean y, its standard error, and the weight."""
    x, y, weights = (values[weights > 0] for values in (x, y, weights))
    count = int(np.clip(np.sqrt(len(x)) / 2, 2, 20))
    edges = np.quantile(x, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    total, rows = np.bincount(bins, weights), np.bincount(bins)
    centre, mean = (np.bincount(bins, weights * values) / total for values in (x, y))
    squares = np.bincount(bins, (weights * (y - mean[bins])) ** 2)
    return centre, mean, np.sqrt(squares * rows / np.maximum(rows - 1, 1)) / total, total

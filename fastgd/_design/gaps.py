"""What ``missing="indicator"`` learns from a table's rows. Those of partitions add up."""

from typing import Any

import numpy as np

from .._data.frames import Table
from .._data.series import Entries, is_missing
from .._types import Matrix, Vector


def gaps_of(table: Table, weights: Vector | None) -> Matrix:
    """For each column: the sum of its numbers, their weight, and the weight of its missing rows."""
    weights = np.ones(table.n_rows) if weights is None else weights
    total = weights.sum()
    return np.array([_sums(table.read(j), weights, total) for j in range(len(table.labels))])


def _sums(values: Any, weights: Vector, total: float) -> tuple[float, float, float]:
    if isinstance(values, Entries):
        values, weights = values.values, weights[values.rows]
    lacking, own = weights[is_missing(values)].sum(), 0.0
    if isinstance(values, np.ndarray):  # an infinity is refused later, with its row
        own = (weights * np.where(np.isfinite(values), values, 0)).sum()
    return own, total - lacking, lacking

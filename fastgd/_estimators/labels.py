"""Class labels and class weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks
from .._types import Vector


def encode(y: Any, n_rows: int) -> tuple[np.ndarray, Vector]:
    """The sorted classes, and each row's class number."""
    labels = _checks.one_per_row("y", np.asarray(y), n_rows)
    if labels.dtype.kind in "biuf":
        low, high = labels.min(), labels.max()
        is_high = labels == high
        if low < high and np.count_nonzero(is_high) + np.count_nonzero(labels == low) == n_rows:
            return np.array([low, high]), is_high.astype(np.float64)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.float64)

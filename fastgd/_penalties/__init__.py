"""The penalties. Each has its arithmetic in a kernel, and the rest of its behaviour here."""

import numpy as np

from .._types import Vector
from .base import Penalty
from .elastic_net import ElasticNet


def make_penalty(
    ridge: Vector,
    l1: Vector | None = None,
    lower: Vector | None = None,
    upper: Vector | None = None,
) -> Penalty:
    """½ Σ ridgeⱼxⱼ² + Σ l1ⱼ|xⱼ| on lower ≤ x ≤ upper. Both bounds are None, or neither."""
    if l1 is None and lower is None:
        return Penalty(ridge)
    return ElasticNet(ridge, np.zeros(len(ridge)) if l1 is None else l1, lower, upper)

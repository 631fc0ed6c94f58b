"""From the arguments that give a value for each column, to the terms of a penalty on x."""

from typing import Any

import numpy as np

from .. import _checks
from .._backends.base import Backend
from .._types import Vector


def per_coefficient(backend: Backend, per_column: Vector | float, for_intercept: float) -> Vector:
    """One value a column, laid out as x is."""
    block = np.empty(backend.width)
    block[0], block[backend.intercept :] = for_intercept, per_column
    return block if backend.outputs == 1 else np.tile(block, backend.outputs)


def penalty_weights(
    backend: Backend, alpha: float, l1_ratio: float, penalty_factor: Any
) -> tuple[Vector, Vector | None]:
    """Of the ridge and the L1 term."""
    factors: Any = 1.0
    if penalty_factor is not None:
        factors = backend.schema.per_column("penalty_factor", penalty_factor, 1.0)
        if _checks.finite("penalty_factor", factors, "column").min() < 0:
            column = backend.schema.listed([factors.argmin()])
            raise ValueError(f"penalty_factor is negative for {column}.")
    return split_strengths(per_coefficient(backend, alpha * factors, 0.0), l1_ratio)


def split_strengths(strength: Vector, l1_ratio: float) -> tuple[Vector, Vector | None]:
    if not (l1_ratio and strength.any()):
        return strength, None
    return (1 - l1_ratio) * strength, l1_ratio * strength


def bounds_on_weights(backend: Backend, bounds: Any) -> tuple[Vector, Vector] | tuple[None, None]:
    if bounds is None:
        return None, None
    sides = [
        backend.schema.per_column("bounds", side, default)
        for side, default in zip(_checks.pair(bounds), (-np.inf, np.inf), strict=True)
    ]
    lower, upper = _checks.box(sides, backend.n_columns)
    if lower is None or upper is None:
        return None, None
    return per_coefficient(backend, lower, -np.inf), per_coefficient(backend, upper, np.inf)

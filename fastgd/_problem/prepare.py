"""From the arguments that give a value for each column, to the terms of a penalty on x."""

from typing import Any

import numpy as np

from .. import _checks
from .._backends.base import Backend
from .._data import per_column
from .._data.schema import Schema
from .._types import Vector
from .._warnings import warn


def per_coefficient(backend: Backend, values: Vector | float, for_intercept: float) -> Vector:
    """One value a column, laid out as x is."""
    block = np.empty(backend.width)
    block[0], block[backend.intercept :] = for_intercept, values
    return block if backend.outputs == 1 else np.tile(block, backend.outputs)


def penalty_weights(
    backend: Backend, alpha: float, l1_ratio: float, penalty_factor: Any
) -> tuple[Vector, Vector | None]:
    """Of the ridge and the L1 term."""
    factors: Any = 1.0
    if penalty_factor is not None:
        factors = per_column.per_column(backend.schema, "penalty_factor", penalty_factor, 1.0)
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
    lower, upper = per_column.box(_sides(backend.schema, bounds), backend.n_columns)
    if lower is None or upper is None:
        return None, None
    return per_coefficient(backend, lower, -np.inf), per_coefficient(backend, upper, np.inf)


def _sides(schema: Schema, bounds: Any) -> tuple[Vector, Vector]:
    lower, upper = per_column.sides(bounds, schema.n_inputs)
    return (
        per_column.per_column(schema, "bounds", lower, -np.inf),
        per_column.per_column(schema, "bounds", upper, np.inf),
    )


def warn_of_idle_bounds(backend: Backend, bounds: Any) -> None:
    """With no baseline, all of a column's levels can move away from a bound together."""
    schema = backend.schema
    if bounds is None or not backend.intercept or len(schema.levels) == len(schema.baselines):
        return
    ends = np.cumsum(schema.widths) - 1
    is_open_on_one_side = np.not_equal(*np.isfinite(_sides(schema, bounds)))[ends]
    for j in schema.levels:
        if j not in schema.baselines and is_open_on_one_side[j]:
            warn(
                f"The bound on X's column {schema.label(j)} does not order its levels: a penalised "
                "column has no baseline, so the intercept makes up for the bound. To bound each "
                f"level against the first, give that column a penalty_factor of 0."
            )

"""Whether a run on a linear model has a minimum to find."""

from functools import partial
from typing import Any

from .._problem.linear import LinearProblem
from .._types import Vector
from .separation import find_separation
from .summed_separation import find_summed_separation


def why_no_minimum(problem: LinearProblem, x: Vector, thorough: bool = False) -> str | None:
    """The cause and the remedies, if the run that reached x is running away."""
    backend, (y, weights) = problem.backend, problem.backend.targets
    if backend.outputs > 1 and not backend.is_coupled:  # each output must be asked for itself
        return None
    limits = backend.loss.recession(y if weights is None else y[weights > 0], backend.outputs)
    if limits is None:
        return None
    can_fall, can_rise = problem.penalty.open_directions()
    for can_move, rows_gain in zip((can_fall, can_rise), limits, strict=True):
        if backend.intercept and (can_move[:: backend.width] & rows_gain.all(axis=0)).any():
            return backend.loss.why_no_minimum("every row", None)
    if not problem.weights(can_fall | can_rise).any():
        return None
    if (shift := problem.shift) is None and (centred := problem.recentred()).shift is not None:
        backend, x, shift = centred.backend, centred.from_user(x), centred.shift
    search: Any = (
        partial(find_separation, shift=shift) if backend.has_rows else find_summed_separation
    )
    if (found := search(backend, x, can_fall, can_rise, thorough)) is None:
        return None
    count, n_rows, columns, _ = found
    rows = f"{count:,} of {n_rows:,} rows"
    return backend.loss.why_no_minimum(rows, problem.backend.schema.listed(columns))

"""Whether a run on a linear model has a minimum to find."""

from functools import partial
from typing import Any

from .._backends.cpu import in_memory
from .._problem.linear import LinearProblem
from .._types import Vector
from .absorbed_separation import find_absorbed_separation
from .separation import find_separation
from .summed_separation import find_summed_separation


def why_no_minimum(problem: LinearProblem, x: Vector, thorough: bool = False) -> str | None:
    """The cause and the remedies, if the run that reached x is running away."""
    backend, (can_fall, can_rise) = problem.backend, problem.penalty.open_directions()
    if backend.outputs > 1 and not backend.is_coupled:  # each output must be asked for itself
        return None
    has_open_column = problem.weights(can_fall | can_rise)[
        :, : backend.n_columns - backend.extras
    ].any()
    if has_open_column:
        if problem.shift is None and (centred := problem.recentred()).shift is not None:
            problem, x = centred, centred.from_user(x)
        backend = problem.backend.with_single_scores()
    y, weights = backend.targets
    limits = backend.loss.recession(y if weights is None else y[weights > 0], backend.outputs)
    if limits is None:
        return None
    for can_move, rows_gain in zip((can_fall, can_rise), limits, strict=True):
        if backend.intercept and (can_move[:: backend.width] & rows_gain.all(axis=0)).any():
            return backend.loss.why_no_minimum("every row", None)
    if not has_open_column:
        return None
    search: Any = (
        partial(find_separation, shift=problem.shift)
        if backend.has_rows
        else find_summed_separation
    )
    if backend.design.absorbed and (can_fall & can_rise).all():
        found = find_absorbed_separation(in_memory(backend, "absorb"), x)
    else:
        found = search(backend, x, can_fall, can_rise, thorough)
    if found is None:
        return None
    count, n_rows, columns, _ = found
    rows = f"{count:,} of {n_rows:,} rows"
    return backend.loss.why_no_minimum(rows, problem.backend.design.listed(columns))

"""Where some coefficients are infinite, the others are those of the rows that do not run away."""

from dataclasses import replace

import numpy as np

from .._backends.cpu import in_memory
from .._diagnostics.separation import RULED_OUT, find_separation
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.strategies.auto import Auto
from .._types import Vector

MOST_ROUNDS = 20  # each finds more rows that run away
TOL, MOST_ITERATIONS = 1e-14, 200


def at_the_limit(problem: LinearProblem, x: Vector) -> tuple[LinearProblem, Vector] | None:
    """The problem that is left once those rows are fitted exactly, and its minimum.

    None if nothing is left.
    """
    rows, sides = in_memory(problem.backend, "summary"), problem.penalty.open_directions()
    for _ in range(MOST_ROUNDS):
        found = find_separation(rows, x, *sides, True, problem.shift)
        if found is None or found.margins is None:
            return problem, x
        weights = rows.row_weights.copy()
        places = np.flatnonzero(weights)
        is_certain = found.margins.sum(axis=1) == found.margins.shape[1] - 1
        weights[places[is_certain]], offset = 0, rows.offset
        if rows.outputs > 1:  # a row may rule out only some of the other classes
            offset = np.zeros((rows.n_rows, rows.outputs)) if offset is None else offset.copy()
            if not is_certain.any() and (offset[places][found.margins] <= RULED_OUT).all():
                return problem, x
            offset[places] += RULED_OUT * found.margins
        if not weights.any():
            break
        rows = replace(rows, weights=weights, offset=offset)
        problem = LinearProblem(rows, problem.penalty, problem.shift)
        x = solve(problem, x, Auto(), Goal(TOL, max_iter=MOST_ITERATIONS, proof=False)).x
    return None

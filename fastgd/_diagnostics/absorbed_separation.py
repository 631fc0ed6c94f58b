"""Separation with absorbed levels, of which there are too many for a Hessian.

A Newton step moves the rows that run away, and hardly any others. Taking from it its fit to those
others leaves a direction that is checked on every row.
"""

from dataclasses import replace

import numpy as np

from .._backends.cpu import CpuBackend
from .._problem.absorption import Absorption, newton_step
from .._types import Vector
from .separation import Separation

MOVING, TIE = 1e-2, 1e-7  # of the step's largest move: one that may run away; one that is rounding
MOST_ROUNDS = 10


def find_absorbed_separation(rows: CpuBackend, x: Vector) -> Separation | None:
    limits, has_weight = rows.loss.recession(rows.targets[0], 1), rows.row_weights > 0
    if limits is None:
        return None
    plain, absorption, step = replace(rows, offset=None), Absorption.of(rows), newton_step(rows, x)
    moves = plain.scores(step)[:, 0] * has_weight
    sides, size = np.where(limits[0][:, 0], -1, 1 * limits[1][:, 0]), np.abs(moves).max()
    may_run = sides * moves > MOVING * min(size, 1)
    for _ in range(MOST_ROUNDS):
        if not may_run.any():
            break
        direction = step - absorption.fitted((has_weight & ~may_run).astype(float), moves)
        left = plain.scores(direction)[:, 0] * has_weight
        is_moved = np.abs(left) > TIE * size
        if (is_wrong := is_moved & (sides * left <= 0)).any():
            may_run &= ~is_wrong & (may_run & is_wrong).any()
        elif is_moved.any():
            columns = np.argsort(-np.abs(direction[1:]))[:1]
            found = is_moved[has_weight, None]
            return Separation(int(found.sum()), len(found), columns, found)
        else:
            break
    return None

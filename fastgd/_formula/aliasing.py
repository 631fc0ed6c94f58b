"""Columns that depend on earlier ones, or on the absorbed levels. The fit leaves them out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._backends.cpu import CpuBackend, in_memory
from .._inference.absorb import Split
from .._penalties import Penalty
from .._problem.inverse import Inverse
from .._problem.linear import LinearProblem
from .._types import Mask, Matrix

LEAST_MOVE, SAFETY = 1e-11, 100  # of a direction's terms; times what the fit's own rows show
OF_ZEROS = 1e100  # the weight of a direction in whose columns the fit's rows have only zeros


class Aliasing(NamedTuple):
    kept: Mask
    null_space: Any = None  # sparse, with a row [b, w] for each column that is not kept
    open_directions: Matrix | None = None  # see `Model`


def aliasing_of(rows: CpuBackend, absorbed: int | None) -> Aliasing:
    """`rows` has the squared loss, and `absorbed` is the place of that term."""
    problem = LinearProblem(rows, Penalty(np.zeros(rows.width))).recentred()
    rest, shift, columns = problem.backend, problem.shift, np.arange(rows.n_columns)
    if absorbed is not None:
        split = Split(in_memory(rest, "absorb"), absorbed)
        (rest, means, _), columns = split.rest(rows.row_weights), split.others
    zero, kept = np.zeros(rest.width), np.ones(rows.n_columns, dtype=bool)
    inverse = Inverse(rest, zero, zero, None, shift if absorbed is None else None)
    if not inverse.nullity:
        return Aliasing(kept)
    pivots = [j for direction in inverse.null for j in direction.pivots]
    empty = np.flatnonzero(inverse.empty)
    kept[columns[np.array([*empty, *inverse.unmeasured, *pivots]) - rest.intercept]] = False
    units = sparse.eye_array(rest.width, format="csr")
    null = sparse.vstack([sparse.csr_array(inverse.null_space()), units[empty]], "csr")
    if absorbed is not None:  # the levels make up for what is constant within each
        of_levels = -(null @ means.T)
        null = sparse.hstack([of_levels[:, :1], null, of_levels[:, 1:] - of_levels[:, :1]], "csr")
    elif not rows.intercept:
        null = sparse.hstack([np.zeros((null.shape[0], 1)), null], "csr")
    if shift is not None:
        null = sparse.hstack([null[:, :1] - (null[:, 1:] @ shift)[:, None], null[:, 1:]], "csr")
    null = sparse.csr_array(null)
    null.eliminate_zeros()
    return Aliasing(kept, null, _mixtures(rows.plain_squares().with_weight(), null))


def _mixtures(rows: CpuBackend, null: Any) -> Matrix:
    """Two at random stand for all. Rounding gives no row a score above 1 along them."""
    sizes = abs(null) @ np.sqrt(rows.moments(np.zeros(rows.width))[1] / rows.total_weight)
    shares = np.random.default_rng(0).uniform(1, 2, (2, len(sizes)))
    mixed = np.ascontiguousarray(shares / np.where(sizes > 0, sizes, 1 / OF_ZEROS) @ null)
    seen = max(np.abs(rows.scores(direction)).max() for direction in mixed)
    return mixed / max(SAFETY * seen, LEAST_MOVE * len(sizes))

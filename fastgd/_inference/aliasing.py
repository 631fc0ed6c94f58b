"""Columns that depend on earlier ones, or on the absorbed levels. The fit leaves them out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._backends.cpu import CpuBackend, in_memory
from .._penalties import Penalty
from .._problem.absorption import Absorption
from .._problem.inverse import Inverse
from .._problem.linear import LinearProblem
from .._types import Indices, Mask, Matrix, Vector

LEAST_MOVE, SAFETY = 1e-11, 100  # of a direction's terms; times what the fit's own rows show
LEAST_SOLVED = 1e-8  # the first of those, where conjugate gradients have found the direction
OF_ZEROS = 1e100  # the weight of a direction in whose columns the fit's rows have only zeros


class Aliasing(NamedTuple):
    kept: Mask
    null_space: Any = None  # sparse, with a row [b, w] for each column that is not kept
    open_directions: Matrix | None = None  # see `Model`


def aliasing_of(rows: CpuBackend) -> Aliasing:
    """`rows` has the squared loss."""
    problem = LinearProblem(rows, Penalty(np.zeros(rows.width))).recentred()
    centred, shift = in_memory(problem.backend, "A formula"), problem.shift
    is_absorbing = bool(rows.design.absorbed)
    aliased, null = _beside_levels(centred) if is_absorbing else _among_columns(centred, shift)
    kept = np.ones(rows.n_columns, dtype=bool)
    if null is None:
        return Aliasing(kept)
    kept[aliased - rows.intercept] = False
    if not rows.intercept:
        null = sparse.hstack([np.zeros((null.shape[0], 1)), null], "csr")
    if shift is not None:
        null = sparse.hstack([null[:, :1] - (null[:, 1:] @ shift)[:, None], null[:, 1:]], "csr")
    null = sparse.csr_array(null)
    null.eliminate_zeros()
    least = LEAST_SOLVED if len(rows.design.absorbed) > 1 else LEAST_MOVE
    mixtures = _mixtures(rows.plain_squares().with_weight(), null, least)
    return Aliasing(kept, null[: len(aliased)] if len(aliased) else None, mixtures)


def _among_columns(rows: CpuBackend, shift: Vector | None) -> tuple[Indices, Any]:
    """The aliased entries of a point, and the directions that change no score, if there are any."""
    inverse = Inverse(rows, zero := np.zeros(rows.width), zero, None, shift)
    pivots = [j for direction in inverse.null for j in direction.pivots]
    empty = np.flatnonzero(inverse.empty)
    if not len(aliased := np.array([*empty, *inverse.unmeasured, *pivots], np.intp)):
        return aliased, None
    units = sparse.eye_array(rows.width, format="csr")
    return aliased, sparse.vstack([sparse.csr_array(inverse.null_space()), units[empty]], "csr")


def _beside_levels(rows: CpuBackend) -> tuple[Indices, Any]:
    """The same, where the levels make up for the columns, and for each other."""
    absorption, weights = Absorption.of(rows), rows.row_weights
    of_levels = absorption.rank(weights > 0)[1]
    absorption.fitted(weights, rows.targets[0])  # which least squares will ask for again
    null = [absorption.point(own) for own in absorption.null_space()]
    none = np.zeros(len(absorption.entries))
    null += [absorption.point(none, own) for own in (() if of_levels is None else of_levels.T)]
    return absorption.entries[~absorption.kept], sparse.csr_array(np.array(null)) if null else None


def _mixtures(rows: CpuBackend, null: Any, least: float) -> Matrix:
    """Two at random stand for all. Rounding gives no row a score above 1 along them."""
    sizes = abs(null) @ np.sqrt(rows.moments(np.zeros(rows.width))[1] / rows.total_weight)
    shares = np.random.default_rng(0).uniform(1, 2, (2, len(sizes)))
    mixed = np.ascontiguousarray(shares / np.where(sizes > 0, sizes, 1 / OF_ZEROS) @ null)
    seen = max(np.abs(rows.scores(direction)).max() for direction in mixed)
    return mixed / max(SAFETY * seen, least * len(sizes))

"""Samples of rows. Seeds are fixed, so that fits repeat."""

import numpy as np

from ..._backends.rows import with_rows
from ..._problem.linear import LinearProblem
from ..._types import TINY, Indices, Vector

RUN = 8  # neighbouring rows share cache lines, in column-major data above all
FEWEST_RUNS = 256  # a smaller sample is drawn row by row
MOST_INFLATION = 3  # times the mean


def spread_rows(n_rows: int, count: int) -> Indices:
    """About `count` rows: one short run from a random place in each of equal stretches."""
    run = RUN if count >= FEWEST_RUNS * RUN else 1
    stretches = max(count // run, 1)
    length = n_rows // stretches
    places = np.random.default_rng(0).integers(length - run + 1, size=stretches)
    starts = np.arange(stretches) * n_rows // stretches + places
    return (starts[:, None] + np.arange(run)).ravel()


def influential_rows(problem: LinearProblem, x: Vector, count: int) -> tuple[Indices, Vector]:
    """Rows drawn in proportion to curvature × standardised length², and their extra weights."""
    scaling = problem.scaling(x)
    inverse = problem.blocks(1 / scaling.curvature)
    linear = -2 * scaling.centre * inverse
    if problem.backend.intercept:
        linear[:, 0] = inverse[:, 0] + (scaling.centre**2 * inverse).sum(axis=1)
    chance = with_rows(problem.backend, "A sample").influence(x, linear.ravel(), inverse.ravel())
    chance *= count / max(chance.sum(), TINY)
    np.clip(chance, 0, 1, out=chance)
    # Systematic sampling: a row is drawn where the running total passes a whole number.
    total = np.cumsum(chance)
    rows = np.unique(np.searchsorted(total, np.arange(0.5, total[-1])))
    # A large weight would make the bound on the gap useless, and such rows matter little.
    return rows, np.minimum(1 / chance[rows], MOST_INFLATION * problem.backend.n_rows / count)

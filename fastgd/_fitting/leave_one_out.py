"""The error of ridge regression on each row that it leaves out, from the fit to all rows.

That is the row's residual over 1 less its leverage (Allen, 1974).
"""

from collections.abc import Iterator
from typing import cast

import numpy as np

from .._backends.cpu import in_memory
from .._backends.squares import scores_of, targets_of
from .._problem.base import require_hessian_fits
from .._problem.ridge import RowSystem
from .._types import Matrix, Vector
from .path import by_one_factor, warn_of_failures
from .ridge import Ridge
from .training import Training

MOST_ERRORS = 2**19  # that are held at once


def left_out_errors(training: Training, alphas: Vector) -> Iterator[Matrix]:
    """For each alpha in turn: y less its prediction, with a row for each target."""
    backend = in_memory(training.backend, "Leaving one row out")
    require_hessian_fits(min(backend.n_rows, backend.n_columns))
    by_rows = backend.n_rows <= backend.n_columns
    with np.errstate(all="ignore"):
        training.ridge = Ridge(training.spec, backend, np.ones(backend.n_columns), by_rows)
        if not np.isfinite(training.ridge.whole.system.lengths).all():
            backend.check_values()
        if by_rows:
            return iter(_from_dual_points(training.ridge, alphas))
        points, failures = by_one_factor(
            training, backend, training.spec, training.ridge, alphas, float
        )
        remainders = 1 - _leverages(training.ridge, alphas)
    warn_of_failures(failures)
    return _from_residuals(training, points.reshape(len(alphas), backend.outputs, -1), remainders)


def _from_dual_points(ridge: Ridge, alphas: Vector) -> list[Matrix]:
    """A residual is alpha times v, and 1 less the leverage alpha times a diagonal entry of the
    inverse. So nothing cancels, however small alpha is.
    """
    direct, solutions, failures = ridge.whole, [], []
    system = cast(RowSystem, direct.system)
    for span, v, verdicts in direct.solutions(alphas):
        for alpha in alphas[span][~direct.proves(alphas[span], v, verdicts)]:
            failures.append(f"At alpha={alpha:g}, rounding limits the accuracy. Raise it.")
        solutions += [system.amounts(each).T for each in v.swapaxes(0, 1)]
    warn_of_failures(failures)
    centring = np.eye(len(system.roots)) - np.multiply.outer(*[np.sqrt(system.shares)] * 2)
    weights = system.backend.row_weights
    divisors = np.where(weights > 0, weights * direct.inverse_forms(alphas, centring), 1.0)
    return [amounts / divisor for amounts, divisor in zip(solutions, divisors, strict=True)]


def _leverages(ridge: Ridge, alphas: Vector) -> Matrix:
    system, backend = ridge.whole.system, ridge.backend
    forms = np.empty((len(alphas), backend.n_rows))
    for start, block in backend.data.row_blocks():
        block -= system.centre
        forms[:, start : start + len(block)] = ridge.whole.inverse_forms(alphas, block.T)
    return (forms + system.first / backend.total_weight) * backend.row_weights


def _from_residuals(training: Training, x: np.ndarray, remainders: Matrix) -> Iterator[Matrix]:
    backend = in_memory(training.backend, "Leaving one row out").without_offsets()
    y = targets_of(backend)
    step = max(MOST_ERRORS // y.size, 1)
    for start in range(0, len(x), step):
        some = x[start : start + step].reshape(-1, backend.width)
        scores = scores_of(backend, some)
        for own, remainder in zip(scores.reshape(-1, *y.shape), remainders[start:], strict=False):
            yield (y - own) / remainder

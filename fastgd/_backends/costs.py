"""The cost model that picks among methods, in nanoseconds on one core of a reference machine.

Only ratios matter. Nothing is timed at run time, so the same data always gets the same method.
A layout states the cost of reading a row, of each output, and of a row's outer product.
"""

import math
from typing import Any

LOSS = 4  # of one score's loss and derivative
ORDINAL_ROW = 25  # of an ordinal row's terms, and the arrays that hold them
SINGLE_PRECISION = 0.6  # of a Gram matrix's cost in float64
ITERATION = 5e4  # the Python in an iteration of L-BFGS
NEGLIGIBLE = 3e5  # a Newton iteration this cheap costs less than L-BFGS spends in Python
NEWTON_RUN, QUADRATIC_RUN = 4, 1.5  # the Hessians of a typical run from a warm start
SET_UP = 1.5e6  # the Python of a fit on working sets
SPARSE_SWEEP = 1.5  # of an entry in a sweep of coordinate descent
UNNOTICED = 3e6  # a Newton iteration this cheap may go on to rounding level
NEGLIGIBLE_FACTOR = 2e7  # a Hessian and factor this cheap are always preferred to iterations
DASK_ROUND, DASK_TASK, DASK_NUMBER = 1e8, 2e6, 20  # the last is of sending and adding one
# A GPU's bytes and operations in a nanosecond, for each of the 8 cores that its host is taken to
# use; and the calls of one tile.
DEVICE_BYTES, DEVICE_OPERATIONS, DEVICE_TILE = 2500 / 8, 45_000 / 8, 2e5
VALUE_BYTES, SCORE_BYTES = 28, 200  # that a pass moves for a value of X, and for a score
CACHED = 250_000  # values that a core's own cache holds
MOST_FACTORED = 4000  # coefficients; a solver that has a choice factors no larger matrix


def of_sums(
    backend: Any, row_cost: float, output_cost: float, gram_cost: float
) -> tuple[float, float]:
    """Of a pass, and of a Hessian."""
    n_rows, outputs = backend.n_rows, backend.outputs
    one_pass = n_rows * (row_cost + (output_cost + LOSS) * outputs)
    blocks = outputs * (outputs + 1) / 2 if backend.is_coupled else outputs
    return one_pass, one_pass + n_rows * gram_cost * blocks


def of_sweep(n_rows: int, n_columns: int) -> float:
    """Of coordinate descent on dense columns, which is slower once they outgrow the cache."""
    return n_columns * ((0.4 if n_rows * n_columns < CACHED else 0.8) * n_rows + 20) + n_rows


def of_factor(size: int) -> float:
    """size³/3 operations at 20 a nanosecond, and 12 ns for copying and clearing each entry."""
    return size**2 * (size / 60 + 12) if size <= MOST_FACTORED else math.inf


def of_gram(lines: int, size: int) -> float:
    """The sum of the outer products of so many dense lines."""
    return lines * size * (size / 45 + 1)


def of_sparse_gram(lines: int, size: int, entries: float) -> float:
    """The same for lines that have so many entries."""
    return lines * (entries * (entries + 3) + 25) + 3 * size**2


def of_solves(size: int, sides: int) -> float:
    """With a factor, which is read twice from beyond the core's own cache."""
    return size**2 * (0.3 + 0.05 * sides)


def of_round(tasks: int, numbers: int) -> float:
    return DASK_ROUND + tasks * (DASK_TASK + DASK_NUMBER * numbers)


def on_device(backend: Any, tiles: int) -> tuple[float, float]:
    """Of a pass, and of a Hessian."""
    n_rows, width, outputs = backend.n_rows, backend.width, backend.outputs
    per_output = SCORE_BYTES / DEVICE_BYTES + 4 * width / DEVICE_OPERATIONS
    one_pass = n_rows * (width * VALUE_BYTES / DEVICE_BYTES + outputs * per_output)
    blocks = outputs * (outputs + 1) if backend.is_coupled else outputs
    gram = 2 * width * (width * blocks / DEVICE_OPERATIONS + outputs * VALUE_BYTES / DEVICE_BYTES)
    one_pass += tiles * DEVICE_TILE
    return one_pass, one_pass + n_rows * gram + 2 * (outputs * width) ** 2

"""Sums of least squares in memory, where there are enough targets to make them matrix products."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data import Data
from .._data.dense import DenseData
from .._data.sparse import SparseData
from .._kernels import kernels
from .._types import Matrix, Vector
from .cpu import CpuBackend

MANY_TARGETS = 8
CACHED, LEAST_LINES = 2**16, 256  # values in a block that is copied, and its fewest lines
MOST_COPIED = 2**21


def _in_place(data: Data) -> Matrix | None:
    if isinstance(data, DenseData) and data.rows is data.shift is data.columns is None:
        return data.X
    return None


def dense_blocks(data: Data, others: int = 0) -> Iterator[tuple[slice, Matrix]]:
    """Runs of rows, as views where X allows. The caller holds so many `others` for each row."""
    whole = _in_place(data)
    width = others + data.n_columns
    is_copied = whole is None or whole.dtype not in (np.float32, np.float64)
    step = min(
        max(CACHED // width, LEAST_LINES),
        MOST_COPIED // (others + 1 + is_copied * data.n_columns) + 1,
    )
    for start in range(0, data.n_rows, step):
        rows = slice(start, start + step)
        yield rows, data.block(rows) if whole is None else whole[rows]


def targets_of(backend: CpuBackend) -> Matrix:
    """y, with a row for each target."""
    return np.atleast_2d(backend.targets[0].T)


def values_and_slopes(backend: CpuBackend, x: Matrix) -> tuple[Vector, Matrix]:
    """The loss and its gradient, where x has a row for each target."""
    if len(x) < MANY_TARGETS or not isinstance(backend.data, DenseData):
        values, slopes = backend.values_gradient(x.ravel())
        return values, slopes.reshape(x.shape)
    first, y, threads = int(backend.intercept), targets_of(backend), backend.threads
    values, totals, slopes = np.zeros(len(x)), np.zeros(len(x)), np.zeros(x[:, first:].shape)
    is_zero, back = not x.any(), -x[:, first:] if x[:, first:].any() else None
    for rows, block in dense_blocks(backend.data, len(x)):
        errors = y[:, rows] if is_zero else np.subtract(y[:, rows], first * x[:, :1], order="C")
        if back is not None:
            kernels.product(back, block.T, threads, errors)
        weighted = errors if backend.weights is None else errors * backend.weights[rows]
        values += np.einsum("ti,ti->t", weighted, errors) / 2
        totals += np.einsum("ti->t", weighted)
        kernels.product(weighted, block, threads, slopes)
    backend.tally.rows += backend.n_rows
    return values, -(np.column_stack([totals, slopes]) if first else slopes)


def gram(backend: CpuBackend) -> Matrix:
    """The Hessian of one target. For few rows, a sweep's partial sums would cost the most."""
    n, width, first = backend.n_rows, backend.width, int(backend.intercept)
    if not isinstance(backend.data, DenseData) or n > 2 * width or n * width > MOST_COPIED:
        return backend.least_squares().hessian(np.zeros(width))
    rows = np.ones((n, width))
    for span, block in dense_blocks(backend.data):
        rows[span, first:] = block
    if backend.weights is not None:
        rows *= np.sqrt(backend.weights)[:, None]
    backend.tally.rows += n
    return kernels.product(rows.T, rows, backend.threads, symmetric=True)


def _suits_products(backend: CpuBackend, count: int) -> bool:
    """A sweep is the faster for a few vectors, unless it must read short columns."""
    X = _in_place(backend.data)
    is_short = X is not None and X.flags.f_contiguous and len(X) < LEAST_LINES
    return is_short or (count >= MANY_TARGETS and isinstance(backend.data, DenseData))


def scores_of(backend: CpuBackend, x: Matrix) -> Matrix:
    """A row of scores for each row of x."""
    if not _suits_products(backend, len(x)):
        return replace(backend.least_squares(), y=None, outputs=len(x)).scores(x.ravel()).T
    first, scores = int(backend.intercept), np.empty((len(x), backend.n_rows))
    for rows, block in dense_blocks(backend.data):
        scores[:, rows] = kernels.product(x[:, first:], block.T, backend.threads)
    backend.tally.rows += backend.n_rows
    return scores + first * x[:, :1]


def combined_rows(backend: CpuBackend, amounts: Matrix) -> Matrix:
    """Xᵀa for each column a of `amounts`, as a row."""
    count, data = amounts.shape[1], backend.data
    if not _suits_products(backend, count):
        plain = replace(backend.least_squares(), y=None, intercept=True, outputs=count)
        return plain.transposed_product(amounts).reshape(count, -1)[:, 1:]
    sums = np.zeros((count, data.n_columns))
    for rows, block in dense_blocks(data):
        kernels.product(amounts[rows].T, block, backend.threads, sums)
    backend.tally.rows += backend.n_rows
    return sums


def products_of_rows(backend: CpuBackend, centre: Vector | None, scale: Vector) -> Matrix:
    """ZZᵀ, where Z = (X − centre)·scale. Sparse X is not centred."""
    data, n, is_scaled = backend.data, backend.n_rows, (scale != 1).any()
    backend.tally.rows += n
    if isinstance(data, SparseData):
        X = sparse.csr_array(data.by_rows().X, dtype=float)[data.stored_rows(slice(None))]
        return (X.multiply(scale**2).tocsr() @ X.T).toarray()
    X = _in_place(data)
    if X is not None and X.dtype == float and centre is None and not is_scaled:
        return kernels.product(X, X.T, backend.threads, symmetric=True)
    products, step = np.zeros((n, n)), max(CACHED // n, LEAST_LINES)
    for start in range(0, data.n_columns, step):
        span = slice(start, min(start + step, data.n_columns))
        if isinstance(data, DenseData) and data.columns is None:
            block = data.X[data.stored_rows(slice(None)), span]
            block = block if data.shift is None else block - data.shift[span]
        else:
            block = data.take_columns(np.arange(span.start, span.stop)).block(slice(None))
        block = np.subtract(block, 0 if centre is None else centre[span], dtype=float)
        if is_scaled:
            block *= scale[span]
        kernels.product(block, block.T, backend.threads, products, symmetric=True)
    return products

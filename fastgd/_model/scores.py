"""Scores from `coef_` as it lies, so that a row costs time in proportion to its own entries."""

from typing import Any

import numpy as np
from scipy import sparse

from .._backends.cpu import CpuBackend
from .._data import Data
from .._kernels import kernels
from .._losses import Logistic, Multinomial, Squared
from .._types import Indices, Matrix, Vector

SQUARED, LOGISTIC, MULTINOMIAL = Squared(), Logistic(), Multinomial()


def linear_scores(
    data: Data, coef: Any, intercept: Any, offset: Vector | None, softmax: bool, threads: int
) -> Matrix:
    """With `softmax`, the probabilities of the classes instead."""
    read = data
    if type(coef) is not np.ndarray and sparse.issparse(coef):
        if coef.format == "csr" and coef.has_canonical_format and (own := data.on_own_columns()):
            coef, read = _dense_columns(coef, own[0]), own[1]
        else:
            coef = coef.toarray()
    coef = np.ascontiguousarray(coef, np.float64)
    intercepts = np.empty(len(coef) if coef.ndim == 2 else 1)
    intercepts[:] = intercept
    flat = None if offset is None else offset.ravel()
    loss = SQUARED if not softmax else LOGISTIC if len(intercepts) == 1 else MULTINOMIAL
    kernel = loss.kernel(len(intercepts))
    rows = kernels.Rows(read.kernel, kernel, None, None, flat, False, threads, kernels.Tally())
    result, finite = kernels.predict_from(rows, coef, intercepts, softmax)
    if not finite:
        CpuBackend(data, loss, None).check_values()
    return result


def _dense_columns(coef: Any, columns: Indices) -> Matrix:
    """SciPy's own indexing would take time for every column."""
    dense = np.zeros((len(coef.indptr) - 1, len(columns)))
    for row, start, end in zip(dense, coef.indptr, coef.indptr[1:], strict=False):
        if start < end:
            places = start + np.searchsorted(coef.indices[start : end - 1], columns)
            row[:] = np.where(coef.indices[places] == columns, coef.data[places], 0)
    return dense

"""Checks the structure of a SciPy matrix, and brings it into a form that the kernels can read."""

from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import kernels
from .._types import Indices
from .base import require_matrix

FLOATS, INTEGERS = (np.dtype("f8"), np.dtype("f4")), (np.dtype("i4"), np.dtype("i8"))


def readable(X: Any, threads: int) -> Any:
    """X itself, if it is CSR or CSC and the kernels can read it; otherwise a mended copy."""
    require_matrix(shape := X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    if X.format not in ("csr", "csc"):
        X = _to_csr(X)
    by_row = X.format == "csr"
    lines, limit = shape if by_row else shape[::-1]
    pointers, indices, values = _checked_pointers(X, lines), X.indices, X.data
    is_ready = (
        _is_plain(values, FLOATS)
        and _is_plain(indices, INTEGERS)
        and _is_plain(X.indptr, INTEGERS)
        and len(values) == len(indices) == pointers[-1]
        and indices.dtype == X.indptr.dtype
    )
    if not is_ready:
        index_type = np.int32 if indices.dtype == np.int32 else np.int64
        indices = np.require(indices[: pointers[-1]], index_type, ["C", "A"])
        values = np.require(values[: pointers[-1]], "f4" if X.dtype == "f4" else "f8", ["C", "A"])
    outside, unordered = kernels.survey_indices(indices, pointers, limit, threads)
    if outside:
        entry = np.argmax((indices < 0) | (indices >= limit))
        line, other = ("row", "column") if by_row else ("column", "row")
        place = np.searchsorted(pointers, entry, "right") - 1
        raise ValueError(
            f"X is a malformed sparse matrix: {line} {place} has the {other} index "
            f"{indices[entry]}, but indices must lie in 0..{limit - 1}."
        )
    if not is_ready:
        pointers = pointers.astype(indices.dtype) if len(indices) < 2**31 else pointers
        X = (sparse.csr_array if by_row else sparse.csc_array)((values, indices, pointers), shape)
    if unordered and (
        not by_row or kernels.has_duplicates(indices, X.indptr.astype(np.intp), limit)
    ):
        X = X.copy()
        X.sum_duplicates()
    return X


def _is_plain(array: np.ndarray, types: tuple[np.dtype, ...]) -> bool:
    flags = array.flags
    return array.dtype in types and flags.c_contiguous and flags.aligned


def _to_csr(X: Any) -> Any:
    """Converts, after the checks that SciPy's constructors make and its converters do not."""
    if X.format == "coo":
        X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    elif X.format == "dia":
        X = sparse.dia_array((X.data, X.offsets), shape=X.shape)
    elif X.format == "lil":
        if len(X.rows) != X.shape[0] or [*map(len, X.rows)] != [*map(len, X.data)]:
            raise ValueError("X is a malformed sparse matrix: its rows and data do not match.")
    elif X.format == "bsr":
        X = X.copy()
        X.check_format(full_check=True)
    return X.astype(np.float32 if X.dtype == np.float32 else np.float64, copy=False).tocsr()


def _checked_pointers(X: Any, lines: int) -> Indices:
    if not X.data.ndim == X.indices.ndim == X.indptr.ndim == 1:
        fault = "data, indices and indptr must be 1-D"
    elif X.indptr.dtype.kind not in "iu" or X.indices.dtype.kind not in "iu":
        fault = "indices and indptr must be integers"
    elif len(pointers := X.indptr.astype(np.intp)) != lines + 1:
        fault = f"indptr has {len(pointers)} values, not {lines + 1}"
    elif not kernels.are_pointers(pointers):
        fault = "indptr must start at 0 and never fall"
    elif pointers[-1] > min(len(X.indices), len(X.data)):
        fault = f"indptr ends at {pointers[-1]}, past the end of indices or data"
    else:
        return pointers
    raise ValueError(f"X is a malformed sparse matrix: {fault}.")

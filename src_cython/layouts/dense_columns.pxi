# A packed copy of some columns of row-major data.

import numpy as np


cdef struct ColumnGather:
    const char* source
    Py_ssize_t row_stride
    const Py_ssize_t* columns
    Py_ssize_t count
    bint single
    char* out


cdef inline void gather_row(const ColumnGather* job, const real* row, real* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(job.count):
        out[j] = row[job.columns[j]]


cdef void gather_rows(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef ColumnGather own = (<ColumnGather*>job)[0]
    cdef const char* row
    cdef Py_ssize_t i
    for i in range(first, end):
        row = own.source + i * own.row_stride
        if own.single:
            gather_row(&own, <const float*>row, <float*>own.out + i * own.count)
        else:
            gather_row(&own, <const double*>row, <double*>own.out + i * own.count)


def gather_columns(X, const Py_ssize_t[::1] columns not None, int threads):
    """X[:, columns], on threads where X has contiguous rows of floats."""
    cdef Source row = Source(address_of(X), X.strides[1], kind_of(X))
    cdef Py_ssize_t count = columns.shape[0], n = len(X)
    if count == 0 or not (is_direct(row) and X.flags.aligned):
        return X[:, columns]
    if not 0 <= np.min(columns) <= np.max(columns) < X.shape[1]:
        raise IndexError("a column is out of range")
    result = np.empty((n, count), X.dtype)
    cdef ColumnGather job = ColumnGather(
        row.at, X.strides[0], &columns[0], count, row.kind == FLOAT32, <char*>address_of(result)
    )
    with nogil:
        over_slices(gather_rows, &job, n, threads, NULL, count)
    return result

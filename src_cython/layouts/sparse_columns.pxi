# A copy of CSR rows by columns, for coordinate descent.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef double MOST_REPEATS = 1000  # a larger count is no count of repeats


@cython.final
cdef class SparseColumns:
    """With `counted`, it holds no values: an entry of 3 is listed three times. Hashed and one-hot
    data then takes a third of the memory.
    """

    cdef Py_ssize_t n_rows, n_columns
    cdef tuple owner
    cdef const int64_t* pointers
    cdef const int32_t* rows
    cdef const double* values  # NULL if counted

    def __init__(self, CompressedRows X not None, bint counted):
        if X.n_rows >= 2 ** 31:
            raise ValueError("too many rows for int32")
        self.n_rows, self.n_columns = X.n_rows, X.n_columns
        ends = np.zeros(X.n_columns + 2, np.int64)
        cdef int64_t* places = <int64_t*>address_of(ends)
        with nogil:
            self.copy(X, counted, places + 2, NULL, NULL)
        np.cumsum(ends, out=ends)
        rows = np.empty(ends[X.n_columns + 1], np.int32)
        values = np.empty(0 if counted else len(rows))
        self.owner, self.pointers = (ends, rows, values), places
        self.rows = <int32_t*>address_of(rows)
        self.values = NULL if counted else <double*>address_of(values)
        with nogil:
            self.copy(X, counted, places + 1, <int32_t*>self.rows, <double*>self.values)

    cdef int copy(
        self, CompressedRows X, bint counted, int64_t* places, int32_t* rows, double* values
    ) except -1 nogil:
        """Moves each column's place on past its entries, and writes them unless `rows` is NULL."""
        cdef Py_ssize_t i, e, j, _
        cdef double value
        cdef Span span
        cdef Watch watch = Watch(0, 0)
        for i in range(X.n_rows):
            span = X.entries_of(i)
            for e in range(span.begin, span.end):
                j, value = X.index(e), X.value(e)
                for _ in range(<Py_ssize_t>value if counted and is_count(value) else 1):
                    if rows != NULL:
                        rows[places[j]] = i
                    if values != NULL:
                        values[places[j]] = value
                    places[j] += 1
            if interrupted(&watch, 8.0 * (span.end - span.begin) + 4):
                return -1
        return 0

    cdef inline double dot(
        self, Py_ssize_t j, const double* scores, Py_ssize_t step
    ) noexcept nogil:
        """Σᵢ xᵢⱼ·scores[i·step]."""
        cdef Py_ssize_t e = self.pointers[j], end = self.pointers[j + 1]
        cdef double sums[4]
        cdef int lane
        sums[:] = [0, 0, 0, 0]
        while e + 4 <= end:
            for lane in range(4):
                sums[lane] += self.value(e + lane) * scores[self.rows[e + lane] * step]
            e += 4
        for lane in range(3):
            if e + lane == end:
                break
            sums[lane] += self.value(e + lane) * scores[self.rows[e + lane] * step]
        return (sums[0] + sums[1]) + (sums[2] + sums[3])

    cdef inline double value(self, Py_ssize_t e) noexcept nogil:
        return 1 if self.values == NULL else self.values[e]


cdef inline bint is_count(double value) noexcept nogil:
    return 0 <= value <= MOST_REPEATS and value == <Py_ssize_t>value


def counted_entries(Compressed X not None):
    """The entries that a counted copy of all stored rows would list; infinite if there is none."""
    cdef Py_ssize_t e, stored = len(X.owner[0])
    cdef double count = 0
    with nogil:
        for e in range(stored):
            if not is_count(X.value(e)):
                count = INFINITY
                break
            count += X.value(e)
    return count

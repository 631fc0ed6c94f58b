# A copy of CSR rows by columns, for coordinate descent.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef double MOST_REPEATS = 1000  # a larger count is no count of repeats

cdef struct SparseColumn:
    const int32_t* rows
    const double* values
    Py_ssize_t count


@cython.final
cdef class SparseColumns(Columns):
    """With `counted`, it holds no values: an entry of 3 is listed three times. Hashed and one-hot
    data then takes a third of the memory.
    """

    cdef tuple owner
    cdef const int64_t* pointers
    cdef const int32_t* rows
    cdef const double* values  # NULL if counted

    def __init__(self, CompressedRows X not None, bint counted):
        if X.n_rows >= 2 ** 31:
            raise ValueError("too many rows for int32")
        self.n_rows, self.n_columns = X.n_rows, X.n_columns
        self.step, self.apart = 2, 1  # side by side, since both are read at once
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
        cdef Py_ssize_t i, e, j, place, end
        cdef Span span
        cdef Watch watch = Watch(0, 0)
        for i in range(X.n_rows):
            span = X.entries_of(i)
            for e in range(span.begin, span.end):
                j = X.index(e)
                place = places[j]
                end = place + (<Py_ssize_t>X.value(e) if counted and not span.is_ones else 1)
                places[j] = end
                if rows == NULL:
                    continue
                if not counted:
                    rows[place], values[place] = i, X.value(e)
                elif end == place + 1:
                    rows[place] = i
                else:
                    for j in range(place, end):
                        rows[j] = i
            look_for_signals(&watch, 8.0 * (span.end - span.begin) + 4)
        return 0

    cdef inline SparseColumn column(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t first = self.pointers[j]
        cdef SparseColumn x = SparseColumn(self.rows + first, NULL, self.pointers[j + 1] - first)
        if self.values != NULL:
            x.values = self.values + first
        return x

    cdef double cost(self, Py_ssize_t j) noexcept nogil:
        return 1.5 * (self.pointers[j + 1] - self.pointers[j]) + 30

    cdef double dot(self, Py_ssize_t j, const double* values) noexcept nogil:
        if self.values == NULL:
            return gathered(self.column(j), False, values, 1)
        return gathered(self.column(j), True, values, 1)

    cdef double slope(self, Py_ssize_t j, const double* pairs) noexcept nogil:
        if self.values == NULL:
            return gathered(self.column(j), False, pairs, 2)
        return gathered(self.column(j), True, pairs, 2)

    cdef void add(self, Py_ssize_t j, double factor, double* values) noexcept nogil:
        cdef SparseColumn x = self.column(j)
        cdef Py_ssize_t e
        for e in range(x.count):
            values[x.rows[e]] += factor if x.values == NULL else factor * x.values[e]

    cdef void move(self, Py_ssize_t j, double length, double* pairs) noexcept nogil:
        cdef SparseColumn x = self.column(j)
        cdef double* row
        cdef Py_ssize_t e
        for e in range(x.count):
            row = pairs + 2 * <Py_ssize_t>x.rows[e]
            row[0] += (length if x.values == NULL else length * x.values[e]) * row[1]

    cdef void moments(self, Py_ssize_t j, const double* pairs, double* sums) noexcept nogil:
        cdef SparseColumn x = self.column(j)
        cdef double slope = 0, first = 0, second = 0, value = 1, factor = 1
        cdef const double* row
        cdef Py_ssize_t e
        for e in range(x.count):
            row = pairs + 2 * <Py_ssize_t>x.rows[e]
            if x.values != NULL:
                value = factor = x.values[e]
            else:  # the square of a count is 1 + 3 + 5 + ...
                factor = factor + 2 if e and x.rows[e] == x.rows[e - 1] else 1
            slope, first = slope + row[0] * value, first + row[1] * value
            second += row[1] * value * factor
        sums[0], sums[1], sums[2] = slope, first, second


cdef inline double gathered(
    SparseColumn x, bint has_values, const double* values, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t e = 0, k
    cdef double sums[4]
    cdef int lane
    sums[:] = [0, 0, 0, 0]
    while e + 4 <= x.count:
        for lane in range(4):
            k = e + lane
            sums[lane] += (x.values[k] if has_values else 1) * values[x.rows[k] * step]
        e += 4
    for lane in range(3):
        if e + lane == x.count:
            break
        sums[lane] += (x.values[e + lane] if has_values else 1) * values[x.rows[e + lane] * step]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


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

# Single columns of X, for coordinate descent.

cimport cython
from libc.string cimport memset

cdef Py_ssize_t CACHED_ROWS = 1500  # a longer column and its pairs leave the nearest cache


cdef class Columns:
    """`pairs` holds a derivative r and a curvature h for each row, at i·step and i·step + apart."""

    cdef Py_ssize_t n_rows, n_columns, step, apart

    cdef int fetch(self, Py_ssize_t j) except -1 nogil:
        """Readies column j for the methods below. Returns whether there was room for it."""
        return True

    cdef double cost(self, Py_ssize_t j) noexcept nogil:
        """About the nanoseconds of a `dot` and an `add`."""
        return 0

    cdef double dot(self, Py_ssize_t j, const double* values) noexcept nogil:
        return 0

    cdef void add(self, Py_ssize_t j, double factor, double* values) noexcept nogil:
        pass

    cdef double slope(self, Py_ssize_t j, const double* pairs) noexcept nogil:
        """Σᵢ rᵢ·xᵢⱼ."""
        return 0

    cdef void move(self, Py_ssize_t j, double length, double* pairs) noexcept nogil:
        """rᵢ += length·hᵢ·xᵢⱼ."""

    cdef void moments(self, Py_ssize_t j, const double* pairs, double* sums) noexcept nogil:
        """Σᵢ rᵢ·xᵢⱼ, Σᵢ hᵢ·xᵢⱼ and Σᵢ hᵢ·xᵢⱼ²."""


@cython.final
cdef class DenseColumns(Columns):
    """It copies a column when that is first fetched, until the copies take `room` bytes.

    Vectors of rows are padded with zeros.
    """

    cdef Dense X
    cdef Arena arena
    cdef double** copies
    cdef double room

    def __init__(self, Dense X not None, double room):
        self.X, self.room, self.arena = X, room, Arena()
        self.n_rows, self.n_columns = X.n_rows, X.n_columns
        self.step, self.apart = 1, round_up(X.n_rows, 8)
        self.copies = <double**>self.arena.doubles(X.n_columns)
        memset(self.copies, 0, sizeof(double*) * X.n_columns)

    cdef int fetch(self, Py_ssize_t j) except -1 nogil:
        cdef double* copy
        cdef Py_ssize_t i
        if self.copies[j] != NULL or self.room < 8 * self.apart:
            return self.copies[j] != NULL
        with gil:
            copy = self.copies[j] = self.arena.doubles(self.apart)
        self.room -= 8 * self.apart
        memset(copy + self.n_rows, 0, 8 * (self.apart - self.n_rows))
        read_line(self.X.column(j), self.X.selection, self.n_rows, copy)
        for i in range(self.n_rows if self.X.shift != NULL else 0):
            copy[i] -= self.X.shift[j]
        return True

    cdef double cost(self, Py_ssize_t j) noexcept nogil:
        return (0.4 if self.n_rows < CACHED_ROWS else 0.8) * self.n_rows + 20

    cdef double dot(self, Py_ssize_t j, const double* values) noexcept nogil:
        return inner(self.copies[j], values, self.apart)

    cdef void add(self, Py_ssize_t j, double factor, double* values) noexcept nogil:
        cdef const double* x = self.copies[j]
        cdef Py_ssize_t v, i, count = vectors_in(self.n_rows)
        for v in range(count):
            i = v * LANES
            store(values + i, load(values + i) + splat(factor) * load(x + i))

    cdef double slope(self, Py_ssize_t j, const double* pairs) noexcept nogil:
        return inner(self.copies[j], pairs, self.apart)

    cdef void move(self, Py_ssize_t j, double length, double* pairs) noexcept nogil:
        cdef const double* x = self.copies[j]
        cdef const double* h = pairs + self.apart
        cdef Py_ssize_t v, i, count = vectors_in(self.n_rows)
        for v in range(count):
            i = v * LANES
            store(pairs + i, load(pairs + i) + splat(length) * load(h + i) * load(x + i))

    cdef void moments(self, Py_ssize_t j, const double* pairs, double* sums) noexcept nogil:
        cdef const double* x = self.copies[j]
        cdef vd slope = splat(0), first = splat(0), second = splat(0), curved
        cdef Py_ssize_t v, i
        for v in range(vectors_in(self.n_rows)):
            i = v * LANES
            curved = load(pairs + self.apart + i) * load(x + i)
            slope += load(pairs + i) * load(x + i)
            first += curved
            second += curved * load(x + i)
        sums[0], sums[1], sums[2] = total(slope), total(first), total(second)

# Least squares from its Gram matrix, which needs no pass over the rows.

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy


@cython.final
cdef class GramOracle(Oracle):
    """The exact expansion of a quadratic `RowsOracle` about an anchor.

    Its rounding grows with the `drift` from the anchor, which a certificate must count.
    """

    cdef RowsOracle rows
    cdef Arena arena
    cdef double* matrix  # these three are of the loss alone
    cdef double* slope
    cdef double value
    cdef double* anchor

    def __init__(self, RowsOracle rows not None, x):
        if rows.curvature is None:
            raise ValueError("the oracle must have a Hessian")
        self.rows, self.size, self.tally, self.threads = rows, rows.size, rows.tally, rows.threads
        self.arena = Arena()
        self.matrix = self.arena.doubles(self.size * self.size)
        self.slope, self.anchor = self.arena.doubles(self.size), self.arena.doubles(self.size)
        cdef const double* start = values_of("x", x, self.size)
        with nogil:
            self.rows.curvature.evaluate(start, self.matrix)
            self.move_anchor(start)

    cdef int move_anchor(self, const double* x) except -1 nogil:
        memcpy(self.anchor, x, 8 * self.size)
        return self.rows.gradient.evaluate(x, &self.value, self.slope)

    cdef double drift(self, const double* x) noexcept nogil:
        """The distance from the anchor, in the norm of the matrix's diagonal."""
        cdef double sum = 0, move
        cdef Py_ssize_t j
        for j in range(self.size):
            move = x[j] - self.anchor[j]
            sum += move * self.matrix[j * (self.size + 1)] * move
        return sqrt(sum)

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        cdef RidgeTerm term = RidgeTerm(self.rows.penalty.ridge, x, gradient)
        cdef Py_ssize_t j, n = self.size
        cdef double change = 0
        memcpy(gradient, self.slope, 8 * n)
        for j in range(n):
            if x[j] != self.anchor[j]:
                add_scaled(gradient, x[j] - self.anchor[j], self.matrix + j * n, n)
        for j in range(n):
            change += (self.slope[j] + gradient[j]) * (x[j] - self.anchor[j]) / 2
        value[0] = self.value + change + over_slices(add_ridge_term, &term, n, 1)
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t j
        memcpy(out, self.matrix, 8 * self.size * self.size)
        for j in range(self.size):
            out[j * (self.size + 1)] += self.rows.penalty.ridge[j]
        return 0

# The compiled form of `from_penalty`, for one output whose weights all have a corner at zero.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

cdef double ROUNDING_LEVEL = 16  # times a slope's error, which both the step and its check incur

rounding_level = ROUNDING_LEVEL


@cython.final
@cython.internal
cdef class InterceptStep:
    """Only the intercept takes a step, and the penalty bounds the slopes that are left."""

    cdef DualPoint sweep
    cdef Penalty penalty
    cdef const double[::1] shift
    cdef double* slopes  # of the loss and the ridge term, at the dual point
    cdef double* errors
    cdef double value, gap, rounding
    cdef bint is_saturated

    cdef int start(self, Rows rows, Penalty penalty, x, shift) except -1:
        self.sweep, self.penalty, self.shift = DualPoint(), penalty, shift
        self.sweep.start(rows, x, x, True)
        self.sweep.moves_weights = False
        self.slopes = self.sweep.arena.doubles(rows.size)
        self.errors = self.sweep.arena.doubles(rows.size)
        return 0

    cdef int measure(self, const double* x, double step, const double* lengths) except -1 nogil:
        """One pass over the rows. lengths² is the diagonal of the loss's Hessian."""
        cdef RidgeTerm term = RidgeTerm(self.penalty.ridge, x, self.slopes)
        cdef Py_ssize_t j, n = self.penalty.size
        self.sweep.rows.pack(x, self.sweep.x)
        self.sweep.v[0] = step
        self.sweep.run()
        self.sweep.rows.unpack(self.sweep.product(), self.slopes)
        self.value = self.sweep.sums[GAP_SUMS] + over_slices(add_ridge_term, &term, n, 1)
        self.value += self.penalty.value(x)
        cdef double error = SUM_ERROR * sqrt(2 * self.value)
        for j in range(n):
            self.errors[j] = error * lengths[j]
        if self.sweep.rows.intercept and fabs(self.slopes[0]) <= ROUNDING_LEVEL * self.errors[0]:
            self.slopes[0] = self.errors[0] = 0
        self.rounding = rounding_of_scores(x, lengths, n, self.shift)
        self.gap = self.sweep.gap() + self.penalty.gap(x, self.slopes, self.errors, self.value)
        self.gap = with_rounding(self.gap, self.rounding) if self.value < INFINITY else INFINITY
        self.is_saturated = (<GapSums*>self.sweep.sums).saturated > 0
        return 0

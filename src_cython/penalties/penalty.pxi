# A penalty is ½ Σ ridgeⱼxⱼ² + h(x). The first term is smooth, and the oracle adds it to the loss.
# h is convex, and may have corners or be infinite outside a set. In this base class it is zero.

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

import numpy as np


cdef inline double ridge_gap(double slope, double ridge) noexcept nogil:
    """What this slope can gain against a ridge term."""
    return 0 if slope == 0 else slope * (slope / ridge) / 2 if ridge > 0 else INFINITY


cdef class Penalty:
    cdef readonly Py_ssize_t size
    cdef object _ridge
    cdef double* ridge

    def __init__(self, ridge not None):
        self.size, self._ridge = len(ridge), ridge
        self.ridge = <double*>self.checked(ridge)

    cdef double value(self, const double* x) noexcept nogil:
        """h(x), for x in its domain."""
        return 0

    cdef double change(self, const double* start, const double* end) noexcept nogil:
        """h(end) − h(start), without the cancellation."""
        return 0

    cdef void prox(self, double* x, double step) noexcept nogil:
        """x ← the w that minimises step·h(w) + ½‖w − x‖². A step of 0 projects onto the domain."""

    cdef void keep_orthant(self, const double* start, double* end) noexcept nogil:
        """Stops at zero each entry that has crossed a corner of h there."""

    cdef void subgradient(self, const double* x, const double* g, double* v) noexcept nogil:
        """v ← the subgradient of h at x that is nearest to −g."""
        memset(v, 0, 8 * self.size)

    cdef bint holds(self, Py_ssize_t j) noexcept nogil:
        """Whether the penalty grows without limit on both sides of entry j."""
        return self.ridge[j] > 0

    cdef double gap(
        self, const double* x, const double* g, const double* error, double value
    ) noexcept nogil:
        """The most by which g·(w − x) + ½ Σ ridgeⱼ(wⱼ − xⱼ)² + h(w) − h(x) can be below zero.

        Each gⱼ may be wrong by errorⱼ. Only a w with h(w) ≤ `value` need be considered.
        """
        cdef double gap = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            gap += ridge_gap(fabs(g[j]) + error[j], self.ridge[j])
        return gap

    cdef void scale(self, double factor) noexcept nogil:
        """Multiplies the penalty, in the arrays that it was given."""
        cdef Py_ssize_t j
        for j in range(self.size):
            self.ridge[j] *= factor

    cdef const double* checked(self, x) except? NULL:
        return values_of("a vector of the penalty", x, self.size)

    def quadratic_model(self, int threads):
        """What minimises a quadratic plus h."""
        return QuadraticModel(self, threads)

    def column_model(self, Columns X, bint intercept):
        """What does the same without a Hessian, if h has a corner at zero in every weight."""
        raise NotImplementedError

    def nonsmooth_value(self, x):
        return self.value(self.checked(x))

    def nonsmooth_change(self, start, end):
        return self.change(self.checked(start), self.checked(end))

    def proximal_point(self, x, double step):
        result = np.array(x)
        self.prox(<double*>self.checked(result), step)
        return result

    def nearest_subgradient(self, x, g):
        result = np.empty(self.size)
        self.subgradient(self.checked(x), self.checked(g), <double*>self.checked(result))
        return result

    def duality_gap(self, x, g, error, double value):
        return self.gap(self.checked(x), self.checked(g), self.checked(error), value)

# h(x) = Σ l1ⱼ|xⱼ| inside the box lower ≤ x ≤ upper.

cimport cython
from libc.math cimport INFINITY, fabs, isfinite


cdef inline double soft_threshold(double value, double by) noexcept nogil:
    return value - min(max(value, -by), by)


@cython.final
cdef class ElasticNet(Penalty):
    cdef object _l1, _lower, _upper
    cdef double* l1
    cdef const double* lower  # both NULL without bounds
    cdef const double* upper

    def __init__(self, ridge, l1 not None, lower, upper):
        Penalty.__init__(self, ridge)
        self._l1, self.l1 = l1, <double*>self.checked(l1)
        if lower is not None:
            self._lower, self._upper = lower, upper
            self.lower, self.upper = self.checked(lower), self.checked(upper)

    cdef inline double low(self, Py_ssize_t j) noexcept nogil:
        return -INFINITY if self.lower == NULL else self.lower[j]

    cdef inline double high(self, Py_ssize_t j) noexcept nogil:
        return INFINITY if self.upper == NULL else self.upper[j]

    cdef inline double clipped(self, Py_ssize_t j, double value) noexcept nogil:
        return value if self.lower == NULL else min(max(value, self.lower[j]), self.upper[j])

    cdef double value(self, const double* x) noexcept nogil:
        cdef vd value = splat(0)
        cdef Py_ssize_t v, j
        for v in range(vectors_in(self.size)):
            j = v * LANES
            value += load_first(self.l1 + j, self.size - j) * vabs(load_first(x + j, self.size - j))
        return total(value)

    cdef double change(self, const double* start, const double* end) noexcept nogil:
        cdef vd change = splat(0), growth
        cdef Py_ssize_t v, j, rest
        for v in range(vectors_in(self.size)):
            j, rest = v * LANES, self.size - v * LANES
            growth = vabs(load_first(end + j, rest)) - vabs(load_first(start + j, rest))
            change += load_first(self.l1 + j, rest) * growth
        return total(change)

    cdef void prox(self, double* x, double step) noexcept nogil:
        cdef Py_ssize_t j
        if step == 0 and self.lower == NULL:
            return
        for j in range(self.size):
            x[j] = self.clipped(j, soft_threshold(x[j], step * self.l1[j]))

    cdef void keep_orthant(self, const double* start, double* end) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            if self.l1[j] > 0 and start[j] * end[j] < 0:
                end[j] = 0

    cdef inline double nearest(self, Py_ssize_t j, double x, double g) noexcept nogil:
        """Entry j's subgradient at x that is nearest to −g."""
        cdef double least = -INFINITY if x <= self.low(j) else self.l1[j] if x > 0 else -self.l1[j]
        cdef double most = INFINITY if x >= self.high(j) else -self.l1[j] if x < 0 else self.l1[j]
        return min(max(-g, least), most)

    cdef void subgradient(self, const double* x, const double* g, double* v) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            v[j] = self.nearest(j, x[j], g[j])

    cdef bint holds(self, Py_ssize_t j) noexcept nogil:
        return self.ridge[j] > 0 or self.l1[j] > 0

    cdef double entry_gap(
        self, Py_ssize_t j, double x, double g, double value, double* excess
    ) noexcept nogil:
        """A slope steeper than l1 gains at most (|g|/l1 − 1)·l1·|w|. That ratio raises `excess`."""
        cdef double ridge = self.ridge[j], l1 = self.l1[j], w = self.clipped(j, 0)
        cdef double wall = self.low(j) if g > 0 else self.high(j)
        if ridge > 0:
            w = self.clipped(j, soft_threshold(ridge * x - g, l1) / ridge)
        elif fabs(g) > l1 and isfinite(wall) and l1 * fabs(wall) <= value:
            w = wall
        elif fabs(g) > l1:
            excess[0] = max(excess[0], fabs(g) / l1 - 1)
        return max((g + ridge * (w - x) / 2) * (x - w) + l1 * (fabs(x) - fabs(w)), 0.0)

    cdef double gap(
        self, const double* x, const double* g, const double* error, double value
    ) noexcept nogil:
        cdef double gap = 0, excess = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            if not isfinite(g[j] + error[j]):
                return INFINITY
            if x[j] != 0 or fabs(g[j]) + error[j] > self.l1[j]:
                # The gap is convex in g, so it is largest at an end of g's range.
                gap += max(
                    self.entry_gap(j, x[j], g[j] - error[j], value, &excess),
                    self.entry_gap(j, x[j], g[j] + error[j], value, &excess),
                )
        return gap + excess * value if excess < INFINITY else INFINITY

    cdef void scale(self, double factor) noexcept nogil:
        cdef Py_ssize_t j
        Penalty.scale(self, factor)
        for j in range(self.size):
            self.l1[j] *= factor

    def quadratic_model(self, int threads):
        return ElasticNetModel(self, threads)

    def column_model(self, Columns X, bint intercept):
        return ElasticNetColumns(self, X, intercept)

cdef class PiecewiseLinear(Loss):
    """max(low·r, high·r) with r = y − z, and the subgradient 0 at r = 0. It has no curvature."""

    cdef double low, high

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd zero = splat(0), low = splat(self.low), high = splat(self.high), value = zero
        cdef vd r, slope
        cdef Py_ssize_t v, i
        for v in range(vectors_in(rows.count)):
            i = v * LANES
            r = targets_at(rows, i) - load(z + i)
            slope = weights_at(rows, i) * if_less(r, zero, low, if_less(zero, r, high, zero))
            value += slope * r
            store(z + i, -slope)
        values[0] += total(value)

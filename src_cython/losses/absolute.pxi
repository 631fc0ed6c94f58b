cdef class Absolute(Loss):
    """|y − z|, with the subgradient 0 at the kink. It has no curvature."""

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd zero = splat(0), value = zero, error, s
        cdef Py_ssize_t v, i
        for v in range(vectors_in(rows.count)):
            i = v * LANES
            error, s = load(z + i) - targets_at(rows, i), weights_at(rows, i)
            value += s * vabs(error)
            store(z + i, if_less(error, zero, -s, if_less(zero, error, s, zero)))
        values[0] += total(value)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(z + v * LANES, splat(0))

cdef class Squared(Loss):
    """(y − z)² / 2."""

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd value = splat(0), error, weighted
        cdef Py_ssize_t v, i
        for v in range(vectors_in(rows.count)):
            i = v * LANES
            error = load(z + i) - targets_at(rows, i)
            weighted = weights_at(rows, i) * error
            value += weighted * error
            store(z + i, weighted)
        values[0] += total(value) / 2

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(z + v * LANES, weights_at(rows, v * LANES))

    cdef double self_concordance(self) noexcept nogil:
        return 0

cdef class Several(Loss):
    """A loss of one output, for each column of y; or `by_class`, each class against the rest."""

    cdef Loss each
    cdef bint by_class

    def __init__(self, Loss each not None, Py_ssize_t count, bint by_class):
        require_length("the loss's outputs", each.outputs, 1)
        self.each, self.outputs, self.by_class = each, count, by_class
        self.more_targets = 0 if by_class else count - 1

    cdef inline Targets column(self, const Targets* rows, Py_ssize_t k) noexcept nogil:
        """Its `ld` leads from line k to the spare line."""
        cdef Targets own = rows[0]
        own.ld *= self.outputs - k
        if self.by_class:
            own.positive = k
        else:
            own.y += k * rows.y_ld
        return own

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef Targets own
        cdef Py_ssize_t k
        for k in range(self.outputs):
            own = self.column(rows, k)
            fetch_values(own.y + own.count, own.count * (not self.by_class))
            self.each.residuals(&own, z + k * rows.ld, values + k)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef Targets own
        cdef Py_ssize_t k
        for k in range(self.outputs):
            own = self.column(rows, k)
            self.each.prepare(&own, z + k * rows.ld)

    cdef void curvature(
        self, const Targets* rows, const double* state, Py_ssize_t k, Py_ssize_t other, double* h
    ) noexcept nogil:
        cdef Targets own = self.column(rows, k)
        self.each.curvature(&own, state + k * rows.ld, 0, 0, h)

    cdef void multiply(self, const Targets* rows, const double* state, double* t) noexcept nogil:
        cdef Targets own
        cdef Py_ssize_t k
        for k in range(self.outputs):
            own = self.column(rows, k)
            self.each.multiply(&own, state + k * rows.ld, t + k * rows.ld)

    cdef void duality_gap(
        self, const Targets* rows, const double* state, const double* change,
        const double* inflation, double* h, GapSums* sums,
    ) noexcept nogil:
        cdef Targets own
        cdef Py_ssize_t k
        for k in range(self.outputs):
            own = self.column(rows, k)
            self.each.duality_gap(
                &own, state + k * rows.ld, change + k * rows.ld, inflation, h, sums
            )

# A loss turns a tile's scores into values, residuals and curvatures.

cdef struct Targets:
    const double* y
    const double* weights  # NULL for all ones
    Py_ssize_t count
    Py_ssize_t ld  # between the outputs of a buffer of scores


cdef inline vd weights_at(const Targets* rows, Py_ssize_t i) noexcept nogil:
    """Zero past the last row, which clears the padding of whatever it multiplies."""
    if rows.weights == NULL:
        return ones_first(rows.count - i)
    return load_first(rows.weights + i, rows.count - i)


cdef inline vd targets_at(const Targets* rows, Py_ssize_t i) noexcept nogil:
    return load_first(rows.y + i, rows.count - i)


cdef class Loss:
    """Buffers hold `outputs` padded lines of scores, and one spare line after them.

    The defaults serve a loss whose outputs do not interact, so that a row's Hessian Hᵢ is diagonal.
    """

    cdef readonly Py_ssize_t outputs
    cdef readonly bint coupled  # Hᵢ has entries off its diagonal, all negative

    def __init__(self, Py_ssize_t outputs=1):
        self.outputs = outputs

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        """z ← weight · ∂loss/∂z, and values[k] += the weighted loss of output k."""

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        """z ← the state that the next two methods read. By default, the diagonal of Hᵢ."""

    cdef void curvature(
        self, const Targets* rows, const double* state, Py_ssize_t k, Py_ssize_t other, double* h
    ) noexcept nogil:
        """h ← |Hᵢ[k, other]|."""
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(h + v * LANES, load(state + k * rows.ld + v * LANES))

    cdef void multiply(self, const Targets* rows, const double* state, double* t) noexcept nogil:
        """t ← Hᵢ·t."""
        cdef Py_ssize_t k, v, i
        for k in range(self.outputs):
            for v in range(vectors_in(rows.count)):
                i = k * rows.ld + v * LANES
                store(t + i, load(t + i) * load(state + i))

    cdef vd reach(self, const double* t, Py_ssize_t ld) noexcept nogil:
        """A bound r such that moving the scores by t changes Hᵢ by a factor of eʳ at most."""
        return splat(0)

    cdef void probabilities(
        self, const Targets* rows, double* z, double* out
    ) noexcept nogil:
        """Writes max(outputs, 2) probabilities a row, row by row. May overwrite z."""

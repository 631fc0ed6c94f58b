cdef class Multinomial(Loss):
    """log Σₖ exp(zₖ) − z_y, with Hᵢ = diag(p) − ppᵀ."""

    def __init__(self, Py_ssize_t outputs):
        self.outputs, self.coupled = outputs, True

    cdef inline vd softmax(self, double* z, Py_ssize_t ld, vd* top) noexcept nogil:
        """z ← p, and the spare line ← 1 − max p. Returns Σₖ exp(zₖ − top) − 1.

        The top class is left out of the sum, so that nothing cancels when its p is nearly 1.
        """
        cdef vd zero = splat(0), one = splat(1.0), rest = zero, ties = -one, below, e, scale
        cdef Py_ssize_t k
        top[0] = load(z)
        for k in range(1, self.outputs):
            top[0] = vmax(top[0], load(z + k * ld))
        for k in range(self.outputs):
            below = load(z + k * ld) - top[0]
            e = exp_floored(below)
            store(z + k * ld, e)
            rest += if_equal(below, zero, zero, e)
            ties += if_equal(below, zero, one, zero)
        rest += ties
        scale = one / (one + rest)
        for k in range(self.outputs):
            store(z + k * ld, load(z + k * ld) * scale)
        store(z + self.outputs * ld, rest * scale)
        return rest

    cdef inline vd complement(self, const double* p, Py_ssize_t k, Py_ssize_t ld) noexcept nogil:
        """1 − pₖ."""
        cdef vd own = load(p + k * ld)
        return if_less(splat(0.75), own, load(p + self.outputs * ld), splat(1.0) - own)

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd value = splat(0), y, s, chosen, top, rest
        cdef Py_ssize_t k, v, ld = rows.ld
        for v in range(vectors_in(rows.count)):
            y, s, chosen = targets_at(rows, v * LANES), weights_at(rows, v * LANES), splat(0)
            for k in range(self.outputs):
                chosen = if_equal(y, splat(k), load(z + k * ld), chosen)
            rest = self.softmax(z, ld, &top)
            value += s * ((top - chosen) + log_one_plus(rest))
            for k in range(self.outputs):
                store(
                    z + k * ld,
                    s * if_equal(y, splat(k), -self.complement(z, k, ld), load(z + k * ld)),
                )
            z += LANES
        values[0] += total(value)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef vd top
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            self.softmax(z + v * LANES, rows.ld, &top)

    cdef void curvature(
        self, const Targets* rows, const double* p, Py_ssize_t k, Py_ssize_t other, double* h
    ) noexcept nogil:
        cdef Py_ssize_t v, i, ld = rows.ld
        cdef vd second
        for v in range(vectors_in(rows.count)):
            i = v * LANES
            second = self.complement(p + i, k, ld) if k == other else load(p + other * ld + i)
            store(h + i, weights_at(rows, i) * load(p + k * ld + i) * second)

    cdef void multiply(self, const Targets* rows, const double* p, double* t) noexcept nogil:
        # (Hᵢt)ₖ = pₖ(tₖ − p·t). Measuring t from its value at a dominant class keeps the digits.
        cdef Py_ssize_t k, v, ld = rows.ld
        cdef vd origin, mean, s
        for v in range(vectors_in(rows.count)):
            origin, mean, s = load(t), splat(0), weights_at(rows, v * LANES)
            for k in range(1, self.outputs):
                origin = if_less(splat(0.5), load(p + k * ld), load(t + k * ld), origin)
            for k in range(self.outputs):
                mean += load(p + k * ld) * (load(t + k * ld) - origin)
            for k in range(self.outputs):
                store(t + k * ld, s * load(p + k * ld) * ((load(t + k * ld) - origin) - mean))
            p, t = p + LANES, t + LANES

    # Moving each pₖ by a share ρₖ costs a Kullback-Leibler divergence, with the same bound as for
    # one output if pₖ stands in for the curvature.
    cdef double self_concordance(self) noexcept nogil:
        return 1

    cdef void dual_scale(
        self, const Targets* rows, const double* p, Py_ssize_t k, double* h
    ) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(h + v * LANES, weights_at(rows, v * LANES) * load(p + k * rows.ld + v * LANES))

    cdef void probabilities(self, const Targets* rows, double* z, double* out) noexcept nogil:
        cdef Py_ssize_t i, k
        self.prepare(rows, z)
        for i in range(rows.count):
            for k in range(self.outputs):
                out[i * self.outputs + k] = z[k * rows.ld + i]

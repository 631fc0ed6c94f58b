cdef class Poisson(Loss):
    """Half the deviance y·log(y / μ) − (y − μ) of the mean μ = eᶻ."""

    cdef inline vd mean(self, vd score, vd weight) noexcept nogil:
        """A row of weight 0 may have any score, and must not overflow."""
        return exp_capped(if_equal(weight, splat(0), splat(0), score))

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd zero = splat(0), value = zero, y, weight, score, mean, log_ratio, deviance
        cdef Py_ssize_t v, i
        for v in range(vectors_in(rows.count)):
            i = v * LANES
            y, weight, score = targets_at(rows, i), weights_at(rows, i), load(z + i)
            mean = self.mean(score, weight)
            log_ratio = log_of_ratio(y, mean, y - mean) + below_floor(score)
            deviance = vmax(y * log_ratio - (y - mean), zero)
            value += if_equal(weight, zero, zero, weight * deviance)
            store(z + i, weight * (mean - y))
        values[0] += total(value)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef vd weight
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            weight = weights_at(rows, v * LANES)
            store(z + v * LANES, weight * self.mean(load(z + v * LANES), weight))

    cdef double self_concordance(self) noexcept nogil:
        return 1  # the second and third derivatives are both μ

cdef class Logistic(Loss):
    """log(1 + eᶻ) − y·z."""

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        # log(1 + eᶻ) = max(z, 0) + log1p(e^−|z|): the exponential cannot overflow. Unweighted
        # logarithms are taken of products, kept as q = Π(1 + e) − 1 so that small ones stay exact.
        cdef vd zero = splat(0), one = splat(1.0), score, y, s, e, lesser, slope, value, q
        cdef Targets at = rows[0]
        cdef Py_ssize_t v, i
        cdef double* spare = z + at.ld
        value, q = zero, zero
        decays(z, spare, at.count, False)
        for v in range(vectors_in(at.count)):
            i = v * LANES
            score, y, s = load(z + i), targets_at(&at, i), weights_at(&at, i)
            e = load(spare + i)
            lesser = e / (one + e)
            slope = if_less(score, zero, -y, one - y)
            store(z + i, s * (slope + if_less(score, zero, lesser, -lesser)))
            if at.weights != NULL:
                value += s * (slope * score + log_one_plus(e))
                continue
            value += s * slope * score
            q = q * (one + s * e) + s * e
            if v % 512 == 511:  # before the product can overflow
                value, q = value + log_one_plus(q), zero
        values[0] += total(value + log_one_plus(q))

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef vd e, sum
        cdef Py_ssize_t v
        cdef double* cell
        decays(z, z, rows.count, False)
        for v in range(vectors_in(rows.count)):
            cell = z + v * LANES
            e = load(cell)
            sum = splat(1.0) + e
            store(cell, weights_at(rows, v * LANES) * e / (sum * sum))

    cdef double self_concordance(self) noexcept nogil:
        return 1  # the third derivative is the second times 1 − 2p

    cdef void probabilities(self, const Targets* rows, double* z, double* out) noexcept nogil:
        cdef double* positive = z + rows.ld
        cdef vd score, e, greater
        cdef Py_ssize_t v, i
        decays(z, positive, rows.count, True)
        for v in range(vectors_in(rows.count)):
            score, e = load(z + v * LANES), load(positive + v * LANES)
            greater = splat(1.0) / (splat(1.0) + e)
            store(positive + v * LANES, if_less(score, splat(0), e * greater, greater))
            store(z + v * LANES, if_less(score, splat(0), greater, e * greater))
        for i in range(rows.count):
            out[2 * i], out[2 * i + 1] = z[i], positive[i]

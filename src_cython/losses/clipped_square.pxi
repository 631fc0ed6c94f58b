# Losses that are a square near their target, and straight beyond. Their state is the score itself.

from libc.math cimport INFINITY

# These stand in for no curvature. Where the minimum of Huber's loss is an interval, a slope of
# rounding size over the first gives a gap far below any tolerance. A hinge has no slope out there.
cdef double SLOPED = 1e-18, LEVEL = 1e-130

cdef struct Residual:
    vd r  # the score less its target
    vd low
    vd high


cdef class ClippedSquare(Loss):
    """Its derivative is `factor` times the residual r, clipped to low..high."""

    cdef double factor, straight

    cdef Residual residual(self, vd y, vd score) noexcept nogil:
        return Residual(score, score, score)

    cdef inline Residual residual_at(
        self, const Targets* rows, const double* z, Py_ssize_t i
    ) noexcept nogil:
        cdef vd score = if_equal(weights_at(rows, i), splat(0), splat(0), load(z + i))
        return self.residual(targets_at(rows, i), score)

    cdef inline vd curvature_at(
        self, const Targets* rows, const double* z, Py_ssize_t i
    ) noexcept nogil:
        cdef Residual at = self.residual_at(rows, z, i)
        cdef vd is_square = if_equal(clipped(at), at.r, splat(self.factor), splat(self.straight))
        return weights_at(rows, i) * is_square

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd value = splat(0), slope
        cdef Residual at
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            at = self.residual_at(rows, z, v * LANES)
            slope = splat(self.factor) * weights_at(rows, v * LANES) * clipped(at)
            value += slope * (at.r - splat(0.5) * clipped(at))
            store(z + v * LANES, slope)
        values[0] += total(value)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        pass

    cdef void curvature(
        self, const Targets* rows, const double* z, Py_ssize_t k, Py_ssize_t other, double* h
    ) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(h + v * LANES, self.curvature_at(rows, z, v * LANES))

    cdef void multiply(self, const Targets* rows, const double* z, double* t) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(t + v * LANES, load(t + v * LANES) * self.curvature_at(rows, z, v * LANES))

    cdef void duality_gap(
        self, const Targets* rows, const double* z, const double* change, const double* inflation,
        double* h, GapSums* sums,
    ) noexcept nogil:
        """Exactly d·(d/2 + g − r), if the clipped residual g moves by d and stays in its range."""
        cdef vd zero = splat(0), gap = zero, outside = zero, weight, d, moved, rounding
        cdef Residual at
        cdef Py_ssize_t v, i
        for v in range(vectors_in(rows.count)):
            i, at = v * LANES, self.residual_at(rows, z, v * LANES)
            weight = splat(self.factor) * weights_at(rows, i)
            d = if_equal(weight, zero, zero, load(change + i) / weight)
            if inflation != NULL:
                d *= load_first(inflation + i, rows.count - i)
            moved, rounding = clipped(at) + d, splat(1e-15) * (vabs(at.r) + vabs(load(z + i)))
            moved = vmax(moved - at.high, at.low - moved)
            outside += if_less(rounding, moved, splat(1.0), zero)
            gap += vabs(load(change + i) * (splat(0.5) * d + (clipped(at) - at.r)))
        sums.gap += total(gap)
        sums.outside += total(outside)


cdef inline vd clipped(Residual at) noexcept nogil:
    return vmin(vmax(at.r, at.low), at.high)


cdef class Huber(ClippedSquare):
    """r²/2 up to |r| = delta, and then delta·(|r| − delta/2), with r = y − z."""

    cdef double delta

    def __init__(self, double delta):
        self.outputs, self.factor, self.straight, self.delta = 1, 1, SLOPED, delta

    cdef Residual residual(self, vd y, vd score) noexcept nogil:
        return Residual(score - y, splat(-self.delta), splat(self.delta))


cdef class SquaredHinge(ClippedSquare):
    """max(0, 1 − t·z)², where t is 1 for a positive y, and otherwise −1."""

    def __init__(self):
        self.outputs, self.factor, self.straight = 1, 2, LEVEL

    cdef Residual residual(self, vd y, vd score) noexcept nogil:
        cdef vd zero = splat(0), one = splat(1.0), far = splat(INFINITY)
        return Residual(
            score - if_less(zero, y, one, -one), if_less(zero, y, -far, zero),
            if_less(zero, y, zero, far),
        )

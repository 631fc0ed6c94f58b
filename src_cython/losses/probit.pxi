cdef class Probit(RowwiseLoss):
    """−y·log Φ(z) − (1 − y)·log Φ(−z)."""

    cdef Terms terms(self, vd y, vd score, bint with_value) noexcept nogil:
        cdef vd zero = splat(0), one = splat(1.0), a = vabs(score), ratio = mills_ratio(a)
        cdef vd density = exp_floored(-minus_log_density(a)), tail = density * ratio, value = zero
        # The shares of the outcome that the score favours and of the other, and their slopes.
        cdef vd likely = if_less(score, zero, one - y, y), other = if_less(score, zero, y, one - y)
        cdef vd gentle = density / (one - tail), steep = one / ratio
        cdef vd slope = other * steep - likely * gentle
        if with_value:
            value = likely * log_one_plus(tail / (one - tail))
            value += if_equal(other, zero, zero, other * (minus_log_density(a) - log_of(ratio)))
        # Far out, steep − a is all rounding, while the curvature that it gives tends to 1.
        cdef vd bend = if_less(a, splat(1e4), steep * (steep - a), one)
        cdef vd curvature = likely * gentle * (gentle + a) + other * bend
        return Terms(value, if_less(score, zero, -slope, slope), curvature)

    cdef vd local_concordance(self, vd curvature) noexcept nogil:
        """The curvature's logarithm has a slope below |z|, and it is about −z²/2."""
        return vsqrt(vmax(splat(-2.0) * log_of(curvature), splat(0))) + splat(1.0)

cdef class Cloglog(RowwiseLoss):
    """−y·log p − (1 − y)·log(1 − p), with p = 1 − exp(−μ) and μ = eᶻ."""

    cdef Terms terms(self, vd y, vd score, bint with_value) noexcept nogil:
        cdef vd zero = splat(0), one = splat(1.0), mean = exp_capped(score), value = zero
        cdef vd failures = if_equal(y, one, zero, (one - y) * mean)  # and both of its derivatives
        mean = vmin(mean, splat(300.0))
        cdef vd q = exp_floored(-mean), excess = exp_remainder(-mean, q)  # μ − p
        cdef vd p = if_less(mean, splat(0.5), mean - excess, one - q), slope = y * mean * q / p
        if with_value:
            value = failures + y * (log_one_plus(q / p) + below_floor(score))
        return Terms(value, failures - slope, failures + slope * (excess / p))

    cdef vd local_concordance(self, vd curvature) noexcept nogil:
        """For large μ a success has the curvature μ²·exp(−μ), whose log has the slope 2 − μ."""
        return vmax(splat(-1.5) * log_of(curvature), splat(0)) + splat(2.0)

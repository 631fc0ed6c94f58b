cdef class Tweedie(RowwiseLoss):
    """Half the deviance of the mean μ = eᶻ and the variance μᵖ, for 1 < p ≤ 2. At 2 it is Gamma's.

    With t = z − log y, a = 2 − p, b = p − 1 and R(x) = eˣ − 1 − x, it is yᵃ·(R(at)/a + R(−bt)/b).
    No term of that cancels, however near p is to 1 or 2. For y = 0 it is μᵃ/a.
    """

    cdef double a, b

    def __init__(self, double power):
        self.outputs, self.a, self.b = 1, 2 - power, power - 1

    cdef Terms terms(self, vd y, vd score, bint with_value) noexcept nogil:
        cdef vd zero = splat(0), a = splat(self.a), b = splat(self.b)
        cdef vd log_y = log_of(if_equal(y, zero, splat(1.0), y))
        cdef vd t = score - log_y, falling = exp_capped(-b * t)
        cdef vd below = exp_remainder(-b * t, falling)
        if self.a == 0:
            return Terms(below, splat(1.0) - falling, falling)
        cdef vd rising = exp_capped(a * t), size = exp_capped(a * log_y)
        cdef vd above = exp_remainder(a * t, rising)
        return Terms(
            if_equal(y, zero, rising / a, size * (above / a + below / b)),
            if_equal(y, zero, rising, size * (rising - falling)),
            size * (a * rising + if_equal(y, zero, zero, b * falling)),
        )

    cdef double self_concordance(self) noexcept nogil:
        return max(self.a, self.b)  # the curvature is a sum of multiples of eᵃᶻ and e⁻ᵇᶻ

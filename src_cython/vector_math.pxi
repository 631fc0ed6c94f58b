# exp, log1p and the sigmoid, a vector at a time.


cdef inline vd exp_near_zero(vd x, vd k) noexcept nogil:
    """exp(x − k·ln 2) for an argument within ±ln(2)/2: Taylor's series to degree 13."""
    # ln 2 in two parts, the first short enough that k times it is exact.
    cdef vd r = (x - k * splat(0.6931471803691238)) - k * splat(1.9082149292705877e-10)
    cdef vd r2 = r * r
    cdef vd even = splat(1.0 / 479001600.0) * r2 + splat(1.0 / 3628800.0)
    cdef vd odd = splat(1.0 / 6227020800.0) * r2 + splat(1.0 / 39916800.0)
    even = ((even * r2 + splat(1.0 / 40320)) * r2 + splat(1.0 / 720)) * r2 + splat(1.0 / 24)
    odd = ((odd * r2 + splat(1.0 / 362880)) * r2 + splat(1.0 / 5040)) * r2 + splat(1.0 / 120)
    even = even * r2 + splat(0.5)
    odd = odd * r2 + splat(1.0 / 6)
    return splat(1.0) + (r + r2 * (even + r * odd))


cdef inline vd exp_floored(vd x) noexcept nogil:
    """exp(max(x, −300)) for x ≤ 0: curvature never vanishes, and no product goes subnormal."""
    cdef vd clipped = vmax(x, splat(-300.0))
    cdef vd rounded = clipped * splat(1.4426950408889634) + splat(ROUNDER)
    return exp_near_zero(clipped, rounded - splat(ROUNDER)) * two_to_the(rounded)


cdef inline vd exp_gradual(vd x) noexcept nogil:
    """exp(x) for x ≤ 0, down to the last subnormal number."""
    cdef vd clipped = vmax(x, splat(-750.0))
    cdef vd rounded = clipped * splat(1.4426950408889634) + splat(ROUNDER)
    cdef vd raised = exp_near_zero(clipped, rounded - splat(ROUNDER))
    return raised * two_to_the(rounded + splat(64.0)) * splat(1.0 / 18446744073709551616.0)


cdef inline vd log_one_plus(vd u) noexcept nogil:
    """log(1 + u) for u ≥ 0, as k·ln 2 + 2·atanh(s) with 1 + u = 2ᵏ(1 + s)/(1 − s)."""
    cdef vd k = exponent_of((splat(1.0) + u) * splat(1.4142135623730951))
    cdef vd scale = two_to_the(splat(ROUNDER) - k)
    cdef vd f = u * scale + (scale - splat(1.0))
    cdef vd s = f / (f + splat(2.0))
    cdef vd s2 = s * s
    cdef vd series = splat(2.0 / 21)
    cdef int term
    for term in range(9, -1, -1):
        series = series * s2 + splat(2.0 / (2 * term + 1))
    return k * splat(0.6931471805599453) + s * series


cdef inline vd sigmoid_of(vd z) noexcept nogil:
    cdef vd e = exp_gradual(-vabs(z))
    return if_less(z, splat(0), e, splat(1.0)) / (splat(1.0) + e)


def sigmoid(const double[::1] z, double[::1] out):
    cdef Py_ssize_t n = z.shape[0], v, i
    require_length("out", out.shape[0], n)
    with nogil:
        for v in range(vectors_in(n)):
            i = v * LANES
            store_first(&out[i], sigmoid_of(load_first(&z[i], n - i)), n - i)

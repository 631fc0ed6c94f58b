# exp, log and the sigmoid, a vector at a time.

from libc.math cimport INFINITY


cdef enum:
    CHAINS = 4  # a series is one long chain of steps; several side by side keep the units busy
    LEAST_EXPONENT = -300


cdef inline unrolled exp_of(vd* x, int count, bint gradual) noexcept nogil:
    """x ← exp(x) = 2ᵏ·exp(r) for `count` vectors ≤ 709, with Taylor's series in |r| ≤ ln(2)/2.

    `gradual` needs x ≤ 0. Without it, x is first raised to LEAST_EXPONENT: curvature then
    never vanishes, and no product goes subnormal.
    """
    cdef vd r[CHAINS]
    cdef vd rounded[CHAINS]
    cdef vd k
    cdef double factorial = 6227020800.0  # 13!
    cdef int c, degree
    for c in range(count):
        x[c] = vmax(x[c], splat(-750.0 if gradual else LEAST_EXPONENT))
    for c in range(count):
        rounded[c] = x[c] * splat(1.4426950408889634) + splat(ROUNDER)
    for c in range(count):  # ln 2 in two parts, the first short enough that k times it is exact
        k = rounded[c] - splat(ROUNDER)
        r[c] = (x[c] - k * splat(0.6931471803691238)) - k * splat(1.9082149292705877e-10)
        x[c] = splat(1 / factorial)
    for degree in range(13, 0, -1):
        factorial /= degree
        for c in range(count):
            x[c] = x[c] * r[c] + splat(1 / factorial)
    for c in range(count):
        if gradual:
            x[c] = x[c] * two_to_the(rounded[c] + splat(64.0)) * splat(1.0 / 18446744073709551616.0)
        else:
            x[c] = x[c] * two_to_the(rounded[c])


cdef inline vd exp_floored(vd x) noexcept nogil:
    exp_of(&x, 1, False)
    return x


cdef inline vd exp_capped(vd x) noexcept nogil:
    """`exp_floored` for any x: it is infinite above 709."""
    cdef vd overflows = if_less(splat(709.0), x, splat(INFINITY), splat(0))
    return exp_floored(if_less(splat(709.0), x, splat(709.0), x)) + overflows


cdef inline vd below_floor(vd x) noexcept nogil:
    """What `exp_floored` adds to a very low x."""
    return vmax(splat(LEAST_EXPONENT) - x, splat(0))


cdef inline vd exp_gradual(vd x) noexcept nogil:
    exp_of(&x, 1, True)
    return x


cdef inline unrolled decays(
    const double* z, double* out, Py_ssize_t count, bint gradual
) noexcept nogil:
    """out ← e^−|z|, on a line padded to whole vectors."""
    cdef vd x[CHAINS]
    cdef Py_ssize_t i = 0
    cdef int c
    while i + (CHAINS - 1) * LANES < count:
        for c in range(CHAINS):
            x[c] = -vabs(load(z + i + c * LANES))
        exp_of(x, CHAINS, gradual)
        for c in range(CHAINS):
            store(out + i + c * LANES, x[c])
        i += CHAINS * LANES
    while i < count:
        x[0] = -vabs(load(z + i))
        exp_of(x, 1, gradual)
        store(out + i, x[0])
        i += LANES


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


cdef inline vd log_of_ratio(vd top, vd bottom, vd difference) noexcept nogil:
    """log(top / bottom) from top − bottom, which keeps its digits where the two are close."""
    cdef vd size = vabs(difference) / vmin(top, bottom)
    size = log_one_plus(if_less(size, splat(1e300), size, splat(1e300)))
    return if_less(difference, splat(0), -size, size)


cdef inline vd log_of(vd x) noexcept nogil:
    return log_of_ratio(x, splat(1.0), x - splat(1.0))


cdef inline vd exp_remainder(vd x, vd exponential) noexcept nogil:
    """eˣ − 1 − x, given eˣ. Near zero it comes from Taylor's series."""
    cdef double factorial = 1307674368000.0  # 15!
    cdef vd series = splat(1 / factorial)
    cdef int degree
    for degree in range(15, 2, -1):
        factorial /= degree
        series = series * x + splat(1 / factorial)
    return if_less(vabs(x), splat(0.5), series * x * x, exponential - splat(1.0) - x)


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

# The normal density φ and its upper tail, a vector at a time.

cdef double LOG_ROOT_TWO_PI = 0.9189385332046727
# Chebyshev's series for (1 + a) times Mills' ratio, in t = (a − 4) / (a + 4).
cdef double MILLS[24]
MILLS[:] = [
    1.1670525350882472, -0.16101957671346537, -0.028002821825453002, 0.031674521892392685,
    -0.012103231162345391, 0.0027056129762167, -0.000299316362027032, -1.716686526881e-05,
    1.0178489264118e-05, -4.89482956993e-07, -2.8440065e-07, 3.0766283725e-08, 9.180378678e-09,
    -1.27561026e-09, -3.66027921e-10, 4.5926351e-11, 1.7189314e-11, -1.272715e-12, -8.66746e-13,
    1.046e-15, 4.2788e-14, 3.775e-15, -1.824e-15, -3.93e-16,
]
mills_series = MILLS


cdef inline vd mills_ratio(vd a) noexcept nogil:
    """Φ(−a) / φ(a) for a ≥ 0, by Clenshaw's recurrence."""
    cdef vd t = (a - splat(4.0)) / (a + splat(4.0)), last = splat(0), before = splat(0)
    cdef int k
    for k in range(23, 0, -1):
        last, before = (t + t) * last + (splat(MILLS[k]) - before), last
    return (t * last + (splat(MILLS[0]) - before)) / (splat(1.0) + a)


cdef inline vd minus_log_density(vd a) noexcept nogil:
    """−log φ(a)."""
    return a * a * splat(0.5) + splat(LOG_ROOT_TWO_PI)

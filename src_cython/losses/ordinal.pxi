# −log(F(a) − F(b)) for ordered classes, where a and b are a row's upper and lower threshold less
# its score. Its Hessian is a sum of three curvatures: in a, in b and in a − b.

from libc.math cimport INFINITY

import numpy as np

cdef double FAR_THRESHOLD = 1e100  # stands in for the infinite one of the first or the last class

cdef struct IntervalTerms:
    vd value
    vd upper_slope
    vd lower_slope
    vd upper_curvature
    vd lower_curvature
    vd width_curvature


cdef inline IntervalTerms logistic_interval(vd a, vd b, vd width) noexcept nogil:
    """The loss is log(1 + e⁻ᵃ) + log(1 + eᵇ) − log(1 − e^(b − a))."""
    cdef vd zero = splat(0), one = splat(1.0), far = splat(FAR_THRESHOLD / 2)
    cdef vd of_a = if_less(a, far, exp_floored(-vabs(a)), zero)
    cdef vd of_b = if_less(-far, b, exp_floored(-vabs(b)), zero)
    cdef vd decay = if_less(width, far, exp_floored(-width), zero)
    cdef vd odds = decay / if_less(width, one, width - exp_remainder(-width, decay), one - decay)
    cdef vd product = of_a + of_b * (one + of_a)  # (1 + of_a)·(1 + of_b) − 1
    return IntervalTerms(
        vmax(-a, zero) + vmax(b, zero) + log_one_plus(product + odds * (one + product)),
        -if_less(a, zero, one, of_a) / (one + of_a) - odds,
        if_less(zero, b, one, of_b) / (one + of_b) + odds,
        of_a / ((one + of_a) * (one + of_a)), of_b / ((one + of_b) * (one + of_b)),
        odds * (one + odds),
    )


cdef inline IntervalTerms normal_interval(vd upper, vd lower) noexcept nogil:
    """The interval is mirrored, if need be, so that a ≥ |b| and no tail is subtracted from 1."""
    cdef vd zero = splat(0), one = splat(1.0), centre = upper + lower
    cdef vd a = if_less(centre, zero, -lower, upper), b = if_less(centre, zero, -upper, lower)
    cdef vd fall = exp_floored((b - a) * (a + b) * splat(0.5))  # φ(a) / φ(b)
    fall = if_less(a, splat(FAR_THRESHOLD / 2), fall, zero)
    cdef vd near = mills_ratio(vabs(b)), beyond = fall * mills_ratio(a)
    cdef vd density = exp_floored(-minus_log_density(b)), tails = density * (near + beyond)
    cdef vd at_b = if_less(b, zero, density / (one - tails), one / (near - beyond))  # φ(b) / P
    cdef vd at_a = fall * at_b, mean = at_b - at_a
    cdef vd in_a = vmax(at_a * (a - mean), zero), in_b = vmax(at_b * (mean - b), zero)
    return IntervalTerms(
        if_less(b, zero, log_one_plus(tails / (one - tails)), minus_log_density(b) + log_of(at_b)),
        -if_less(centre, zero, at_b, at_a), if_less(centre, zero, at_a, at_b),
        if_less(centre, zero, in_b, in_a), if_less(centre, zero, in_a, in_b), at_a * at_b,
    )


cdef struct OrdinalJob:
    bint is_normal
    const double* thresholds  # with one more at each end
    const Py_ssize_t* y
    const double* weights  # NULL for all ones
    const double* scores
    double* out
    Py_ssize_t n


cdef void ordinal_slice(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef OrdinalJob own = (<OrdinalJob*>job)[0]
    cdef double uppers[LANES]
    cdef double lowers[LANES]
    cdef vd zero = splat(0), value = zero, weight, z, upper, lower
    cdef IntervalTerms at
    cdef Py_ssize_t v, i, lane, rest, y
    for v in range(vectors_in(end - first)):
        i = first + v * LANES
        rest = end - i
        for lane in range(LANES):
            y = own.y[min(i + lane, end - 1)]
            lowers[lane], uppers[lane] = own.thresholds[y], own.thresholds[y + 1]
        weight = ones_first(rest) if own.weights == NULL else load_first(own.weights + i, rest)
        z = if_equal(weight, zero, zero, load_first(own.scores + i, rest))
        upper, lower = load(&uppers[0]), load(&lowers[0])
        if own.is_normal:
            at = normal_interval(upper - z, lower - z)
        else:
            at = logistic_interval(upper - z, lower - z, upper - lower)
        value += weight * at.value
        store_first(own.out + i, weight * at.upper_slope, rest)
        store_first(own.out + own.n + i, weight * at.lower_slope, rest)
        store_first(own.out + 2 * own.n + i, weight * at.upper_curvature, rest)
        store_first(own.out + 3 * own.n + i, weight * at.lower_curvature, rest)
        store_first(own.out + 4 * own.n + i, weight * at.width_curvature, rest)
    sums[0] = total(value)


def ordinal_terms(
    bint is_normal, thresholds, const Py_ssize_t[::1] y not None, const double[::1] weights,
    const double[::1] scores not None, int threads,
):
    """The summed loss, which is infinite unless the thresholds rise; and five rows of weighted
    terms: the slopes in a and in b, and the three curvatures.
    """
    cdef const double[::1] edges = np.concatenate([[-FAR_THRESHOLD], thresholds, [FAR_THRESHOLD]])
    cdef Py_ssize_t n = y.shape[0]
    require_length("the scores", scores.shape[0], n)
    require_length("the weights", n if weights is None else weights.shape[0], n)
    if n == 0 or not (np.diff(edges) > 0).all():
        return INFINITY if n else 0.0, np.zeros((5, n))
    if not 0 <= np.min(y) <= np.max(y) <= len(thresholds):
        raise ValueError("y must hold class numbers")
    out = empty((5, n))
    cdef OrdinalJob job = OrdinalJob(
        is_normal, &edges[0], &y[0], start_of(weights), &scores[0], <double*>address_of(out), n
    )
    cdef double value
    with nogil:
        value = over_slices(ordinal_slice, &job, n, threads, NULL, 4)
    return value, out

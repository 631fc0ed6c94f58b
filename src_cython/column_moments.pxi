# The columns' means and deviations. A pass of their own would add a quarter to a tall fit, so a
# pass that the solver takes anyway adds them up while each dense tile is in cache.

from libc.math cimport sqrt

cdef double CENTRING_ERROR = 1e-14  # of a column's mean square: what is left of a constant one


cdef inline void add_powers(vd x, vd weight, vd* first, vd* second) noexcept nogil:
    first[0] += weight * x
    second[0] += weight * x * x


cdef inline unrolled add_across(
    const Lines* lines, const real* _, Py_ssize_t j, int vectors, const double* weights,
    double* first, double* second,
) noexcept nogil:
    """Each line is a row, of which so many vectors from j on are read. The last may be partial."""
    cdef vd sums[4]
    cdef vd squares[4]
    cdef vd weight = splat(1), x
    cdef const real* line
    cdef Py_ssize_t t, rest = min(lines.length - j - (vectors - 1) * LANES, LANES)
    cdef int v
    for v in range(vectors):
        sums[v], squares[v] = load(first + j + v * LANES), load(second + j + v * LANES)
    for t in range(lines.count):
        line = <const real*>lines.at[t] + j
        prefetch(lines.ahead[t] + j * (sizeof(real) // 2))  # so that memory is not idle meanwhile
        if vectors * LANES * sizeof(real) > 128:
            prefetch(lines.ahead[t] + j * (sizeof(real) // 2) + 64)
        if weights != NULL:
            weight = splat(weights[t])
        for v in range(vectors):
            x = load(line + v * LANES) if v < vectors - 1 else load_first(line + v * LANES, rest)
            add_powers(x, weight, sums + v, squares + v)
    for v in range(vectors):
        store(first + j + v * LANES, sums[v])
        store(second + j + v * LANES, squares[v])


cdef inline void add_along(
    const real* line, const char* ahead, Py_ssize_t length, const double* weights, double* first,
    double* second,
) noexcept nogil:
    """The line is a column."""
    cdef vd even = splat(0), odd = splat(0), even_squares = splat(0), odd_squares = splat(0)
    cdef vd weight = splat(1), next_weight = splat(1)
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= length:
        prefetch(ahead + i * (sizeof(real) // 2))
        if weights != NULL:
            weight, next_weight = load(weights + i), load(weights + i + LANES)
        add_powers(load(line + i), weight, &even, &even_squares)
        add_powers(load(line + i + LANES), next_weight, &odd, &odd_squares)
        i += 2 * LANES
    while i < length:
        if weights != NULL:
            weight = load_first(weights + i, length - i)
        add_powers(load_first(line + i, length - i), weight, &even, &even_squares)
        i += LANES
    first[0] += total(even + odd)
    second[0] += total(even_squares + odd_squares)


cdef void add_moments(
    const Lines* lines, const real* kind, bint are_rows, const double* weights, double* first,
    double* second,
) noexcept nogil:
    """first += Σ weight·x and second += Σ weight·x². Both are padded to whole vectors."""
    cdef Lines own = lines[0]
    cdef Py_ssize_t j = 0
    if not are_rows:
        for j in range(own.count):
            add_along(
                <const real*>own.at[j], own.ahead[j], own.length, weights, first + j, second + j
            )
        return
    while own.length - j > 3 * LANES:
        add_across(&own, kind, j, 4, weights, first, second)
        j += 4 * LANES
    if own.length - j > 2 * LANES:
        add_across(&own, kind, j, 3, weights, first, second)
    elif own.length - j > LANES:
        add_across(&own, kind, j, 2, weights, first, second)
    elif own.length > j:
        add_across(&own, kind, j, 1, weights, first, second)


def means_and_deviations(sums, double weight, shift):
    """From the two rows Σ weight·x and Σ weight·x² of columns that have lost `shift`."""
    cdef Py_ssize_t j, d = sums.shape[1]
    cdef const double* first = values_of("the sums", sums, 2 * d)
    cdef const double* lost = NULL if shift is None else values_of("shift", shift, d)
    cdef double mean, square
    result = empty((2, d))
    cdef double* out = <double*>address_of(result)
    for j in range(d):
        mean, square = first[j] / weight, first[d + j] / weight
        out[j] = mean if lost == NULL else mean + lost[j]
        out[d + j] = 0 if square - mean * mean <= CENTRING_ERROR * square else sqrt(
            square - mean * mean
        )
    return result

# The vector types of simd.h. Cython takes them for scalars, so write splat(1.0) / v, never 1.0 / v.

cdef extern from "simd.h" nogil:
    ctypedef double vd
    ctypedef float vf
    ctypedef double pair
    ctypedef void unrolled "UNROLLED"
    enum:
        LANES
        REGISTERS
    const double ROUNDER

    vd splat(double x)
    vf splat_single(float x)
    vd load(const void* p)
    vd load_first(const void* p, Py_ssize_t n)
    vf load_halves(const void* p)
    vf load_bfloats(const void* p)
    vd ones_first(Py_ssize_t n)
    void store(double* p, vd v)
    void store_first(double* p, vd v, Py_ssize_t n)
    void store_single(float* p, vd v)
    void prefetch(const void* p)
    double total(vd v)
    void add_totals(double* out, vd a, vd b, vd c, vd d)
    pair pair_of(double first, double second)
    double half_of(pair v, int which)
    vd widen(vf v, int half)
    vd if_less(vd a, vd b, vd yes, vd no)
    vd if_equal(vd a, vd b, vd yes, vd no)
    vd vabs(vd v)
    vd vmax(vd a, vd b)
    vd vsqrt(vd v)
    vd two_to_the(vd rounded)
    vd exponent_of(vd v)

ctypedef fused real:
    float
    double


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline Py_ssize_t vectors_in(Py_ssize_t n) noexcept nogil:
    return <size_t>(n + LANES - 1) // LANES


cdef inline vd vmin(vd a, vd b) noexcept nogil:
    """A NaN in `a` survives."""
    return -vmax(-a, -b)


cdef inline void add_scaled(
    double* out, double factor, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * x[i]


cdef double inner(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef vd even = splat(0), odd = splat(0)
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= n:
        even += load(a + i) * load(b + i)
        odd += load(a + i + LANES) * load(b + i + LANES)
        i += 2 * LANES
    while i < n:
        even += load_first(a + i, n - i) * load_first(b + i, n - i)
        i += LANES
    return total(even + odd)


def dot(const double[::1] a, const double[::1] b):
    """a·b, with the same bits whatever BLAS's thread count, and without waking its threads."""
    if a.shape[0] != b.shape[0]:
        raise ValueError(f"vectors of {a.shape[0]} and {b.shape[0]} values")
    return inner(start_of(a), start_of(b), a.shape[0])


def sum_of(values):
    """As NumPy's sum to rounding, at a fraction of its cost for a call."""
    cdef Py_ssize_t n = len(values), v
    cdef const double* first = values_of("the values", values, n)
    cdef vd sum = splat(0)
    for v in range(vectors_in(n)):
        sum += load_first(first + v * LANES, n - v * LANES)
    return total(sum)


cdef inline const double* start_of(const double[::1] values) noexcept nogil:
    """The first element's address; NULL for None and for an empty array."""
    if values is None or values.shape[0] == 0:
        return NULL
    return &values[0]

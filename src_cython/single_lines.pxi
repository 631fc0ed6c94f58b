# The two products of lines.pxi in float32, for twice the speed where many outputs make them
# matrix products. The lines are packed first, and padded with zeros to whole blocks.

from libc.string cimport memset

cdef double LEAST_SINGLE = 1e-25  # a smaller factor counts as zero: subnormal products are slow


cdef inline Py_ssize_t single_vectors(Py_ssize_t length) noexcept nogil:
    """Of a packed line. Odd, so that lines do not share cache sets."""
    return (<size_t>(length + 2 * LANES - 1) // (2 * LANES)) | 1


cdef inline Py_ssize_t single_size(Py_ssize_t one_side, Py_ssize_t other) noexcept nogil:
    """The doubles of room for a tile, whichever way its lines run, and for a block of factors."""
    cdef Py_ssize_t margin = 4 * LANES + MOST_OUTPUTS + 4  # for the padding of either side
    return (one_side + margin) * (other + margin) // 2 + 1


cdef inline float* factors_after(const Lines* lines, float* packed) noexcept nogil:
    return packed + round_up(lines.count, 4) * single_vectors(lines.length) * 2 * LANES


cdef inline void to_singles(const real* line, Py_ssize_t length, float* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(length):
        out[j] = <float>line[j]
    memset(out + length, 0, 4 * (single_vectors(length) * 2 * LANES - length))


cdef void pack_singles(const Lines* lines, float* packed) noexcept nogil:
    cdef Py_ssize_t t, step = single_vectors(lines.length) * 2 * LANES
    for t in range(lines.count):
        if lines.single:
            to_singles(<const float*>lines.at[t], lines.length, packed + t * step)
        else:
            to_singles(<const double*>lines.at[t], lines.length, packed + t * step)
    memset(packed + lines.count * step, 0, 4 * step * (round_up(lines.count, 4) - lines.count))


cdef inline void to_factors(
    const double* values, Py_ssize_t ld, int outputs, Py_ssize_t length, float* out
) noexcept nogil:
    cdef Py_ssize_t k, v, vectors = vectors_in(length), step = single_vectors(length) * 2 * LANES
    cdef vd value, zero = splat(0), least = splat(LEAST_SINGLE)
    for k in range(outputs):
        for v in range(step // LANES):
            value = load_first(values + v * LANES, length - v * LANES) if v < vectors else zero
            store_single(out + v * LANES, if_less(vabs(value), least, zero, value))
        values, out = values + ld, out + step


cdef inline void fetch_ahead(const Lines* lines, Py_ssize_t t, Py_ssize_t u) noexcept nogil:
    """This product's half of the u-th vector of a line of the next tile."""
    prefetch(lines.ahead[t] + lines.ahead_offset + u * LANES * (4 if lines.single else 8))


cdef inline vd folded(vf v) noexcept nogil:
    return widen(v, 0) + widen(v, 1)


cdef inline unrolled single_dots_block(
    const Lines* lines, const vf* packed, int outputs, const vf* v, double* out, Py_ssize_t ldo,
    bint fetches,
) noexcept nogil:
    cdef vf sums[MOST_OUTPUTS][4]
    cdef vf x[4]
    cdef Py_ssize_t first, u, step = single_vectors(lines.length)
    cdef Py_ssize_t vectors = (lines.length + 2 * LANES - 1) // (2 * LANES)
    cdef int t, k
    for first in range(0, lines.count, 4):
        for k in range(outputs):
            for t in range(4):
                sums[k][t] = splat_single(0)
        for u in range(vectors):
            if fetches and first + 4 <= lines.count:
                for t in range(4):
                    fetch_ahead(lines, first + t, u)
            for t in range(4):
                x[t] = packed[(first + t) * step + u]
            for k in range(outputs):
                for t in range(4):
                    sums[k][t] += x[t] * v[k * step + u]
        for k in range(outputs):
            add_totals(
                out + k * ldo + first,
                folded(sums[k][0]), folded(sums[k][1]), folded(sums[k][2]), folded(sums[k][3]),
            )


cdef void single_dots(
    const Lines* lines, float* packed, Py_ssize_t outputs,
    const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """out[k, t] += line t · v[k], where `out` is padded to whole vectors."""
    cdef float* factors = factors_after(lines, packed)
    cdef int block
    while outputs:
        block = outputs_in_block(outputs)
        to_factors(v, ldv, block, lines.length, factors)
        if block == 1:
            single_dots_block(lines, <vf*>packed, 1, <vf*>factors, out, ldo, outputs == block)
        elif block == 2:
            single_dots_block(lines, <vf*>packed, 2, <vf*>factors, out, ldo, outputs == block)
        elif block == 3 or REGISTERS < 32:
            single_dots_block(lines, <vf*>packed, 3, <vf*>factors, out, ldo, outputs == block)
        elif block == 4:
            single_dots_block(lines, <vf*>packed, 4, <vf*>factors, out, ldo, outputs == block)
        else:
            single_dots_block(lines, <vf*>packed, 5, <vf*>factors, out, ldo, outputs == block)
        outputs, v, out = outputs - block, v + block * ldv, out + block * ldo


cdef inline unrolled single_axpys_block(
    const Lines* lines, const vf* packed, Py_ssize_t u, int vectors, int outputs, const float* c,
    double* out, Py_ssize_t ldo, bint fetches,
) noexcept nogil:
    """`vectors` vectors of every line, from the u-th on."""
    cdef vf sums[MOST_OUTPUTS][4]
    cdef vf x[4]
    cdef vf factor
    cdef Py_ssize_t t, j, step = single_vectors(lines.length)
    cdef Py_ssize_t ldc = single_vectors(lines.count) * 2 * LANES
    cdef int k, v, half
    for k in range(outputs):
        for v in range(vectors):
            sums[k][v] = splat_single(0)
    for t in range(lines.count):
        if fetches:
            for v in range(vectors):
                fetch_ahead(lines, t, u + v)
        for v in range(vectors):
            x[v] = packed[t * step + u + v]
        for k in range(outputs):
            factor = splat_single(c[k * ldc + t])
            for v in range(vectors):
                sums[k][v] += factor * x[v]
    for k in range(outputs):
        for v in range(vectors):
            for half in range(2):
                j = (2 * (u + v) + half) * LANES
                if j < lines.length:
                    store(out + k * ldo + j, load(out + k * ldo + j) + widen(sums[k][v], half))


cdef inline unrolled single_axpys_of(
    const Lines* lines, const vf* packed, int outputs, const float* c, double* out, Py_ssize_t ldo,
    bint fetches,
) noexcept nogil:
    cdef Py_ssize_t u = 0, vectors = (lines.length + 2 * LANES - 1) // (2 * LANES)
    while u + 4 <= vectors:
        single_axpys_block(lines, packed, u, 4, outputs, c, out, ldo, fetches)
        u += 4
    if u + 2 <= vectors:
        single_axpys_block(lines, packed, u, 2, outputs, c, out, ldo, fetches)
    if vectors % 2:
        single_axpys_block(lines, packed, vectors - 1, 1, outputs, c, out, ldo, fetches)


cdef void single_axpys(
    const Lines* lines, float* packed, Py_ssize_t outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """out[k] += Σₜ c[k, t] · line t, where `out` is padded to whole vectors."""
    cdef float* factors = factors_after(lines, packed)
    cdef int block
    while outputs:
        block = outputs_in_block(outputs)
        to_factors(c, ldc, block, lines.count, factors)
        if block == 1:
            single_axpys_of(lines, <vf*>packed, 1, factors, out, ldo, outputs == block)
        elif block == 2:
            single_axpys_of(lines, <vf*>packed, 2, factors, out, ldo, outputs == block)
        elif block == 3 or REGISTERS < 32:
            single_axpys_of(lines, <vf*>packed, 3, factors, out, ldo, outputs == block)
        elif block == 4:
            single_axpys_of(lines, <vf*>packed, 4, factors, out, ldo, outputs == block)
        else:
            single_axpys_of(lines, <vf*>packed, 5, factors, out, ldo, outputs == block)
        outputs, c, out = outputs - block, c + block * ldc, out + block * ldo

# The two products of a dense tile. A line is a row of row-major data or a column of column-major
# data: scores are `dots` and gradients `axpys` in the first order, and the reverse in the second.

cdef enum:
    MOST_OUTPUTS = 5  # per block, with 32 vector registers; 3 with 16
    LINE_GROUP = 32
    SPAN = 256  # elements of a group's lines that stay in cache while the outputs take turns

cdef struct Lines:
    const char** at
    const char** ahead  # the same lines of the next tile
    Py_ssize_t count
    Py_ssize_t length
    bint single  # float32
    # Each product fetches one half of every line ahead, so that memory is never idle.
    Py_ssize_t ahead_offset


cdef inline int outputs_in_block(Py_ssize_t remaining) noexcept nogil:
    cdef int most = MOST_OUTPUTS if REGISTERS == 32 else 3
    if remaining <= most:
        return remaining
    return (remaining + 1) // 2 if remaining < 2 * most else most


cdef inline unrolled dots_block(
    const Lines* lines, const real* _, Py_ssize_t first, Py_ssize_t live, Py_ssize_t whole,
    int outputs, const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """Four lines against `outputs` vectors. If fewer are `live`, the last is read again.

    A line is `whole` full vectors, and then one that may be partial.
    """
    cdef vd sums[MOST_OUTPUTS][4]
    cdef vd x[4]
    cdef const real* line[4]
    cdef double spare[4]
    cdef vd w
    cdef Py_ssize_t u, j, rest = lines.length - whole * LANES
    cdef int t, k
    for t in range(4):
        line[t] = <const real*>lines.at[first + min(t, live - 1)]
        for k in range(outputs):
            sums[k][t] = splat(0)
    for u in range(whole + 1):
        j = u * LANES
        if <size_t>j * sizeof(real) % 128 == 0:
            for t in range(4):
                prefetch(
                    lines.ahead[first + min(t, live - 1)] + lines.ahead_offset
                    + j * (sizeof(real) // 2)
                )
        if u == whole:
            break
        for t in range(4):
            x[t] = load(line[t] + j)
        for k in range(outputs):
            w = load(v + k * ldv + j)
            for t in range(4):
                sums[k][t] += x[t] * w
    for t in range(4):
        x[t] = load_first(line[t] + whole * LANES, rest)
    for k in range(outputs):
        w = load_first(v + k * ldv + whole * LANES, rest)
        for t in range(4):
            sums[k][t] += x[t] * w
        if live >= 4:
            add_totals(out + k * ldo + first, sums[k][0], sums[k][1], sums[k][2], sums[k][3])
        else:
            spare[:] = [0, 0, 0, 0]
            add_totals(spare, sums[k][0], sums[k][1], sums[k][2], sums[k][3])
            add_scaled(out + k * ldo + first, 1, spare, live)


cdef inline unrolled dots_full_blocks(
    const Lines* lines, const real* kind, Py_ssize_t whole, int outputs,
    const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    cdef Py_ssize_t block
    for block in range(lines.count // 4):
        dots_block(lines, kind, 4 * block, 4, whole, outputs, v, ldv, out, ldo)


cdef inline unrolled dots_all_lines(
    const Lines* lines, const real* kind, int outputs,
    const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    cdef Lines own = lines[0]  # a copy, which no store can be thought to change
    cdef Py_ssize_t whole = vectors_in(own.length) - 1, left = own.count % 4
    if whole < 0:
        return
    if outputs > 1 or whole > 3:
        dots_full_blocks(&own, kind, whole, outputs, v, ldv, out, ldo)
    elif whole == 3:  # on short lines a loop would cost more than the arithmetic
        dots_full_blocks(&own, kind, 3, 1, v, ldv, out, ldo)
    elif whole == 2:
        dots_full_blocks(&own, kind, 2, 1, v, ldv, out, ldo)
    elif whole == 1:
        dots_full_blocks(&own, kind, 1, 1, v, ldv, out, ldo)
    else:
        dots_full_blocks(&own, kind, 0, 1, v, ldv, out, ldo)
    if left:
        dots_block(&own, kind, own.count - left, left, whole, outputs, v, ldv, out, ldo)


cdef void dots_of(
    const Lines* lines, const real* kind, int outputs,
    const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    if outputs == 1:
        dots_all_lines(lines, kind, 1, v, ldv, out, ldo)
    elif outputs == 2:
        dots_all_lines(lines, kind, 2, v, ldv, out, ldo)
    elif outputs == 3 or REGISTERS < 32:
        dots_all_lines(lines, kind, 3, v, ldv, out, ldo)
    elif outputs == 4:
        dots_all_lines(lines, kind, 4, v, ldv, out, ldo)
    else:
        dots_all_lines(lines, kind, 5, v, ldv, out, ldo)


cdef void dots(
    const Lines* lines, Py_ssize_t outputs,
    const double* v, Py_ssize_t ldv, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """out[k, t] += line t · v[k]."""
    cdef Py_ssize_t k = 0
    cdef int block
    while k < outputs:
        block = outputs_in_block(outputs - k)
        if lines.single:
            dots_of(lines, <const float*>NULL, block, v + k * ldv, ldv, out + k * ldo, ldo)
        else:
            dots_of(lines, <const double*>NULL, block, v + k * ldv, ldv, out + k * ldo, ldo)
        k += block


cdef inline unrolled axpys_block(
    const Lines* lines, const real* _, Py_ssize_t j, int vectors, bint full, int outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """`vectors` vectors of every line from element j on. Unless `full`, the last may be partial."""
    cdef vd sums[MOST_OUTPUTS][4]
    cdef vd factors[MOST_OUTPUTS]
    cdef vd x
    cdef const real* line
    cdef double* target
    cdef Py_ssize_t t, rest = lines.length - j - (vectors - 1) * LANES
    cdef Py_ssize_t ahead = lines.ahead_offset + j * (sizeof(real) // 2)
    cdef int k, v
    for k in range(outputs):
        for v in range(vectors):
            sums[k][v] = splat(0)
    for t in range(lines.count):
        line = <const real*>lines.at[t] + j
        prefetch(lines.ahead[t] + ahead)
        if vectors * LANES * sizeof(real) > 128:
            prefetch(lines.ahead[t] + ahead + 64)
        for k in range(outputs):
            factors[k] = splat(c[k * ldc + t])
        for v in range(vectors):
            if full or v < vectors - 1:
                x = load(line + v * LANES)
            else:
                x = load_first(line + v * LANES, rest)
            for k in range(outputs):
                sums[k][v] += factors[k] * x
    for k in range(outputs):
        for v in range(vectors):
            target = out + k * ldo + j + v * LANES
            if full or v < vectors - 1:
                store(target, load(target) + sums[k][v])
            else:
                store_first(target, load_first(target, rest) + sums[k][v], rest)


cdef inline unrolled axpys_to_the_end(
    const Lines* lines, const real* kind, Py_ssize_t j, int outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    while lines.length - j >= 4 * LANES:
        axpys_block(lines, kind, j, 4, True, outputs, c, ldc, out, ldo)
        j += 4 * LANES
    if lines.length - j > 3 * LANES:
        axpys_block(lines, kind, j, 4, False, outputs, c, ldc, out, ldo)
    elif lines.length - j > 2 * LANES:
        axpys_block(lines, kind, j, 3, False, outputs, c, ldc, out, ldo)
    elif lines.length - j > LANES:
        axpys_block(lines, kind, j, 2, False, outputs, c, ldc, out, ldo)
    elif lines.length > j:
        axpys_block(lines, kind, j, 1, False, outputs, c, ldc, out, ldo)


cdef void axpys_of(
    const Lines* lines, const real* kind, Py_ssize_t j, int outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    if outputs == 1:
        axpys_to_the_end(lines, kind, j, 1, c, ldc, out, ldo)
    elif outputs == 2:
        axpys_to_the_end(lines, kind, j, 2, c, ldc, out, ldo)
    elif outputs == 3 or REGISTERS < 32:
        axpys_to_the_end(lines, kind, j, 3, c, ldc, out, ldo)
    elif outputs == 4:
        axpys_to_the_end(lines, kind, j, 4, c, ldc, out, ldo)
    else:
        axpys_to_the_end(lines, kind, j, 5, c, ldc, out, ldo)


cdef inline void axpys_every_output(
    const Lines* lines, Py_ssize_t j, Py_ssize_t outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    cdef Py_ssize_t k = 0
    cdef int block
    while k < outputs:
        block = outputs_in_block(outputs - k)
        if lines.single:
            axpys_of(lines, <const float*>NULL, j, block, c + k * ldc, ldc, out + k * ldo, ldo)
        else:
            axpys_of(lines, <const double*>NULL, j, block, c + k * ldc, ldc, out + k * ldo, ldo)
        k += block


cdef void axpys(
    const Lines* lines, Py_ssize_t outputs,
    const double* c, Py_ssize_t ldc, double* out, Py_ssize_t ldo,
) noexcept nogil:
    """out[k] += Σₜ c[k, t] · line t. Long lines go in groups, which keeps their pages in reach."""
    cdef Lines group = lines[0]
    cdef Py_ssize_t first = 0, span, j
    cdef Py_ssize_t most = LINE_GROUP if lines.length > 4 * LANES else lines.count
    while first < lines.count:
        group.at, group.ahead = lines.at + first, lines.ahead + first
        group.count = min(most, lines.count - first)
        for span in range((lines.length + SPAN - 1) // SPAN):
            j = span * SPAN
            group.length = min(j + SPAN, lines.length)
            axpys_every_output(&group, j, outputs, c + first, ldc, out, ldo)
        first += most

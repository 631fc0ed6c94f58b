# C += ±AᵀA on a packed panel of rows, for Hessians and for Cholesky's trailing update.

from libc.string cimport memset

import numpy as np

cdef enum:
    PANEL_ROWS = 128
    PANEL_PAD = 16  # C's rows and columns come in multiples of this

ctypedef fused vector:
    vd
    vf

cdef struct Panel:
    # Strip s holds the s-th vector of each row, one after another, so that every read is a stream.
    double* strips
    Py_ssize_t rows
    Py_ssize_t columns
    bint single  # float32: twice the speed, for a Hessian that only has to be near

cdef struct GramUpdate:
    const Panel* panel
    Py_ssize_t strips
    double sign
    double* c
    Py_ssize_t ldc


cdef inline Py_ssize_t padded_side(Py_ssize_t columns) noexcept nogil:
    """Of C. It is an odd number of cache lines, so that rows do not share cache sets."""
    return round_up(columns, PANEL_PAD) + CACHE_LINE


cdef inline Py_ssize_t panel_size(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    return (rows + 1) * round_up(columns, PANEL_PAD)


cdef inline Py_ssize_t strip_size(const Panel* panel) noexcept nogil:
    """In doubles. Odd in vectors, so that strips do not share cache sets."""
    return (panel.rows | 1) * LANES


cdef void pack_row(Panel* panel, Py_ssize_t i, const real* row, double factor) noexcept nogil:
    cdef Py_ssize_t v, n = panel.columns, step = strip_size(panel), vectors = vectors_in(n)
    cdef double* out = panel.strips + i * LANES
    cdef vd x
    for v in range(vectors):
        x = load_first(row + v * LANES, n - v * LANES) * splat(factor)
        if panel.single:
            store_single(<float*>(out + (v >> 1) * step) + (v & 1) * LANES, x)
        else:
            store(out + v * step, x)
    if panel.single and vectors & 1:
        store_single(<float*>(out + (vectors >> 1) * step) + LANES, splat(0))


cdef void pack_columns(
    Panel* panel, const real** columns, const double* factors
) noexcept nogil:
    cdef Py_ssize_t width = 2 * LANES if panel.single else LANES, i, j
    cdef double* strip
    cdef const real* column
    for j in range(panel.columns):
        strip, column = panel.strips + j // width * strip_size(panel), columns[j]
        if j % width == 0 and j + width > panel.columns:
            memset(strip, 0, 8 * strip_size(panel))
        if panel.single:
            for i in range(panel.rows):
                (<float*>strip)[i * 2 * LANES + j % width] = <float>(column[i] * factors[i])
        else:
            for i in range(panel.rows):
                strip[i * LANES + j % width] = column[i] * factors[i]


cdef inline unrolled gram_block(
    const Panel* panel, const vector* b, Py_ssize_t row, int strips,
    double sign, double* c, Py_ssize_t ldc,
) noexcept nogil:
    """REGISTERS / 4 rows of C, from `row` on, by `strips` vectors: 3/4 of the registers."""
    cdef vector sums[8][3]
    cdef vector x[3]
    cdef vector factor
    cdef Py_ssize_t i, step = strip_size(panel) // LANES
    cdef const vector* a = <const vector*>panel.strips
    cdef double* target
    cdef int m, s, width = LANES if vector is vd else 2 * LANES
    cdef int height = REGISTERS // 4
    a += row // width * step
    row = row % width if height < width else 0
    for m in range(height):
        for s in range(strips):
            prefetch(c + m * ldc + s * width)
            if vector is vd:
                sums[m][s] = splat(0)
            else:
                prefetch(c + m * ldc + s * width + LANES)
                sums[m][s] = splat_single(0)
    for i in range(panel.rows):
        for s in range(strips):
            x[s] = b[s * step + i]
        for m in range(height):
            if vector is vd:
                factor = splat((<const double*>(a + m // width * step + i))[row + m % width])
            else:
                factor = splat_single((<const float*>(a + m // width * step + i))[row + m % width])
            for s in range(strips):
                sums[m][s] += factor * x[s]
    for m in range(height):
        for s in range(strips):
            target = c + m * ldc + s * width
            if vector is vd:
                store(target, load(target) + splat(sign) * sums[m][s])
            else:
                store(target, load(target) + splat(sign) * widen(sums[m][s], 0))
                store(target + LANES, load(target + LANES) + splat(sign) * widen(sums[m][s], 1))


cdef void gram_band(
    const Panel* panel, const vector* strips, Py_ssize_t first, Py_ssize_t end,
    double sign, double* c, Py_ssize_t ldc,
) noexcept nogil:
    """The columns of C in strips first..end (three at most), down to the diagonal."""
    cdef Py_ssize_t width = LANES if vector is vd else 2 * LANES, row = 0, s
    cdef const vector* b
    while row < min(end * width, panel.columns):
        s = max(first, row // width)
        b = strips + s * (strip_size(panel) // LANES)
        if end - s == 3:
            gram_block(panel, b, row, 3, sign, c + row * ldc + s * width, ldc)
        elif end - s == 2:
            gram_block(panel, b, row, 2, sign, c + row * ldc + s * width, ldc)
        else:
            gram_block(panel, b, row, 1, sign, c + row * ldc + s * width, ldc)
        row += REGISTERS // 4


cdef void add_gram_band(void* job, Py_ssize_t band, int thread) noexcept nogil:
    cdef const GramUpdate* update = <const GramUpdate*>job
    cdef const Panel* panel = update.panel
    cdef Py_ssize_t end = update.strips - 3 * band, first = max(end - 3, 0)
    if panel.single:
        gram_band(panel, <const vf*>panel.strips, first, end, update.sign, update.c, update.ldc)
    else:
        gram_band(panel, <const vd*>panel.strips, first, end, update.sign, update.c, update.ldc)


cdef void add_gram(
    Panel* panel, double sign, double* c, Py_ssize_t ldc, int threads
) noexcept nogil:
    """The upper triangle of C += sign · AᵀA. Entries just below the diagonal change too.

    `threads` is 0 for a product that is not to be shared out.
    """
    cdef Py_ssize_t width = 2 * LANES if panel.single else LANES, band
    cdef Py_ssize_t strips = (panel.columns + width - 1) // width, bands = (strips + 2) // 3
    cdef Py_ssize_t read = round_up(panel.columns, REGISTERS // 4)  # a block may span strips
    if read > strips * width:
        memset(
            panel.strips + strips * strip_size(panel), 0,
            8 * (read // width - strips) * strip_size(panel),
        )
    cdef GramUpdate update = GramUpdate(panel, strips, sign, c, ldc)
    if threads:
        run_tasks(add_gram_band, &update, bands, threads)
    else:
        for band in range(bands):
            add_gram_band(&update, band, 0)


def gram_of_rows(A, int threads):
    """The upper triangle of AᵀA, with the same bits on any threads. The rest means nothing."""
    cdef const double[:, ::1] rows = np.ascontiguousarray(A)
    cdef Py_ssize_t n = rows.shape[1], side = padded_side(n), first = 0, i
    cdef Arena arena = Arena()
    cdef Panel panel = Panel(arena.doubles(panel_size(PANEL_ROWS, n)), 0, n, False)
    result = np.zeros((side, side))
    cdef double* out = <double*>address_of(result)
    with nogil:
        while first < rows.shape[0]:
            panel.rows = min(rows.shape[0] - first, PANEL_ROWS)
            for i in range(panel.rows):
                pack_row(&panel, i, &rows[first + i, 0], 1.0)
            add_gram(&panel, 1, out, side, threads)
            first += PANEL_ROWS
    return result[:n, :n]

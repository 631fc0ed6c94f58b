# C += ±AB. Each entry is summed in one order, so the bits do not depend on the threads.

import numpy as np

cdef enum:
    PRODUCT_DEPTH = 128  # rows of a strip of B, which stays in the first-level cache
    PRODUCT_ROWS = 256   # of a task; its part of A stays in the second
    PRODUCT_STRIPS = 32  # of a task, at most
    LEAST_SHARED = 1000000  # multiplications; fewer do not pay for a thread

cdef struct Strided:
    const double* at
    Py_ssize_t down    # from one row to the next
    Py_ssize_t across

cdef struct Operands:
    Strided a
    Strided b
    bint b_is_single
    double* c
    Py_ssize_t ldc
    Py_ssize_t rows
    Py_ssize_t depth
    Py_ssize_t columns
    Py_ssize_t span  # columns of a task
    bint upper


cdef inline unrolled product_block(
    Strided a, const double* b, Py_ssize_t ldb, double sign, double* c, Py_ssize_t ldc,
    Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t columns, int vectors,
) noexcept nogil:
    """REGISTERS / 4 rows of C by `vectors` vectors. If there are fewer rows, the last repeats."""
    cdef vd sums[8][3]
    cdef vd x[3]
    cdef vd factor
    cdef const double* row[8]
    cdef double* target
    cdef Py_ssize_t k, rest
    cdef int m, s, height = REGISTERS // 4
    for m in range(height):
        row[m] = a.at + min(m, rows - 1) * a.down
        for s in range(vectors):
            prefetch(c + min(m, rows - 1) * ldc + s * LANES)
            sums[m][s] = splat(0)
    for k in range(depth):
        for s in range(vectors):
            x[s] = load(b + k * ldb + s * LANES)
        for m in range(height):
            factor = splat(row[m][k * a.across])
            for s in range(vectors):
                sums[m][s] += factor * x[s]
    for m in range(height):
        for s in range(vectors if m < rows else 0):
            target, rest = c + m * ldc + s * LANES, columns - s * LANES
            if s < vectors - 1:
                store(target, load(target) + splat(sign) * sums[m][s])
            else:
                store_first(target, load_first(target, rest) + splat(sign) * sums[m][s], rest)


cdef void add_product(
    Strided a, const double* b, Py_ssize_t ldb, double sign, double* c, Py_ssize_t ldc,
    Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t columns,
) noexcept nogil:
    """On one thread, for a B whose rows are padded to whole vectors."""
    cdef Py_ssize_t i, j = 0, left
    cdef Strided part = a
    cdef double* out
    while j < columns:
        i, left = 0, columns - j
        while i < rows:
            part.at, out = a.at + i * a.down, c + i * ldc + j
            if left > 2 * LANES:
                product_block(part, b + j, ldb, sign, out, ldc, rows - i, depth, left, 3)
            elif left > LANES:
                product_block(part, b + j, ldb, sign, out, ldc, rows - i, depth, left, 2)
            else:
                product_block(part, b + j, ldb, sign, out, ldc, rows - i, depth, left, 1)
            i += REGISTERS // 4
        j += 3 * LANES


cdef void pack_strip(
    const real* at, Py_ssize_t down, Py_ssize_t across, Py_ssize_t rows, Py_ssize_t columns,
    double* strip,
) noexcept nogil:
    """Up to three vectors of each row, padded with zeros."""
    cdef Py_ssize_t k, j, last = (vectors_in(columns) - 1) * LANES
    if across == 1:
        for k in range(rows):
            for j in range(vectors_in(columns)):
                store(
                    strip + (3 * k + j) * LANES,
                    load_first(at + k * down + j * LANES, columns - j * LANES),
                )
        return
    for k in range(rows):
        store(strip + 3 * LANES * k + last, splat(0))
    for j in range(columns):
        for k in range(rows):
            strip[3 * LANES * k + j] = at[k * down + j * across]


cdef void product_tile(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Operands* p = <const Operands*>job
    cdef vd room[3 * PRODUCT_DEPTH]
    cdef double* strip = <double*>&room[0]
    cdef Py_ssize_t spans = (p.columns + p.span - 1) // p.span, first = task % spans * p.span
    cdef Py_ssize_t top = task // spans * PRODUCT_ROWS, k = 0, j, depth, rows, columns, place
    cdef Strided a = p.a
    while k < p.depth:
        j, depth = first, min(p.depth - k, PRODUCT_DEPTH)
        a.at = p.a.at + top * a.down + k * a.across
        while j < min(first + p.span, p.columns):
            columns, place = min(p.columns - j, 3 * LANES), k * p.b.down + j * p.b.across
            rows = min((j + columns if p.upper else p.rows) - top, PRODUCT_ROWS)
            if rows > 0 and p.b_is_single:
                pack_strip(<float*>p.b.at + place, p.b.down, p.b.across, depth, columns, strip)
            elif rows > 0:
                pack_strip(p.b.at + place, p.b.down, p.b.across, depth, columns, strip)
            add_product(a, strip, 3 * LANES, 1, p.c + top * p.ldc + j, p.ldc, rows, depth, columns)
            j += 3 * LANES
        k += PRODUCT_DEPTH


cdef Strided strided(matrix) except *:
    cdef Py_ssize_t size = matrix.itemsize
    return Strided(
        <const double*>address_of(matrix), matrix.strides[0] // size, matrix.strides[1] // size
    )


def product(A, B, int threads, out=None, bint symmetric=False):
    """out + AB, in `out`, for matrices of any strides. A `symmetric` sum takes half the work."""
    if A.dtype != FLOAT_TYPE or not A.flags.aligned:
        A = A.astype(FLOAT_TYPE)
    if B.dtype not in (FLOAT_TYPE, np.float32) or not B.flags.aligned:
        B = B.astype(FLOAT_TYPE)
    cdef Py_ssize_t rows = A.shape[0], depth = A.shape[1], columns = B.shape[1], first = 0, i, j
    require_length("a column of B", B.shape[0], depth)
    require_length("a row of a symmetric product", columns, rows if symmetric else columns)
    out = np.zeros((rows, columns)) if out is None else out
    cdef double* c = values_of("out", out, rows * columns)
    if rows == 0 or columns == 0:
        return out
    threads = threads if <double>rows * depth * columns > LEAST_SHARED else 1
    cdef Py_ssize_t strips = min(columns // (6 * LANES * threads) + 1, PRODUCT_STRIPS)
    cdef Py_ssize_t span = 3 * LANES * (strips if threads > 1 else PRODUCT_STRIPS)
    cdef Py_ssize_t tasks = (columns + span - 1) // span * ((rows - 1) // PRODUCT_ROWS + 1)
    cdef Strided a = strided(A), b = strided(B)
    cdef Py_ssize_t step = PRODUCT_DEPTH * (1 + 2 ** 22 // (rows * columns)), size = B.itemsize
    cdef Operands job = Operands(a, b, size == 4, c, columns, rows, 0, columns, span, symmetric)
    cdef Watch watch = Watch(0, 0)
    with nogil:
        while first < depth:
            job.a.at, job.depth = a.at + first * a.across, min(depth - first, step)
            job.b.at = <const double*>(<const char*>b.at + first * b.down * size)
            run_tasks(product_tile, &job, tasks, threads)
            look_for_signals(&watch, 0.05 * rows * columns * job.depth)
            first += step
        for i in range(rows if symmetric else 0):
            for j in range(i):
                c[i * columns + j] = c[j * columns + i]
    return out

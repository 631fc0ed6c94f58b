# The products of compressed lines, which are the rows of CSR or the columns of CSC.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from "Python.h":
    const bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    AHEAD = 2048  # entries that are being fetched
    MOST_VECTORS = 4  # of outputs, in one walk along a line

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum Operation:
    GATHER, SCATTER, OUTER

cdef enum Entries:
    VALUES, SQUARES, ONES

cdef struct Span:
    Py_ssize_t begin
    Py_ssize_t end
    int32_t line
    bint is_ones  # every value is 1, so none need be read

cdef struct SparseJob:
    # A span pairs with by_line[k * line_ld + line * line_step] for output k, and an entry of
    # index j with by_index[j * index_ld + k].
    Operation operation
    const Span* spans
    Py_ssize_t count
    Py_ssize_t outputs
    double* by_line
    Py_ssize_t line_ld
    Py_ssize_t line_step
    double* by_index
    Py_ssize_t index_ld
    bint squared
    Py_ssize_t ahead  # 0 where the entries after a line are not those of the next


cdef inline double entry(const real* values, Py_ssize_t e, Entries kind) noexcept nogil:
    return 1 if kind == ONES else <double>values[e] * values[e] if kind == SQUARES else values[e]


cdef inline pair two_entries(const real* values, Py_ssize_t e, Entries kind) noexcept nogil:
    cdef pair both = pair_of(1, 1) if kind == ONES else pair_of(values[e], values[e + 1])
    return both * both if kind == SQUARES else both


cdef inline void read_eight(const index_t* indices, size_t* out) noexcept nogil:
    """Loads bind these loops, so short indices come two at a time."""
    cdef uint64_t both
    cdef int lane
    for lane in range(0, 8, 2):
        if index_t is int32_t and IS_LITTLE_ENDIAN:
            memcpy(&both, indices + lane, 8)
            out[lane], out[lane + 1] = <uint32_t>both, both >> 32
        else:
            out[lane], out[lane + 1] = indices[lane], indices[lane + 1]


cdef inline unrolled gather_line(
    const SparseJob* job, const Span* span, const real* values, const index_t* indices, Entries kind
) noexcept nogil:
    cdef const double* w = job.by_index
    cdef pair sums[4]
    cdef double rest = 0
    cdef size_t at[8]
    cdef Py_ssize_t e = span.begin, end = span.end, ahead = job.ahead
    cdef int lane
    for lane in range(4):
        sums[lane] = pair_of(0, 0)
    while True:
        prefetch(indices + e + 2 * ahead)
        if kind != ONES:
            prefetch(values + e + ahead)
        if e + 8 > end:
            break
        read_eight(indices + e, at)
        for lane in range(0, 8, 2):
            sums[lane // 2] += (
                two_entries(values, e + lane, kind) * pair_of(w[at[lane]], w[at[lane + 1]])
            )
        e += 8
    for lane in range(7):  # unrolled, since a compiler's vector version of so short a loop is slow
        if e + lane == end:
            break
        rest += entry(values, e + lane, kind) * w[indices[e + lane]]
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    job.by_line[span.line] += (half_of(sums[0], 0) + half_of(sums[0], 1)) + rest


cdef inline unrolled scatter_line(
    const SparseJob* job, const Span* span, const real* values, const index_t* indices, Entries kind
) noexcept nogil:
    cdef double* out = job.by_index
    cdef double factor = job.by_line[span.line]
    cdef pair sums[4]
    cdef size_t at[8]
    cdef Py_ssize_t e = span.begin, end = span.end, ahead = job.ahead
    cdef int lane
    while True:
        if kind != ONES:
            prefetch(values + e + 3 * ahead)
        if e + 8 > end:
            break
        read_eight(indices + e, at)  # a line has no index twice, so all loads may go first
        for lane in range(0, 8, 2):
            sums[lane // 2] = (
                pair_of(out[at[lane]], out[at[lane + 1]])
                + pair_of(factor, factor) * two_entries(values, e + lane, kind)
            )
        for lane in range(8):
            out[at[lane]] = half_of(sums[lane // 2], lane % 2)
        e += 8
    for lane in range(7):
        if e + lane == end:
            break
        out[indices[e + lane]] += factor * entry(values, e + lane, kind)


cdef inline unrolled move_one(
    const SparseJob* job, const real* values, const index_t* indices, Operation operation,
    Entries kind,
) noexcept nogil:
    cdef SparseJob own = job[0]  # a copy, which no store can be thought to change
    cdef const Span* span
    cdef Py_ssize_t t
    for t in range(own.count):
        span = own.spans + t
        if operation == GATHER and span.is_ones:
            gather_line(&own, span, values, indices, ONES)
        elif operation == GATHER:
            gather_line(&own, span, values, indices, kind)
        elif span.is_ones:
            scatter_line(&own, span, values, indices, ONES)
        else:
            scatter_line(&own, span, values, indices, kind)


cdef inline unrolled move_vectors(
    const SparseJob* job, const real* values, const index_t* indices, Py_ssize_t first, int vectors
) noexcept nogil:
    """A gather or scatter for the outputs from `first` on that fill `vectors` vectors."""
    cdef double lanes[MOST_VECTORS * LANES]
    cdef vd held[MOST_VECTORS]
    cdef vd value
    cdef double* cell
    cdef double* line
    cdef Py_ssize_t t, e, k, ld = job.index_ld, live = min(job.outputs - first, vectors * LANES)
    cdef double* by_index = job.by_index + first
    cdef Entries kind = SQUARES if job.squared else VALUES
    cdef int v
    for k in range(vectors * LANES):
        lanes[k] = 0
    for t in range(job.count):
        line = job.by_line + first * job.line_ld + job.spans[t].line * job.line_step
        if job.operation == SCATTER:
            for k in range(live):
                lanes[k] = line[k * job.line_ld]
            for v in range(vectors):
                held[v] = load(lanes + v * LANES)
            for e in range(job.spans[t].begin, job.spans[t].end):
                value, cell = splat(entry(values, e, kind)), by_index + indices[e] * ld
                for v in range(vectors):
                    store(cell + v * LANES, load(cell + v * LANES) + value * held[v])
            continue
        for v in range(vectors):
            held[v] = splat(0)
        for e in range(job.spans[t].begin, job.spans[t].end):
            value, cell = splat(entry(values, e, kind)), by_index + indices[e] * ld
            for v in range(vectors):
                held[v] += value * load(cell + v * LANES)
        for v in range(vectors):
            store((line if job.line_ld == 1 else lanes) + v * LANES, held[v])
        for k in range(live * (job.line_ld != 1)):
            line[k * job.line_ld] += lanes[k]


cdef void move_many(
    const SparseJob* job, const real* values, const index_t* indices
) noexcept nogil:
    """Where a line's outputs lie side by side, a gather overwrites them."""
    cdef Py_ssize_t first = 0, vectors
    while first < job.outputs:
        vectors = vectors_in(job.outputs - first)
        if vectors >= 4:
            move_vectors(job, values, indices, first, 4)
        elif vectors == 3:
            move_vectors(job, values, indices, first, 3)
        elif vectors == 2:
            move_vectors(job, values, indices, first, 2)
        else:
            move_vectors(job, values, indices, first, 1)
        first += MOST_VECTORS * LANES


cdef void add_outer_products(
    const SparseJob* job, const real* values, const index_t* indices
) noexcept nogil:
    cdef Py_ssize_t t, a, b, low, high
    cdef double factor
    for t in range(job.count):
        for a in range(job.spans[t].begin, job.spans[t].end):
            factor = job.by_line[job.spans[t].line] * values[a]
            for b in range(a, job.spans[t].end):
                low, high = min(indices[a], indices[b]), max(indices[a], indices[b])
                job.by_index[low * job.index_ld + high] += factor * values[b]


cdef void run_job(const SparseJob* job, const real* values, const index_t* indices) noexcept nogil:
    if job.operation == OUTER:
        add_outer_products(job, values, indices)
    elif job.outputs > 1:
        move_many(job, values, indices)
    elif job.operation == GATHER and job.squared:
        move_one(job, values, indices, GATHER, SQUARES)
    elif job.operation == GATHER:
        move_one(job, values, indices, GATHER, VALUES)
    elif job.squared:
        move_one(job, values, indices, SCATTER, SQUARES)
    else:
        move_one(job, values, indices, SCATTER, VALUES)

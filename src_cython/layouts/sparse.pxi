# CSR and CSC. Both are lists of compressed lines, so they share two loops, as the dense orders do.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from "Python.h":
    const bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

cdef enum:
    AHEAD = 256  # entries that are being fetched

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum Operation:
    GATHER, SCATTER, OUTER

cdef struct Span:
    Py_ssize_t begin
    Py_ssize_t end

cdef struct SparseJob:
    # Line t is entries spans[t]; it pairs with by_line[k * line_ld + t], and an entry of index j
    # with by_index[j * index_ld + k].
    Operation operation
    const Span* spans
    Py_ssize_t count
    Py_ssize_t outputs
    double* by_line
    Py_ssize_t line_ld
    double* by_index
    Py_ssize_t index_ld
    bint squared
    Py_ssize_t ahead  # 0 where the entries after a line are not those of the next


cdef inline double entry_value(double value, bint squared) noexcept nogil:
    return value * value if squared else value


cdef inline void read_eight(const index_t* indices, size_t* out) noexcept nogil:
    """Loads bind these loops, so short indices come two at a time."""
    cdef uint64_t pair
    cdef int lane
    for lane in range(0, 8, 2):
        if index_t is int32_t and IS_LITTLE_ENDIAN:
            memcpy(&pair, indices + lane, 8)
            out[lane], out[lane + 1] = <uint32_t>pair, pair >> 32
        else:
            out[lane], out[lane + 1] = indices[lane], indices[lane + 1]


cdef inline unrolled gather_one(
    const SparseJob* job, const real* values, const index_t* indices, bint squared
) noexcept nogil:
    cdef const double* w = job.by_index
    cdef double sums[4]
    cdef size_t at[8]
    cdef Py_ssize_t t, e, end, ahead = job.ahead
    cdef int lane
    for t in range(job.count):
        e, end = job.spans[t].begin, job.spans[t].end
        for lane in range(4):
            sums[lane] = 0
        while e + 8 <= end:
            prefetch(values + e + ahead)
            prefetch(indices + e + ahead)
            read_eight(indices + e, at)
            for lane in range(8):
                sums[lane % 4] += entry_value(values[e + lane], squared) * w[at[lane]]
            e += 8
        while e < end:
            sums[0] += entry_value(values[e], squared) * w[indices[e]]
            e += 1
        job.by_line[t] += (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline unrolled scatter_one(
    const SparseJob* job, const real* values, const index_t* indices, bint squared
) noexcept nogil:
    cdef double* out = job.by_index
    cdef double factor
    cdef double sums[8]
    cdef size_t at[8]
    cdef Py_ssize_t t, e, end, ahead = job.ahead
    cdef int lane
    for t in range(job.count):
        factor, e, end = job.by_line[t], job.spans[t].begin, job.spans[t].end
        while e + 8 <= end:  # a line has no index twice, so all loads may go before the stores
            prefetch(values + e + 4 * ahead)
            read_eight(indices + e, at)
            for lane in range(8):
                sums[lane] = out[at[lane]] + factor * entry_value(values[e + lane], squared)
            for lane in range(8):
                out[at[lane]] = sums[lane]
            e += 8
        while e < end:
            out[indices[e]] += factor * entry_value(values[e], squared)
            e += 1


cdef inline unrolled move_vectors(
    const SparseJob* job, const real* values, const index_t* indices, Py_ssize_t first, int vectors
) noexcept nogil:
    """A gather or scatter for the outputs from `first` on that fill `vectors` vectors."""
    cdef double lanes[2 * LANES]
    cdef vd held[2]
    cdef vd value
    cdef double* cell
    cdef Py_ssize_t t, e, k, ld = job.index_ld, live = min(job.outputs - first, vectors * LANES)
    cdef double* by_line = job.by_line + first * job.line_ld
    cdef double* by_index = job.by_index + first
    cdef bint squared = job.squared
    cdef int v
    for t in range(job.count):
        for k in range(vectors * LANES):
            lanes[k] = by_line[k * job.line_ld + t] if k < live else 0
        for v in range(vectors):
            held[v] = load(lanes + v * LANES)
        if job.operation == SCATTER:
            for e in range(job.spans[t].begin, job.spans[t].end):
                value, cell = splat(entry_value(values[e], squared)), by_index + indices[e] * ld
                for v in range(vectors):
                    store(cell + v * LANES, load(cell + v * LANES) + value * held[v])
            continue
        for e in range(job.spans[t].begin, job.spans[t].end):
            value, cell = splat(entry_value(values[e], squared)), by_index + indices[e] * ld
            for v in range(vectors):
                held[v] += value * load(cell + v * LANES)
        for v in range(vectors):
            store(lanes + v * LANES, held[v])
        for k in range(live):
            by_line[k * job.line_ld + t] = lanes[k]


cdef void add_outer_products(
    const SparseJob* job, const real* values, const index_t* indices
) noexcept nogil:
    cdef Py_ssize_t t, a, b, low, high
    cdef double factor
    for t in range(job.count):
        for a in range(job.spans[t].begin, job.spans[t].end):
            factor = job.by_line[t] * values[a]
            for b in range(a, job.spans[t].end):
                low, high = min(indices[a], indices[b]), max(indices[a], indices[b])
                job.by_index[low * job.index_ld + high] += factor * values[b]


cdef void run_job(const SparseJob* job, const real* values, const index_t* indices) noexcept nogil:
    cdef Py_ssize_t first = 0
    if job.operation == OUTER:
        add_outer_products(job, values, indices)
    elif job.outputs > 1:
        while job.outputs - first > LANES:
            move_vectors(job, values, indices, first, 2)
            first += 2 * LANES
        if first < job.outputs:
            move_vectors(job, values, indices, first, 1)
    elif job.operation == GATHER and job.squared:
        gather_one(job, values, indices, True)
    elif job.operation == GATHER:
        gather_one(job, values, indices, False)
    elif job.squared:
        scatter_one(job, values, indices, True)
    else:
        scatter_one(job, values, indices, False)


cdef class Compressed(Layout):
    """A SciPy matrix with contiguous float values, whose structure has been checked."""

    cdef tuple owner
    cdef const char* values
    cdef const char* indices
    cdef const char* pointers
    cdef bint single, long_indices, long_pointers

    cdef int describe(self, X, const Py_ssize_t[::1] rows) except -1:
        self.owner = (X.data, X.indices, X.indptr)
        self.values, self.single = address_of(X.data), X.data.itemsize == 4
        self.indices, self.long_indices = address_of(X.indices), X.indices.itemsize == 8
        self.pointers, self.long_pointers = address_of(X.indptr), X.indptr.itemsize == 8
        self.n_columns = X.shape[1]
        self.select(rows, X.shape[0])
        cdef double entries = X.indptr[len(X.indptr) - 1] / max(X.shape[0], 1)
        self.row_cost = 1.6 * entries + 10
        self.gram_cost = entries * entries + self.row_cost
        return 0

    cdef inline Py_ssize_t pointer(self, Py_ssize_t line) noexcept nogil:
        if self.long_pointers:
            return (<const int64_t*>self.pointers)[line]
        return (<const int32_t*>self.pointers)[line]

    cdef inline Py_ssize_t index(self, Py_ssize_t entry) noexcept nogil:
        if self.long_indices:
            return (<const int64_t*>self.indices)[entry]
        return (<const int32_t*>self.indices)[entry]

    cdef inline Span entries_of(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t row = self.stored_row(i)
        return Span(self.pointer(row), self.pointer(row + 1))

    cdef void run(self, SparseJob job) noexcept nogil:
        if self.single and self.long_indices:
            run_job(&job, <const float*>self.values, <const int64_t*>self.indices)
        elif self.single:
            run_job(&job, <const float*>self.values, <const int32_t*>self.indices)
        elif self.long_indices:
            run_job(&job, <const double*>self.values, <const int64_t*>self.indices)
        else:
            run_job(&job, <const double*>self.values, <const int32_t*>self.indices)


cdef class CompressedRows(Compressed):
    """CSR with no duplicate entries. A row's indices may come in any order."""

    def __init__(self, X, const Py_ssize_t[::1] rows=None):
        self.describe(X, rows)
        self.interleaved = True

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        return min(max(<Py_ssize_t>(8192 / self.row_cost) // 8 * 8, 8), 256)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        return 2 * capacity

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.count):
            (<Span*>tile.space)[i] = self.entries_of(tile.start + i)

    cdef inline void run_on(
        self, Tile* tile, Operation operation, Py_ssize_t outputs,
        const double* by_row, const double* by_column, Py_ssize_t ld,
    ) noexcept nogil:
        cdef Py_ssize_t span = self.stored_row(tile.start + tile.count - 1)
        span -= self.stored_row(tile.start)
        self.run(SparseJob(
            operation, <Span*>tile.space, tile.count, outputs, <double*>by_row, tile.ld,
            <double*>by_column, ld, tile.squared, AHEAD if 0 < span < 2 * tile.count else 0,
        ))

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        self.run_on(tile, GATHER, outputs, z, w, ld)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, SCATTER, outputs, r, g, ld)

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, OUTER, 1, h, out, ld)


cdef class CompressedColumns(Compressed):
    """CSC with sorted indices. It has no Gram product and no row selection: those need CSR."""

    def __init__(self, X):
        self.describe(X, None)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        # Tall enough that finding the tile in each column costs little beside reading it.
        cdef double rows = max(400 * self.n_columns / self.row_cost, 2048.0)
        return round_up(<Py_ssize_t>min(rows, self.n_rows / 2.0 + 1), 8)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        return 2 * self.n_columns

    cdef Py_ssize_t seek(self, Py_ssize_t low, Py_ssize_t high, Py_ssize_t row) noexcept nogil:
        """The first entry in low..high at or below `row`."""
        cdef Py_ssize_t middle
        if row == 0 or row == self.n_rows:
            return high if row else low
        while low < high:
            middle = (low + high) // 2
            if self.index(middle) < row:
                low = middle + 1
            else:
                high = middle
        return low

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t j, begin, end
        for j in range(self.n_columns):
            end = self.pointer(j + 1)
            begin = self.seek(self.pointer(j), end, tile.start)
            (<Span*>tile.space)[j] = Span(begin, self.seek(begin, end, tile.start + tile.count))

    cdef inline void run_on(
        self, Tile* tile, Operation operation, Py_ssize_t outputs,
        const double* by_row, const double* by_column, Py_ssize_t ld,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(outputs):
            self.run(SparseJob(
                operation, <Span*>tile.space, self.n_columns, 1, <double*>by_column + k * ld, 0,
                <double*>by_row + k * tile.ld - tile.start, 1, tile.squared, AHEAD,
            ))

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        self.run_on(tile, SCATTER, outputs, z, w, ld)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, GATHER, outputs, r, g, ld)

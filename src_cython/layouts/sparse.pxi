# CSR and CSC.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    SHORT = 48  # entries; the end of a shorter row, if mispredicted, costs as much as the row
    CACHED_SIDE = 700  # of a Gram matrix whose upper triangle a core's own cache holds


cdef class Compressed(Layout):
    """A SciPy matrix with contiguous float values, whose structure has been checked."""

    cdef tuple owner
    cdef const char* values
    cdef const char* indices
    cdef const char* pointers
    cdef const uint8_t* ones  # NULL, or whether each line's values are all 1
    cdef bint single, long_indices, long_pointers

    cdef int describe(self, X, const Py_ssize_t[::1] rows) except -1:
        self.owner = (X.data, X.indices, X.indptr)
        self.values, self.single = address_of(X.data), X.data.itemsize == 4
        self.indices, self.long_indices = address_of(X.indices), X.indices.itemsize == 8
        self.pointers, self.long_pointers = address_of(X.indptr), X.indptr.itemsize == 8
        self.n_columns = X.shape[1]
        self.select(rows, X.shape[0])
        cdef double entries = self.pointer(len(X.indptr) - 1) / <double>max(X.shape[0], 1)
        self.row_cost, self.output_cost = 1.6 * entries + 10, 0.4 * entries + 2
        self.gram_cost = self.row_cost + entries ** 2 * (1 if X.shape[1] < CACHED_SIDE else 2.5)
        return 0

    cdef inline Py_ssize_t pointer(self, Py_ssize_t line) noexcept nogil:
        if self.long_pointers:
            return (<const int64_t*>self.pointers)[line]
        return (<const int32_t*>self.pointers)[line]

    cdef inline Py_ssize_t index(self, Py_ssize_t entry) noexcept nogil:
        if self.long_indices:
            return (<const int64_t*>self.indices)[entry]
        return (<const int32_t*>self.indices)[entry]

    cdef inline double value(self, Py_ssize_t entry) noexcept nogil:
        if self.single:
            return (<const float*>self.values)[entry]
        return (<const double*>self.values)[entry]

    cdef inline Span entries_of(self, Py_ssize_t i, Py_ssize_t line=0) noexcept nogil:
        cdef Py_ssize_t row = self.stored_row(i)
        return Span(
            self.pointer(row), self.pointer(row + 1), line, self.ones != NULL and self.ones[row]
        )

    cdef void run(self, SparseJob job) noexcept nogil:
        if self.single and self.long_indices:
            run_job(&job, <const float*>self.values, <const int64_t*>self.indices)
        elif self.single:
            run_job(&job, <const float*>self.values, <const int32_t*>self.indices)
        elif self.long_indices:
            run_job(&job, <const double*>self.values, <const int64_t*>self.indices)
        else:
            run_job(&job, <const double*>self.values, <const int32_t*>self.indices)


cdef class CompressedColumns(Compressed):
    """CSC with sorted indices. It has no Gram product and no row selection: those need CSR."""

    def __init__(self, X):
        self.describe(X, None)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        # Tall enough that finding the tile in each column costs little beside reading it.
        cdef double rows = max(400 * self.n_columns / self.row_cost, 2048.0)
        return round_up(<Py_ssize_t>min(rows, self.n_rows / 2.0 + 1), 8)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        return self.n_columns * sizeof(Span) // 8

    cdef Py_ssize_t band_start(self, Py_ssize_t band, Py_ssize_t bands) noexcept nogil:
        """Bands have about equal work, if a column costs as much as four entries more."""
        cdef Py_ssize_t low = 0, high = self.n_columns, middle
        cdef Py_ssize_t work = (self.pointer(high) + 4 * high) * band // bands
        while low < high:
            middle = (low + high) // 2
            if self.pointer(middle) + 4 * middle < work:
                low = middle + 1
            else:
                high = middle
        return low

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
            end = self.seek(begin, end, tile.start + tile.count)
            (<Span*>tile.space)[j] = Span(begin, end, j, False)

    cdef inline void run_on(
        self, Tile* tile, Operation operation, Py_ssize_t outputs,
        const double* by_row, const double* by_column, Py_ssize_t ld,
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(outputs):
            self.run(SparseJob(
                operation, <Span*>tile.space, self.n_columns, 1, <double*>by_column + k * ld, 0, 1,
                <double*>by_row + k * tile.ld - tile.start, 1, tile.squared, AHEAD // 8,
            ))

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        self.run_on(tile, SCATTER, outputs, z, w, ld)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, GATHER, outputs, r, g, ld)


cdef class CompressedRows(Compressed):
    """CSR with no duplicate entries. A row's indices may come in any order.

    `ones` marks the stored rows whose values are all 1. `columns` holds our rows again.
    """

    cdef const uint8_t[::1] _ones
    cdef CompressedColumns columns

    def __init__(
        self, X, const Py_ssize_t[::1] rows=None, const uint8_t[::1] ones=None,
        CompressedColumns columns=None,
    ):
        self.describe(X, rows)
        self.interleaved, self.has_bands, self.columns = True, columns is not None, columns
        if ones is not None and X.shape[0]:
            require_length("ones", ones.shape[0], X.shape[0])
            self._ones, self.ones = ones, &ones[0]
        if columns is not None:
            require_length("a row", columns.n_columns, self.n_columns)
            require_length("a column", columns.n_rows, self.n_rows)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        return min(max(<Py_ssize_t>(8192 / self.row_cost) // 8 * 8, 8), 256)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        return 2 * capacity * sizeof(Span) // 8

    cdef void open(self, Tile* tile) noexcept nogil:
        """Short rows are put in order of length, so that the processor foresees where each ends."""
        cdef Span* spans = <Span*>tile.space
        cdef Span* unsorted = spans + tile.capacity
        cdef Py_ssize_t i, length, entries = 0, changes = 0, last = 0
        cdef int starts[SHORT + 2]
        if tile.squared:  # it is open already
            return
        for i in range(tile.count):
            spans[i] = self.entries_of(tile.start + i, i)
            length = spans[i].end - spans[i].begin
            entries, changes, last = entries + length, changes + (length != last), length
        if entries > SHORT * tile.count or changes < SHORT:
            return
        memset(starts, 0, sizeof(starts))
        for i in range(tile.count):
            unsorted[i] = spans[i]
            starts[1 + min(spans[i].end - spans[i].begin, SHORT)] += 1
        for i in range(SHORT):
            starts[i + 1] += starts[i]
        for i in range(tile.count):
            length = min(unsorted[i].end - unsorted[i].begin, SHORT)
            spans[starts[length]] = unsorted[i]
            starts[length] += 1

    cdef inline void run_on(
        self, Tile* tile, Operation operation, Py_ssize_t outputs,
        const double* by_row, const double* by_column, Py_ssize_t ld,
    ) noexcept nogil:
        cdef Py_ssize_t span = self.stored_row(tile.start + tile.count - 1)
        span -= self.stored_row(tile.start)
        self.run(SparseJob(
            operation, <Span*>tile.space, tile.count, outputs, <double*>by_row, tile.ld, 1,
            <double*>by_column, ld, tile.squared, AHEAD if 0 < span < 2 * tile.count else 0,
        ))

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        self.run_on(tile, GATHER, outputs, z, w, ld)

    cdef void plain_scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, double* z
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(outputs):
            self.run_on(tile, GATHER, 1, z + k * tile.ld, w + k * self.n_columns, 1)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, SCATTER, outputs, r, g, ld)

    cdef void accumulate_band(
        self, Py_ssize_t band, Py_ssize_t bands, bint squared, Py_ssize_t outputs, const double* r,
        double* g, Py_ssize_t ld,
    ) noexcept nogil:
        cdef Span spans[SHORT]
        cdef Py_ssize_t first = self.columns.band_start(band, bands), count, j
        cdef Py_ssize_t end = self.columns.band_start(band + 1, bands)
        while first < end:
            count = min(end - first, SHORT)
            for j in range(count):
                spans[j] = self.columns.entries_of(first + j, j)
            self.columns.run(SparseJob(
                GATHER, &spans[0], count, outputs, g + first * ld, 1, ld, <double*>r, ld, squared, 0
            ))
            first += count

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        self.run_on(tile, OUTER, 1, h, out, ld)

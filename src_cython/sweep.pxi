# One walk over X. The rows are cut into chunks by the problem's size alone and the chunks' sums
# are added in order, so the bits do not depend on the number of threads.

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

cdef double CHUNK_NANOSECONDS = 15e3  # less work than this does not pay for a thread
cdef Py_ssize_t APART = 520  # doubles between two threads' arrays: prefetchers read up to a page on
cdef double MOST_CHUNKS = 256
cdef double MOST_SUMS = 2.0 ** 24  # doubles, over all chunks


@cython.final
cdef class Tally:
    """The rows read so far, by every sweep that shares it."""

    cdef public double rows


@cython.final
cdef class Rows:
    """Everything that a sum over rows needs. x is [b, w] or w, one block an output."""

    cdef readonly Layout layout
    cdef readonly Loss loss
    cdef readonly Tally tally
    cdef readonly Py_ssize_t size
    cdef const double[::1] _y, _weights, _offset
    cdef const double* y
    cdef const double* weights
    cdef const double* offset  # row by row, `offset_step` values each
    cdef Py_ssize_t outputs, offset_step
    cdef bint intercept
    cdef int threads
    # A packed vector has the intercepts first, then from `head` on the weights as the layout wants.
    cdef Py_ssize_t head, ld, output_step, column_step, packed_size

    def __init__(
        self, Layout layout not None, Loss loss not None, const double[::1] y,
        const double[::1] weights, const double[::1] offset, bint intercept, int threads,
        Tally tally not None,
    ):
        cdef Py_ssize_t n = layout.n_rows, d = layout.n_columns, outputs = loss.outputs
        self.layout, self.loss, self.tally, self.outputs = layout, loss, tally, outputs
        self.intercept, self.threads, self.size = intercept, threads, outputs * (d + intercept)
        if y is not None:
            require_length("y", y.shape[0], n)
        if weights is not None:
            require_length("sample_weight", weights.shape[0], n)
        if offset is not None:
            self.offset_step = 1 if offset.shape[0] == n else outputs
            require_length("offset", offset.shape[0], n * self.offset_step)
        self._y, self._weights, self._offset = y, weights, offset
        self.y, self.weights, self.offset = start_of(y), start_of(weights), start_of(offset)
        self.head = round_up(outputs, 8)
        if layout.interleaved and outputs > 1:
            self.ld = round_up(outputs, LANES)
            self.output_step, self.column_step = 1, self.ld
            self.packed_size = self.head + round_up(d * self.ld, 8)
        else:
            self.ld = round_up(d, 8)
            self.output_step, self.column_step = self.ld, 1
            self.packed_size = self.head + outputs * self.ld

    cdef int require_targets(self) except -1:
        if self.y == NULL and self.layout.n_rows:
            raise ValueError("a loss needs targets")
        return 0

    cdef inline Py_ssize_t slot(self, Py_ssize_t j) noexcept nogil:
        return j if self.layout.slots == NULL else self.layout.slots[j]

    cdef inline bint is_in_order(self) noexcept nogil:
        return self.layout.slots == NULL and self.column_step == 1

    cdef void pack(self, const double* x, double* packed) noexcept nogil:
        cdef Py_ssize_t k, j, d = self.layout.n_columns
        cdef double* weights
        for k in range(self.outputs):
            packed[k] = x[0] if self.intercept else 0
            x, weights = x + self.intercept, packed + self.head + k * self.output_step
            if self.is_in_order():
                memcpy(weights, x, 8 * d)
            else:
                for j in range(d):
                    weights[self.slot(j) * self.column_step] = x[j]
            x += d

    cdef void unpack(self, const double* packed, double* x) noexcept nogil:
        cdef Py_ssize_t k, j, d = self.layout.n_columns
        cdef const double* weights
        for k in range(self.outputs):
            if self.intercept:
                x[0] = packed[k]
            x, weights = x + self.intercept, packed + self.head + k * self.output_step
            if self.is_in_order():
                memcpy(x, weights, 8 * d)
            else:
                for j in range(d):
                    x[j] = weights[self.slot(j) * self.column_step]
            x += d

    cdef inline Targets targets(self, const Tile* tile) noexcept nogil:
        cdef Targets rows = Targets(self.y, self.weights, tile.count, tile.ld)
        if self.y != NULL:
            rows.y += tile.start
            fetch_values(rows.y + tile.count, tile.count)
        if self.weights != NULL:
            rows.weights += tile.start
            fetch_values(rows.weights + tile.count, tile.count)
        return rows

    cdef inline void intercepts(self, Tile* tile, const double* packed, double* z) noexcept nogil:
        """z ← b."""
        cdef Py_ssize_t k, v
        for k in range(self.outputs):
            for v in range(vectors_in(tile.count)):
                store(z + k * tile.ld + v * LANES, splat(packed[k]))

    cdef void changes(self, Tile* tile, const double* packed, double* z) noexcept nogil:
        """z ← X·w + b."""
        self.intercepts(tile, packed, z)
        self.layout.scores(tile, self.outputs, packed + self.head, self.ld, z)

    cdef void scores(self, Tile* tile, const double* packed, double* z) noexcept nogil:
        """z ← X·w + b + offset."""
        cdef Py_ssize_t k, i, step = self.offset_step
        self.changes(tile, packed, z)
        if self.offset != NULL:
            for k in range(self.outputs):
                for i in range(tile.count):
                    z[k * tile.ld + i] += self.offset[(tile.start + i) * step + k % step]

    cdef void accumulate(self, Tile* tile, const double* r, double* packed) noexcept nogil:
        """packed += [Σr, Xᵀr], where r's padding is zero."""
        cdef Py_ssize_t k
        for k in range(self.outputs):
            packed[k] += padded_sum(r + k * tile.ld, tile.count)
        self.layout.accumulate(tile, self.outputs, r, packed + self.head, self.ld)


cdef inline void fetch_values(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, count, 8):
        prefetch(values + i)


cdef inline double padded_sum(const double* values, Py_ssize_t count) noexcept nogil:
    cdef vd sum = splat(0)
    cdef Py_ssize_t v
    for v in range(vectors_in(count)):
        sum += load(values + v * LANES)
    return total(sum)


cdef class Sweep:
    """A subclass says what to do at a tile. One object serves one caller at a time."""

    cdef Rows rows
    cdef Arena arena
    cdef double* sums  # chunk by chunk; after a run, the first holds the total
    cdef double* scratch
    cdef Py_ssize_t n_sums, chunks, capacity, ld, space, work
    cdef double row_cost
    cdef int threads, tile_threads, stopped
    cdef bint backwards
    cdef Watch watch

    cdef int plan(
        self, Rows rows, Py_ssize_t n_sums, Py_ssize_t buffers, double gram_cost=0
    ) except -1:
        """`buffers` counts the arrays of scores that `visit` uses."""
        cdef Layout layout = rows.layout
        self.rows, self.arena, self.n_sums = rows, Arena(), round_up(n_sums, 8)
        self.row_cost = gram_cost + (layout.row_cost / 4 + 4) * rows.outputs + layout.row_cost
        self.capacity = layout.tile_rows(rows.outputs)
        if gram_cost:
            self.capacity = PANEL_ROWS if n_sums < 2 ** 18 or n_sums > 2 ** 24 else 2 * PANEL_ROWS
            self.capacity = min(self.capacity, max(<Py_ssize_t>(1e8 / gram_cost), 1))
        self.capacity = min(self.capacity, round_up(max(layout.n_rows, 1), 8))
        self.ld = round_up(self.capacity, 8)
        self.space = round_up(layout.space_needed(self.capacity, gram_cost > 0), 8)
        self.work = buffers * self.buffer_size() + APART

        # A chunk must do far more work than clearing and adding its sums costs.
        cdef double cost = layout.n_rows * self.row_cost
        cdef double affordable = cost / (CHUNK_NANOSECONDS + 64 * n_sums)
        affordable = min(affordable, sqrt(2 * cost / CHUNK_NANOSECONDS))  # sums cross between cores
        cdef double tiles = (layout.n_rows + self.capacity // 2) // self.capacity
        affordable = min(affordable, MOST_CHUNKS, MOST_SUMS / n_sums, tiles)
        self.chunks = 1
        while 2 * self.chunks <= affordable:
            self.chunks *= 2
        self.threads = min(rows.threads, self.chunks)
        self.tile_threads = 0
        if gram_cost and self.chunks == 1 and layout.n_columns >= 128:
            self.tile_threads = rows.threads  # a wide Gram product shares out its columns instead
        self.sums = self.arena.doubles(self.chunks * (self.n_sums + APART))
        self.scratch = self.arena.doubles(self.threads * (self.space + self.work))
        return 0

    cdef inline double* sums_of(self, Py_ssize_t chunk) noexcept nogil:
        return self.sums + chunk * (self.n_sums + APART)

    cdef inline Py_ssize_t buffer_size(self) noexcept nogil:
        return (self.rows.outputs + 1) * self.ld

    cdef double* new_packed(self) except NULL:
        cdef double* packed = self.arena.doubles(self.rows.packed_size)
        memset(packed, 0, 8 * self.rows.packed_size)
        return packed

    cdef double* packed_copy(self, x) except NULL:
        cdef double* packed = self.new_packed()
        self.rows.pack(values_of("x", x, self.rows.size), packed)
        return packed

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        pass

    cdef void walk(self, Py_ssize_t chunk, int thread) noexcept nogil:
        cdef Py_ssize_t n = self.rows.layout.n_rows
        cdef Py_ssize_t tiles = (n + self.capacity - 1) // self.capacity, t
        cdef double* sums = self.sums_of(chunk)
        cdef Watch watch = self.watch if thread == 0 else Watch(0, 0)
        cdef Tile tile
        if read_flag(&self.stopped):
            return
        tile.capacity, tile.ld, tile.threads = self.capacity, self.ld, self.tile_threads
        tile.space = self.scratch + thread * (self.space + self.work)
        tile.work = tile.space + self.space
        for t in range(0, self.n_sums, 2 ** 20):
            memset(sums + t, 0, 8 * min(self.n_sums - t, 2 ** 20))
            if thread == 0 and interrupted(&watch, 4.0 * min(self.n_sums, 2 ** 20)):
                raise_flag(&self.stopped)
            if read_flag(&self.stopped):
                return
        for t in range(tiles * chunk // self.chunks, tiles * (chunk + 1) // self.chunks):
            tile.start = t * self.capacity
            tile.count, tile.squared = min(self.capacity, n - tile.start), False
            self.rows.layout.open(&tile)
            self.visit(&tile, sums)
            if thread == 0 and interrupted(&watch, tile.count * self.row_cost):
                raise_flag(&self.stopped)
            if read_flag(&self.stopped):
                return
        if thread == 0:
            self.watch = watch

    cdef int run(self) except -1 nogil:
        cdef Py_ssize_t chunk
        self.stopped = False
        run_tasks(walk_chunk, <void*>self, self.chunks, self.rows.threads, self.backwards)
        self.backwards = not self.backwards  # what was read last is still in cache
        if self.stopped:
            return -1
        for chunk in range(1, self.chunks):
            add_scaled(self.sums, 1, self.sums_of(chunk), self.n_sums)
        self.rows.tally.rows += self.rows.layout.n_rows
        return 0

    cdef int run_from_python(self) except -1:
        with nogil:
            self.run()
        return 0

    cdef object unpacked(self, const double* packed):
        result = empty(self.rows.size)
        self.rows.unpack(packed, <double*>address_of(result))
        return result


cdef void walk_chunk(void* sweep, Py_ssize_t chunk, int thread) noexcept nogil:
    (<Sweep>sweep).walk(chunk, thread)

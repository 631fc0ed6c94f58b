# One walk over X. The rows are cut into chunks by the problem's size alone and the chunks' sums
# are added in order, so the bits do not depend on the number of threads.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

cdef double CHUNK_NANOSECONDS = 15e3  # less work than this does not pay for a thread
cdef Py_ssize_t APART = 520  # doubles between two threads' arrays: prefetchers read up to a page on
cdef double MOST_CHUNKS = 256
cdef double MOST_SUMS = 2.0 ** 23, MOST_GRAM_SUMS = 2.0 ** 24  # doubles, over all chunks
# The nanoseconds of work that a chunk must do for each of its sums, which are cleared and added up.
# Less is asked of the first few chunks, without which cores would stand idle.
cdef double WORK_PER_SUM = 64, LEAST_WORK_PER_SUM = 6, LEAST_WORK_PER_GRAM_SUM = 24
cdef double FEW_CHUNKS = 16

cdef enum:
    MOST_PRODUCTS = 2


cdef class Sweep:
    """A subclass says what to do at a tile. One object serves one caller at a time.

    It adds to `sums` of its own, and to `products` of the form [Σr, Xᵀr]. Each chunk has a copy of
    both, unless the layout has bands: then r is kept, and threads share out the columns of Xᵀr.
    """

    cdef Rows rows
    cdef Arena arena
    cdef double* sums  # chunk by chunk; after a run, the first holds the total
    cdef double* scratch
    cdef double* kept  # each product's r, row by row; NULL without bands
    cdef double* banded  # and then the products themselves
    cdef double* column_sums  # chunk by chunk, or NULL unless the next run is to leave them
    cdef Py_ssize_t column_ld
    cdef bint by_rows
    cdef bint squares[MOST_PRODUCTS]  # which products are with the squares of X
    cdef Py_ssize_t n_sums, own_sums, products, product_size
    cdef Py_ssize_t chunks, capacity, ld, space, work
    cdef double row_cost
    cdef int threads, tile_threads, stopped
    cdef bint backwards, rough
    cdef Watch watch

    cdef int plan(
        self, Rows rows, Py_ssize_t own_sums, Py_ssize_t products, Py_ssize_t buffers,
        double gram_cost=0,
    ) except -1:
        """`buffers` counts the arrays of scores that `visit` uses."""
        cdef Layout layout = rows.layout
        cdef bint has_bands = products and layout.has_bands and rows.outputs > 1
        check_stop()  # a loop of short passes in Python would never look for signals
        self.rows, self.arena, self.products = rows, Arena(), products
        self.own_sums = round_up(own_sums, 8)
        self.product_size = rows.head if has_bands else rows.packed_size
        self.n_sums = self.own_sums + products * self.product_size
        self.row_cost = gram_cost + (layout.output_cost + 4) * rows.outputs + layout.row_cost
        self.capacity = layout.tile_rows(rows.outputs)
        if gram_cost:
            self.capacity = PANEL_ROWS * (2 if 2 ** 18 <= own_sums <= 2 ** 24 else 1)
            self.capacity = max(self.capacity, layout.gram_rows)
            self.capacity = min(self.capacity, max(<Py_ssize_t>(1e8 / gram_cost), 1))
        self.capacity = min(self.capacity, round_up(max(layout.n_rows, 1), 8))
        self.ld = round_up(self.capacity, 8)
        self.space = round_up(layout.space_needed(self.capacity, gram_cost > 0), 8)
        if self.rough:
            self.space += round_up(layout.rough_space(self.capacity), 8)
        self.work = buffers * self.buffer_size() + APART
        self.chunks = self.count_chunks(gram_cost > 0)
        self.threads = min(rows.threads, self.chunks)
        self.tile_threads = 0
        if gram_cost and self.chunks == 1 and layout.n_columns >= 128:
            self.tile_threads = rows.threads  # a wide Gram product shares out its columns instead
        self.sums = self.arena.doubles(self.chunks * (self.n_sums + APART))
        self.scratch = self.arena.doubles(self.threads * (self.space + self.work))
        if has_bands:
            self.kept = self.arena.doubles(products * layout.n_rows * rows.ld)
            self.banded = self.arena.doubles(products * rows.packed_size)
        if rows.wants_sums and isinstance(layout, Dense):
            self.column_ld = round_up(layout.n_columns, 8)
            self.by_rows = isinstance(layout, RowMajor)
            if self.chunks * self.column_ld <= MOST_SUMS / 8:
                self.column_sums = self.arena.doubles(self.chunks * 2 * self.column_ld)
        return 0

    cdef Py_ssize_t count_chunks(self, bint is_gram) noexcept:
        cdef Py_ssize_t n = self.rows.layout.n_rows, chunks = 1
        cdef double cost = n * self.row_cost, tiles = (n + self.capacity // 2) // self.capacity
        cdef double least = LEAST_WORK_PER_GRAM_SUM if is_gram else LEAST_WORK_PER_SUM
        cdef double most = min(cost / (CHUNK_NANOSECONDS + least * self.n_sums), FEW_CHUNKS)
        most = max(most, cost / (CHUNK_NANOSECONDS + WORK_PER_SUM * self.n_sums))
        most = min(most, sqrt(2 * cost / CHUNK_NANOSECONDS))  # sums cross between cores
        cdef double room = MOST_GRAM_SUMS if is_gram else MOST_SUMS
        most = min(most, MOST_CHUNKS, room / self.n_sums, tiles)
        while 2 * chunks <= most:
            chunks *= 2
        return chunks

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

    cdef void add_product(
        self, Tile* tile, const double* r, double* sums, int which=0
    ) noexcept nogil:
        """Adds the tile's [Σr, Xᵀr] to a product. r's padding is zero."""
        cdef Py_ssize_t i, k, ld = self.rows.ld, outputs = self.rows.outputs
        sums += self.own_sums + which * self.product_size
        if self.kept == NULL:
            self.rows.accumulate(tile, r, sums)
            return
        self.rows.add_sums(tile, r, sums)
        cdef double* kept = self.kept + (which * self.rows.layout.n_rows + tile.start) * ld
        for i in range(tile.count):
            for k in range(ld):
                kept[i * ld + k] = r[k * tile.ld + i] if k < outputs else 0

    cdef double* product(self, int which=0) noexcept nogil:
        """After a run: the packed total."""
        if self.kept == NULL:
            return self.sums + self.own_sums + which * self.product_size
        return self.banded + which * self.rows.packed_size

    cdef void sum_band(self, Py_ssize_t band) noexcept nogil:
        cdef Py_ssize_t ld = self.rows.ld, head = self.rows.head
        cdef int p
        for p in range(self.products):
            self.rows.layout.accumulate_band(
                band, self.chunks, self.squares[p], self.rows.outputs,
                self.kept + p * self.rows.layout.n_rows * ld, self.product(p) + head, ld,
            )
            if band == 0:
                memcpy(self.product(p), self.sums + self.own_sums + p * head, 8 * head)

    cdef void add_chunks(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t chunk
        for chunk in range(1, self.chunks):
            add_scaled(self.sums + first, 1, self.sums_of(chunk) + first, end - first)

    cdef void add_columns(self, Tile* tile, Py_ssize_t chunk) noexcept nogil:
        cdef double* first = self.column_sums + chunk * 2 * self.column_ld
        cdef double* second = first + self.column_ld
        cdef const double* weights = self.rows.weights
        if weights != NULL:
            weights += tile.start
        if tile.lines.single:
            add_moments(&tile.lines, <const float*>NULL, self.by_rows, weights, first, second)
        else:
            add_moments(&tile.lines, <const double*>NULL, self.by_rows, weights, first, second)

    cdef int leave_column_sums(self) except -1:
        cdef Py_ssize_t chunk, d = self.rows.layout.n_columns, ld = self.column_ld
        for chunk in range(1, self.chunks):
            add_scaled(self.column_sums, 1, self.column_sums + chunk * 2 * ld, 2 * ld)
        sums = empty((2, d))
        cdef double* out = <double*>address_of(sums)
        memcpy(out, self.column_sums, 8 * d)
        memcpy(out + d, self.column_sums + ld, 8 * d)
        self.rows.column_sums, self.rows.wants_sums = sums, False
        return 0

    cdef void walk(self, Py_ssize_t chunk, int thread) noexcept nogil:
        cdef Py_ssize_t n = self.rows.layout.n_rows
        cdef Py_ssize_t tiles = (n + self.capacity - 1) // self.capacity, t
        cdef double* sums = self.sums_of(chunk)
        cdef Watch watch = self.watch if thread == 0 else Watch(0, 0)
        cdef Tile tile
        if read_flag(&self.stopped):
            return
        tile.capacity, tile.ld, tile.threads = self.capacity, self.ld, self.tile_threads
        tile.rough = self.rough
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
            if self.column_sums != NULL:
                self.add_columns(&tile, chunk)
            self.visit(&tile, sums)
            if thread == 0 and interrupted(&watch, tile.count * self.row_cost):
                raise_flag(&self.stopped)
            if read_flag(&self.stopped):
                return
        if thread == 0:
            self.watch = watch

    cdef int run(self) except -1 nogil:
        cdef int threads = self.rows.threads
        self.stopped = False
        if not self.rows.wants_sums:
            self.column_sums = NULL
        if self.column_sums != NULL:
            memset(self.column_sums, 0, 8 * self.chunks * 2 * self.column_ld)
        run_tasks(walk_chunk, <void*>self, self.chunks, threads, self.backwards)
        self.backwards = not self.backwards  # what was read last is still in cache
        if self.stopped:
            return -1
        over_slices(add_chunks, <void*>self, self.n_sums, threads, NULL, self.chunks - 1)
        if self.kept != NULL:
            run_tasks(sum_band, <void*>self, self.chunks, threads)
        if self.column_sums != NULL:
            with gil:
                self.leave_column_sums()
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


cdef void add_chunks(void* sweep, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    (<Sweep>sweep).add_chunks(first, end)


cdef void sum_band(void* sweep, Py_ssize_t band, int thread) noexcept nogil:
    (<Sweep>sweep).sum_band(band)

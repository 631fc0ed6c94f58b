# A layout with its loss, targets, weights and offsets, and the packed form of x that it reads.

cimport cython
from libc.string cimport memcpy

cdef enum:
    PACKED_TOGETHER = 64  # columns, whose outputs all stay in cache while they are transposed

cdef struct Packing:
    void* rows
    double* x
    double* packed
    bint back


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
    # If it `wants_sums`, a pass over dense rows leaves Σ weight·x and Σ weight·x² for each column.
    cdef public bint wants_sums
    cdef public object column_sums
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
            require_length("y", y.shape[0], n * (1 + loss.more_targets))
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
        cdef Packing job = Packing(<void*>self, <double*>x, packed, False)
        cdef Py_ssize_t k, d = self.layout.n_columns
        for k in range(self.outputs):
            packed[k] = x[k * (d + 1)] if self.intercept else 0
        over_slices(move_weights, &job, d, self.threads, NULL, self.outputs)

    cdef void unpack(self, const double* packed, double* x) noexcept nogil:
        cdef Packing job = Packing(<void*>self, x, <double*>packed, True)
        cdef Py_ssize_t k, d = self.layout.n_columns
        for k in range(self.outputs * self.intercept):
            x[k * (d + 1)] = packed[k]
        over_slices(move_weights, &job, d, self.threads, NULL, self.outputs)

    cdef void move_weights(
        self, double* x, double* packed, bint back, Py_ssize_t first, Py_ssize_t end
    ) noexcept nogil:
        """Copies the weights of the columns first..end from x to `packed`, or `back`."""
        cdef Py_ssize_t k, j, stop, step = self.column_step
        cdef double* plain
        cdef double* weights
        while first < end:
            stop = end if self.is_in_order() else min(first + PACKED_TOGETHER, end)
            for k in range(self.outputs):
                plain = x + k * (self.layout.n_columns + self.intercept) + self.intercept
                weights = packed + self.head + k * self.output_step
                if self.is_in_order() and back:
                    memcpy(plain + first, weights + first, 8 * (stop - first))
                elif self.is_in_order():
                    memcpy(weights + first, plain + first, 8 * (stop - first))
                elif back:
                    for j in range(first, stop):
                        plain[j] = weights[self.slot(j) * step]
                else:
                    for j in range(first, stop):
                        weights[self.slot(j) * step] = plain[j]
            first = stop

    cdef inline Targets targets(self, const Tile* tile) noexcept nogil:
        cdef Targets rows = Targets(
            self.y, self.weights, tile.count, tile.ld, self.layout.n_rows, -1
        )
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
        self.changes(tile, packed, z)
        self.add_offsets(tile, z)

    cdef inline void add_offsets(self, Tile* tile, double* z) noexcept nogil:
        cdef Py_ssize_t k, i, step = self.offset_step
        if self.offset != NULL:
            for k in range(self.outputs):
                for i in range(tile.count):
                    z[k * tile.ld + i] += self.offset[(tile.start + i) * step + k % step]

    cdef void accumulate(self, Tile* tile, const double* r, double* packed) noexcept nogil:
        """packed += [Σr, Xᵀr], where r's padding is zero."""
        self.add_sums(tile, r, packed)
        self.layout.accumulate(tile, self.outputs, r, packed + self.head, self.ld)

    cdef inline void add_sums(self, Tile* tile, const double* r, double* sums) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.outputs):
            sums[k] += padded_sum(r + k * tile.ld, tile.count)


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


cdef void move_weights(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Packing* packing = <Packing*>job
    (<Rows>packing.rows).move_weights(packing.x, packing.packed, packing.back, first, end)

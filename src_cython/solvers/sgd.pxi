# Stochastic gradient descent. A batch is a few tiles of a layout whose rows are shuffled.

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

import numpy as np

cdef Py_ssize_t MOST_SCATTERED = 4096  # rows; a larger sparse batch is summed as a dense one is
cdef double RECENCY = 3  # the mean weighs the point after k rows by about k to this power


cdef inline Py_ssize_t random_below(Py_ssize_t n, uint64_t* seed) noexcept nogil:
    """From the SplitMix64 generator."""
    seed[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (seed[0] ^ (seed[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return <Py_ssize_t>(<int64_t>(bits >> 12) * 2.0 ** -52 * n)


def shuffled(Py_ssize_t n, uint64_t seed):
    """A permutation of 0..n by Fisher and Yates's method."""
    result = np.empty(n, dtype=np.intp)
    cdef Py_ssize_t[::1] order = result
    cdef Py_ssize_t i, j
    cdef Watch watch = Watch(0, 0)
    with nogil:
        for i in range(n):
            j = random_below(i + 1, &seed)
            order[i] = i
            order[i], order[j] = order[j], i
            if i % 1024 == 0:
                look_for_signals(&watch, 1e4)
    return result


cdef void scatter_scaled(
    const real* values, const index_t* indices, Span span, Span coming, double factor,
    const double* rate, double* w, Py_ssize_t stride,
) noexcept nogil:
    """Also fetches the entries that are `coming`: shuffled rows defeat the processor's guesses."""
    cdef Py_ssize_t e = span.begin, fetched = coming.begin, j
    cdef size_t at[8]
    cdef double moved[8]
    cdef int lane
    while e + 8 <= span.end or fetched < coming.end + 8:
        if fetched < coming.end + 8:
            prefetch(values + fetched)
            prefetch(indices + fetched)
            fetched += 8
        if e + 8 <= span.end:
            read_eight(indices + e, at)
            for lane in range(8):
                j = at[lane] * stride
                moved[lane] = w[j] - factor * values[e + lane] * rate[j]
            for lane in range(8):
                w[at[lane] * stride] = moved[lane]
            e += 8
    while e < span.end:
        j = indices[e] * stride
        w[j] -= factor * values[e] * rate[j]
        e += 1


cdef void descend_along_row(
    Compressed X, Py_ssize_t i, Py_ssize_t ahead, double factor, const double* rate, double* w,
    Py_ssize_t stride,
) noexcept nogil:
    """wⱼ −= factor·rateⱼ·xⱼ for the entries that row i stores."""
    cdef Span span = X.entries_of(i), coming = X.entries_of(min(i + ahead, X.n_rows - 1))
    cdef const float* singles = <const float*>X.values
    cdef const double* doubles = <const double*>X.values
    cdef const int32_t* shorts = <const int32_t*>X.indices
    cdef const int64_t* longs = <const int64_t*>X.indices
    cdef Py_ssize_t later = X.stored_row(min(i + 2 * ahead, X.n_rows - 1))
    prefetch(X.pointers + later * (8 if X.long_pointers else 4))
    if X.single and X.long_indices:
        scatter_scaled(singles, longs, span, coming, factor, rate, w, stride)
    elif X.single:
        scatter_scaled(singles, shorts, span, coming, factor, rate, w, stride)
    elif X.long_indices:
        scatter_scaled(doubles, longs, span, coming, factor, rate, w, stride)
    else:
        scatter_scaled(doubles, shorts, span, coming, factor, rate, w, stride)


@cython.final
cdef class StochasticDescent:
    """For each batch, xⱼ −= step·rateⱼ·(the gradient of its rows' loss), then a proximal step on
    their share of the penalty. `l2` and `l1` are one row's share.

    The `centred` columns lose `centre`, so x holds b + centre·w for each intercept. On sparse rows
    the proximal step waits until it costs little beside the entries read since the last.
    """

    cdef Rows rows
    cdef Arena arena
    cdef double* point  # these are all packed
    cdef double* mean
    cdef double* gradient
    cdef double* rate
    cdef double* l2
    cdef double* l1
    cdef double* lower
    cdef double* upper
    cdef double* levels  # the centred intercepts, while `point` holds the plain ones
    cdef double* values
    cdef Py_ssize_t[::1] centred  # places among an output's packed weights
    cdef const double[::1] centre
    cdef Py_ssize_t batch, interval
    cdef bint scatters, nonsmooth
    cdef Tile tile
    cdef Watch watch
    cdef double owed_steps, owed_rows  # since the last proximal step
    cdef public double seen  # rows

    def __init__(
        self, Rows rows not None, Py_ssize_t batch, x, mean, rate, l2, l1, lower, upper,
        const Py_ssize_t[::1] centred not None, const double[::1] centre not None,
    ):
        cdef Layout layout = rows.layout
        cdef Py_ssize_t j
        require_length("centre", centre.shape[0], centred.shape[0])
        self.rows, self.arena, self.batch, self.centre = rows, Arena(), max(batch, 1), centre
        self.point, self.mean, self.rate = self.packed(x), self.packed(mean), self.packed(rate)
        self.l2, self.gradient = self.packed(l2), self.packed(None)
        self.nonsmooth = l1 is not None or lower is not None
        if self.nonsmooth:
            self.l1 = self.packed(l1)
            self.lower = self.packed(np.full(rows.size, -np.inf) if lower is None else lower)
            self.upper = self.packed(np.full(rows.size, np.inf) if upper is None else upper)
        self.levels, self.values = self.arena.doubles(rows.head), self.arena.doubles(rows.head)
        self.centred = np.empty(centred.shape[0], dtype=np.intp)
        for j in range(centred.shape[0]):
            if not 0 <= centred[j] < layout.n_columns:
                raise IndexError(f"column {centred[j]} of {layout.n_columns}")
            self.centred[j] = rows.slot(centred[j]) * rows.column_step

        self.scatters = isinstance(layout, CompressedRows) and self.batch <= MOST_SCATTERED
        self.tile.capacity = min(self.batch, layout.tile_rows(rows.outputs))
        if self.scatters:
            self.tile.capacity = self.batch
            self.interval = <Py_ssize_t>(4 * layout.n_columns / layout.row_cost)
        self.tile.ld, self.tile.threads = round_up(self.tile.capacity, 8), 1
        self.tile.work = self.arena.doubles((rows.outputs + 1) * self.tile.ld)

    cdef double* packed(self, const double[::1] x) except NULL:
        cdef double* result = self.arena.doubles(self.rows.packed_size)
        memset(result, 0, 8 * self.rows.packed_size)
        if x is not None:
            require_length("x", x.shape[0], self.rows.size)
            self.rows.pack(start_of(x), result)
        return result

    def points(self):
        """The last point, and the mean of the points so far."""
        result = np.empty((2, self.rows.size))
        cdef double[:, ::1] out = result
        self.rows.unpack(self.point, &out[0, 0])
        self.rows.unpack(self.mean, &out[1, 0])
        return result

    cdef void residuals(self, Rows rows, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        self.tile.start, self.tile.count, self.tile.squared = start, count, False
        rows.layout.open(&self.tile)
        rows.scores(&self.tile, self.point, self.tile.work)
        cdef Targets targets = rows.targets(&self.tile)
        rows.loss.residuals(&targets, self.tile.work, self.values)

    cdef void descend_by_entries(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, double step
    ) noexcept nogil:
        cdef Py_ssize_t i, k, first
        self.residuals(rows, start, count)
        for i in range(count):
            for k in range(rows.outputs):
                first = rows.head + k * rows.output_step
                descend_along_row(
                    <Compressed>rows.layout, start + i, max(count, 8),
                    step * self.tile.work[k * self.tile.ld + i],
                    self.rate + first, self.point + first, rows.column_step,
                )
        for k in range(rows.outputs):
            self.gradient[k] = padded_sum(self.tile.work + k * self.tile.ld, count)

    cdef int descend_by_columns(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, double step
    ) except -1 nogil:
        cdef Py_ssize_t j, end = start + count
        while start < end:
            self.residuals(rows, start, min(end - start, self.tile.capacity))
            rows.accumulate(&self.tile, self.tile.work, self.gradient)
            look_for_signals(&self.watch, rows.packed_size * self.tile.count)
            start += self.tile.capacity
        for j in range(rows.head, rows.packed_size):
            self.point[j] -= step * self.rate[j] * self.gradient[j]
            self.gradient[j] = 0
        return 0

    cdef void uncentre(self) noexcept nogil:
        cdef Py_ssize_t k, j
        cdef const double* w
        cdef double shift
        for k in range(self.rows.outputs):
            w, shift = self.point + self.rows.head + k * self.rows.output_step, 0
            for j in range(self.centred.shape[0]):
                shift += self.centre[j] * w[self.centred[j]]
            self.levels[k] = self.point[k]
            self.point[k] -= shift

    cdef void descend_by_intercepts(self, double step) noexcept nogil:
        """The part of the step that the residuals' sum makes."""
        cdef Py_ssize_t k, j, first, place
        cdef double move
        for k in range(self.rows.outputs):
            first, move = self.rows.head + k * self.rows.output_step, step * self.gradient[k]
            self.point[k], self.gradient[k] = self.levels[k] - move * self.rate[k], 0
            for j in range(self.centred.shape[0]):
                place = first + self.centred[j]
                self.point[place] += move * self.rate[place] * self.centre[j]

    cdef void settle(self) noexcept nogil:
        """The proximal step that is owed, and the mean."""
        cdef double weight = (RECENCY + 1) * self.owed_rows
        cdef double owed = self.owed_steps, moved
        cdef double* x = self.point
        cdef Py_ssize_t j, size = self.rows.packed_size
        cdef double* mean = self.mean
        cdef const double* rate = self.rate
        cdef const double* l2 = self.l2
        weight /= self.seen + RECENCY * self.owed_rows
        if self.nonsmooth:
            for j in range(size):
                moved = soft_threshold(x[j], owed * rate[j] * self.l1[j])
                moved /= 1 + owed * rate[j] * l2[j]
                x[j] = min(max(moved, self.lower[j]), self.upper[j])
                mean[j] += weight * (x[j] - mean[j])
        else:
            for j in range(size):
                moved = x[j] / (1 + owed * rate[j] * l2[j])
                mean[j] += weight * (moved - mean[j])
                x[j] = moved
        self.owed_steps = self.owed_rows = 0

    def run(self, Rows rows not None, double first_step, double warm_rows, double convexity):
        """Visits the rows in order. The step after k rows is given by `Plan` in sgd.py."""
        cdef Py_ssize_t start = 0, count, n = rows.layout.n_rows
        cdef double step, row_cost = (rows.layout.row_cost + 4) * rows.outputs
        cdef Arena arena = Arena()
        require_length("a packed x", rows.packed_size, self.rows.packed_size)
        if type(rows.layout) is not type(self.rows.layout) or rows.y == NULL:
            raise ValueError("the rows must have targets, and the layout of the first ones")
        self.tile.space = arena.doubles(rows.layout.space_needed(self.tile.capacity, False))
        with nogil:
            while start < n:
                count = min(self.batch, n - start)
                step = 1 / (sqrt(1 + self.seen / warm_rows) / first_step + self.seen * convexity)
                self.uncentre()
                if self.scatters:
                    self.descend_by_entries(rows, start, count, step)
                else:
                    self.descend_by_columns(rows, start, count, step)
                self.descend_by_intercepts(step)
                start += count
                self.seen += count
                self.owed_rows += count
                self.owed_steps += count * step
                if self.owed_rows >= self.interval or start == n:
                    self.settle()
                look_for_signals(&self.watch, count * row_cost)
        rows.tally.rows += n

# Dense data by rows and by columns. Contiguous floats are read where they lie; anything else is
# converted to float64 a tile at a time.

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

import numpy as np

cdef enum:
    FLOAT64, FLOAT32, FLOAT16, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL
    SWAPPED = 16  # added for the other byte order
    MOST_CACHED = 8192  # columns; with more, the cache cannot hold a column-major tile and the next

_KINDS = ("f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")

ctypedef fused stored:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Source:
    const char* at
    Py_ssize_t stride
    int kind


cdef int kind_of(array) except -1:
    dtype = array.dtype
    if dtype is FLOAT_TYPE:
        return FLOAT64
    return _KINDS.index(dtype.str[1:]) + (0 if dtype.isnative else SWAPPED)


cdef inline bint is_direct(Source source) noexcept nogil:
    cdef Py_ssize_t size = 8 if source.kind == FLOAT64 else 4
    return source.kind <= FLOAT32 and source.stride == size and <size_t>source.at % size == 0


cdef void read_as(
    stored value, Source source, const Py_ssize_t* index, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, size = sizeof(stored)
    cdef const char* entry
    cdef int byte
    if index == NULL and source.stride == size and source.kind < SWAPPED:
        for i in range(n):
            memcpy(&value, source.at + i * size, size)
            out[i] = <double>value
        return
    for i in range(n):
        entry = source.at + (i if index == NULL else index[i]) * source.stride
        if source.kind < SWAPPED:
            memcpy(&value, entry, size)
        else:
            for byte in range(size):
                (<char*>&value)[byte] = entry[size - 1 - byte]
        out[i] = <double>value


cdef inline double half_value(int32_t bits) noexcept nogil:
    cdef int32_t exponent = (bits >> 10) & 31, fraction = bits & 1023
    cdef int64_t power = <int64_t>(max(exponent, 1) - 25 + 1023) << 52
    cdef double value
    memcpy(&value, &power, 8)
    value *= fraction + (1024 if exponent else 0)
    if exponent == 31:
        value = NAN if fraction else INFINITY
    return -value if bits >> 15 else value


cdef void read_line(
    Source source, const Py_ssize_t* index, Py_ssize_t n, double* out
) noexcept nogil:
    """Converts the first n entries, or those that `index` lists."""
    cdef int kind = source.kind % SWAPPED
    cdef Py_ssize_t i
    if kind == FLOAT64:
        read_as[double](0, source, index, n, out)
    elif kind == FLOAT32:
        read_as[float](0, source, index, n, out)
    elif kind == INT8:
        read_as[int8_t](0, source, index, n, out)
    elif kind == INT16:
        read_as[int16_t](0, source, index, n, out)
    elif kind == INT32:
        read_as[int32_t](0, source, index, n, out)
    elif kind == INT64:
        read_as[int64_t](0, source, index, n, out)
    elif kind == UINT8 or kind == BOOL:
        read_as[uint8_t](0, source, index, n, out)
    elif kind == UINT16 or kind == FLOAT16:
        read_as[uint16_t](0, source, index, n, out)
    elif kind == UINT32:
        read_as[uint32_t](0, source, index, n, out)
    else:
        read_as[uint64_t](0, source, index, n, out)
    if kind == FLOAT16:
        for i in range(n):
            out[i] = half_value(<int32_t>out[i])
    elif kind == BOOL:
        for i in range(n):
            out[i] = min(out[i], 1.0)


cdef class Dense(Layout):
    """What the two orders share. `shift` is subtracted from each row as it is read."""

    cdef object owner  # keeps the data alive
    cdef const double[::1] _shift
    cdef const double* shift

    cdef int describe(self, owner, Py_ssize_t n_columns, const double[::1] shift) except -1:
        self.owner, self.n_columns = owner, n_columns
        if shift is not None:
            require_length("shift", shift.shape[0], n_columns)
        self._shift, self.shift = shift, start_of(shift)
        self.row_cost = 0.5 * n_columns
        self.gram_cost = n_columns * (n_columns / 45.0 + 1)
        return 0

    cdef Py_ssize_t pointers_needed(self, Py_ssize_t capacity) noexcept nogil:
        return round_up(max(capacity, self.n_columns), 8)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        cdef Py_ssize_t size = 2 * self.pointers_needed(capacity)
        size += round_up(capacity, 8) * round_up(self.n_columns, 8)
        return size + (panel_size(capacity, self.n_columns) if for_gram else 0)

    cdef double* start_lines(
        self, Tile* tile, Py_ssize_t count, Py_ssize_t length, bint single
    ) noexcept nogil:
        """Returns the room for converted lines."""
        cdef Py_ssize_t pointers = self.pointers_needed(tile.capacity)
        cdef const char** at = <const char**>tile.space
        tile.lines = Lines(at, at + pointers, count, length, single, 0)
        return tile.space + 2 * pointers

    cdef void pack(self, Tile* tile, const double* factors, Panel* panel) noexcept nogil:
        pass

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        cdef double* strips = tile.space + Dense.space_needed(self, tile.capacity, False)
        cdef Panel panel = Panel(strips, tile.count, self.n_columns, single)
        cdef vd floor = splat(1e-24 if single else 0), weight  # float32 must not go subnormal
        cdef Py_ssize_t v
        for v in range(vectors_in(tile.count)):
            weight = load(h + v * LANES)
            store(h + v * LANES, if_less(weight, floor, splat(0), vsqrt(weight)))
        self.pack(tile, h, &panel)
        add_gram(&panel, 1, out, ld, tile.threads)


cdef inline void fetch_second_halves(Lines* lines) noexcept nogil:
    lines.ahead_offset = lines.length * (2 if lines.single else 4)


cdef class RowMajor(Dense):
    """A 2-D array whose rows are closer to contiguous than its columns."""

    cdef Source first_row
    cdef Py_ssize_t row_stride
    cdef bint direct

    def __init__(self, X, const Py_ssize_t[::1] rows=None, const double[::1] shift=None):
        self.describe(X, X.shape[1], shift)
        self.select(rows, X.shape[0])
        self.first_row = Source(address_of(X), X.strides[1], kind_of(X))
        self.row_stride = X.strides[0]
        self.direct = (
            is_direct(self.first_row) and self.row_stride % X.itemsize == 0 and shift is None
        )

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        cdef Py_ssize_t columns = max(self.n_columns, 1)
        if columns > 4096:
            return 4 if outputs == 1 else 8
        return min(max(4096 // columns // 16 * 16, 16 if outputs == 1 else 32), 256)

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef bint direct = self.direct and not tile.squared
        cdef Py_ssize_t i, j, d = self.n_columns
        cdef double* copy = self.start_lines(
            tile, tile.count, d, direct and self.first_row.kind == FLOAT32
        )
        cdef const char** at = tile.lines.at
        cdef const char** ahead = tile.lines.ahead
        cdef Py_ssize_t start = tile.start, count = tile.count, stride = self.row_stride
        cdef Source row = self.first_row
        # Not beyond X: each prefetch from an unmapped page walks the page tables.
        cdef Py_ssize_t following = min(start + count, self.n_rows - count)
        if self.selection == NULL:
            for i in range(count):
                at[i] = row.at + (start + i) * stride
                ahead[i] = row.at + (following + i) * stride
        else:
            for i in range(count):
                at[i] = row.at + self.selection[start + i] * stride
                ahead[i] = row.at + self.selection[following + i] * stride
        if direct:
            return
        for i in range(count):
            row.at = at[i]
            read_line(row, NULL, d, copy)
            if self.shift != NULL:
                add_scaled(copy, -1, self.shift, d)
            if tile.squared:
                for j in range(d):
                    copy[j] *= copy[j]
            at[i] = <const char*>copy
            copy += round_up(d, 8)

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        dots(&tile.lines, outputs, w, ld, z, tile.ld)
        fetch_second_halves(&tile.lines)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        axpys(&tile.lines, outputs, r, tile.ld, g, ld)

    cdef void pack(self, Tile* tile, const double* factors, Panel* panel) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.count):
            if tile.lines.single:
                pack_row(panel, i, <const float*>tile.lines.at[i], factors[i])
            else:
                pack_row(panel, i, <const double*>tile.lines.at[i], factors[i])


cdef class ColumnMajor(Dense):
    """A 2-D array read by columns, or a list of 1-D arrays of `n_rows`, each of its own type."""

    cdef Arena arena
    cdef Source* columns
    cdef bint all_single

    def __init__(
        self, X, Py_ssize_t n_rows, const Py_ssize_t[::1] rows=None, const double[::1] shift=None
    ):
        cdef Py_ssize_t j, step
        self.describe(X, len(X) if isinstance(X, list) else X.shape[1], shift)
        self.select(rows, n_rows)
        self.arena = Arena()
        self.columns = <Source*>self.arena.doubles(3 * self.n_columns + 3)
        if isinstance(X, list):
            for j, column in enumerate(X):
                require_length("a column", len(column), n_rows)
                self.columns[j] = Source(address_of(column), column.strides[0], kind_of(column))
        else:
            require_length("a column", X.shape[0], n_rows)
            self.columns[0], step = Source(address_of(X), X.strides[0], kind_of(X)), X.strides[1]
            for j in range(1, self.n_columns):
                self.columns[j] = self.columns[j - 1]
                self.columns[j].at += step
        self.all_single = rows is None and shift is None
        for j in range(self.n_columns):
            self.all_single &= self.columns[j].kind == FLOAT32 and is_direct(self.columns[j])

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        if self.n_columns > MOST_CACHED:
            return 32
        return min(max(16384 // max(self.n_columns, 1) // 32 * 32, 64), 256)

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef bint single = self.all_single and not tile.squared
        cdef Py_ssize_t i, j, count = tile.count
        cdef double* copy = self.start_lines(tile, self.n_columns, count, single)
        cdef const Py_ssize_t* index = self.selection
        cdef Py_ssize_t following = self.stored_row(min(tile.start + count, self.n_rows - 1))
        cdef double shift
        cdef Source column
        if index != NULL:
            index += tile.start
        for j in range(self.n_columns):
            column = self.columns[j]
            shift = 0 if self.shift == NULL else self.shift[j]
            tile.lines.ahead[j] = column.at + following * column.stride
            if index == NULL:
                column.at += tile.start * column.stride
            if single or (
                column.kind == FLOAT64 and is_direct(column)
                and index == NULL and shift == 0 and not tile.squared
            ):
                tile.lines.at[j] = column.at
                continue
            read_line(column, index, count, copy)
            if shift != 0:
                for i in range(count):
                    copy[i] -= shift
            if tile.squared:
                for i in range(count):
                    copy[i] *= copy[i]
            tile.lines.at[j] = <const char*>copy
            copy += round_up(count, 8)
        if self.n_columns > MOST_CACHED:
            for j in range(self.n_columns):
                tile.lines.ahead[j] = tile.lines.at[min(j + LINE_GROUP, self.n_columns - 1)]

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        axpys(&tile.lines, outputs, w, ld, z, tile.ld)
        fetch_second_halves(&tile.lines)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        dots(&tile.lines, outputs, r, tile.ld, g, ld)

    cdef void pack(self, Tile* tile, const double* factors, Panel* panel) noexcept nogil:
        if tile.lines.single:
            pack_columns(panel, <const float**>tile.lines.at, factors)
        else:
            pack_columns(panel, <const double**>tile.lines.at, factors)


def far_values(const double[:, :] sample not None, double ratio):
    """Each column's first value if it is over `ratio` times as large as its distance from every
    other, and 0 if not. None if all are 0.
    """
    cdef Py_ssize_t i, j, rows = sample.shape[0]
    cdef double[::1] values = None
    for j in range(sample.shape[1] if rows else 0):
        for i in range(rows):
            if not ratio * fabs(sample[i, j] - sample[0, j]) < fabs(sample[0, j]):
                break
        else:
            values = np.zeros(sample.shape[1]) if values is None else values
            values[j] = sample[0, j]
    return None if values is None else np.asarray(values)


def binary_targets(labels):
    """Numbers as float64 if they are all 0 or 1, and both occur; else None."""
    cdef Py_ssize_t n = len(labels), zeros = 0, ones = 0, i
    result = empty(n)
    cdef double* y = <double*>address_of(result)
    read_line(Source(address_of(labels), labels.strides[0], kind_of(labels)), NULL, n, y)
    for i in range(n):
        zeros += y[i] == 0
        ones += y[i] == 1
    return result if zeros and ones and zeros + ones == n else None

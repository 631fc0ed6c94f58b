# Dense data by rows and by columns. Contiguous floats are read where they lie; anything else is
# converted a tile at a time.


cdef enum:
    MOST_CACHED = 8192  # columns; with more, the cache cannot hold a column-major tile and the next
    MANY_OUTPUTS = 8    # from which a tile is made taller, so that the weights are read less often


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
        self.row_cost, self.output_cost, self.has_rough = 0.5 * n_columns, 0.07 * n_columns, True
        self.gram_cost = n_columns * (n_columns / 45.0 + 1)
        return 0

    cdef Source column(self, Py_ssize_t j) noexcept nogil:
        """Of all stored rows, and without the shift."""
        return Source(NULL, 0, FLOAT64)

    cdef Py_ssize_t pointers_needed(self, Py_ssize_t capacity) noexcept nogil:
        return round_up(max(capacity, self.n_columns), 8)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        cdef Py_ssize_t size = 2 * self.pointers_needed(capacity)
        size += round_up(capacity, 8) * round_up(self.n_columns, 8)
        return size + (panel_size(capacity, self.n_columns) if for_gram else 0)

    cdef Py_ssize_t rough_space(self, Py_ssize_t capacity) noexcept nogil:
        return single_size(capacity, self.n_columns)

    cdef inline float* singles(self, Tile* tile) noexcept nogil:
        """Where a rough tile has its lines in float32."""
        return <float*>(tile.space + Dense.space_needed(self, tile.capacity, False))

    cdef void take_dots(
        self, Tile* tile, Py_ssize_t outputs, const double* v, Py_ssize_t ldv, double* out,
        Py_ssize_t ldo,
    ) noexcept nogil:
        if tile.rough:
            single_dots(&tile.lines, self.singles(tile), outputs, v, ldv, out, ldo)
        else:
            dots(&tile.lines, outputs, v, ldv, out, ldo)

    cdef void take_axpys(
        self, Tile* tile, Py_ssize_t outputs, const double* c, Py_ssize_t ldc, double* out,
        Py_ssize_t ldo,
    ) noexcept nogil:
        if tile.rough:
            single_axpys(&tile.lines, self.singles(tile), outputs, c, ldc, out, ldo)
        else:
            axpys(&tile.lines, outputs, c, ldc, out, ldo)

    cdef inline void start_scores(self, Tile* tile) noexcept nogil:
        if tile.rough:
            pack_singles(&tile.lines, self.singles(tile))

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
        if X.itemsize <= 4 and (self.direct or is_half(self.first_row)):  # fewer bytes to read
            self.row_cost *= 0.6

    cdef Source column(self, Py_ssize_t j) noexcept nogil:
        cdef Source row = self.first_row
        return Source(row.at + j * row.stride, self.row_stride, row.kind)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        cdef Py_ssize_t columns = max(self.n_columns, 1)
        if outputs >= MANY_OUTPUTS:
            return min(max(65536 // columns // 16 * 16, 16 if columns > 16384 else 32), 96)
        if columns > 4096:
            return 4 if outputs == 1 else 8
        return min(max(4096 // columns // 16 * 16, 16 if outputs == 1 else 32), 256)

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef bint direct = self.direct and not tile.squared
        cdef Py_ssize_t i, j, d = self.n_columns
        cdef bint half = is_half(self.first_row) and self.shift == NULL and not tile.squared
        cdef double* copy = self.start_lines(
            tile, tile.count, d, half or direct and self.first_row.kind == FLOAT32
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
            row.at, at[i] = at[i], <const char*>copy
            if half:
                read_halves(row, d, <float*>copy)
                copy += round_up(d, 16) // 2
                continue
            read_line(row, NULL, d, copy)
            if self.shift != NULL:
                add_scaled(copy, -1, self.shift, d)
            if tile.squared:
                for j in range(d):
                    copy[j] *= copy[j]
            copy += round_up(d, 8)

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        self.start_scores(tile)
        self.take_dots(tile, outputs, w, ld, z, tile.ld)
        fetch_second_halves(&tile.lines)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.take_axpys(tile, outputs, r, tile.ld, g, ld)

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
            self.all_single &= is_half(self.columns[j]) or (
                self.columns[j].kind == FLOAT32 and is_direct(self.columns[j])
            )

    cdef Source column(self, Py_ssize_t j) noexcept nogil:
        return self.columns[j]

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
            if single and is_half(column):
                read_halves(column, count, <float*>copy)
                column.at, copy = <const char*>copy, copy + round_up(count, 16) // 2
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
        self.start_scores(tile)
        self.take_axpys(tile, outputs, w, ld, z, tile.ld)
        fetch_second_halves(&tile.lines)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        self.take_dots(tile, outputs, r, tile.ld, g, ld)

    cdef void pack(self, Tile* tile, const double* factors, Panel* panel) noexcept nogil:
        if tile.lines.single:
            pack_columns(panel, <const float**>tile.lines.at, factors)
        else:
            pack_columns(panel, <const double**>tile.lines.at, factors)

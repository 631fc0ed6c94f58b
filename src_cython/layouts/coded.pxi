# A table, beside columns of one-byte codes that each stand for a row of a small basis. The table's
# columns take the first slots, and then each basis. No basis is ever written out for all rows.

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

cdef enum:
    MOST_CODES = 256
    CODED_ROWS = 4096  # in a tile: so many outweigh the work on each code
    BAND = 16          # columns of a Gram matrix that are summed together
    BAND_VECTORS = BAND // LANES
    COMBINED = REGISTERS // 2 // BAND_VECTORS

cdef struct CodedColumn:
    const uint8_t* codes
    const double* basis  # BAND zeros lie before and after each row, so a band may overhang it
    Py_ssize_t n_codes
    Py_ssize_t width
    Py_ssize_t first  # its first slot

ctypedef fused code_type:
    uint8_t
    int32_t


cdef inline const double* basis_row(const CodedColumn* column, Py_ssize_t code) noexcept nogil:
    return column.basis + code * (column.width + BAND)


cdef inline double row_score(
    const CodedColumn* column, Py_ssize_t code, const double* w, bint squared
) noexcept nogil:
    cdef const double* row = basis_row(column, code)
    cdef double score = 0
    cdef Py_ssize_t j
    if not squared:
        return inner(row, w, column.width)
    for j in range(column.width):
        score += row[j] * row[j] * w[j]
    return score


cdef inline void add_band(double* out, double factor, const double* band) noexcept nogil:
    cdef int v
    for v in range(BAND_VECTORS):
        store(out + v * LANES, load(out + v * LANES) + splat(factor) * load(band + v * LANES))


cdef void scatter_band(
    const code_type* codes, Py_ssize_t count, const double* band, double* out, Py_ssize_t ld
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if code_type is uint8_t:
            add_band(out + codes[i] * ld, 1, band + i * BAND)
        else:
            add_band(out + max(codes[i], 0) * ld, codes[i] >= 0, band + i * BAND)


cdef void combine_bands(
    const CodedColumn* column, Py_ssize_t first, const double* by_code, double* out, Py_ssize_t ld
) noexcept nogil:
    """out[j] += Σ basis[code, first + j]·by_code[code], for so many j as the registers hold."""
    cdef vd sums[COMBINED][BAND_VECTORS]
    cdef const double* row
    cdef Py_ssize_t code
    cdef int j, v
    for j in range(COMBINED):
        for v in range(BAND_VECTORS):
            sums[j][v] = splat(0)
    for code in range(column.n_codes):
        row = basis_row(column, code) + first
        for j in range(COMBINED):
            for v in range(BAND_VECTORS):
                sums[j][v] += splat(row[j]) * load(by_code + code * BAND + v * LANES)
    for j in range(COMBINED):
        for v in range(BAND_VECTORS * (first + j < column.width)):
            store(out + j * ld + v * LANES, load(out + j * ld + v * LANES) + sums[j][v])


cdef void weigh_bands(
    const real* factors, Py_ssize_t count, const double* bands, double* out
) noexcept nogil:
    """out += Σᵢ factors[i]·bands[i]."""
    cdef vd sums[BAND_VECTORS]
    cdef Py_ssize_t i
    cdef int v
    for v in range(BAND_VECTORS):
        sums[v] = load(out + v * LANES)
    for i in range(count):
        for v in range(BAND_VECTORS):
            sums[v] += splat(factors[i]) * load(bands + i * BAND + v * LANES)
    for v in range(BAND_VECTORS):
        store(out + v * LANES, sums[v])


@cython.final
cdef class Coded(Layout):
    """`codes[g]` lies below the number of rows of `bases[g]`. `slots` places the model's columns.

    `plain` has the same `rows`, and its own slots in order.
    """

    cdef Table plain
    cdef object owner
    cdef Arena arena
    cdef CodedColumn* columns
    cdef Py_ssize_t n_coded

    def __init__(
        self, Table plain not None, list codes not None, list bases not None,
        const Py_ssize_t[::1] slots not None, Py_ssize_t n_rows, const Py_ssize_t[::1] rows=None,
    ):
        cdef const uint8_t[::1] column
        cdef Py_ssize_t g
        self.select(rows, n_rows)
        require_length("the plain columns", plain.n_rows, self.n_rows)
        self.plain, self.owner, self.arena = plain, (tuple(codes), slots), Arena()
        self.n_coded, self.n_columns = len(codes), plain.n_columns
        self.columns = <CodedColumn*>self.arena.doubles(5 * self.n_coded)
        for g in range(self.n_coded):
            column = codes[g]
            require_length("a column", column.shape[0], n_rows)
            self.columns[g] = self.padded(&column[0], bases[g])
            self.n_columns += self.columns[g].width
        require_length("slots", slots.shape[0], self.n_columns)
        if self.n_columns:
            self.slots = &slots[0]
        self.row_cost, self.output_cost = plain.row_cost, plain.output_cost + 2 * self.n_coded
        self.gram_cost = plain.gram_cost + (self.n_columns - plain.n_columns) / 8.0 * (
            2 + self.n_coded / 2.0 + plain.n_groups + plain.numbers.n_columns
        )
        self.gram_rows = CODED_ROWS

    cdef CodedColumn padded(self, const uint8_t* codes, const double[:, :] basis) except *:
        cdef Py_ssize_t n_codes = basis.shape[0], width = basis.shape[1], code, j
        cdef Py_ssize_t size = BAND + n_codes * (width + BAND)
        if n_codes > MOST_CODES:
            raise ValueError(f"a basis has {n_codes} rows, but a code is one byte")
        cdef double* copy = self.arena.doubles(size)
        memset(copy, 0, 8 * size)
        for code in range(n_codes):
            for j in range(width):
                copy[BAND + code * (width + BAND) + j] = basis[code, j]
        return CodedColumn(codes, copy + BAND, n_codes, width, self.n_columns)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        return CODED_ROWS // (1 + (outputs > 4) + 2 * (outputs > 16))

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        """The codes of selected rows; the plain columns' space; a band for each row and code."""
        cdef Py_ssize_t size = round_up(self.plain.space_needed(capacity, for_gram), 8)
        return self.own_space(capacity) + size + for_gram * BAND * (capacity + MOST_CODES)

    cdef inline Py_ssize_t own_space(self, Py_ssize_t capacity) noexcept nogil:
        return round_up(capacity, 64) // 8 * self.n_coded * (self.selection != NULL)

    cdef inline Tile plain_part(self, const Tile* tile) noexcept nogil:
        cdef Tile part = tile[0]
        part.space += self.own_space(tile.capacity)
        return part

    cdef inline const uint8_t* codes(self, const Tile* tile, Py_ssize_t g) noexcept nogil:
        if self.selection == NULL:
            return self.columns[g].codes + tile.start
        return <const uint8_t*>tile.space + g * round_up(tile.capacity, 64)

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef Tile part = self.plain_part(tile)
        cdef uint8_t* gathered
        cdef Py_ssize_t g, i
        self.plain.open(&part)
        tile.lines = part.lines
        if self.selection == NULL or tile.squared:
            return
        for g in range(self.n_coded):
            gathered = <uint8_t*>self.codes(tile, g)
            for i in range(tile.count):
                gathered[i] = self.columns[g].codes[self.selection[tile.start + i]]

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        cdef double by_code[MOST_CODES]
        cdef Tile part = self.plain_part(tile)
        cdef const CodedColumn* column
        cdef const uint8_t* codes
        cdef const double* own
        cdef Py_ssize_t g, k, i
        self.plain.scores(&part, outputs, w, ld, z)
        for k in range(outputs):
            for g in range(self.n_coded):
                column, codes = &self.columns[g], self.codes(tile, g)
                own = w + k * ld + column.first
                if tile.count < column.n_codes:
                    for i in range(tile.count):
                        z[i] += row_score(column, codes[i], own, tile.squared)
                    continue
                for i in range(column.n_codes):
                    by_code[i] = row_score(column, i, own, tile.squared)
                for i in range(tile.count):
                    z[i] += by_code[codes[i]]
            z += tile.ld

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        cdef double sums[2 * MOST_CODES]  # of the even and the odd rows, since codes often repeat
        cdef Tile part = self.plain_part(tile)
        cdef const CodedColumn* column
        cdef const uint8_t* codes
        cdef const double* row
        cdef double total
        cdef Py_ssize_t c, k, i, j
        self.plain.accumulate(&part, outputs, r, g, ld)
        for k in range(outputs):
            for c in range(self.n_coded):
                column, codes = &self.columns[c], self.codes(tile, c)
                memset(sums, 0, 16 * column.n_codes)
                for i in range(tile.count):
                    sums[2 * codes[i] + (i & 1)] += r[i]
                for i in range(column.n_codes):
                    row, total = basis_row(column, i), sums[2 * i] + sums[2 * i + 1]
                    if not tile.squared:
                        add_scaled(g + column.first, total, row, column.width)
                    for j in range(column.width * tile.squared):
                        g[column.first + j] += total * row[j] * row[j]
            r, g = r + tile.ld, g + ld

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        """A band of columns is written out. Each basis sums it by its codes, then multiplies."""
        cdef Tile part = self.plain_part(tile)
        cdef double* by_code = part.space + round_up(self.plain.space_needed(tile.capacity, 1), 8)
        cdef double* band = by_code + BAND * MOST_CODES
        cdef const CodedColumn* column
        cdef Py_ssize_t left = self.plain.n_columns // BAND * BAND, g, j
        while left < self.n_columns:
            self.write_band(tile, h, left, band)
            self.plain_by_band(&part, band, out + left, ld)
            for g in range(self.n_coded):
                column = &self.columns[g]
                if column.first >= left + BAND:
                    break
                memset(by_code, 0, 8 * BAND * column.n_codes)
                scatter_band(self.codes(tile, g), tile.count, band, by_code, BAND)
                j = 0
                while j < min(column.width, left + BAND - column.first):
                    combine_bands(column, j, by_code, out + (column.first + j) * ld + left, ld)
                    j += COMBINED
            left += BAND
        self.plain.gram(&part, h, single, out, ld)

    cdef void write_band(
        self, const Tile* tile, const double* h, Py_ssize_t left, double* band
    ) noexcept nogil:
        """Each row's values from slot `left` on, times h. The plain columns count as zeros."""
        cdef const CodedColumn* column
        cdef const uint8_t* codes
        cdef Py_ssize_t g, i
        memset(band, 0, 8 * BAND * tile.count)
        for g in range(self.n_coded):
            column, codes = &self.columns[g], self.codes(tile, g)
            if column.first < left + BAND and left < column.first + column.width:
                for i in range(tile.count):
                    add_band(
                        band + i * BAND, h[i], basis_row(column, codes[i]) + left - column.first
                    )

    cdef void plain_by_band(
        self, const Tile* part, const double* band, double* out, Py_ssize_t ld
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.plain.numbers.n_columns):
            if part.lines.single:
                weigh_bands(<const float*>part.lines.at[j], part.count, band, out + j * ld)
            else:
                weigh_bands(<const double*>part.lines.at[j], part.count, band, out + j * ld)
        for j in range(self.plain.n_groups):
            scatter_band(
                self.plain.codes(part, j), part.count, band, out + self.plain.groups[j].first * ld,
                ld,
            )

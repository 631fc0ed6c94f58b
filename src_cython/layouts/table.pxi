# Numeric columns beside categorical codes. A code is the number of the one-hot column that is 1 in
# its row, or −1 for none. The numeric columns take the first slots, then each group of levels.

cimport cython
from libc.stdint cimport int32_t

import numpy as np

cdef struct Group:
    const int32_t* codes
    Py_ssize_t first  # its first slot


# A code of −1 is common and follows no pattern, so it is multiplied away rather than branched on.
cdef inline void gather_levels(
    const int32_t* codes, Py_ssize_t count, const double* w, double* z
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        z[i] += w[max(codes[i], 0)] * (codes[i] >= 0)


cdef inline void scatter_levels(
    const int32_t* codes, Py_ssize_t count, const double* r, double* g
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        g[max(codes[i], 0)] += r[i] * (codes[i] >= 0)


@cython.final
cdef class Table(Layout):
    """`codes[g]` lies in −1..widths[g] − 1, with widths[g] ≥ 1. `slots` places the model's columns.

    `numbers` has the same `rows`.
    """

    cdef ColumnMajor numbers
    cdef object owner
    cdef Arena arena
    cdef Group* groups
    cdef Py_ssize_t n_groups

    def __init__(
        self, ColumnMajor numbers not None, list codes not None, widths,
        const Py_ssize_t[::1] slots not None, Py_ssize_t n_rows, const Py_ssize_t[::1] rows=None,
    ):
        cdef const int32_t[::1] column
        cdef Py_ssize_t g
        self.select(rows, n_rows)
        require_length("the numeric columns", numbers.n_rows, self.n_rows)
        self.numbers, self.owner, self.arena = numbers, (tuple(codes), slots), Arena()
        self.n_groups, self.n_columns = len(codes), numbers.n_columns
        self.groups = <Group*>self.arena.doubles(2 * self.n_groups)
        for g in range(self.n_groups):
            column = codes[g]
            require_length("a column", column.shape[0], n_rows)
            self.groups[g] = Group(&column[0], self.n_columns)
            self.n_columns += widths[g]
        require_length("slots", slots.shape[0], self.n_columns)
        if self.n_columns:
            self.slots = &slots[0]
        self.row_cost = numbers.row_cost + 2 * self.n_groups
        self.output_cost = numbers.output_cost + self.n_groups
        self.gram_cost = numbers.gram_cost + self.n_groups * (numbers.n_columns + self.n_groups)

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        return self.numbers.tile_rows(outputs)

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        return self.own_space(capacity) + self.numbers.space_needed(capacity, for_gram)

    cdef inline Py_ssize_t own_space(self, Py_ssize_t capacity) noexcept nogil:
        """One line of doubles, then a line of codes for each group."""
        return round_up(capacity, 16) * (2 + self.n_groups) // 2

    cdef inline Tile numeric_part(self, const Tile* tile) noexcept nogil:
        cdef Tile part = tile[0]
        part.space += self.own_space(tile.capacity)
        return part

    cdef inline const int32_t* codes(self, const Tile* tile, Py_ssize_t g) noexcept nogil:
        if self.selection == NULL:
            return self.groups[g].codes + tile.start
        return <const int32_t*>tile.space + (2 + g) * round_up(tile.capacity, 16)

    cdef void open(self, Tile* tile) noexcept nogil:
        cdef Tile part = self.numeric_part(tile)
        cdef int32_t* gathered
        cdef Py_ssize_t g, i
        self.numbers.open(&part)
        tile.lines = part.lines
        if self.selection == NULL or tile.squared:
            return
        for g in range(self.n_groups):
            gathered = <int32_t*>self.codes(tile, g)
            for i in range(tile.count):
                gathered[i] = self.groups[g].codes[self.selection[tile.start + i]]

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        cdef Py_ssize_t g, k
        self.numbers.scores(tile, outputs, w, ld, z)
        for g in range(self.n_groups):
            for k in range(outputs):
                gather_levels(
                    self.codes(tile, g), tile.count, w + k * ld + self.groups[g].first,
                    z + k * tile.ld,
                )

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        cdef Py_ssize_t group, k
        self.numbers.accumulate(tile, outputs, r, g, ld)
        for group in range(self.n_groups):
            for k in range(outputs):
                scatter_levels(
                    self.codes(tile, group), tile.count, r + k * tile.ld,
                    g + k * ld + self.groups[group].first,
                )

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        cdef Tile part = self.numeric_part(tile)
        cdef double* weighted = tile.space
        cdef Py_ssize_t g, i, j
        for j in range(self.numbers.n_columns):
            if tile.lines.single:
                for i in range(tile.count):
                    weighted[i] = h[i] * (<const float*>tile.lines.at[j])[i]
            else:
                for i in range(tile.count):
                    weighted[i] = h[i] * (<const double*>tile.lines.at[j])[i]
            for g in range(self.n_groups):
                scatter_levels(
                    self.codes(tile, g), tile.count, weighted, out + j * ld + self.groups[g].first
                )
        for g in range(self.n_groups):
            for j in range(g, self.n_groups):
                self.cross_tabulate(tile, g, j, h, out, ld)
        if self.numbers.n_columns:
            self.numbers.gram(&part, h, single, out, ld)

    cdef void cross_tabulate(
        self, Tile* tile, Py_ssize_t g, Py_ssize_t other, const double* h, double* out,
        Py_ssize_t ld,
    ) noexcept nogil:
        cdef const int32_t* down = self.codes(tile, g)
        cdef const int32_t* across = self.codes(tile, other)
        cdef Py_ssize_t i
        out += self.groups[g].first * ld + self.groups[other].first
        for i in range(tile.count):
            out[max(down[i], 0) * ld + max(across[i], 0)] += h[i] * ((down[i] | across[i]) >= 0)

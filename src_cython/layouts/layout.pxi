# The seam between storage and arithmetic: a layout offers X a tile of rows at a time.

cdef struct Tile:
    Py_ssize_t start
    Py_ssize_t count
    Py_ssize_t capacity  # the most rows in a tile of this sweep
    Py_ssize_t ld        # scores lie output by output, this far apart, padded to whole vectors
    bint squared         # open the tile with every entry squared
    bint rough           # its products may be taken in float32
    int threads          # that share a Gram product; 0 where the chunks are shared instead
    Lines lines
    double* space        # the layout's scratch
    double* work         # the sweep's scratch


cdef class Layout:
    """A matrix. Each C method works on the tile that `open` was last given.

    Weights for several outputs lie output by output, `ld` apart; for an `interleaved` layout they
    lie column by column, `ld` apart and padded to whole vectors.
    """

    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double row_cost   # about the nanoseconds of one pass over a row, on one core
    cdef readonly double gram_cost  # the same for a row's outer product
    cdef readonly double output_cost  # what each output adds to a row, once that is in cache
    cdef readonly bint has_rough    # it takes the products of a rough tile faster
    cdef Py_ssize_t gram_rows       # in a tile of a Gram product, if not the usual number
    cdef bint has_bands             # `accumulate_band` is written
    cdef bint interleaved
    cdef const Py_ssize_t* slots    # where the layout keeps each column; NULL for in order
    cdef const Py_ssize_t[::1] _selection
    cdef const Py_ssize_t* selection  # the stored row behind each of ours; NULL for all

    cdef int select(self, const Py_ssize_t[::1] rows, Py_ssize_t stored_rows) except -1:
        cdef Py_ssize_t i
        self.n_rows = stored_rows if rows is None else rows.shape[0]
        if rows is not None and self.n_rows > 0:
            for i in range(self.n_rows):
                if not 0 <= rows[i] < stored_rows:
                    raise IndexError(f"row {rows[i]} of {stored_rows}")
            self._selection, self.selection = rows, &rows[0]
        return 0

    cdef inline Py_ssize_t stored_row(self, Py_ssize_t i) noexcept nogil:
        return i if self.selection == NULL else self.selection[i]

    cdef Py_ssize_t tile_rows(self, Py_ssize_t outputs) noexcept nogil:
        return 256

    cdef Py_ssize_t space_needed(self, Py_ssize_t capacity, bint for_gram) noexcept nogil:
        """The size of `Tile.space`, in doubles."""
        return 0

    cdef Py_ssize_t rough_space(self, Py_ssize_t capacity) noexcept nogil:
        """What a rough tile needs beyond that."""
        return 0

    cdef void open(self, Tile* tile) noexcept nogil:
        pass

    cdef void scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, Py_ssize_t ld, double* z
    ) noexcept nogil:
        """z[k, i] += xᵢ·w[k]."""

    cdef void plain_scores(
        self, Tile* tile, Py_ssize_t outputs, const double* w, double* z
    ) noexcept nogil:
        """The same from weights that lie output by output with no gaps. It needs no `slots`."""
        self.scores(tile, outputs, w, self.n_columns, z)

    cdef void accumulate(
        self, Tile* tile, Py_ssize_t outputs, const double* r, double* g, Py_ssize_t ld
    ) noexcept nogil:
        """g[k] += Σᵢ r[k, i]·xᵢ."""

    cdef void accumulate_band(
        self, Py_ssize_t band, Py_ssize_t bands, bint squared, Py_ssize_t outputs, const double* r,
        double* g, Py_ssize_t ld,
    ) noexcept nogil:
        """g[k] = Σᵢ r[i, k]·xᵢ over all rows, on one of `bands` runs of columns. It needs no tile.

        Both r and g are interleaved.
        """

    cdef void gram(
        self, Tile* tile, double* h, bint single, double* out, Py_ssize_t ld
    ) noexcept nogil:
        """The upper triangle of out += Σᵢ hᵢ·xᵢxᵢᵀ, for h ≥ 0. May overwrite h."""

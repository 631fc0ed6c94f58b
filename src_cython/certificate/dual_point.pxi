# The sweep that checks a dual point on the rows. docs/certificate.md has the mathematics.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

cdef enum:
    GAP_SUMS = 8  # a `GapSums`, padded


@cython.final
@cython.internal
cdef class DualPoint(Curved):
    """Row i's dual variable is uᵢ = ∂loss/∂z at x, plus Hᵢ·tᵢ. Here tᵢ is the change that the
    step v makes to its scores, and Hᵢ is its curvature at `anchor`.
    """

    cdef double* anchor  # NULL for x
    cdef const double* inflation  # of a sample's weights; NULL for none
    cdef bint with_slopes, moves_weights
    cdef double* out  # for u, with rows `stride` apart; NULL for none
    cdef Py_ssize_t stride

    cdef int start(self, Rows rows, x, step, bint with_slopes) except -1:
        self.with_slopes, self.moves_weights = with_slopes, True
        return self.begin(rows, x, step, GAP_SUMS + rows.head, with_slopes)

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef Py_ssize_t size = self.buffer_size(), k, i
        cdef double* state = tile.work
        cdef double* change = state + size
        cdef double* spare = change + size
        cdef double* u = spare + size
        cdef bint needs_u = self.with_slopes or self.out != NULL
        cdef const double* inflation = self.inflation
        if inflation != NULL:
            inflation += tile.start
        self.rows.scores(tile, self.x, state)
        if needs_u:
            memcpy(u, state, 8 * size)
            self.rows.loss.residuals(&targets, u, sums + GAP_SUMS)
        self.rows.loss.prepare(&targets, state)
        if self.moves_weights:
            self.rows.changes(tile, self.v, change)
        else:
            self.rows.intercepts(tile, self.v, change)
        if self.anchor != NULL:
            self.rows.scores(tile, self.anchor, spare)
            self.rows.loss.prepare(&targets, spare)
        self.rows.loss.multiply(&targets, state if self.anchor == NULL else spare, change)
        self.rows.loss.duality_gap(&targets, state, change, inflation, spare, <GapSums*>sums)
        if not needs_u:
            return
        for k in range(self.rows.outputs):
            add_scaled(u + k * tile.ld, 1, change + k * tile.ld, round_up(tile.count, LANES))
            for i in range(tile.count if self.out != NULL else 0):
                self.out[(tile.start + i) * self.stride + k] = u[k * tile.ld + i]
        if self.with_slopes:
            self.add_product(tile, u, sums)

    cdef inline double gap(self) noexcept nogil:
        cdef GapSums* sums = <GapSums*>self.sums
        return sums.gap if sums.outside == 0 and sums.gap >= 0 else INFINITY


def dual_point(
    Rows rows, x not None, step not None, anchor, const double[::1] inflation, bint with_slopes,
    double[::1] duals=None,
):
    """The loss's share of the duality gap, infinite where there is no bound; the number of scores
    whose curvature has vanished; and, if asked for, [Σu, Xᵀu]. Writes u to `duals`, row by row.
    """
    cdef DualPoint sweep = DualPoint()
    cdef Py_ssize_t j
    sweep.start(rows, x, step, with_slopes)
    sweep.moves_weights = False
    for j in range(rows.head, rows.packed_size):
        sweep.moves_weights |= sweep.v[j] != 0
    if anchor is not None:
        sweep.anchor = sweep.packed_copy(anchor)
    if inflation is not None:
        require_length("inflation", inflation.shape[0], rows.layout.n_rows)
        sweep.inflation = start_of(inflation)
    if duals is not None:
        require_length("duals", duals.shape[0], rows.layout.n_rows * rows.outputs)
        sweep.out, sweep.stride = <double*>start_of(duals), rows.outputs
    sweep.run_from_python()
    slopes = sweep.unpacked(sweep.product()) if with_slopes else None
    return sweep.gap(), (<GapSums*>sweep.sums).saturated, slopes

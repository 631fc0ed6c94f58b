# Sweeps that need no curvature: value and gradient, residuals, and Xᵀr.

cimport cython

import numpy as np


@cython.final
cdef class Gradient(Sweep):
    """The fused pass: scores, loss, residuals and gradient while the tile is in cache."""

    cdef double* x

    def __init__(self, Rows rows not None, bint rough=False):
        rows.require_targets()
        self.rough = rough and rows.layout.has_rough
        self.plan(rows, rows.outputs, 1, 1)
        self.x = self.new_packed()

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        self.rows.scores(tile, self.x, tile.work)
        self.rows.loss.residuals(&targets, tile.work, sums)
        self.add_product(tile, tile.work, sums)

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        cdef Py_ssize_t k
        self.rows.pack(x, self.x)
        self.run()
        self.rows.unpack(self.product(), gradient)
        value[0] = 0
        for k in range(self.rows.outputs):
            value[0] += self.sums[k]
        return 0


def value_gradient(Rows rows, x, bint rough=False):
    cdef Gradient sweep = Gradient(rows, rough)
    sweep.x = sweep.packed_copy(x)
    sweep.run_from_python()
    return sum([sweep.sums[k] for k in range(rows.outputs)]), sweep.unpacked(sweep.product())


def values_gradient(Rows rows, x):
    """The same, with the loss of each output."""
    cdef Gradient sweep = Gradient(rows)
    sweep.x = sweep.packed_copy(x)
    sweep.run_from_python()
    return array_from(sweep.sums, rows.outputs), sweep.unpacked(sweep.product())


@cython.final
@cython.internal
cdef class Residuals(Sweep):
    cdef double* x
    cdef double* out
    cdef Py_ssize_t stride

    def __init__(self, Rows rows not None):
        rows.require_targets()
        self.plan(rows, rows.outputs, 0, 1)
        self.x = self.new_packed()

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef Py_ssize_t k, i
        self.rows.scores(tile, self.x, tile.work)
        self.rows.loss.residuals(&targets, tile.work, sums)
        if self.out == NULL:
            return
        for k in range(self.rows.outputs):
            for i in range(tile.count):
                self.out[(tile.start + i) * self.stride + k] = tile.work[k * tile.ld + i]


def values(Rows rows, x):
    """The loss of each output (all in the first, if they are coupled)."""
    cdef Residuals sweep = Residuals(rows)
    sweep.x = sweep.packed_copy(x)
    sweep.run_from_python()
    return [sweep.sums[k] for k in range(rows.outputs)]


@cython.final
@cython.internal
cdef class ManyValues(Sweep):
    """`rows` has the outputs of all points side by side."""

    cdef double* x
    cdef Loss loss

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef Py_ssize_t k = self.rows.outputs
        self.rows.scores(tile, self.x, tile.work)
        while k:  # backwards, since a loss may overwrite the line after its own
            k -= self.loss.outputs
            self.loss.residuals(&targets, tile.work + k * tile.ld, sums + k)


def values_at(Rows rows, const double[:, ::1] points not None):
    """The loss at each row of `points`, all in one pass."""
    cdef ManyValues sweep = ManyValues()
    cdef Py_ssize_t count = points.shape[0], outputs = count * rows.outputs
    cdef Rows together = Rows(
        rows.layout, Loss(outputs), None, rows._weights, None, rows.intercept, rows.threads,
        rows.tally,
    )
    rows.require_targets()
    together.y = rows.y
    together.offset, together.offset_step = rows.offset, rows.offset_step
    sweep.plan(together, outputs, 0, 1)
    sweep.x, sweep.loss = sweep.packed_copy(np.ravel(points)), rows.loss
    sweep.run_from_python()
    return array_from(sweep.sums, outputs).reshape(count, -1).sum(axis=1)


def derivatives(Rows rows, x):
    """Each row's weight · ∂loss/∂z, a column for each output."""
    cdef Residuals sweep = Residuals(rows)
    result = np.empty((rows.layout.n_rows, rows.outputs))
    sweep.x, sweep.stride = sweep.packed_copy(x), rows.outputs
    sweep.out = <double*>start_of(result.ravel())
    sweep.run_from_python()
    return result


@cython.final
@cython.internal
cdef class Transposed(Sweep):
    cdef const double* r

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Py_ssize_t k, i, outputs = self.rows.outputs
        cdef const double* r = self.r + tile.start * outputs
        for k in range(outputs):
            for i in range(round_up(tile.count, LANES)):
                tile.work[k * tile.ld + i] = r[i * outputs + k] if i < tile.count else 0
        self.add_product(tile, tile.work, sums)


def transposed_product(Rows rows, const double[::1] r):
    """[Σr, Xᵀr] for each output, from r given row by row."""
    require_length("r", r.shape[0], rows.layout.n_rows * rows.outputs)
    cdef Transposed sweep = Transposed()
    sweep.plan(rows, 0, 1, 1)
    sweep.r = start_of(r)
    sweep.run_from_python()
    return sweep.unpacked(sweep.product())

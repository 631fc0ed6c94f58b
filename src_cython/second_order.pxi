# Sweeps over the curvature Hᵢ of each row's loss.

cimport cython
from libc.string cimport memcpy

import numpy as np

cdef enum:
    WRITTEN_TOGETHER = 32  # columns of a Hessian


@cython.final
cdef class Hessian(Sweep):
    """One weighted Gram matrix for each pair of outputs that interact."""

    cdef double* x
    cdef bint single
    cdef Py_ssize_t side, block_size  # a block: the Gram matrix, then Xᵀh, then Σh
    cdef const double* block  # that is being written to `out`, times `sign`
    cdef double* out
    cdef double sign

    def __init__(self, Rows rows not None, bint single=False):
        cdef Py_ssize_t blocks = rows.outputs
        rows.require_targets()
        if isinstance(rows.layout, CompressedColumns):
            raise TypeError("a Hessian needs sparse data by rows")
        if rows.loss.coupled:
            blocks = rows.outputs * (rows.outputs + 1) // 2
        self.single, self.side = single, padded_side(rows.layout.n_columns)
        self.block_size = self.side * self.side
        self.plan(rows, blocks * self.block_size, 0, 2, blocks * (rows.layout.gram_cost + 1))
        self.x = self.new_packed()

    cdef inline Py_ssize_t last_partner(self, Py_ssize_t k) noexcept nogil:
        return self.rows.outputs - 1 if self.rows.loss.coupled else k

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef double* h = tile.work + self.buffer_size()
        cdef double* border
        cdef Py_ssize_t k, other
        self.rows.scores(tile, self.x, tile.work)
        self.rows.loss.prepare(&targets, tile.work)
        for k in range(self.rows.outputs):
            for other in range(k, self.last_partner(k) + 1):
                self.rows.loss.curvature(&targets, tile.work, k, other, h)
                border = sums + self.block_size - self.side
                border[self.side - 1] += padded_sum(h, tile.count)
                self.rows.layout.accumulate(tile, 1, h, border, self.side)
                self.rows.layout.gram(tile, h, self.single, sums, self.side)
                sums += self.block_size

    cdef void write_band(self, Py_ssize_t band) noexcept nogil:
        """Some columns of `block`'s upper triangle, and their mirror image, which stay in cache."""
        cdef Py_ssize_t d = self.rows.layout.n_columns, ld = self.rows.size, i, j, a, b
        cdef Py_ssize_t left = band * WRITTEN_TOGETHER, end = min(left + WRITTEN_TOGETHER, d)
        cdef double* out = self.out
        for i in range(end):
            a = self.rows.slot(i)
            for j in range(max(left, i), end):
                b = self.rows.slot(j)
                out[i * ld + j] = self.sign * self.block[min(a, b) * self.side + max(a, b)]
                out[j * ld + i] = out[i * ld + j]

    cdef int write_block(self, const double* block, double sign, double* out) except -1 nogil:
        """Writes a whole symmetric block in the order of x."""
        cdef Py_ssize_t d = self.rows.layout.n_columns, ld = self.rows.size, j
        cdef Py_ssize_t bands = (d + WRITTEN_TOGETHER - 1) // WRITTEN_TOGETHER
        cdef const double* border = block + self.block_size - self.side
        if self.rows.intercept:
            out[0] = sign * border[self.side - 1]
            for j in range(d):
                out[1 + j] = out[(1 + j) * ld] = sign * border[self.rows.slot(j)]
            out += ld + 1
        self.block, self.sign, self.out = block, sign, out
        run_tasks(write_band, <void*>self, bands, self.rows.threads if d > 256 else 1)
        return -1 if interrupted(&self.watch, 3.0 * d * d) else 0

    cdef int evaluate(self, const double* x, double* out) except -1 nogil:
        """Blocks of outputs that do not interact are left as they are."""
        cdef Py_ssize_t k, other, size = self.rows.size, width = size // self.rows.outputs
        cdef const double* block = self.sums
        self.rows.pack(x, self.x)
        self.run()
        for k in range(self.rows.outputs):
            self.write_block(block, 1, out + k * width * (size + 1))
            block += self.block_size
            for other in range(k + 1, self.last_partner(k) + 1):
                self.write_block(block, -1, out + (k * size + other) * width)
                self.write_block(block, -1, out + (other * size + k) * width)
                block += self.block_size
        return 0


cdef void write_band(void* sweep, Py_ssize_t band, int thread) noexcept nogil:
    (<Hessian>sweep).write_band(band)


def hessian(Rows rows, const double[::1] x, bint single):
    require_length("x", x.shape[0], rows.size)
    cdef Hessian sweep = Hessian(rows, single)
    result = np.zeros((rows.size, rows.size))
    cdef double* out = <double*>start_of(result.ravel())
    with nogil:
        sweep.evaluate(start_of(x), out)
    return result


cdef class Curved(Sweep):
    """A sweep at a point x, with a second vector v."""

    cdef double* x
    cdef double* v

    cdef int begin(self, Rows rows, x, v, Py_ssize_t own_sums, int products) except -1:
        rows.require_targets()
        self.plan(rows, own_sums, products, 4)
        self.x = self.packed_copy(x)
        self.v = NULL if v is None else self.packed_copy(v)
        return 0

    cdef Targets prepare(self, Tile* tile) noexcept nogil:
        """Leaves the loss's state in the first buffer."""
        cdef Targets targets = self.rows.targets(tile)
        self.rows.scores(tile, self.x, tile.work)
        self.rows.loss.prepare(&targets, tile.work)
        return targets

    cdef double* diagonal(self, Tile* tile) noexcept nogil:
        """Leaves the diagonal of each Hᵢ in the second buffer."""
        cdef Targets targets = self.prepare(tile)
        cdef double* h = tile.work + self.buffer_size()
        cdef Py_ssize_t k
        for k in range(self.rows.outputs):
            self.rows.loss.curvature(&targets, tile.work, k, k, h + k * tile.ld)
        return h

    cdef void square(self, Tile* tile) noexcept nogil:
        tile.squared = True
        self.rows.layout.open(tile)


@cython.final
@cython.internal
cdef class Product(Curved):
    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.prepare(tile)
        cdef double* t = tile.work + self.buffer_size()
        self.rows.changes(tile, self.v, t)
        self.rows.loss.multiply(&targets, tile.work, t)
        self.add_product(tile, t, sums)


def hessian_product(Rows rows, x, v not None):
    cdef Product sweep = Product()
    sweep.begin(rows, x, v, 0, 1)
    sweep.run_from_python()
    return sweep.unpacked(sweep.product())


@cython.final
@cython.internal
cdef class Directional(Curved):
    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef Py_ssize_t size = self.buffer_size(), k, i
        cdef double* slopes = tile.work + size
        cdef double* t = slopes + size
        cdef double* product = t + size
        cdef double* own = sums + self.rows.head
        self.rows.scores(tile, self.x, tile.work)
        memcpy(slopes, tile.work, 8 * size)
        self.rows.loss.residuals(&targets, slopes, sums)
        self.rows.loss.prepare(&targets, tile.work)
        self.rows.changes(tile, self.v, t)
        memcpy(product, t, 8 * size)
        self.rows.loss.multiply(&targets, tile.work, product)
        for k in range(self.rows.outputs):
            own[0] += inner(t + k * tile.ld, slopes + k * tile.ld, tile.count)
            own[1] += inner(t + k * tile.ld, product + k * tile.ld, tile.count)
            for i in range(k * tile.ld, k * tile.ld + tile.count):
                own[2] += (t[i] * slopes[i]) * (t[i] * slopes[i])
        self.add_product(tile, product, sums)


def along(Rows rows, x, v not None):
    """Along v: the slope, the curvature, the sum of the rows' squared slopes, and the Hessian · v.

    They come from each row's change of score, in which nearly dependent columns have cancelled
    already. That keeps twice the digits of the gradient or the Hessian.
    """
    cdef Directional sweep = Directional()
    sweep.begin(rows, x, v, rows.head + 3, 1)
    sweep.run_from_python()
    cdef const double* own = sweep.sums + rows.head
    return own[0], own[1], own[2], sweep.unpacked(sweep.product())


@cython.final
@cython.internal
cdef class Moments(Curved):
    cdef double* pooled  # NULL, or for each row the sum of its curvatures

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef double* h = self.diagonal(tile)
        cdef Py_ssize_t k
        self.add_product(tile, h, sums)
        if self.products > 1:
            self.square(tile)
            self.add_product(tile, h, sums, 1)
        for k in range(self.rows.outputs if self.pooled != NULL else 0):
            add_scaled(self.pooled + tile.start, 1, h + k * tile.ld, tile.count)


def moments(Rows rows, x):
    """Column statistics under each output's curvature h: [Σh, Σhx] and [Σh, Σhx²]."""
    cdef Moments sweep = Moments()
    sweep.begin(rows, x, None, 0, 2)
    sweep.squares[1] = True
    sweep.run_from_python()
    return sweep.unpacked(sweep.product(0)), sweep.unpacked(sweep.product(1))


def pooled_curvature(Rows rows, x):
    """Each row's curvature, summed over the outputs; and each output's [Σh, Σhx]."""
    cdef Moments sweep = Moments()
    sweep.begin(rows, x, None, 0, 1)
    pooled = np.zeros(max(rows.layout.n_rows, 1))
    sweep.pooled = <double*>address_of(pooled)
    sweep.run_from_python()
    return pooled[:rows.layout.n_rows], sweep.unpacked(sweep.product())


@cython.final
@cython.internal
cdef class Influence(Curved):
    cdef double* quadratic
    cdef double* out

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef double* h = self.diagonal(tile)
        cdef double* lengths = h + self.buffer_size()
        cdef Py_ssize_t k, i
        self.rows.changes(tile, self.v, lengths)
        self.square(tile)
        self.rows.layout.scores(
            tile, self.rows.outputs, self.quadratic + self.rows.head, self.rows.ld, lengths
        )
        for k in range(self.rows.outputs):
            for i in range(tile.count):
                self.out[tile.start + i] += h[k * tile.ld + i] * lengths[k * tile.ld + i]


def influence(Rows rows, x, linear not None, quadratic not None):
    """For each row, Σₖ Hᵢ[k, k] · (linear[k]·[1, xᵢ] + quadratic[k]·[0, xᵢ²])."""
    cdef Influence sweep = Influence()
    sweep.begin(rows, x, linear, 1, 0)
    result = np.zeros(rows.layout.n_rows)
    sweep.quadratic, sweep.out = sweep.packed_copy(quadratic), <double*>start_of(result)
    sweep.run_from_python()
    return result


@cython.final
@cython.internal
cdef class InterceptCurvature(Curved):
    """The sums are the diagonal and then, for coupled outputs, the Gram matrix of their states."""

    cdef Py_ssize_t side

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef double* h = self.diagonal(tile)
        cdef Targets targets = self.rows.targets(tile)
        cdef Py_ssize_t k, v, outputs = self.rows.outputs
        self.rows.add_sums(tile, h, sums)
        if not self.side:
            return
        cdef const double** states = <const double**>(h + tile.ld)
        cdef Panel panel = Panel(h + self.buffer_size(), tile.count, outputs, False)
        for v in range(vectors_in(tile.count)):
            store(h + v * LANES, vsqrt(weights_at(&targets, v * LANES)))
        for k in range(outputs):
            states[k] = tile.work + k * tile.ld
        pack_columns(&panel, states, h)
        add_gram(&panel, 1, sums + self.rows.head, self.side, 0)


def intercept_hessian(Rows rows, x):
    """Σ Hᵢ, which is the Hessian's block for the intercepts."""
    cdef InterceptCurvature sweep = InterceptCurvature()
    cdef Py_ssize_t outputs = rows.outputs
    cdef Py_ssize_t side = padded_side(outputs) * rows.loss.coupled
    rows.require_targets()
    sweep.plan(rows, rows.head + side * side, 0, 3 + 2 * side // outputs, side * side / 45.0)
    sweep.x, sweep.side = sweep.packed_copy(x), side
    sweep.run_from_python()
    matrix = np.diag(array_from(sweep.sums, outputs))
    if side:
        gram = array_from(sweep.sums + rows.head, side * side).reshape(side, side)
        upper = np.triu(gram[:outputs, :outputs], 1)
        matrix -= upper + upper.T
    return matrix

# Scores and probabilities.

cimport cython
from libc.string cimport memcpy

cdef struct OutputScores:
    void* layout
    const Tile* tile
    const double* weights


cdef void score_outputs(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef OutputScores own = (<OutputScores*>job)[0]
    cdef Tile tile = own.tile[0]
    cdef const double* weights = own.weights + first * (<Layout>own.layout).n_columns
    (<Layout>own.layout).plain_scores(&tile, end - first, weights, tile.work + first * tile.ld)


@cython.final
@cython.internal
cdef class Prediction(Sweep):
    cdef double* x  # packed; or the intercepts alone, if the `weights` are read where they lie
    cdef const double* weights
    cdef double* out
    cdef Py_ssize_t width
    cdef bint probabilities

    cdef void visit(self, Tile* tile, double* sums) noexcept nogil:
        cdef Targets targets = self.rows.targets(tile)
        cdef double* out = self.out + tile.start * self.width
        cdef Py_ssize_t k, i, work
        cdef OutputScores job
        if self.weights == NULL:
            self.rows.scores(tile, self.x, tile.work)
        else:
            self.rows.intercepts(tile, self.x, tile.work)
            job = OutputScores(<void*>self.rows.layout, tile, self.weights)
            # With too few rows for chunks, threads share the outputs.
            work = <Py_ssize_t>(tile.count * self.rows.layout.output_cost) * (self.chunks == 1)
            over_slices(score_outputs, &job, self.rows.outputs, self.rows.threads, NULL, work)
            self.rows.add_offsets(tile, tile.work)
        for k in range(self.rows.outputs):
            sums[0] += 0 * padded_sum(tile.work + k * tile.ld, tile.count)
        if self.probabilities:
            self.rows.loss.probabilities(&targets, tile.work, out)
            return
        for k in range(self.width):
            for i in range(tile.count):
                out[i * self.width + k] = tile.work[k * tile.ld + i]

    cdef tuple results(self, bint probabilities):
        cdef Py_ssize_t outputs = self.rows.outputs
        self.probabilities, self.width = probabilities, max(outputs, 1 + probabilities)
        result = empty((self.rows.layout.n_rows, self.width))
        self.out = <double*>address_of(result)
        self.run_from_python()
        return result, self.sums[0] == 0


def predict(Rows rows, x, bint probabilities):
    """Scores or probabilities, a row for each row; and whether every score was finite."""
    cdef Prediction sweep = Prediction()
    sweep.plan(rows, 1, 0, 1)
    sweep.x = sweep.packed_copy(x)
    return sweep.results(probabilities)


def predict_from(Rows rows, weights, intercepts, bint probabilities):
    """The same from a row of weights for each output, which are packed only if that pays."""
    cdef Layout layout = rows.layout
    cdef Prediction sweep = Prediction()
    sweep.plan(rows, 1, 0, 1)
    cdef double* plain = values_of("coef_", weights, rows.outputs * layout.n_columns)
    cdef double* levels = values_of("intercept_", intercepts, rows.outputs)
    cdef bint is_few = layout.n_rows * layout.output_cost < layout.n_columns
    if rows.intercept:
        raise ValueError("the rows must have no intercept of their own")
    if rows.is_in_order() or (layout.slots == NULL and is_few):
        sweep.x, sweep.weights = levels, plain
    else:
        sweep.x = sweep.packed_copy(weights)
        memcpy(sweep.x, levels, 8 * rows.outputs)
    return sweep.results(probabilities)

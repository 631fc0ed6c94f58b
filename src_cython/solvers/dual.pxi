# Coordinate descent on the dual of a clipped square under L2, after Hsieh et al. (2008).

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

import numpy as np

cdef double INTERCEPT_SHARE = 0.01  # of the mean row's squared length: that of the intercept's 1
cdef int FETCHED_ROWS = 3  # ahead of the one in hand

cdef struct DualRow:
    Span span
    double u        # the loss's derivative, which lies in low..high
    double low
    double high
    double target   # the score at which the derivative is zero
    double give     # the inverse of the loss's curvature
    double inverse  # of the dual's curvature


@cython.final
cdef class DualDescent:
    """The weights are −Xᵀu / ridge. A free intercept is the multiplier of Σu = 0: within an epoch
    it is the weight of a short constant column, drawn to where the last epoch left it.

    Rows that rest well within a limit of u sit out until `wake` is called.
    """

    cdef Arena arena
    cdef CompressedRows X
    cdef Tally tally
    cdef DualRow* rows
    cdef int32_t* order  # the first `awake` take part
    cdef double* w
    cdef double reach, intercept_reach  # the inverses of their ridge terms
    cdef double intercept, imbalance    # the second is Σu
    cdef double slack                   # the largest slope of the last epoch
    cdef uint64_t seed
    cdef Watch watch
    cdef readonly Py_ssize_t awake
    cdef readonly double gain  # of the dual objective in the last epoch

    def __init__(
        self, Rows rows not None, double ridge, double intercept, const double[:, ::1] terms
    ):
        """`terms` has four rows: each row's target, low, high and curvature."""
        cdef CompressedRows X = rows.layout
        cdef Py_ssize_t n = X.n_rows, i
        require_length("the terms", terms.shape[0], 4)
        require_length("a term", terms.shape[1], n)
        if n >= 2 ** 31:
            raise ValueError("too many rows for int32")
        self.arena, self.X, self.tally, self.reach = Arena(), X, rows.tally, 1 / ridge
        self.rows = <DualRow*>self.arena.doubles(n * sizeof(DualRow) // 8)
        self.order, self.w = <int32_t*>self.arena.doubles(n), self.arena.doubles(X.n_columns)
        self.intercept = intercept
        with nogil:
            for i in range(n):
                self.order[i], self.rows[i] = i, DualRow(
                    X.entries_of(i), 0, terms[1, i], terms[2, i], terms[0, i], 1 / terms[3, i], 0
                )
            self.measure_rows(rows.intercept)
        self.wake()

    cdef int measure_rows(self, bint has_intercept) except -1 nogil:
        cdef Py_ssize_t n = self.X.n_rows, i, j
        cdef DualRow* row
        cdef double lengths = 0
        for j in range(self.X.n_columns):
            self.w[j] = 1
        for i in range(n):
            row = self.rows + i
            self.X.run(SparseJob(GATHER, &row.span, 1, 1, &row.inverse, 0, 1, self.w, 1, True, 0))
            lengths += row.inverse
            look_for_signals(&self.watch, row.span.end - row.span.begin)
        self.intercept_reach = has_intercept * INTERCEPT_SHARE * self.reach * lengths / n
        for i in range(n):
            row = self.rows + i
            row.inverse = 1 / (row.inverse * self.reach + self.intercept_reach + row.give)
        memset(self.w, 0, 8 * self.X.n_columns)
        self.tally.rows += n
        return 0

    def wake(self):
        self.awake, self.slack = self.X.n_rows, INFINITY

    @property
    def weights(self):
        return array_from(self.w, self.X.n_columns)

    @property
    def duals(self):
        cdef double[::1] u = np.empty(self.X.n_rows)
        cdef Py_ssize_t i
        for i in range(self.X.n_rows):
            u[i] = self.rows[i].u
        return np.asarray(u)

    @property
    def free_intercept(self):
        return self.intercept

    cdef inline void fetch(self, const DualRow* row) noexcept nogil:
        cdef Py_ssize_t e, index_size = 8 if self.X.long_indices else 4
        cdef Py_ssize_t value_size = 4 if self.X.single else 8
        for e in range(row.span.begin, min(row.span.end + 8, row.span.begin + 256), 8):
            prefetch(self.X.indices + e * index_size)
            if not row.span.is_ones:
                prefetch(self.X.values + e * value_size)

    cdef inline bint visit(self, DualRow* row, double* steepest) noexcept nogil:
        """Returns whether the row stays awake."""
        cdef double slope = self.intercept - row.target - row.u * row.give, move
        self.X.run(SparseJob(GATHER, &row.span, 1, 1, &slope, 0, 1, self.w, 1, False, 0))
        move = min(max(row.u + slope * row.inverse, row.low), row.high) - row.u
        if move == 0:
            return not fabs(slope) > self.slack
        row.u += move
        self.gain += move * (slope - move / row.inverse / 2)
        self.imbalance += move
        self.intercept -= move * self.intercept_reach
        steepest[0], move = max(steepest[0], fabs(move) / row.inverse), -move * self.reach
        self.X.run(SparseJob(SCATTER, &row.span, 1, 1, &move, 0, 1, self.w, 1, False, 0))
        return True

    cdef int run_epoch(self) except -1 nogil:
        cdef Py_ssize_t i, j, kept = 0, count = self.awake
        cdef int32_t* order = self.order
        cdef double steepest = 0
        for i in range(count):
            j = random_below(i + 1, &self.seed)
            order[i], order[j] = order[j], order[i]
        self.intercept -= self.imbalance * self.intercept_reach
        self.gain = 0
        for i in range(count):
            prefetch(self.rows + order[min(i + 2 * FETCHED_ROWS, count - 1)])
            self.fetch(self.rows + order[min(i + FETCHED_ROWS, count - 1)])
            if self.visit(self.rows + order[i], &steepest):
                order[kept], order[i], kept = order[i], order[kept], kept + 1
            look_for_signals(&self.watch, self.X.row_cost)
        self.tally.rows += count
        self.awake, self.slack = kept, steepest
        return 0

    def epoch(self):
        """Visits each row that is awake, in a random order that is the same in every run."""
        with nogil:
            self.run_epoch()

# Newton's method along a sequence of penalties, each fit starting from a guess that the last made.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

import numpy as np

cdef int MOST_PATH_STEPS = 30


@cython.final
cdef class PathStepper(NewtonStepper):
    """`l2` and `l1` are the arrays that the oracle and this stepper read. They change in place."""

    cdef DualCheck check
    cdef Residuals residuals
    cdef double[::1] l2_weights, l1_weights
    cdef double* drift
    cdef double fallen  # the penalty's factor since the Hessian was taken

    def __init__(self, oracle, x, l1, lower, upper, int threads, bint quadratic, Rows rows, l2):
        NewtonStepper.__init__(self, oracle, x, l1, lower, upper, threads, 0.3, quadratic)
        require_length("l2", len(l2), self.n)
        self.l2_weights, self.l1_weights = l2, l1
        self.check, self.residuals = DualCheck(), Residuals(rows)
        self.check.begin(rows, x, x, 3)
        self.drift = self.check.new_packed()

    cdef void scale_penalty(self, double factor) noexcept nogil:
        cdef Py_ssize_t j
        cdef double* remaining = self.model.l1
        self.fallen *= factor
        self.has_matrix &= self.fallen > 1e-4  # taking more off the diagonal would lose its digits
        for j in range(self.n):
            if self.has_matrix:
                self.matrix[j * (self.n + 1)] += (factor - 1) * self.l2_weights[j]
            self.l2_weights[j] *= factor
            if self.l1 != NULL:
                self.l1_weights[j] *= factor
        for j in range(self.model.m):
            remaining[j] *= factor

    cdef int begin_at(self, const double* before, const double* last, double lean) except -1 nogil:
        """Goes on along the line through the last two solutions, up to a kink."""
        cdef Py_ssize_t j
        cdef double guess
        for j in range(self.n):
            guess = last[j] + lean * (last[j] - before[j])
            if self.l1 != NULL and self.l1[j] > 0 and guess * last[j] <= 0:
                guess = 0
            self.trial[j] = self.clipped(j, guess)
        self.evaluate_trial()
        self.accept()
        self.decrement = INFINITY
        return 0

    cdef int is_proven(self, bint fresh) except -1 nogil:
        """Whether the duality gap here is within the threshold. See `dual_cost`."""
        cdef Py_ssize_t j
        if self.model.deficient or not self.model.exact:
            return False
        if self.quadratic:
            return True
        for j in range(self.n):
            self.trial[j] = self.here[j] - self.anchor[j]
        self.check.rows.pack(self.anchor, self.check.x)
        self.check.rows.pack(self.direction, self.check.v)
        self.check.rows.pack(self.trial, self.drift)
        self.check.drift = NULL if fresh else self.drift
        self.check.run()
        if self.check.sums[1] != 0:
            return False
        return fresh or self.decrement + self.check.sums[0] <= self.threshold()

    cdef int settle(self) except -1 nogil:
        """Steps until the gap is proven, and returns whether it was.

        A Hessian is kept, across penalties too, for as long as each step with it gains much.
        """
        cdef double previous
        cdef bint fresh, near
        cdef int _
        for _ in range(MOST_PATH_STEPS):
            previous, fresh = self.decrement, not self.has_matrix
            if fresh:
                self.fallen = 1
            if not self.propose():
                return False
            near = self.decrement <= self.proof_threshold()
            if near and not self.polishes(previous):
                if self.is_proven(fresh):
                    if self.polish:
                        self.has_matrix &= self.quadratic
                        self.line_search(1, INFINITY, False)
                    return True
                self.has_matrix = False
            if self.decrement > previous / STALE or (self.polish and not self.quadratic):
                self.has_matrix = False
            if not self.line_search(1, self.patience, False):
                if fresh:
                    return near and self.is_proven(True)
                self.has_matrix = False
        return False

    def follow(
        self, const double[::1] factors, const double[::1] leans, double[:, ::1] points,
        double[:, :, ::1] residuals,
    ):
        """Multiplies the penalty by each factor in turn, and returns how many fits succeeded.

        Fit k goes to points[k + 2], after the two that came before, and its rows' residuals to
        residuals[:, k], unless that is None.
        """
        cdef Py_ssize_t k = 0, count = factors.shape[0]
        cdef Rows rows = self.check.rows
        require_length("leans", leans.shape[0], count)
        if (points.shape[0], points.shape[1]) != (count + 2, self.n) or (
            residuals is not None
            and np.shape(residuals) != (rows.layout.n_rows, count, rows.outputs)
        ):
            raise ValueError("the results have the wrong shape")
        with nogil:
            while k < count:
                self.scale_penalty(factors[k])
                self.begin_at(&points[k, 0], &points[k + 1, 0], leans[k])
                if not self.settle():
                    break
                memcpy(&points[k + 2, 0], self.here, 8 * self.n)
                if residuals is not None:
                    self.residuals.write(self.here, &residuals[0, k, 0], count * rows.outputs)
                k += 1
        return k

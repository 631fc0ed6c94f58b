# Newton's method along a sequence of penalties, each fit starting from a guess that the last made.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

import numpy as np

cdef int MOST_PATH_STEPS = 30  # from a near guess; a fit that needs more is left to the driver
cdef double MOST_FALL = 1e-4  # of the penalty; a larger cut costs a Hessian's diagonal its digits
cdef double UNDECIDED = 1e-40  # of F: an entry's curvature times its square


@cython.final
cdef class PathStepper(NewtonStepper):
    """The penalty's arrays change in place."""

    cdef DualStep dual
    cdef DualPoint check
    cdef GramOracle gram  # the oracle, if it is of that kind
    cdef double* packed_anchor
    cdef double fallen  # the penalty's factor since the Hessian was taken
    cdef double most_drift  # of the Gram oracle, beyond which a proof has needed a costly factor

    def __init__(
        self, oracle, x, penalty, int threads, double wolfe, bint quadratic, Rows rows, shift
    ):
        NewtonStepper.__init__(self, oracle, x, penalty, threads, wolfe, quadratic)
        self.dual, self.check = DualStep(penalty, shift, threads), DualPoint()
        self.check.start(rows, x, x, False)
        self.packed_anchor = self.check.new_packed()
        self.gram = oracle if isinstance(oracle, GramOracle) else None
        self.most_drift = INFINITY

    cdef void scale_penalty(self, double factor) noexcept nogil:
        cdef Py_ssize_t j
        self.fallen *= factor
        self.has_matrix &= self.fallen > MOST_FALL
        for j in range(self.n if self.has_matrix else 0):
            self.matrix[j * (self.n + 1)] += (factor - 1) * self.penalty.ridge[j]
            self.is_loaded &= self.penalty.ridge[j] == 0
        self.penalty.scale(factor)

    cdef int begin_at(self, const double* before, const double* last, double ahead) except -1 nogil:
        """Extrapolates from the last two solutions, as far as each entry keeps its sign."""
        cdef Py_ssize_t j
        for j in range(self.n):
            self.trial[j] = last[j] + ahead * (last[j] - before[j])
        self.penalty.keep_orthant(last, self.trial)
        self.penalty.keep_orthant(before, self.trial)
        self.penalty.prox(self.trial, 0)
        self.evaluate_trial()
        self.accept()
        self.decrement = INFINITY
        if self.gram is not None and self.has_drifted():
            self.anchor_here()
        return 0

    cdef inline bint has_drifted(self) noexcept nogil:
        cdef double drift = self.gram.drift(self.here)
        return drift > self.most_drift or GRAM_ERROR * drift * drift > self.threshold() / 8

    cdef inline bint factor_was_costly(self) noexcept nogil:
        """Beside a pass. Slopes that are fresh from one need no factor for their proof."""
        cdef double size = self.dual.count
        cdef double one_pass = self.check.rows.layout.n_rows * self.check.rows.layout.row_cost
        return size * size * (size / 60 + 4) > 2 * one_pass

    cdef int anchor_here(self) except -1 nogil:
        """Takes the value and the gradient from the rows again."""
        self.gram.move_anchor(self.here)
        memcpy(self.trial, self.here, 8 * self.n)
        self.evaluate_trial()
        self.accept()
        return 0

    cdef int is_certified(self) except -1 nogil:
        """The certificate's two compiled parts, as `certify` joins them."""
        cdef double allowed = self.threshold()
        self.dual.drift = 0 if self.gram is None else self.gram.drift(self.here)
        self.dual.solve(self.matrix, self.slope, self.here, self.value, self.direction, allowed)
        if self.dual.drift > 0 and self.factor_was_costly():
            self.most_drift = self.dual.drift / 2
        if not self.dual.gap(self.dual.curvature / 2) <= allowed:
            return False
        if self.quadratic and self.check.out == NULL:
            return True
        self.check.rows.pack(self.here, self.check.x)
        self.check.rows.pack(self.dual.direction, self.check.v)
        self.check.rows.pack(self.anchor, self.packed_anchor)
        self.check.anchor = self.packed_anchor if self.stale else NULL
        self.check.run()
        return self.dual.gap(self.check.gap()) <= allowed and not self.may_separate()

    cdef bint may_separate(self) noexcept nogil:
        """Whether only saturated rows decide an entry, which leaves it next to no curvature."""
        cdef Py_ssize_t j
        cdef double length
        for j in range(self.n if (<GapSums*>self.check.sums).saturated else 0):
            length = self.dual.lengths[j] * self.here[j]
            if length * length <= UNDECIDED * self.value and not self.penalty.holds(j):
                return True
        return False

    cdef int settle(self) except -1 nogil:
        """Steps until the gap is proven, and returns whether it was.

        A Hessian is kept, across penalties too, for as long as each step with it gains much.
        """
        cdef double previous
        cdef bint fresh
        cdef int _
        for _ in range(MOST_PATH_STEPS):
            previous, fresh = self.decrement, not self.has_matrix
            if fresh:
                self.fallen = 1
            if not self.propose():
                return False
            if self.decrement <= self.threshold() and not self.polishes(previous):
                if self.polish:  # one more step, with the Hessian at hand
                    self.line_search(1, INFINITY, False)
                    self.propose()
                if self.is_certified():
                    self.has_matrix &= self.quadratic or not self.polish
                    return True
                if self.dual.drift > 0:
                    self.anchor_here()
                    continue
                if self.dual.met_weak:
                    return False
                self.has_matrix = False
            if not self.quadratic and (self.polish or self.decrement > previous / REUSE_GAIN):
                self.has_matrix = False
            if not self.line_search(1, self.wolfe, False):
                if not self.stale:
                    return self.is_certified()
                self.has_matrix = False
        return False

    def follow(
        self, const double[::1] factors, const double[::1] aheads, double[:, ::1] points,
        double[:, :, ::1] duals,
    ):
        """Multiplies the penalty by each factor in turn, and returns how many fits succeeded.

        Fit k goes to points[k + 2], after the two that came before, and its rows' dual variables
        to duals[:, k], unless that is None. Its guess goes aheads[k] moves beyond the last fit.
        """
        cdef Py_ssize_t k = 0, count = factors.shape[0]
        cdef Rows rows = self.check.rows
        require_length("aheads", aheads.shape[0], count)
        if (points.shape[0], points.shape[1]) != (count + 2, self.n) or (
            duals is not None and np.shape(duals) != (rows.layout.n_rows, count, rows.outputs)
        ):
            raise ValueError("the results have the wrong shape")
        self.check.stride = count * rows.outputs
        with nogil:
            while k < count:
                self.check.out = NULL if duals is None else &duals[0, k, 0]
                self.scale_penalty(factors[k])
                self.begin_at(&points[k, 0], &points[k + 1, 0], aheads[k])
                if not self.settle():
                    break
                memcpy(&points[k + 2, 0], self.here, 8 * self.n)
                k += 1
        return k

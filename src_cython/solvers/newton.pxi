# Newton's method on the whole Hessian, proximal under L1 or bounds.

from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memcpy

cdef double STALE = 30  # a Hessian whose step cuts the decrement by less is renewed


cdef class NewtonStepper(Stepper):
    """After a step, `origin`, `newton_step` and `decrement` describe the point that it left."""

    cdef readonly QuadraticModel model
    cdef double* matrix
    cdef double* start
    cdef double* anchor  # where the Hessian was taken
    cdef double patience
    cdef bint quadratic, has_matrix
    cdef public bint thrifty  # keep a Hessian for as long as each step with it gains much
    cdef readonly bint stale  # the last step's Hessian was not that of its origin
    cdef readonly double decrement  # −(g·d + the change in the L1 term): about twice the gap
    cdef public bint polish  # go on to rounding level, for as long as the decrement falls fast

    def __init__(self, oracle, x, l1, lower, upper, int threads, double patience, bint quadratic):
        Stepper.__init__(self, oracle, x, l1, lower, upper)
        self.model = QuadraticModel(self.n, l1, lower, upper, threads)
        self.matrix, self.start = self.arena.doubles(self.n * self.n), self.new_vector()
        self.anchor = self.new_vector()
        self.patience, self.quadratic, self.decrement = patience, quadratic, INFINITY

    @property
    def origin(self):
        return array_from(self.start, self.n)

    @property
    def newton_step(self):
        return array_from(self.direction, self.n)

    @property
    def hessian_point(self):
        return array_from(self.anchor, self.n)

    cdef int propose(self) except -1 nogil:
        """Sets the direction and the decrement. Returns whether the Hessian was finite."""
        cdef Py_ssize_t j
        self.stale = self.has_matrix and not self.quadratic
        if not self.has_matrix:
            memcpy(self.anchor, self.here, 8 * self.n)
            self.oracle.hessian(self.here, self.matrix)
            self.has_matrix = True
        for j in range(self.n):
            if not isfinite(self.matrix[j * (self.n + 1)]):
                return False
        memcpy(self.start, self.here, 8 * self.n)
        self.model.solve(self.matrix, self.slope, self.here, self.threshold(), self.direction)
        self.place_trial(1, False)
        self.decrement = fabs(self.linear_change(self.slope))
        return True

    cdef inline bint polishes(self, double previous) noexcept nogil:
        return self.polish and 1e-15 * fabs(self.value) < self.decrement < previous / 16

    cdef inline double proof_threshold(self) noexcept nogil:
        """A stale Hessian's bound on the gap is the looser."""
        return self.threshold() / (2.5 if self.stale else 1)

    cdef int step(self) except -1 nogil:
        cdef double previous = self.decrement
        self.has_matrix &= self.quadratic or self.thrifty
        if not self.propose():
            return DIVERGED
        self.has_matrix = self.quadratic or self.decrement <= previous / STALE
        if not self.line_search(1, self.patience, False):
            if not self.stale:
                return STUCK
            self.has_matrix = False
            return self.step()
        if self.decrement >= self.proof_threshold() or self.polishes(previous):
            return RUNNING
        return SETTLED

# Newton's method on the whole Hessian, proximal under L1 or bounds.

from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memcpy

cdef double REUSE_GAIN = 30  # a Hessian whose step cuts the decrement by less is renewed
cdef double FAST = 16  # a decrement that falls by less has met rounding, or a flat minimum
cdef double POLISHED = 1e-15  # of F; the step after this decrement reaches rounding level


cdef class NewtonStepper(Stepper):
    cdef QuadraticModel model
    cdef double* matrix
    cdef double* anchor  # where the Hessian was taken
    cdef double wolfe
    cdef bint quadratic, has_matrix
    cdef bint is_loaded  # the model has the matrix
    cdef bint stale  # the last step's Hessian was not that of its start
    cdef public bint reuse  # keep a Hessian for as long as each step with it gains much
    cdef public bint polish  # go on to rounding level, for as long as the decrement falls fast
    cdef readonly double decrement  # −(g·d + the penalty's change): about twice the step's gain

    def __init__(self, oracle, x, penalty, int threads, double wolfe, bint quadratic):
        Stepper.__init__(self, oracle, x, penalty)
        self.model = penalty.quadratic_model(threads)
        self.matrix, self.anchor = self.arena.doubles(self.n * self.n), self.new_vector()
        self.wolfe, self.quadratic, self.decrement = wolfe, quadratic, INFINITY

    def last_hessian(self):
        """The matrix, and where it was taken."""
        matrix = empty((self.n, self.n))
        memcpy(<double*>address_of(matrix), self.matrix, 8 * self.n * self.n)
        return matrix, array_from(self.anchor, self.n)

    cdef int propose(self) except -1 nogil:
        """Sets the direction and the decrement. Returns whether the Hessian was finite."""
        cdef Py_ssize_t j
        self.stale = self.has_matrix and not self.quadratic
        if not self.has_matrix:
            memcpy(self.anchor, self.here, 8 * self.n)
            self.oracle.hessian(self.here, self.matrix)
            self.has_matrix, self.is_loaded = True, False
        for j in range(self.n):
            if not isfinite(self.matrix[j * (self.n + 1)]):
                return False
        if not self.is_loaded:
            self.model.take_hessian(self.matrix)
            self.is_loaded = True
        self.model.solve(
            self.slope, self.here, self.threshold(), not self.quadratic, self.direction
        )
        self.place_trial(1, False)
        self.decrement = fabs(self.linear_change(self.slope))
        return True

    cdef inline bint polishes(self, double previous) noexcept nogil:
        return self.polish and POLISHED * fabs(self.value) < self.decrement < previous / FAST

    cdef int step(self) except -1 nogil:
        cdef double previous = self.decrement
        self.has_matrix &= self.quadratic or self.reuse
        if not self.propose():
            return DIVERGED
        self.has_matrix = self.quadratic or self.decrement <= previous / REUSE_GAIN
        if not self.line_search(1, self.wolfe, False):
            if not self.stale:
                return STUCK
            self.has_matrix = False
            return self.step()
        if self.decrement >= self.threshold() or self.polishes(previous):
            return RUNNING
        return SETTLED

# The subproblem of proximal Newton: minimise g·d + ½dᵀHd + h(x + d).

from libc.math cimport INFINITY

import numpy as np

# Of each diagonal entry, so that dependent columns can be factored. It shortens the step along a
# weak direction, so the model's gain says nothing of the gap.
cdef double DAMPING = 1e-13


cdef class QuadraticModel:
    """The variables that h does not depend on are eliminated exactly, which also centres the rest.

    A subclass solves for the rest under its own penalty. In this base class there are none.
    """

    cdef Arena arena
    cdef Penalty penalty
    cdef Cholesky outer, face
    cdef Py_ssize_t n, free, m  # m = n − free variables remain
    cdef Py_ssize_t* order      # the free variables first
    cdef Py_ssize_t* members    # of the face: the remaining variables at which h is smooth
    cdef bint has_face          # `face` is the factor for `members`
    cdef double* vector         # in `order`: the reduced gradient, and then the step
    # Of the remaining variables:
    cdef double* matrix
    cdef double* slope
    cdef double* point
    cdef double* move
    cdef double* residual  # of the members, in their order
    cdef Watch watch

    def __init__(self, Penalty penalty not None, int threads):
        cdef Py_ssize_t n = penalty.size
        self.arena, self.penalty, self.n, self.outer = Arena(), penalty, n, Cholesky(n, threads)
        self.order = <Py_ssize_t*>self.arena.doubles(2 * n)
        self.members, self.vector = self.order + n, self.arena.doubles(5 * n)
        self.slope, self.point = self.vector + n, self.vector + 2 * n
        self.move, self.residual = self.vector + 3 * n, self.vector + 4 * n
        self.arrange()
        if self.m:
            self.face = Cholesky(self.m, threads)

    cdef int arrange(self) except -1:
        """Sets `order`, `free` and `m`."""
        cdef Py_ssize_t j
        for j in range(self.n):
            self.order[j] = j
        self.free = self.n
        return 0

    cdef int solve_remaining(self, double enough, double early_from) except -1 nogil:
        """Moves `point` to the minimum. It may stop early once it has gained `early_from`."""
        return 0

    cdef double step_to_point(self, Py_ssize_t i, double x) noexcept nogil:
        return self.point[i] - x

    cdef inline void shift(self, Py_ssize_t i, double to) noexcept nogil:
        add_scaled(self.slope, to - self.point[i], self.matrix + i * self.outer.ld, self.m)
        self.point[i] = to

    cdef int take_hessian(self, const double* hessian) except -1 nogil:
        cdef Py_ssize_t i, j, ld = self.outer.ld
        self.outer.gather(hessian, self.n, self.order if self.m else NULL, self.n)
        self.outer.eliminate(self.free, WEAK_PIVOT, 0)
        self.matrix, self.has_face = self.outer.u + self.free * (ld + 1), False
        for i in range(self.m):
            j = self.order[self.free + i]
            self.matrix[i * (ld + 1)] = (
                max(self.matrix[i * (ld + 1)], 0) + DAMPING * hessian[j * (self.n + 1)]
            )
        mirror(self.matrix, self.m, ld)
        return 0

    cdef int solve(
        self, const double* g, const double* x, double enough, bint may_stop_early, double* d
    ) except -1 nogil:
        """Solves exactly, unless it `may_stop_early` and the model's gain is above `enough`."""
        cdef Py_ssize_t i, j, free = self.free
        for i in range(self.n):
            self.vector[i] = -g[self.order[i]]
        self.outer.forward(self.vector, free)
        if self.m:
            for i in range(self.m):
                j = self.order[free + i]
                self.slope[i], self.point[i] = -self.vector[free + i], x[j]
            self.solve_remaining(enough, enough if may_stop_early else INFINITY)
            for i in range(self.m):
                self.vector[free + i] = self.step_to_point(i, x[self.order[free + i]])
        self.outer.backward(self.vector, free)
        for i in range(self.n):
            d[self.order[i]] = self.vector[i]
        return 0

    def step(
        self, const double[:, ::1] hessian, const double[::1] gradient, const double[::1] x
    ):
        """The step to the model's minimum."""
        for length in (hessian.shape[0], hessian.shape[1], gradient.shape[0], x.shape[0]):
            require_length("an argument of the model", length, self.n)
        result = np.empty(self.n)
        cdef double[::1] d = result
        with nogil:
            self.take_hessian(&hessian[0, 0])
            self.solve(&gradient[0], &x[0], INFINITY, False, &d[0])
        return result


cdef void mirror(double* matrix, Py_ssize_t n, Py_ssize_t ld) noexcept nogil:
    """Copies the upper triangle to the lower, in bands that stay in cache."""
    cdef Py_ssize_t top, i, j
    for top in range(0, n, 16):
        for j in range(top, n):
            for i in range(top, min(top + 16, j)):
                matrix[j * ld + i] = matrix[i * ld + j]

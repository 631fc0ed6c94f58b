# What the compiled loops know of a function: its smooth part's value, gradient and Hessian.

cimport cython

import numpy as np


cdef class Oracle:
    """Calls the `smooth` and `newton_matrix` methods of a Python object."""

    cdef object problem
    cdef Tally tally
    cdef readonly Py_ssize_t size
    cdef readonly bint is_rough  # values and gradients have only the digits of float32
    cdef int threads

    def __init__(self, problem):
        self.problem, self.size, self.tally = problem, problem.size, problem.tally
        self.threads = problem.threads

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        with gil:
            value[0], slope = self.problem.smooth(array_from(x, self.size))
            return copy_into(gradient, "the gradient", slope, self.size)

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        with gil:
            matrix = self.problem.newton_matrix(array_from(x, self.size))
            return copy_into(out, "the Hessian", matrix, self.size * self.size)

    def allow_rough(self, bint allowed):
        """Lets it work in float32, if that is faster."""


cdef struct RidgeTerm:
    const double* ridge
    const double* x
    double* gradient


cdef void add_ridge_term(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef RidgeTerm term = (<RidgeTerm*>job)[0]
    cdef vd penalty = splat(0), slope, point
    cdef Py_ssize_t v, j, rest
    for v in range(vectors_in(end - first)):
        j = first + v * LANES
        rest = end - j
        point = load_first(term.x + j, rest)
        slope = load_first(term.ridge + j, rest) * point
        penalty += slope * point
        store_first(term.gradient + j, load_first(term.gradient + j, rest) + slope, rest)
    sums[0] = total(penalty) / 2


@cython.final
cdef class RowsOracle(Oracle):
    """A loss over rows plus the ridge term, without the GIL. `curvature` None asks Python."""

    cdef Gradient gradient
    cdef Hessian curvature
    cdef Penalty penalty

    def __init__(self, problem, Rows rows, Penalty penalty not None, Hessian curvature=None):
        Oracle.__init__(self, problem)
        require_length("the penalty", penalty.size, self.size)
        require_length("x", self.size, rows.size)
        self.gradient, self.curvature, self.penalty = Gradient(rows), curvature, penalty

    def allow_rough(self, bint allowed):
        self.gradient = Gradient(self.gradient.rows, allowed)
        self.is_rough = self.gradient.rough

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        cdef RidgeTerm term = RidgeTerm(self.penalty.ridge, x, gradient)
        self.gradient.evaluate(x, value, gradient)
        value[0] += over_slices(add_ridge_term, &term, self.size, self.threads)
        return 0

    cdef int hessian(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t j
        if self.curvature is None:
            return Oracle.hessian(self, x, out)
        self.curvature.evaluate(x, out)
        for j in range(self.size):
            out[j * (self.size + 1)] += self.penalty.ridge[j]
        return 0


@cython.final
cdef class Standardised(Oracle):
    """Another oracle in variables u: x = scale·u, then each block's first entry loses centre·x."""

    cdef Oracle original
    cdef const double[:, ::1] centre
    cdef const double[::1] scale
    cdef double[::1] x

    def __init__(
        self, Oracle original not None, const double[:, ::1] centre not None,
        const double[::1] scale not None,
    ):
        self.original, self.size, self.tally = original, original.size, original.tally
        self.threads = original.threads
        require_length("centre", centre.shape[0] * centre.shape[1], self.size)
        require_length("scale", scale.shape[0], self.size)
        self.centre, self.scale, self.x = centre, scale, np.empty(self.size)

    cdef int evaluate(self, const double* u, double* value, double* gradient) except -1 nogil:
        cdef Py_ssize_t j, k, width = self.centre.shape[1]
        cdef double* x = &self.x[0]
        for j in range(self.size):
            x[j] = self.scale[j] * u[j]
        for k in range(self.centre.shape[0]):
            x[k * width] -= inner(&self.centre[k, 0], x + k * width, width)
        self.original.evaluate(x, value, gradient)
        for k in range(self.centre.shape[0]):
            add_scaled(gradient + k * width, -gradient[k * width], &self.centre[k, 0], width)
        for j in range(self.size):
            gradient[j] *= self.scale[j]
        return 0

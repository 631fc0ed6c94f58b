# The two-loop recursion of limited-memory BFGS.

cimport cython

import numpy as np


@cython.final
cdef class Memory:
    """The last `depth` steps s and the changes y in the gradient that they made."""

    cdef double[:, ::1] s, y
    cdef double[::1] curvature, alpha
    cdef Py_ssize_t n, depth, stored

    def __init__(self, Py_ssize_t n, Py_ssize_t depth):
        self.n, self.depth = n, depth
        self.s, self.y = np.empty((depth, n)), np.empty((depth, n))
        self.curvature, self.alpha = np.empty(depth), np.empty(depth)

    def __len__(self):
        return min(self.stored, self.depth)

    def clear(self):
        self.stored = 0

    def remember(self, const double[::1] s, const double[::1] y):
        """Keeps the pair and returns s·y, unless that is not positive."""
        cdef Py_ssize_t slot = self.stored % self.depth
        require_length("s", s.shape[0], self.n)
        cdef double curvature = dot(s, y)
        if curvature > 0:
            self.s[slot, :], self.y[slot, :], self.curvature[slot] = s, y, curvature
            self.stored += 1
        return curvature

    def apply(self, gradient, initial):
        """H⁻¹·gradient, where `initial` applies the first guess at H⁻¹ and returns a new array."""
        cdef Py_ssize_t oldest = self.stored - len(self), k, slot
        result = np.array(gradient)
        cdef double[::1] q = result
        cdef double beta
        require_length("the gradient", q.shape[0], self.n)
        with nogil:
            for k in range(self.stored - 1, oldest - 1, -1):
                slot = k % self.depth
                self.alpha[slot] = inner(&self.s[slot, 0], &q[0], self.n) / self.curvature[slot]
                add_scaled(&q[0], -self.alpha[slot], &self.y[slot, 0], self.n)
        q = result = initial(result)
        require_length("the direction", q.shape[0], self.n)
        with nogil:
            for k in range(oldest, self.stored):
                slot = k % self.depth
                beta = inner(&self.y[slot, 0], &q[0], self.n) / self.curvature[slot]
                add_scaled(&q[0], self.alpha[slot] - beta, &self.s[slot, 0], self.n)
        return result

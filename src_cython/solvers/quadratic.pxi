# The subproblem of proximal Newton: minimise g·d + ½dᵀHd + Σ l1ⱼ|xⱼ + dⱼ| with x + d in a box.

cimport cython
from libc.math cimport INFINITY, fabs, nextafter

import numpy as np

# Of each diagonal entry, so that dependent columns can be factored. It shortens the step along a
# weak direction, so the model's gain says nothing of the gap.
cdef double DAMPING = 1e-13
cdef int MOST_SWEEPS = 2000
# Shares of the gain so far. Below the first, a sweep has stopped helping; below the second, a face
# step has; and below the third, an entry that joins the face changes nothing.
cdef double IDLE_SWEEP = 1e-4, IDLE_FACE = 1e-2, NO_GAIN = 1e-9


@cython.final
cdef class QuadraticModel:
    """Variables with no L1 term and no bound are eliminated exactly, which also centres the rest.

    Coordinate descent on those finds the signs, and Cholesky steps on the non-zeros finish.
    """

    cdef Arena arena
    cdef ElasticNet terms  # None for a smooth penalty
    cdef Cholesky outer, face
    cdef Py_ssize_t n, free, m  # m = n − free variables remain
    cdef Py_ssize_t* order      # the free variables first
    cdef Py_ssize_t* members    # of the face: the remaining variables off zero and the bounds
    cdef double* vector         # in `order`: the reduced gradient, and then the step
    # Of the remaining variables:
    cdef double* matrix
    cdef double* slope
    cdef double* point
    cdef double* l1
    cdef double* lower
    cdef double* upper
    cdef double* move
    cdef Watch watch

    def __init__(self, Penalty penalty not None, int threads):
        cdef Py_ssize_t j, a = 0, n = penalty.size, b = n
        self.arena, self.n, self.outer = Arena(), n, Cholesky(n, threads)
        self.terms = None if type(penalty) is Penalty else penalty
        self.order = <Py_ssize_t*>self.arena.doubles(2 * n)
        self.members = self.order + n
        self.vector = self.arena.doubles(7 * n)
        self.slope, self.point, self.move = self.vector + n, self.vector + 2*n, self.vector + 3*n
        self.l1, self.lower, self.upper = self.move + n, self.move + 2 * n, self.move + 3 * n
        for j in range(n):
            if self.terms is None or (
                self.terms.l1[j] == 0 and self.terms.high(j) == -self.terms.low(j) == INFINITY
            ):
                self.order[a] = j
                a += 1
            else:
                b -= 1
                self.order[b] = j
        self.free, self.m = a, n - a
        if self.m:
            self.face = Cholesky(self.m, threads)

    cdef int solve(
        self, const double* hessian, const double* g, const double* x, double enough, double* d
    ) except -1 nogil:
        """Solves exactly if the model's gain is below `enough`; roughly, otherwise."""
        cdef Py_ssize_t i, j, free = self.free, ld
        self.outer.gather(hessian, self.n, self.order if self.m else NULL, self.n)
        self.outer.eliminate(free, WEAK_PIVOT, 0)
        ld = self.outer.ld
        for i in range(self.n):
            self.vector[i] = -g[self.order[i]]
        self.outer.forward(self.vector, free)
        if self.m:
            self.matrix = self.outer.u + free * (ld + 1)
            for i in range(self.m):
                j = self.order[free + i]
                self.slope[i], self.point[i] = -self.vector[free + i], x[j]
                self.l1[i], self.lower[i] = self.terms.l1[j], self.terms.low(j)
                self.upper[i] = self.terms.high(j)
                self.matrix[i * (ld + 1)] = (
                    max(self.matrix[i * (ld + 1)], 0) + DAMPING * hessian[j * (self.n + 1)]
                )
            mirror(self.matrix, self.m, ld)
            self.solve_remaining(enough)
            for i in range(self.m):
                self.vector[free + i] = self.step_to_point(i, x[self.order[free + i]])
        self.outer.backward(self.vector, free)
        for i in range(self.n):
            d[self.order[i]] = self.vector[i]
        return 0

    cdef inline double step_to_point(self, Py_ssize_t i, double x) noexcept nogil:
        """A step to a bound goes a little past it, so that rounding cannot leave x just short."""
        cdef double step = self.point[i] - x
        if x + step != self.point[i] and not self.lower[i] < self.point[i] < self.upper[i]:
            return nextafter(step, 2 * step)
        return step

    cdef inline void shift(self, Py_ssize_t i, double to) noexcept nogil:
        add_scaled(self.slope, to - self.point[i], self.matrix + i * self.outer.ld, self.m)
        self.point[i] = to

    cdef inline bint on_face(self, Py_ssize_t i) noexcept nogil:
        cdef double at = self.point[i]
        return self.lower[i] < at < self.upper[i] and (at != 0 or self.l1[i] == 0)

    cdef double descend(self, Py_ssize_t* moved, Py_ssize_t* entered) noexcept nogil:
        """One sweep of coordinate descent. Returns a lower bound on its gain."""
        cdef double gain = 0, curvature, best
        cdef Py_ssize_t i
        moved[0] = entered[0] = 0
        for i in range(self.m):
            curvature = self.matrix[i * (self.outer.ld + 1)]
            if curvature > 0:
                best = curvature * self.point[i] - self.slope[i]
                best = soft_threshold(best, self.l1[i]) / curvature
            else:  # a column of zeros
                best = 0 if self.l1[i] > 0 else self.point[i]
            best = min(max(best, self.lower[i]), self.upper[i])
            if best != self.point[i]:
                gain += curvature * (best - self.point[i]) * (best - self.point[i]) / 2
                moved[0] += 1
                entered[0] += not self.on_face(i) or best * self.point[i] < 0 < self.l1[i]
                self.shift(i, best)
        return gain

    cdef int solve_remaining(self, double enough) except -1 nogil:
        cdef double gained = 0, gain, before
        cdef Py_ssize_t moved, entered, sweeps = 0
        cdef int _
        cdef bint face_solved = False
        for _ in range(MOST_SWEEPS):
            gain = self.descend(&moved, &entered)
            gained, sweeps = gained + gain, sweeps + 1
            if interrupted(&self.watch, 0.3 * moved * self.m):
                return -1
            if moved == 0 or (gained > enough and gain < IDLE_SWEEP * gained):
                break
            if face_solved and (entered == 0 or gain <= NO_GAIN * max(gained, enough)):
                break
            # A factorisation costs about as much as moved / 24 sweeps.
            face_solved = sweeps > moved // 24 or gain < IDLE_SWEEP * gained
            if face_solved:
                before, sweeps = gained, 0
                self.solve_face(&gained)
                if gained > enough and gained - before < IDLE_FACE * gained:
                    break
        return 0

    cdef int solve_face(self, double* gained) except -1 nogil:
        """Newton steps with the signs held. A variable that meets zero or a bound leaves."""
        cdef Py_ssize_t size = 0, a, i, blocker
        cdef double length, limit, wall = 0, end
        cdef Py_ssize_t _
        for i in range(self.m):
            if self.on_face(i):
                self.members[size] = i
                size += 1
        self.face.gather(self.matrix, self.outer.ld, self.members, size)
        self.face.eliminate(size, DAMPING / 10, 0)
        for _ in range(size):
            for a in range(size):
                i = self.members[a]
                self.move[a] = -self.slope[i] - (self.l1[i] if self.point[i] > 0 else -self.l1[i])
            self.face.forward(self.move, size)
            end = inner(self.move, self.move, size)
            self.face.backward(self.move, size)
            length, blocker = 1, -1
            for a in range(size):
                i = self.members[a]
                limit = self.upper[i] if self.move[a] > 0 else self.lower[i]
                if self.l1[i] > 0 and self.point[i] * self.move[a] < 0:
                    limit = min(limit, 0) if self.move[a] > 0 else max(limit, 0)
                if fabs(limit - self.point[i]) < length * fabs(self.move[a]):
                    length, blocker, wall = (limit - self.point[i]) / self.move[a], a, limit
            gained[0] += end * length * (1 - length / 2)
            for a in range(size):
                i = self.members[a]
                if self.move[a] != 0:
                    self.shift(i, wall if a == blocker else self.point[i] + length * self.move[a])
            if interrupted(&self.watch, size * self.m):
                return -1
            if blocker < 0:
                break
            self.face.remove(blocker)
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
            self.solve(&hessian[0, 0], &gradient[0], &x[0], INFINITY, &d[0])
        return result


cdef void mirror(double* matrix, Py_ssize_t n, Py_ssize_t ld) noexcept nogil:
    """Copies the upper triangle to the lower, in bands that stay in cache."""
    cdef Py_ssize_t top, i, j
    for top in range(0, n, 16):
        for j in range(top, n):
            for i in range(top, min(top + 16, j)):
                matrix[j * ld + i] = matrix[i * ld + j]

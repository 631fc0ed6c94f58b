# The `ColumnModel` of L1 and bounds.

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memset


@cython.final
cdef class ElasticNetColumns(ColumnModel):
    cdef ElasticNet terms

    def __init__(self, ElasticNet penalty, X, intercept):
        ColumnModel.__init__(self, penalty, X, intercept)
        self.terms = penalty

    cdef double corner_value(self, const double* x) noexcept nogil:
        cdef double value = 0
        cdef Py_ssize_t a
        for a in range(self.screened):
            value += self.terms.l1[self.screen[a]] * fabs(x[self.screen[a]])
        return value

    cdef void rank(self, const double* slopes, double* ratios) noexcept nogil:
        cdef const double* l1 = self.terms.l1
        cdef const double* here = self.here
        cdef Py_ssize_t j
        for j in range(self.first, self.n):
            ratios[j] = fabs(slopes[j]) / l1[j] + (INFINITY if here[j] != 0 else 0)
        for j in range(self.first, self.n if self.terms.lower != NULL else 0):
            if here[j] == 0 and (self.terms.low(j) if slopes[j] > 0 else -self.terms.high(j)) >= 0:
                ratios[j] = 0

    cdef void keep_side(self) noexcept nogil:
        cdef Py_ssize_t a, j
        for a in range(self.screened):
            j = self.screen[a]
            self.end[j] = self.terms.clipped(j, self.end[j] * (self.end[j] * self.here[j] > 0))

    cdef double choose_active(self, double value) except? -1 nogil:
        cdef double gap = 0, excess = 0, violation, at
        cdef Py_ssize_t a, j
        for a in range(self.screened):
            j = self.screen[a]
            at = self.here[j]
            violation = fabs(self.slopes[j] + self.terms.nearest(j, at, self.slopes[j]))
            if (violation > 0 or at != 0) and self.spreads[j] + self.terms.ridge[j] > 0:
                self.active[self.count], self.count = j, self.count + 1
                self.worst = max(self.worst, violation / self.terms.l1[j])
                self.is_linear, self.used = not self.terms.ridge[j], self.used + (at != 0)
                self.sweep_cost += self.X.cost(j - self.first)
                gap += self.terms.entry_gap(j, at, self.slopes[j], value, &excess)
        cdef double typical = self.corner_value(self.here) / self.used if self.used else INFINITY
        for a in range(self.count):
            self.damp(self.active[a], self.terms.l1[self.active[a]], typical)
        return gap + excess * value

    cdef double sweep(self) noexcept nogil:
        cdef double worst = 0, spread, best
        cdef Py_ssize_t a, j
        for a in range(self.count):
            j = self.active[a]
            spread = self.spreads[j]
            best = soft_threshold(spread * self.end[j] - self.model_slope(j), self.terms.l1[j])
            best = self.terms.clipped(j, best / spread)
            worst = max(worst, fabs(best - self.end[j]) * spread / self.terms.l1[j])
            self.move_entry(j, best)
        return worst

    cdef inline double kept_on_face(self, Py_ssize_t j, double move) noexcept nogil:
        """Where entry j gets to, if zero and its bounds stop it."""
        cdef double to = self.end[j] + move
        return self.terms.clipped(j, 0 if to * self.end[j] < 0 else to)

    cdef int solve_face(self, double enough, int patience) except -1 nogil:
        """With the signs held. The step is projected back onto the face at the end.

        A column adds to the next direction's scores while it is in cache from its own residual.
        """
        cdef double* start = self.work  # the first residual
        cdef double* residual = start + self.n
        cdef double* direction = residual + self.n
        cdef double* step = direction + self.n
        cdef double* scaled = step + self.n
        cdef double norm = 0, previous, curvature, length, level, worst, at
        cdef Py_ssize_t a, j, size = 0, outside
        memset(self.scores, 0, 8 * self.n_rows)
        for a in range(self.count):
            j = self.active[a]
            at = self.end[j]
            if at != 0 and self.terms.low(j) < at < self.terms.high(j):
                at = self.model_slope(j) + (self.terms.l1[j] if at > 0 else -self.terms.l1[j])
                self.face[size], start[size], residual[size], step[size] = j, -at, -at, 0
                direction[size] = -at / self.spreads[j]
                self.X.add(j - self.first, direction[size], self.scores)
                norm, size = norm + at * at / self.spreads[j], size + 1
        while self.count_product():
            curvature = self.curvature_along(direction, size, &level)
            if not curvature > 0:
                break
            length, worst, outside, patience = norm / curvature, 0, 0, patience - 1
            memset(self.coming, 0, 8 * self.n_rows)
            for a in range(size):
                j = self.face[a]
                step[a] += length * direction[a]
                residual[a] -= length * (
                    self.X.dot(j - self.first, self.curved) + self.stiffness(j) * direction[a]
                )
                scaled[a] = residual[a] / self.spreads[j]
                self.X.add(j - self.first, scaled[a], self.coming)
                worst = max(worst, fabs(residual[a]) / self.terms.l1[j])
                outside += self.kept_on_face(j, step[a]) != self.end[j] + step[a]
            if worst < enough or (outside and patience < 0) or outside > MOST_OUTSIDE * size + 2:
                break
            previous, norm = norm, inner(residual, scaled, size)
            self.turn(direction, scaled, norm / previous, size)
        return self.take_projected(step, start, size)

    cdef int take_projected(
        self, const double* step, const double* downhill, Py_ssize_t size
    ) except -1 nogil:
        cdef double* move = self.work + self.n
        cdef double length = 1, edge = 0.5, level
        cdef Py_ssize_t a, j
        cdef int _
        for a in range(size):
            j = self.face[a]
            if self.kept_on_face(j, step[a]) != self.end[j] + step[a]:
                edge = min(edge, (self.kept_on_face(j, step[a]) - self.end[j]) / step[a])
        for _ in range(MOST_PROJECTIONS):
            for a in range(size):
                j = self.face[a]
                move[a] = self.kept_on_face(j, length * step[a]) - self.end[j]
            self.score(move, size)
            self.count_product()
            if self.curvature_along(move, size, &level) / 2 < inner(downhill, move, size):
                for a in range(size):
                    self.end[self.face[a]] = self.kept_on_face(self.face[a], length * step[a])
                self.take_scores(level)
                break
            length *= edge ** (1.0 / (MOST_PROJECTIONS - 1))
        return 0

# Proximal Newton for one output on sparse columns, with no Hessian matrix. Coordinate descent finds
# the signs of the step's end, and conjugate gradients on the non-zeros speed up its slow tail.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

cdef int MOST_PRODUCTS_OF_STEP = 3000  # sweeps and iterations of conjugate gradients, together
cdef int SWEEPS_BETWEEN = 4  # two runs of conjugate gradients
cdef int MOST_PROJECTIONS = 6  # of such a run's step, from all of it down to the face's edge
cdef double MOST_OUTSIDE = 0.01  # of the face: a run whose step takes more entries off it ends
cdef double DAMPED = 0.01  # see `damp`
cdef double FORCING = 0.1  # the least that a step cuts the violations by
cdef double LEAST_SPREAD = 1e-12  # of a column's sum of squares: what centring may leave of it


@cython.final
cdef class CoordinateStepper(Stepper):
    """The model is g·d + ½ Σᵢ hᵢ(xᵢ·d)² plus the penalty, where hᵢ is row i's curvature. The
    intercept is eliminated, which centres the columns implicitly.

    Every weight must have an L1 term. A violation is a slope's excess over it, as a share of it.
    """

    cdef ElasticNet terms
    cdef Moments moments
    cdef SparseColumns X
    cdef Py_ssize_t n_rows, first, count  # `first` is the entry of the first weight
    cdef int32_t* active  # `count` entries; the others stay where they are for this step
    cdef int32_t* face
    cdef double* pairs  # hᵢ·(xᵢ·d) and hᵢ for each row, side by side since both are read at once
    cdef double* scores  # hᵢ·(xᵢ·v) for a move v of the face
    cdef double* means  # of the columns under the curvature, and then their curvatures when centred
    cdef double* spreads
    cdef double* ridge  # the penalty's, and the damping
    cdef double* end  # x + d
    cdef double* work
    cdef double total  # curvature of the intercept; 0 without one
    cdef double level  # means·d
    cdef readonly Py_ssize_t products  # of the last step: sweeps and conjugate gradients

    def __init__(
        self, oracle, x, ElasticNet penalty not None, Rows rows not None, SparseColumns X not None
    ):
        Stepper.__init__(self, oracle, x, penalty)
        require_length("x", rows.size, self.n)
        require_length("a row", X.n_columns + rows.intercept, self.n)
        require_length("a column", X.n_rows, rows.layout.n_rows)
        self.terms, self.X, self.n_rows, self.first = penalty, X, X.n_rows, rows.intercept
        self.moments = Moments()
        self.moments.begin(rows, x, None, 0, 2)
        self.scores = self.moments.pooled = self.arena.doubles(X.n_rows)
        self.pairs = self.arena.doubles(2 * X.n_rows)
        self.means, self.spreads, self.end = self.new_vector(), self.new_vector(), self.new_vector()
        self.active, self.face = <int32_t*>self.new_vector(), <int32_t*>self.new_vector()
        self.ridge = self.new_vector()
        self.work = self.arena.doubles(5 * self.n)

    cdef inline double model_slope(self, Py_ssize_t j) noexcept nogil:
        return (
            self.slope[j] + self.X.dot(j - self.first, self.pairs, 2)
            + self.ridge[j] * (self.end[j] - self.here[j])
            - self.means[j] * (self.slope[0] * self.first + self.total * self.level)
        )

    cdef double begin_model(self) except -1 nogil:
        """Returns the largest violation."""
        cdef double* balance = self.work
        cdef double* slopes = self.work + self.n
        cdef double worst = 0, violation, centred
        cdef Py_ssize_t i, j
        memset(self.scores, 0, 8 * self.n_rows)
        self.moments.rows.pack(self.here, self.moments.x)
        self.moments.run()
        self.moments.rows.unpack(self.moments.product(), self.means)
        self.moments.rows.unpack(self.moments.product(1), self.spreads)
        for i in range(self.n_rows):
            self.pairs[2 * i], self.pairs[2 * i + 1] = 0, self.scores[i]
        self.total, self.level, self.count = self.means[0] * self.first, 0, 0
        for j in range(self.n):
            self.means[j] = self.means[j] / self.total if self.total > 0 else 0
            slopes[j] = self.slope[j] - self.means[j] * self.slope[0]
        self.terms.subgradient(self.here, slopes, balance)
        for j in range(self.first, self.n):
            violation = fabs(slopes[j] + balance[j]) / self.terms.l1[j]
            if violation > 0 or self.here[j] != 0:
                centred = self.spreads[j] - self.total * self.means[j] * self.means[j]
                self.spreads[j] = max(centred, LEAST_SPREAD * self.spreads[j])
                self.active[self.count], worst = j, max(worst, violation)
                self.count += self.spreads[j] + self.terms.ridge[j] > 0
        self.damp(min(worst, 1.0))
        memcpy(self.end, self.here, 8 * self.n)
        return worst

    cdef void damp(self, double violation) noexcept nogil:
        """Dependent columns leave the model flat directions, along which a step would run off.

        With this ridge term, the violation can move a weight by 1 / DAMPED typical weights. It
        fades as the violation does, so Newton's method keeps its speed.
        """
        cdef Py_ssize_t a, j, used = 0
        for a in range(self.count):
            used += self.here[self.active[a]] != 0
        cdef double typical = self.terms.value(self.here) / used if used else INFINITY  # l1·|w|
        cdef const double* l1 = self.terms.l1
        for a in range(self.count):
            j = self.active[a]
            self.ridge[j] = self.terms.ridge[j] + DAMPED * violation * l1[j] * (l1[j] / typical)
            self.spreads[j] += self.ridge[j]

    cdef double sweep(self) noexcept nogil:
        """Returns the largest violation that it met."""
        cdef double worst = 0, spread, move, best
        cdef const int64_t* pointers = self.X.pointers - self.first
        cdef double* row
        cdef Py_ssize_t a, j, e
        for a in range(self.count):
            j = self.active[a]
            spread = self.spreads[j]
            best = soft_threshold(spread * self.end[j] - self.model_slope(j), self.terms.l1[j])
            best = self.terms.clipped(j, best / spread)
            move = best - self.end[j]
            if move != 0:
                for e in range(pointers[j], pointers[j + 1]):
                    row = self.pairs + 2 * self.X.rows[e]
                    row[0] += move * self.X.value(e) * row[1]
                self.end[j], self.level = best, self.level + move * self.means[j]
                worst = max(worst, fabs(move) * spread / self.terms.l1[j])
        self.products += 1
        return worst

    cdef double curvature_along(
        self, const double* v, Py_ssize_t size, double* level
    ) noexcept nogil:
        """For a move v of the face. Sets `scores`, and leaves means·v in `level`."""
        cdef const int64_t* pointers = self.X.pointers - self.first
        cdef double* scores = self.scores
        cdef double curvature = 0, move
        cdef Py_ssize_t a, i, j, e
        memset(scores, 0, 8 * self.n_rows)
        level[0], self.products = 0, self.products + 1
        for a in range(size):
            j, move = self.face[a], v[a]
            for e in range(pointers[j], pointers[j + 1]):
                scores[self.X.rows[e]] += move * self.X.value(e)
            level[0] += self.means[j] * move
            curvature += self.ridge[j] * move * move
        for i in range(self.n_rows):
            curvature += self.pairs[2 * i + 1] * (scores[i] - level[0]) * (scores[i] - level[0])
            scores[i] *= self.pairs[2 * i + 1]
        return curvature

    cdef inline double kept_on_face(self, Py_ssize_t j, double move) noexcept nogil:
        """Where entry j gets to, if zero and its bounds stop it."""
        cdef double to = self.end[j] + move
        return self.terms.clipped(j, 0 if to * self.end[j] < 0 else to)

    cdef int solve_face(self, double enough, int patience) except -1 nogil:
        """Conjugate gradients with the signs held. After `patience` iterations, they end as soon as
        their step leaves the face at all. It is then projected back.
        """
        cdef double* start = self.work  # the first residual
        cdef double* residual = start + self.n
        cdef double* direction = residual + self.n
        cdef double* step = direction + self.n
        cdef double* scaled = step + self.n
        cdef double norm = 0, previous, curvature, length, level, worst, at
        cdef Py_ssize_t a, j, size = 0, outside
        for a in range(self.count):
            j = self.active[a]
            at = self.end[j]
            if at != 0 and self.terms.low(j) < at < self.terms.high(j):
                at = self.model_slope(j) + (self.terms.l1[j] if at > 0 else -self.terms.l1[j])
                self.face[size], start[size], residual[size], step[size] = j, -at, -at, 0
                direction[size] = -at / self.spreads[j]
                norm, size = norm + at * at / self.spreads[j], size + 1
        while self.products < MOST_PRODUCTS_OF_STEP:
            curvature = self.curvature_along(direction, size, &level)
            if not curvature > 0:
                break
            length, worst, outside, patience = norm / curvature, 0, 0, patience - 1
            for a in range(size):
                j = self.face[a]
                step[a] += length * direction[a]
                residual[a] -= length * (
                    self.X.dot(j - self.first, self.scores, 1) + self.ridge[j] * direction[a]
                    - self.total * self.means[j] * level
                )
                scaled[a] = residual[a] / self.spreads[j]
                worst = max(worst, fabs(residual[a]) / self.terms.l1[j])
                outside += self.kept_on_face(j, step[a]) != self.end[j] + step[a]
            if interrupted(&self.watch, 10.0 * size + self.n_rows):
                return -1
            if worst < enough or (outside and patience < 0) or outside > MOST_OUTSIDE * size + 2:
                break
            previous, norm = norm, inner(residual, scaled, size)
            for a in range(size):
                direction[a] = scaled[a] + norm / previous * direction[a]
        self.take_projected(step, start, size)
        return 0

    cdef void take_projected(
        self, const double* step, const double* downhill, Py_ssize_t size
    ) noexcept nogil:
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
            if self.curvature_along(move, size, &level) / 2 < inner(downhill, move, size):
                for a in range(size):
                    self.end[self.face[a]] = self.kept_on_face(self.face[a], length * step[a])
                for a in range(self.n_rows):
                    self.pairs[2 * a] += self.scores[a]
                self.level += level
                return
            length *= edge ** (1.0 / (MOST_PROJECTIONS - 1))

    cdef int step(self) except -1 nogil:
        """A violation times F is about what the certificate will find."""
        cdef double worst = self.begin_model(), allowed = self.threshold() / (4 * fabs(self.value))
        cdef double enough = max(worst * min(FORCING, sqrt(worst)), allowed)
        cdef Py_ssize_t j
        cdef int sweeps = 0
        enough, self.products = min(enough, worst / 2), 0
        while self.sweep() > enough and self.products < MOST_PRODUCTS_OF_STEP:
            sweeps += 1
            if sweeps % SWEEPS_BETWEEN == 0:
                self.solve_face(enough / 2, sweeps)
            if interrupted(&self.watch, 10.0 * self.count + self.n_rows):
                return -1
        for j in range(self.n):
            self.direction[j] = self.end[j] - self.here[j]
        if self.total > 0:
            self.direction[0] = -self.slope[0] / self.total - self.level
        if not self.line_search(1, INFINITY, False):
            return STUCK
        return RUNNING

# The `ColumnModel` of a group lasso. Its active units are groups, each with its own Gram matrix.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    LARGEST_GROUP = 32
    INNER_STEPS = 3  # proximal steps on a group's Gram matrix, for each reading of its columns

largest_group = LARGEST_GROUP


@cython.final
cdef class GroupLassoColumns(ColumnModel):
    """Arrays by member have a row of `side` numbers for each, and so a matrix for each group."""

    cdef GroupLasso terms
    cdef Py_ssize_t side
    cdef double* grams  # by member: of the centred columns, with their stiffness
    cdef double* roots  # by member: the Cholesky factor of that and the penalty's Hessian
    cdef double* probe  # pairs whose derivatives are zero
    cdef double* no_errors

    def __init__(self, GroupLasso penalty, X, intercept):
        ColumnModel.__init__(self, penalty, X, intercept)
        require_length("the groups' members", len(penalty.members), self.X.n_columns)
        self.terms, self.side = penalty, np.diff(penalty.starts).max()
        if self.side > LARGEST_GROUP:
            raise ValueError("a group is too large")
        self.grams = self.arena.doubles(self.side * self.n)
        self.roots = self.arena.doubles(self.side * self.n)
        self.probe, self.no_errors = self.zeros(2 * self.padded), self.zeros(self.n)

    cdef inline const Py_ssize_t* entries(self, Py_ssize_t g) noexcept nogil:
        return &self.terms.members[self.terms.starts[g]]

    cdef inline double length_in(self, const double* x, Py_ssize_t g) noexcept nogil:
        """Leaves the group's entries at the start of the penalty's `work`."""
        cdef const double* own = self.terms.gathered(x, g, 0)
        return group_length(own, self.terms.scales_of(g), self.terms.count(g))

    cdef double corner_value(self, const double* x) noexcept nogil:
        return self.terms.value(x)

    cdef void rank(self, const double* slopes, double* ratios) noexcept nogil:
        cdef Py_ssize_t g, a, n
        cdef double ratio
        for g in range(self.terms.groups):
            n, ratio = self.terms.count(g), INFINITY
            if self.length_in(self.here, g) == 0:
                ratio = dual_length(self.terms.gathered(slopes, g, 0), self.terms.scales_of(g), n)
            for a in range(n):
                ratios[self.entries(g)[a]] = ratio

    cdef void keep_side(self) noexcept nogil:
        cdef Py_ssize_t g, a
        self.terms.keep_orthant(self.here, self.end)
        for g in range(self.terms.groups):
            for a in range(self.terms.count(g) if self.length_in(self.here, g) == 0 else 0):
                self.end[self.entries(g)[a]] = 0

    cdef double choose_active(self, double value) except? -1 nogil:
        cdef double* balance = self.work
        cdef double* slopes = self.work + self.n  # zero outside the screen
        cdef double gap = 0, excess = 0, violation, typical
        cdef Py_ssize_t g, a, n, groups_used = 0
        cdef bint is_used
        memset(slopes, 0, 8 * self.n)
        for a in range(self.screened):
            slopes[self.screen[a]] = self.slopes[self.screen[a]]
        self.terms.subgradient(self.here, slopes, balance)
        add_scaled(balance, 1, slopes, self.n)
        for g in range(self.terms.groups):
            n, is_used = self.terms.count(g), self.length_in(self.here, g) > 0
            violation = dual_length(self.terms.gathered(balance, g, 0), self.terms.scales_of(g), n)
            if violation > 0 or is_used:
                self.active[self.count], self.count = g, self.count + 1
                self.worst, self.used = max(self.worst, violation), self.used + n * is_used
                self.is_linear = not self.terms.ridge[self.entries(g)[0]]
                gap += self.terms.group_gap(g, self.here, slopes, self.no_errors, &excess)
                groups_used += is_used
        typical = self.corner_value(self.here) / groups_used if groups_used else INFINITY
        for a in range(self.n_rows):
            self.probe[a * self.X.step] = 0
            self.probe[a * self.X.step + self.X.apart] = self.pairs[a * self.X.step + self.X.apart]
        for a in range(self.count):
            self.measure_group(self.active[a], typical)
        return gap + excess * value

    cdef void measure_group(self, Py_ssize_t g, double typical) noexcept nogil:
        cdef const Py_ssize_t* entries = self.entries(g)
        cdef double* gram = self.grams + self.terms.starts[g] * self.side
        cdef Py_ssize_t a, b, j, n = self.terms.count(g), side = self.side
        for a in range(n):
            j = entries[a]
            self.damp(j, self.terms.scales_of(g)[a], typical)
            gram[a * (side + 1)] = max(self.spreads[j], LEAST_PIVOT)
            self.sweep_cost += self.X.cost(j - self.first) + 100
            self.spent += self.X.cost(j - self.first) * (a + 2) / 2
            if a == 0:
                continue
            self.X.move(j - self.first, 1, self.probe)
            for b in range(a):
                gram[a * side + b] = gram[b * side + a] = (
                    self.X.slope(entries[b] - self.first, self.probe)
                    - self.total * self.means[j] * self.means[entries[b]]
                )
            self.X.move(j - self.first, -1, self.probe)

    cdef double sweep(self) noexcept nogil:
        cdef double at[LARGEST_GROUP]
        cdef double pulls[LARGEST_GROUP]  # minus the slopes that the group would have at zero
        cdef double bounds[LARGEST_GROUP]  # a diagonal above the Gram matrix, by Gershgorin's discs
        cdef double moved[LARGEST_GROUP]
        cdef const Py_ssize_t* entries
        cdef const double* gram
        cdef double* scales
        cdef double worst = 0
        cdef Py_ssize_t k, g, a, b, n, side = self.side
        cdef int _
        for k in range(self.count):
            g = self.active[k]
            entries, n, scales = self.entries(g), self.terms.count(g), self.terms.scales_of(g)
            gram = self.grams + self.terms.starts[g] * side
            for a in range(n):
                at[a], moved[a] = self.end[entries[a]], 1 / sqrt(gram[a * (side + 1)])
            for a in range(n):
                pulls[a], bounds[a] = -self.model_slope(entries[a]), 0
                for b in range(n):
                    pulls[a] += gram[a * side + b] * at[b]
                    bounds[a] += fabs(gram[a * side + b]) * moved[b]
                bounds[a] /= moved[a]
            if dual_length(pulls, scales, n) <= 1:
                memset(at, 0, 8 * n)
            else:
                for _ in range(INNER_STEPS):
                    for a in range(n):
                        moved[a] = pulls[a] + bounds[a] * at[a]
                        for b in range(n):
                            moved[a] -= gram[a * side + b] * at[b]
                    shrink_group(moved, bounds, scales, n)
                    memcpy(at, moved, 8 * n)
            for a in range(n):
                moved[a] = (at[a] - self.end[entries[a]]) * bounds[a]
                self.move_entry(entries[a], at[a])
            worst = max(worst, dual_length(moved, scales, n))
        return worst

    cdef void bend(self, Py_ssize_t g, const double* v, double* out) noexcept nogil:
        """out ← the Hessian of ‖s∘w‖ times v. It is (S² − uuᵀ) / ‖s∘w‖, for the gradient u."""
        cdef double inverse = 1 / self.length_in(self.end, g), along = 0
        cdef const double* w = self.terms.work
        cdef const double* s = self.terms.scales_of(g)
        cdef Py_ssize_t a, n = self.terms.count(g)
        for a in range(n):
            along += s[a] * (s[a] * w[a] * inverse) * v[a]
        for a in range(n):
            out[a] = s[a] * s[a] * inverse * (v[a] - w[a] * inverse * along)

    cdef void factor_group(self, Py_ssize_t g) noexcept nogil:
        """The lower triangle, with the inverses on its diagonal."""
        cdef double unit[LARGEST_GROUP]
        cdef Py_ssize_t a, b, c, side = self.side, first = self.terms.starts[g] * side
        cdef double* root = self.roots + first
        cdef double rest, whole
        memset(unit, 0, sizeof(unit))
        for a in range(self.terms.count(g)):
            unit[a] = 1
            self.bend(g, unit, root + a * side)
            unit[a] = 0
            for b in range(a + 1):
                rest = whole = root[a * side + b] + self.grams[first + a * side + b]
                for c in range(b):
                    rest -= root[a * side + c] * root[b * side + c]
                if b < a:
                    root[a * side + b] = rest * root[b * (side + 1)]
                else:
                    root[a * side + b] = 1 / sqrt(max(rest, WEAK_PIVOT * whole))

    cdef void precondition(
        self, Py_ssize_t g, const double* residual, double* scaled, double* scores
    ) noexcept nogil:
        """Solves with the group's factor, and adds the solution's scores."""
        cdef Py_ssize_t a, b, n = self.terms.count(g), side = self.side
        cdef const double* root = self.roots + self.terms.starts[g] * side
        memcpy(scaled, residual, 8 * n)
        for a in range(n):
            for b in range(a):
                scaled[a] -= root[a * side + b] * scaled[b]
            scaled[a] *= root[a * (side + 1)]
        for a in range(n - 1, -1, -1):
            for b in range(a + 1, n):
                scaled[a] -= root[b * side + a] * scaled[b]
            scaled[a] *= root[a * (side + 1)]
            self.X.add(self.entries(g)[a] - self.first, scaled[a], scores)

    cdef bint turns(self, Py_ssize_t g, const double* step, double length) noexcept nogil:
        """Whether so much of the step turns the group by more than a right angle."""
        cdef const double* s = self.terms.scales_of(g)
        cdef double along = 0, at
        cdef Py_ssize_t a
        for a in range(self.terms.count(g)):
            at = s[a] * self.end[self.entries(g)[a]]
            along += at * (at + length * s[a] * step[a])
        return along < 0

    cdef int solve_face(self, double enough, int patience) except -1 nogil:
        """One Newton step on the groups in use, which are moved to the front of `active`."""
        cdef double* residual = self.work
        cdef double* direction = residual + self.n
        cdef double* step = direction + self.n
        cdef double* scaled = step + self.n
        cdef double* bent = scaled + self.n
        cdef double norm, previous, curvature, length, level, worst
        cdef double* s
        cdef Py_ssize_t k, g, a, j, n, at, size = 0, groups = 0, outside
        memset(self.scores, 0, 8 * self.n_rows)
        for k in range(self.count):
            g = self.active[k]
            length, s = self.length_in(self.end, g), self.terms.scales_of(g)
            if length == 0:
                continue
            self.active[k], self.active[groups], groups = self.active[groups], g, groups + 1
            for a in range(self.terms.count(g)):
                j = self.face[size + a] = self.entries(g)[a]
                self.slopes[j], step[size + a] = self.model_slope(j), 0
                residual[size + a] = -self.slopes[j] - s[a] * (s[a] * self.end[j] / length)
            self.factor_group(g)
            self.precondition(g, residual + size, direction + size, self.scores)
            size += self.terms.count(g)
        norm = inner(residual, direction, size)
        while self.count_product():
            at = 0
            for k in range(groups):
                self.bend(self.active[k], direction + at, bent + at)
                at += self.terms.count(self.active[k])
            curvature = self.curvature_along(direction, size, &level) + inner(bent, direction, size)
            if not curvature > 0:
                break
            length, worst, outside, patience, at = norm / curvature, 0, 0, patience - 1, 0
            memset(self.coming, 0, 8 * self.n_rows)
            for k in range(groups):
                g = self.active[k]
                n = self.terms.count(g)
                for a in range(at, at + n):
                    j, step[a] = self.face[a], step[a] + length * direction[a]
                    residual[a] -= length * (
                        self.X.dot(j - self.first, self.curved) + bent[a]
                        + self.stiffness(j) * direction[a]
                    )
                self.precondition(g, residual + at, scaled + at, self.coming)
                worst = max(worst, dual_length(residual + at, self.terms.scales_of(g), n))
                outside, at = outside + self.turns(g, step + at, 1), at + n
            if worst < enough or (outside and patience < 0) or outside > MOST_OUTSIDE * groups + 2:
                break
            previous, norm = norm, inner(residual, scaled, size)
            self.turn(direction, scaled, norm / previous, size)
        return self.take_projected(step, groups, size)

    cdef int take_projected(
        self, const double* step, Py_ssize_t groups, Py_ssize_t size
    ) except -1 nogil:
        """As much of the step as lowers the model. A group that it turns stops at zero."""
        cdef double* move = self.work
        cdef double* to = self.work + self.n
        cdef double length = 1, level, change
        cdef Py_ssize_t k, g, a, n, at
        cdef bint stops
        cdef int _
        for _ in range(MOST_PROJECTIONS):
            change, at = 0, 0
            for k in range(groups):
                g = self.active[k]
                n, stops = self.terms.count(g), self.turns(g, step + at, length)
                for a in range(at, at + n):
                    to[a] = 0 if stops else self.end[self.face[a]] + length * step[a]
                    move[a] = to[a] - self.end[self.face[a]]
                    change += self.slopes[self.face[a]] * move[a]
                change += length_change(
                    self.terms.gathered(self.end, g, 0), to + at, self.terms.scales_of(g), n
                )
                at += n
            self.score(move, size)
            self.count_product()
            if change + self.curvature_along(move, size, &level) / 2 < 0:
                for a in range(size):
                    self.end[self.face[a]] = to[a]
                self.take_scores(level)
                break
            length /= 3
        return 0

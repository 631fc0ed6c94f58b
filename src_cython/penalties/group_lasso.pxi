# h(x) = Σ_g ‖s_g∘x_g‖, the Euclidean length of each group's entries times their scales s.
# A group whose scales are infinite is held at zero.

cimport cython
from libc.math cimport INFINITY, fabs, isfinite, sqrt

cdef int MOST_RADIUS_STEPS = 100


cdef double group_length(const double* x, const double* s, Py_ssize_t n) noexcept nogil:
    cdef double sum = 0
    cdef Py_ssize_t j
    for j in range(n):
        if x[j] != 0:
            sum += (s[j] * x[j]) * (s[j] * x[j])
    return sqrt(sum)


cdef double dual_length(const double* g, const double* s, Py_ssize_t n) noexcept nogil:
    """Slopes g leave a group at zero if this is at most 1."""
    cdef double sum = 0
    cdef Py_ssize_t j
    for j in range(n):
        sum += (g[j] / s[j]) * (g[j] / s[j])
    return sqrt(sum)


cdef double length_change(
    const double* start, const double* end, const double* s, Py_ssize_t n
) noexcept nogil:
    cdef double squares = 0
    cdef Py_ssize_t j
    for j in range(n):
        if end[j] != start[j]:
            squares += s[j] * (end[j] - start[j]) * (s[j] * (end[j] + start[j]))
    return squares / (group_length(start, s, n) + group_length(end, s, n)) if squares else 0


cdef void shrink_group(double* c, const double* d, const double* s, Py_ssize_t n) noexcept nogil:
    """c ← the w that minimises Σ (dⱼwⱼ²/2 − cⱼwⱼ) + ‖s∘w‖, for d > 0.

    That is wⱼ = cⱼ·ρ / (dⱼ·ρ + sⱼ²), where ρ = ‖s∘w‖ solves Σ (sⱼcⱼ / (dⱼ·ρ + sⱼ²))² = 1. The
    left side to the power −½ is concave in ρ, so Newton's method rises to the root from zero.
    """
    cdef double radius = 0, sum, slope, term, inverse, step
    cdef Py_ssize_t j
    cdef int _
    for _ in range(MOST_RADIUS_STEPS if dual_length(c, s, n) > 1 else 0):
        sum = slope = 0
        for j in range(n):
            inverse = 1 / (d[j] * radius / s[j] + s[j])
            term = (c[j] * inverse) * (c[j] * inverse)
            sum, slope = sum + term, slope + term * inverse * d[j] / s[j]
        step = sum * (sqrt(sum) - 1) / slope
        radius += step
        if not step > 1e-15 * radius:
            break
    for j in range(n):
        c[j] = c[j] * radius / (d[j] * radius + s[j] * s[j]) if radius > 0 else 0


@cython.final
cdef class GroupLasso(Penalty):
    """`members` lists the entries that are in a group, group by group, and `scales` follows it.

    Group g has those from starts[g] to starts[g + 1]. One object serves one caller at a time.
    """

    cdef const Py_ssize_t[::1] members, starts
    cdef double[::1] scales
    cdef Py_ssize_t groups
    cdef Arena arena
    cdef double* is_member
    cdef double* work  # three vectors

    def __init__(self, ridge, members, starts, scales):
        Penalty.__init__(self, ridge)
        self.members, self.starts, self.scales = members, starts, scales
        self.groups, self.arena = len(starts) - 1, Arena()
        require_length("scales", len(scales), len(members))
        require_length("members", len(members), starts[self.groups])
        self.is_member, self.work = self.arena.doubles(self.size), self.arena.doubles(3 * self.size)
        cdef Py_ssize_t j
        for j in range(self.size):
            self.is_member[j] = 0
        for j in range(self.members.shape[0]):
            self.is_member[self.members[j]] = 1

    cdef inline Py_ssize_t count(self, Py_ssize_t g) noexcept nogil:
        return self.starts[g + 1] - self.starts[g]

    cdef inline double* scales_of(self, Py_ssize_t g) noexcept nogil:
        return &self.scales[self.starts[g]]

    cdef inline double* gathered(self, const double* x, Py_ssize_t g, int slot) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.count(g)):
            self.work[slot * self.size + a] = x[self.members[self.starts[g] + a]]
        return self.work + slot * self.size

    cdef inline void scatter(self, const double* own, Py_ssize_t g, double* x) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.count(g)):
            x[self.members[self.starts[g] + a]] = own[a]

    cdef double value(self, const double* x) noexcept nogil:
        cdef double value = 0
        cdef Py_ssize_t g
        for g in range(self.groups):
            value += group_length(self.gathered(x, g, 0), self.scales_of(g), self.count(g))
        return value

    cdef double change(self, const double* start, const double* end) noexcept nogil:
        cdef double change = 0
        cdef Py_ssize_t g
        for g in range(self.groups):
            change += length_change(
                self.gathered(start, g, 0), self.gathered(end, g, 1), self.scales_of(g),
                self.count(g),
            )
        return change

    cdef void prox(self, double* x, double step) noexcept nogil:
        cdef double* own
        cdef double* curvature = self.work + self.size
        cdef Py_ssize_t g, a
        for g in range(self.groups):
            if step == 0 and isfinite(self.scales_of(g)[0]):
                continue
            own = self.gathered(x, g, 0)
            for a in range(self.count(g)):
                own[a], curvature[a] = own[a] / step if step else 0, 1 / step
            shrink_group(own, curvature, self.scales_of(g), self.count(g))
            self.scatter(own, g, x)

    cdef void keep_orthant(self, const double* start, double* end) noexcept nogil:
        """A group that has turned by more than a right angle stops at zero."""
        cdef double* own
        cdef Py_ssize_t g, a
        for g in range(self.groups):
            own = self.gathered(end, g, 0)
            if inner(own, self.gathered(start, g, 1), self.count(g)) < 0:
                for a in range(self.count(g)):
                    end[self.members[self.starts[g] + a]] = 0

    cdef void subgradient(self, const double* x, const double* slope, double* v) noexcept nogil:
        cdef double* own
        cdef double* pull
        cdef double* s
        cdef double length, excess
        cdef Py_ssize_t g, a
        Penalty.subgradient(self, x, slope, v)
        for g in range(self.groups):
            own, pull, s = self.gathered(x, g, 0), self.gathered(slope, g, 1), self.scales_of(g)
            length = group_length(own, s, self.count(g))
            excess = max(dual_length(pull, s, self.count(g)), 1.0)
            for a in range(self.count(g)):
                own[a] = s[a] * (s[a] * own[a] / length) if length else -pull[a] / excess
            self.scatter(own, g, v)

    cdef bint holds(self, Py_ssize_t j) noexcept nogil:
        return self.ridge[j] > 0 or self.is_member[j]

    cdef double gap(
        self, const double* x, const double* slope, const double* error, double value
    ) noexcept nogil:
        cdef double gap = 0, excess = 0
        cdef Py_ssize_t j, g
        for j in range(self.size):
            if not isfinite(slope[j] + error[j]):
                return INFINITY
            if not self.is_member[j]:
                gap += ridge_gap(fabs(slope[j]) + error[j], self.ridge[j])
        for g in range(self.groups):
            gap += self.group_gap(g, x, slope, error, &excess)
        return gap + excess * value

    cdef double group_gap(
        self, Py_ssize_t g, const double* x, const double* slope, const double* error,
        double* excess,
    ) noexcept nogil:
        """With no ridge, slopes of dual length 1 + e gain at most e·‖s∘w‖. e raises `excess`."""
        cdef const Py_ssize_t* entries = &self.members[self.starts[g]]
        cdef double* own = self.gathered(x, g, 0)
        cdef double* ridge = self.gathered(self.ridge, g, 1)
        cdef double* w = self.work + 2 * self.size
        cdef double* s = self.scales_of(g)
        cdef Py_ssize_t n = self.count(g), a, j
        cdef bint has_ridge = True
        for a in range(n):
            w[a] = fabs(slope[entries[a]]) + error[entries[a]]
            has_ridge &= ridge[a] > 0
        cdef double steepness = dual_length(w, s, n), gap = 0, move
        if steepness <= 1 and group_length(own, s, n) == 0:
            return 0
        for a in range(n):
            w[a] = ridge[a] * own[a] - slope[entries[a]] if has_ridge else 0
        if has_ridge:
            shrink_group(w, ridge, s, n)
        else:
            excess[0] = max(excess[0], steepness - 1)
        for a in range(n):
            j, move = entries[a], w[a] - own[a]
            gap += error[j] * fabs(move) - slope[j] * move
            if has_ridge:
                gap += ridge_gap(error[j], ridge[a]) - ridge[a] * move * move / 2
        return max(gap - length_change(own, w, s, n), 0.0)

    cdef void scale(self, double factor) noexcept nogil:
        cdef Py_ssize_t a
        Penalty.scale(self, factor)
        for a in range(self.scales.shape[0]):
            self.scales[a] *= factor

    def quadratic_model(self, int threads):
        return GroupLassoModel(self, threads)

    def column_model(self, Columns X, bint intercept):
        return GroupLassoColumns(self, X, intercept)

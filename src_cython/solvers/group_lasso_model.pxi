# The subproblem of proximal Newton under a group lasso.

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

cdef int MOST_GROUP_ROUNDS = 500, MOST_SHORTENINGS = 40, MOST_UNSEEN = 20
cdef double UNSEEN_GAIN = 1e-16  # of h
cdef double LEAST_VIOLATION = 1e-13  # of a group's slopes, as a dual length
cdef double FAINT = 1e-6  # of a group's violation: the most that its weights change its slopes
cdef double CHORD_GAIN = 20  # a factor whose step cuts the decrement by less is renewed
cdef double IDLE_STEP = 1e-3  # of the gain so far: an inexact solution ends at such a step


@cython.final
cdef class GroupLassoModel(QuadraticModel):
    """A sweep lets groups enter and leave. On the others h is smooth, so Newton steps finish."""

    cdef GroupLasso terms
    cdef double* trial
    cdef double* product

    cdef int arrange(self) except -1:
        cdef Py_ssize_t j
        self.terms = self.penalty
        self.m = self.terms.members.shape[0]
        self.trial, self.product = self.arena.doubles(self.m), self.arena.doubles(self.m)
        for j in range(self.n):
            if not self.terms.is_member[j]:
                self.order[self.free], self.free = j, self.free + 1
        for j in range(self.m):
            self.order[self.free + j] = self.terms.members[j]
        return 0

    cdef inline double length_of(self, Py_ssize_t g, const double* x) noexcept nogil:
        return group_length(x + self.terms.starts[g], self.terms.scales_of(g), self.terms.count(g))

    cdef double sweep(self) noexcept nogil:
        """Lowers the model by one group at a time, where zero is or should be. Returns the gain."""
        cdef Py_ssize_t g, a, first, n, ld = self.outer.ld
        cdef double gain = 0, own, curvature, pull, length, excess, share
        cdef bint enters
        cdef double* c = self.move  # minus the slopes that the group would have at zero
        cdef double* w
        cdef double* s
        cdef const double* block
        for g in range(self.terms.groups):
            first, n, s = self.terms.starts[g], self.terms.count(g), self.terms.scales_of(g)
            w, block = self.point + first, self.matrix + first * (ld + 1)
            length = group_length(w, s, n)
            for a in range(n):
                self.trial[a] = inner(block + a * ld, w, n) if length else 0
                c[a] = self.trial[a] - self.slope[first + a]
            excess = dual_length(c, s, n) - 1
            enters = excess > LEAST_VIOLATION * (length == 0)
            # A group that is all but zero blocks Newton's steps, so it enters afresh.
            if enters == (length > 0) and dual_length(self.trial, s, n) >= FAINT * excess:
                continue
            own = length + (inner(self.slope + first, w, n) - inner(c, w, n)) / 2
            share = 0
            if enters:
                for a in range(n):  # the block's diagonal gives a direction
                    self.trial[a], self.product[a] = c[a], max(block[a * (ld + 1)], 1e-300)
                shrink_group(self.trial, self.product, s, n)
                curvature, pull = 0, inner(c, self.trial, n) - group_length(self.trial, s, n)
                for a in range(n):
                    curvature += self.trial[a] * inner(block + a * ld, self.trial, n)
                share = pull / curvature if pull > 0 and curvature > 0 else 0
                own += pull * share / 2
                if not own > 0:
                    continue
            self.has_face, gain = False, gain + own
            for a in range(n):
                self.shift(first + a, self.trial[a] * share if share else 0)
        return gain

    cdef double measure_face(self, Py_ssize_t* size) noexcept nogil:
        """Lists the members and their residuals. Returns a group's largest violation."""
        cdef Py_ssize_t g, a, i, count = 0
        cdef double length, worst = 0
        cdef double* s
        for g in range(self.terms.groups):
            length, s = self.length_of(g, self.point), self.terms.scales_of(g)
            if length == 0:
                continue
            for a in range(self.terms.count(g)):
                i = self.terms.starts[g] + a
                self.has_face &= count + a < self.face.size and self.members[count + a] == i
                self.members[count + a] = i
                self.residual[count + a] = -self.slope[i] - s[a] * (s[a] * self.point[i] / length)
            worst = max(worst, dual_length(self.residual + count, s, self.terms.count(g)))
            count += self.terms.count(g)
        size[0], self.has_face = count, self.has_face and count == self.face.size
        return worst

    cdef int factor_face(self, Py_ssize_t size) except -1 nogil:
        """‖s∘w‖ has the Hessian (S² − vvᵀ) / ‖s∘w‖, where v is its gradient."""
        cdef Py_ssize_t g, a, b, n, ld = self.face.ld
        cdef double* block = self.face.u
        cdef double* v = self.trial
        cdef double* s
        cdef double length
        self.face.gather(self.matrix, self.outer.ld, self.members, size)
        for g in range(self.terms.groups):
            s, n = self.terms.scales_of(g), self.terms.count(g)
            length = self.length_of(g, self.point)
            if length == 0:
                continue
            for a in range(n):
                v[a] = s[a] * (s[a] * self.point[self.terms.starts[g] + a] / length)
            for a in range(n):
                block[a * (ld + 1)] += max(s[a] * s[a] - v[a] * v[a], 0.0) / length
                for b in range(a + 1, n):
                    block[a * ld + b] -= v[a] * v[b] / length
            block += n * (ld + 1)
        self.has_face = True
        return self.face.eliminate(size, DAMPING / 10, 0)

    cdef double first_turn(self) noexcept nogil:
        """The share of `move` at which a group has just turned by a right angle."""
        cdef Py_ssize_t g, a
        cdef double least = INFINITY, length, along
        cdef double* move = self.move
        cdef double* s
        for g in range(self.terms.groups):
            length, along, s = self.length_of(g, self.point), 0, self.terms.scales_of(g)
            if length == 0:
                continue
            for a in range(self.terms.count(g)):
                along += (s[a] * move[a]) * (s[a] * self.point[self.terms.starts[g] + a] / length)
            if along < 0:
                least = min(least, -length / along)
            move += self.terms.count(g)
        return least * (1 + 1e-12)

    cdef double try_step(self, double length) noexcept nogil:
        """Takes so much of `move` if that lowers the model, and returns the gain.

        A group that would turn by more than a right angle stops at zero.
        """
        cdef Py_ssize_t g, a, i, first, n
        cdef double change = 0, turn
        cdef double* s
        memcpy(self.trial, self.point, 8 * self.m)
        memset(self.product, 0, 8 * self.m)
        for a in range(self.face.size):
            self.trial[self.members[a]] += length * self.move[a]
        for g in range(self.terms.groups):
            first, n, s = self.terms.starts[g], self.terms.count(g), self.terms.scales_of(g)
            turn = 0
            for a in range(n):
                turn += (s[a] * self.trial[first + a]) * (s[a] * self.point[first + a])
            if turn < 0:
                memset(self.trial + first, 0, 8 * n)
            change += length_change(self.point + first, self.trial + first, s, n)
        for a in range(self.face.size):
            i = self.members[a]
            add_scaled(
                self.product, self.trial[i] - self.point[i], self.matrix + i * self.outer.ld, self.m
            )
        for i in range(self.m):
            change += (self.slope[i] + self.product[i] / 2) * (self.trial[i] - self.point[i])
        if not change < 0:
            return 0
        memcpy(self.point, self.trial, 8 * self.m)
        add_scaled(self.slope, 1, self.product, self.m)
        return -change

    cdef int solve_remaining(self, double enough, double early_from) except -1 nogil:
        cdef double gained = 0, gain, decrement = INFINITY, previous, whole, allowed
        cdef double length, turn, stepped = 0, violation, least = INFINITY
        cdef Py_ssize_t size, g
        cdef int halvings = 0, unseen = 0
        cdef bint is_fresh, sweeps
        cdef int _
        for _ in range(MOST_GROUP_ROUNDS + 4 * self.terms.groups):
            # Groups enter only after whole steps, or those that have just left would come back.
            sweeps, whole = halvings == 0 or stepped == 0, 0
            gain = self.sweep() if sweeps else 0
            for g in range(self.terms.groups):
                whole += self.length_of(g, self.point)
            # A violation times F is about what the certificate will find, and h is a part of F.
            allowed = max(enough / (30 * whole) if enough < INFINITY else 0, LEAST_VIOLATION)
            violation = self.measure_face(&size)
            if violation <= allowed:
                if gain == 0 and sweeps:
                    break
                gained, halvings = gained + gain, 0
                continue
            is_fresh = not self.has_face
            if is_fresh:
                self.factor_face(size)
            memcpy(self.move, self.residual, 8 * size)
            self.face.forward(self.move, size)
            previous, decrement = decrement, inner(self.move, self.move, size)
            self.face.backward(self.move, size)
            length, turn = 1, self.first_turn()
            for halvings in range(MOST_SHORTENINGS):
                stepped = self.try_step(length)
                if stepped > 0:
                    break
                # Where the face is singular, the model falls only as far as the first turn.
                length = turn if length > turn and halvings > 0 else length / 2
            gain, gained = gain + stepped, gained + gain + stepped
            self.has_face = halvings == 0 and (is_fresh or decrement < previous / CHORD_GAIN)
            if interrupted(&self.watch, size * self.m):
                return -1
            if gain == 0 and is_fresh and sweeps:
                break
            # Beside a column in large units, rounding keeps the violation from its goal.
            if gain > UNSEEN_GAIN * whole or violation < least / 2:
                least, unseen = violation, 0
            unseen += 1
            if unseen > MOST_UNSEEN:
                break
            if gained > early_from and gain < IDLE_STEP * gained and halvings == 0:
                break
        return 0

# The subproblem of proximal Newton under L1 and bounds.

cimport cython
from libc.math cimport INFINITY, fabs, nextafter
from libc.string cimport memcpy, memmove, memset

cdef int MOST_SWEEPS = 2000
# Shares of the gain so far. Below the first, a sweep has stopped helping; below the second, a face
# step has; and below the third, an entry that joins the face changes nothing.
cdef double IDLE_SWEEP = 1e-4, IDLE_FACE = 1e-2, NO_GAIN = 1e-9
cdef double UNMOVED = 1e-15  # of an entry: a smaller move is rounding


@cython.final
cdef class ElasticNetModel(QuadraticModel):
    """Coordinate descent finds the signs, and Cholesky steps on the non-zeros finish. Their factor
    is updated as variables enter and leave, and lasts for as long as the Hessian does.
    """

    cdef Py_ssize_t updates  # of the face's factor, each of which adds a little rounding
    cdef double* l1
    cdef double* lower
    cdef double* upper
    cdef double* is_member

    cdef int arrange(self) except -1:
        cdef ElasticNet terms = self.penalty
        cdef Py_ssize_t j, n = self.n
        self.l1 = self.arena.doubles(4 * n)
        self.lower, self.upper, self.is_member = self.l1 + n, self.l1 + 2 * n, self.l1 + 3 * n
        for j in range(n):
            if terms.l1[j] == 0 and terms.high(j) == -terms.low(j) == INFINITY:
                self.order[self.free], self.free = j, self.free + 1
            else:
                self.order[n - 1 - self.m], self.m = j, self.m + 1
        return 0

    cdef double step_to_point(self, Py_ssize_t i, double x) noexcept nogil:
        """A step to a bound goes a little past it, so that rounding cannot leave x just short."""
        cdef double step = self.point[i] - x
        if x + step != self.point[i] and not self.lower[i] < self.point[i] < self.upper[i]:
            return nextafter(step, 2 * step)
        return step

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
            if fabs(best - self.point[i]) > UNMOVED * fabs(best):
                gain += curvature * (best - self.point[i]) * (best - self.point[i]) / 2
                moved[0] += 1
                entered[0] += not self.on_face(i) or best * self.point[i] < 0 < self.l1[i]
                self.shift(i, best)
        return gain

    cdef int solve_remaining(self, double enough, double early_from) except -1 nogil:
        cdef double gained = 0, gain, before
        cdef Py_ssize_t moved, entered, price, sweeps = 0
        cdef int _
        cdef bint face_solved = False
        cdef Py_ssize_t i, j
        for i in range(self.m):
            j = self.order[self.free + i]
            self.l1[i] = (<ElasticNet>self.penalty).l1[j]
            self.lower[i] = (<ElasticNet>self.penalty).low(j)
            self.upper[i] = (<ElasticNet>self.penalty).high(j)
        for _ in range(MOST_SWEEPS):
            gain = self.descend(&moved, &entered)
            gained, sweeps = gained + gain, sweeps + 1
            if interrupted(&self.watch, 0.3 * moved * self.m):
                return -1
            if moved == 0 or (gained > early_from and gain < IDLE_SWEEP * gained):
                break
            if face_solved and (entered == 0 or gain <= NO_GAIN * max(gained, enough)):
                break
            # In sweeps, a factorisation costs about moved / 24, and its update entered / 8.
            price = min(moved // 24, entered // 8) if self.has_face else moved // 24
            face_solved = sweeps > price or gain < IDLE_SWEEP * gained
            if face_solved:
                before, sweeps = gained, 0
                self.solve_face(&gained)
                if gained > early_from and gained - before < IDLE_FACE * gained:
                    break
        return 0

    cdef void leave(self, Py_ssize_t a) noexcept nogil:
        self.is_member[self.members[a]], self.updates = 0, self.updates + 1
        self.face.remove(a)
        memmove(self.members + a, self.members + a + 1, sizeof(Py_ssize_t) * (self.face.size - a))
        memmove(self.residual + a, self.residual + a + 1, 8 * (self.face.size - a))

    cdef void join(self, Py_ssize_t i) noexcept nogil:
        cdef const double* row = self.matrix + i * self.outer.ld
        cdef Py_ssize_t a
        for a in range(self.face.size):
            self.move[a] = row[self.members[a]]
        self.members[self.face.size], self.is_member[i], self.updates = i, 1, self.updates + 1
        self.face.append(self.move, row[i], DAMPING / 10)

    cdef int factor_face(self) except -1 nogil:
        """By updates, if few variables have entered or left."""
        cdef Py_ssize_t i, size = 0, changes = 0
        for i in range(self.m if self.has_face else 0):
            changes += self.on_face(i) != (self.is_member[i] != 0)
        if (
            self.has_face and self.face.least_pivot > WEAK_PIVOT
            and changes < self.face.size // 8 + 4 and self.updates < 8 * self.m
        ):
            for i in range(self.face.size - 1, -1, -1):
                if not self.on_face(self.members[i]):
                    self.leave(i)
            for i in range(self.m):
                if self.on_face(i) and not self.is_member[i]:
                    self.join(i)
            return 0
        memset(self.is_member, 0, 8 * self.m)
        for i in range(self.m):
            if self.on_face(i):
                self.members[size], self.is_member[i] = i, 1
                size += 1
        self.face.gather(self.matrix, self.outer.ld, self.members, size)
        self.has_face, self.updates = True, 0
        return self.face.eliminate(size, DAMPING / 10, 0)

    cdef int solve_face(self, double* gained) except -1 nogil:
        """Newton steps with the signs held. A variable that meets zero or a bound leaves.

        Each step shrinks the members' slopes in proportion, so all slopes are updated only once.
        """
        cdef Py_ssize_t size, a, i, blocker
        cdef double length, limit, wall = 0, end
        cdef double* start = self.vector + self.free  # spare, until the step is written there
        cdef Py_ssize_t _
        self.factor_face()
        memcpy(start, self.point, 8 * self.m)
        for a in range(self.face.size):
            i = self.members[a]
            self.residual[a] = -self.slope[i] - (self.l1[i] if self.point[i] > 0 else -self.l1[i])
        for _ in range(self.m):
            size = self.face.size
            memcpy(self.move, self.residual, 8 * size)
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
                self.point[i] = wall if a == blocker else self.point[i] + length * self.move[a]
                self.residual[a] *= 1 - length
            if interrupted(&self.watch, size * size):
                return -1
            if blocker < 0:
                break
            self.leave(blocker)
        for i in range(self.m):
            if self.point[i] != start[i]:
                end, self.point[i] = self.point[i], start[i]
                self.shift(i, end)
        return 0

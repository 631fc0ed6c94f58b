# From a Hessian, the step that defines a dual point. docs/certificate.md has the mathematics.

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

cdef int MOST_FACES = 6  # each is a factorisation; a violator seldom brings on more than one other


@cython.final
cdef class DualStep:
    """Makes the model's slope g + H·step exactly optimal on a set of `solved` entries, and leaves
    the penalty to bound the others.

    It factors H less `margin` times its diagonal. That matrix lies below the true Hessian despite
    rounding, so a weak direction can only make the gap larger, or the factorisation fail.
    """

    cdef Penalty penalty
    cdef Arena arena
    cdef Cholesky factor
    cdef bint is_factored  # on all entries, by the caller
    cdef double margin
    cdef public double drift  # how far the Hessian carried the gradient, in its diagonal's norm
    cdef const double[::1] shift
    cdef Py_ssize_t n, count
    cdef Py_ssize_t* members  # the first `count` are the solved entries
    cdef double* solved       # 1 or 0 for each entry
    cdef double* direction    # the step
    cdef double* lengths      # √Hⱼⱼ
    cdef double* slope
    cdef double* error        # of the slope
    cdef double* target       # where the first guess at the step leads
    cdef double* subgradient  # of the solved entries, there
    cdef double* work
    cdef readonly double penalty_gap
    cdef readonly double curvature  # the loss's, along the step
    cdef readonly double rounding   # in the Hessian's norm
    cdef readonly bint met_weak     # a factorisation failed

    def __init__(
        self, Penalty penalty not None, const double[::1] shift, int threads,
        Cholesky factor=None, double margin=GRAM_ERROR,
    ):
        cdef Py_ssize_t n = penalty.size
        self.penalty, self.shift, self.n, self.margin = penalty, shift, n, margin
        self.arena = Arena()
        self.is_factored, self.factor = factor is not None, factor or Cholesky(n, threads)
        require_length("the factor", self.factor.capacity, n)
        self.solved = self.arena.doubles(11 * n)
        self.direction, self.lengths = self.solved + n, self.solved + 2 * n
        self.slope, self.error = self.solved + 3 * n, self.solved + 4 * n
        self.target, self.subgradient = self.solved + 5 * n, self.solved + 6 * n
        self.members, self.work = <Py_ssize_t*>(self.solved + 7 * n), self.solved + 8 * n

    cdef int solve(
        self, const double* hessian, const double* g, const double* x, double value,
        const double* guess, double allowed,
    ) except -1 nogil:
        """With no `guess` at the step, every entry is solved. With one, only those that the
        penalty does not hold are at first, and more are while its gap is too large.
        """
        cdef Py_ssize_t j, n = self.n
        cdef double doubt = SUM_ERROR * sqrt(2 * value)  # of a slope, over its column's length
        cdef int face
        for j in range(n):
            self.lengths[j] = sqrt(hessian[j * (n + 1)])
            self.solved[j], self.direction[j], self.slope[j] = 0, 0, g[j]
        for j in range(n if guess != NULL else 0):
            self.move(hessian, j, guess[j])
        for j in range(n):
            self.target[j] = x[j] + self.direction[j]
        self.penalty.prox(self.target, 0)
        doubt += self.margin * (scaled_norm(self.direction, self.lengths, n) + self.drift)
        self.count, self.met_weak, self.penalty_gap = 0, False, INFINITY
        for face in range(MOST_FACES):
            if not self.add_entries(doubt, guess == NULL, face > 0) and face > 0:
                break
            if not self.is_factored:
                self.factor.gather(hessian, n, self.members, self.count)
                self.factor.eliminate(self.count, WEAK_PIVOT, self.margin)
            if self.factor.least_pivot == 0:
                self.met_weak = True
                break
            doubt += sqrt(2 * self.margin) * self.correct(hessian)
            self.measure(g, x, value, doubt)
            if self.penalty_gap <= allowed / 2:
                break
        return 0

    cdef inline void move(self, const double* hessian, Py_ssize_t j, double by) noexcept nogil:
        if by != 0:
            self.direction[j] += by
            add_scaled(self.slope, by, hessian + j * self.n, self.n)

    cdef bint add_entries(self, double doubt, bint every, bint held_too) noexcept nogil:
        """Those whose slope no subgradient balances for sure. Returns whether there were any."""
        cdef Py_ssize_t j, n = self.n, before = self.count
        cdef double* trial = self.work
        cdef double* balance = trial + n
        cdef double* unbalanced = balance + n
        cdef int turn, side
        memset(unbalanced, 0, 8 * n)
        for turn in range(3):
            side = (turn + 2) % 3 - 1  # 1, −1 and last 0, whose balance is kept
            for j in range(n):
                trial[j] = self.slope[j] + side * doubt * self.lengths[j]
            self.penalty.subgradient(self.target, trial, balance)
            for j in range(n):
                unbalanced[j] += trial[j] + balance[j] != 0 or self.lengths[j] == 0
        for j in range(n):
            if self.solved[j] or not (every or unbalanced[j]):
                continue
            if every or not self.penalty.holds(j) or (held_too and self.lengths[j] > 0):
                self.solved[j], self.subgradient[j], self.members[self.count] = 1, balance[j], j
                self.count += 1
        return self.count > before

    cdef double correct(self, const double* hessian) noexcept nogil:
        """A Newton step on the solved entries. Returns its length, in the diagonal's norm."""
        cdef Py_ssize_t a, j
        cdef double size = 0
        cdef double* step = self.work
        for a in range(self.count):
            step[a] = -(self.slope[self.members[a]] + self.subgradient[self.members[a]])
        self.factor.forward(step, self.count)
        self.factor.backward(step, self.count)
        for a in range(self.count):
            j = self.members[a]
            size += (step[a] * self.lengths[j]) * (step[a] * self.lengths[j])
            if self.count < self.n:
                self.move(hessian, j, step[a])
            else:
                self.direction[j] += step[a]
        for a in range(self.count):
            self.slope[self.members[a]] = -self.subgradient[self.members[a]]
        return sqrt(size)

    cdef void measure(
        self, const double* g, const double* x, double value, double doubt
    ) noexcept nogil:
        cdef Py_ssize_t j, n = self.n
        cdef double* slope = self.work  # with the ridge term's part taken at x, not beyond the step
        self.curvature = 0
        for j in range(n):
            slope[j] = self.slope[j] - self.penalty.ridge[j] * self.direction[j]
            self.error[j] = 0 if self.solved[j] else doubt * self.lengths[j]
            self.curvature += (slope[j] - g[j]) * self.direction[j]
        self.penalty_gap = self.penalty.gap(x, slope, self.error, value)
        self.rounding = rounding_of_scores(x, self.lengths, n, self.shift)
        self.rounding += sqrt(2 * self.margin) * (
            scaled_norm(self.direction, self.lengths, n) + self.drift
        )

    cpdef double gap(self, double loss_gap) noexcept nogil:
        """The whole gap, given the loss's share. For a quadratic loss that is curvature / 2."""
        return with_rounding(loss_gap + self.penalty_gap, self.rounding)

    @property
    def least_pivot(self):
        return self.factor.least_pivot

    def step(self, hessian, g, x, double value, guess, double allowed):
        cdef const double* slope = self.penalty.checked(g)
        cdef const double* point = self.penalty.checked(x)
        cdef const double* first = NULL
        if guess is not None:
            first = self.penalty.checked(guess)
        cdef const double* matrix = values_of("the Hessian", hessian, self.n * self.n)
        if self.is_factored and guess is not None:
            raise ValueError("a whole factor takes no guess")
        with nogil:
            self.solve(matrix, slope, point, value, first, allowed)
        return array_from(self.direction, self.n)

# The loop that every compiled method shares, and the line search.

from libc.math cimport INFINITY, fabs, isfinite

import numpy as np

cpdef enum Status:
    RUNNING   # nothing to report
    SETTLED   # progress has fallen to the threshold: time to measure the gap
    STUCK     # no lower point was found; the iteration does not count
    DIVERGED  # the iteration does not count

cdef double SUFFICIENT = 1e-4  # Armijo's constant
cdef double VALUE_NOISE = 1e-10  # relative changes below this are judged by the gradients
cdef int MOST_TRIALS = 200


cdef class Stepper:
    """Minimises oracle(x) + Σ l1ⱼ|xⱼ| inside the box lower..upper. Subclasses define `step`."""

    cdef Oracle oracle
    cdef Arena arena
    cdef Py_ssize_t n
    cdef const double[::1] _l1, _lower, _upper
    cdef const double* l1     # NULL for none
    cdef const double* lower  # both NULL for none
    cdef const double* upper
    cdef double* here
    cdef double* slope  # the oracle's gradient at `here`
    cdef double* trial
    cdef double* trial_slope
    cdef double* direction
    cdef double trial_value
    cdef readonly double value
    cdef readonly double length  # of the last step, as a multiple of its direction
    # A method reports SETTLED when its progress is below max(relative·|F|, absolute).
    cdef public double relative, absolute
    cdef Watch watch

    def __init__(
        self, Oracle oracle not None, x, const double[::1] l1, const double[::1] lower,
        const double[::1] upper,
    ):
        self.oracle, self.n, self.arena = oracle, oracle.size, Arena()
        for name, terms in (("l1", l1), ("lower", lower), ("upper", upper)):
            if terms is not None:
                require_length(name, len(terms), self.n)
        self._l1, self._lower, self._upper = l1, lower, upper
        self.l1, self.lower, self.upper = start_of(l1), start_of(lower), start_of(upper)
        self.here, self.slope = self.new_vector(), self.new_vector()
        self.trial, self.trial_slope = self.new_vector(), self.new_vector()
        self.direction = self.new_vector()
        copy_into(self.trial, "x", x, self.n)
        with nogil:
            self.evaluate_trial()
        self.accept()

    cdef double* new_vector(self) except NULL:
        return self.arena.doubles(self.n)

    @property
    def x(self):
        return array_from(self.here, self.n)

    @property
    def gradient(self):
        return array_from(self.slope, self.n)

    cdef inline double threshold(self) noexcept nogil:
        return max(self.relative * fabs(self.value), self.absolute)

    cdef inline double clipped(self, Py_ssize_t j, double value) noexcept nogil:
        return value if self.lower == NULL else min(max(value, self.lower[j]), self.upper[j])

    cdef void proximal_trial(self, const double* x, const double* g, double step) noexcept nogil:
        """trial ← x − step·g, shrunk by step·l1 and clipped to the box."""
        cdef Py_ssize_t j
        cdef double moved
        for j in range(self.n):
            moved = x[j] - step * g[j]
            if self.l1 != NULL:
                moved = shrunk(moved, step * self.l1[j])
            self.trial[j] = self.clipped(j, moved)

    cdef int evaluate_trial(self) except -1 nogil:
        cdef Py_ssize_t j
        self.oracle.evaluate(self.trial, &self.trial_value, self.trial_slope)
        if self.l1 != NULL:
            for j in range(self.n):
                self.trial_value += self.l1[j] * fabs(self.trial[j])
        if not isfinite(self.trial_value) and self.trial_value != -INFINITY:
            self.trial_value = INFINITY
        return -1 if interrupted(&self.watch, 200 + self.n) else 0

    cdef inline void accept(self) noexcept nogil:
        """Moves to the trial point. The trial arrays then hold the point that was left."""
        self.here, self.trial = self.trial, self.here
        self.slope, self.trial_slope = self.trial_slope, self.slope
        self.value, self.trial_value = self.trial_value, self.value

    cdef double linear_change(self, const double* g) noexcept nogil:
        """The change in F from here to the trial point, if the smooth part had gradient g."""
        cdef Py_ssize_t v, j
        cdef vd change = splat(0), start, end
        for v in range(vectors_in(self.n)):
            j = v * LANES
            start = load_first(self.here + j, self.n - j)
            end = load_first(self.trial + j, self.n - j)
            change += load_first(g + j, self.n - j) * (end - start)
            if self.l1 != NULL:
                change += load_first(self.l1 + j, self.n - j) * (vabs(end) - vabs(start))
        return total(change)

    cdef double true_change(self, double at_start, double at_end) noexcept nogil:
        """The change in F. Where rounding would hide it, the trapezoid rule on the two slopes."""
        cdef double change = self.trial_value - self.value
        return (at_start + at_end) / 2 if fabs(change) < VALUE_NOISE * fabs(self.value) else change

    cdef void place_trial(self, double length, bint keep_signs) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.n):
            self.trial[j] = self.here[j] + length * self.direction[j]
        if keep_signs and self.l1 != NULL:
            for j in range(self.n):
                if self.l1[j] > 0 and self.trial[j] * self.here[j] < 0:
                    self.trial[j] = 0
        if self.lower != NULL:
            for j in range(self.n):
                self.trial[j] = self.clipped(j, self.trial[j])

    cdef int line_search(self, double length, double patience, bint keep_signs) except -1 nogil:
        """Moves along `direction`; returns whether it found a lower point.

        Backtracks to Armijo's condition, by the minimum of a parabola. Then doubles the step
        while the slope is still more than `patience` times the first, and F falls.
        """
        cdef double at_start, at_end, change, shrink
        cdef bint shortened = False
        cdef int _
        for _ in range(MOST_TRIALS):
            self.place_trial(length, keep_signs)
            at_start = self.linear_change(self.slope)
            if at_start == 0:
                return False
            shrink = 0.1
            if at_start < 0:
                self.evaluate_trial()
                at_end = self.linear_change(self.trial_slope)
                change = self.true_change(at_start, at_end)
                if change <= SUFFICIENT * at_start and isfinite(at_end):
                    break
                if isfinite(change) and isfinite(at_end):
                    shrink = at_start / (2 * (at_start - change))
            length, shortened = length * min(max(shrink, 0.1), 0.5), True
        else:
            return False
        self.accept()
        self.length = length
        if not shortened:
            self.extend(at_start, at_end, patience)
        return True

    cdef int extend(self, double first_slope, double last_slope, double patience) except -1 nogil:
        cdef double unit = self.length
        cdef int _
        for _ in range(10):
            if last_slope >= patience * first_slope:
                break
            self.place_trial(self.length, True)
            self.evaluate_trial()
            last_slope = self.linear_change(self.trial_slope) * unit / self.length
            if not (self.trial_value < self.value and isfinite(last_slope)):
                break
            self.accept()
            self.length *= 2
        return 0

    cdef int step(self) except -1 nogil:
        return STUCK

    def search(self, direction, double length, double patience):
        """One line search that does not carry an L1-penalised entry across zero."""
        cdef bint moved
        copy_into(self.direction, "the direction", direction, self.n)
        with nogil:
            moved = self.line_search(length, patience, True)
        return moved

    def advance(self, Py_ssize_t count, Py_ssize_t recorded):
        """Takes up to `count` steps. Returns the status and a row for each step taken: F, the rows
        read, the time, and the first `recorded` entries of x.
        """
        log = np.empty((count, 3 + recorded))
        cdef double[:, ::1] rows = log
        cdef Py_ssize_t done = 0, j
        cdef int status = RUNNING
        cdef double start = seconds_now(), now = start
        with nogil:
            while done < count and status == RUNNING and now < start + 0.1:
                status = self.step()
                if status > SETTLED:
                    break
                now = seconds_now()
                rows[done, 0], rows[done, 1] = self.value, self.oracle.tally.rows
                rows[done, 2] = now
                for j in range(min(recorded, self.n)):
                    rows[done, 3 + j] = self.here[j]
                done += 1
        return status, log[:done]


cdef inline double shrunk(double value, double by) noexcept nogil:
    return value - min(max(value, -by), by)


def clock():
    """The clock that `advance` records."""
    return seconds_now()

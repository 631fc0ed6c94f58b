# Gradient descent, proximal under L1 or bounds; steepest descent; subgradient steps.

from libc.math cimport copysign, fabs, isfinite
from libc.string cimport memcpy

cdef int MOST_HALVINGS = 2000  # from the largest step in float64 to the smallest
cdef int MOST_RISES = 20    # to above the start, in a run that is diverging
cdef int ROUND_SWINGS = 100  # rises since the lowest value, whose peaks are added up
cdef int MOST_ROUNDS = 4    # in a row whose peaks do not fall, in a run that will never settle
cdef double LEAST_FALL = 1e-7  # of those peaks
cdef double LONGEST_STEP = 1e300


cdef class FirstOrder(Stepper):
    """What the methods that use gradients alone share."""

    cdef double start_value, lowest, peaks, last_peaks
    cdef int rises, swings, idle_rounds

    def __init__(self, oracle, x, penalty, double length):
        Stepper.__init__(self, oracle, x, penalty)
        self.length, self.start_value, self.lowest = length, self.value, self.value

    cdef inline bint has_tolerance(self) noexcept nogil:
        return self.relative > 0 or self.absolute > 0

    cdef bint diverges(self) noexcept nogil:
        """Judges a fixed step to the trial point. With no tolerance to meet, F may swing."""
        cdef double above = self.trial_value - VALUE_NOISE * fabs(self.trial_value)
        self.rises += above > max(self.value, self.start_value)
        if self.trial_value < self.lowest:
            self.lowest, self.swings, self.peaks, self.idle_rounds = self.trial_value, 0, 0, 0
        elif above > self.value and self.has_tolerance():
            self.note_swing()
        return not isfinite(above) or self.rises > MOST_RISES or self.idle_rounds >= MOST_ROUNDS

    cdef void note_swing(self) noexcept nogil:
        """Swings that are dying away are no failure."""
        self.swings, self.peaks = self.swings + 1, self.peaks + self.trial_value
        if self.swings == ROUND_SWINGS:
            if self.peaks < self.last_peaks - LEAST_FALL * fabs(self.peaks):
                self.idle_rounds = 0
            else:
                self.idle_rounds += 1
            self.swings, self.peaks, self.last_peaks = 0, 0, self.peaks

    cdef void least_subgradient(self, const double* x, const double* g) noexcept nogil:
        """direction ← the shortest subgradient of F at x."""
        self.penalty.subgradient(x, g, self.direction)
        add_scaled(self.direction, 1, g, self.n)


cdef class Descent(FirstOrder):
    """Steps along the steepest direction in the ℓ1, ℓ2 or ℓ∞ norm."""

    cdef readonly double norm

    def __init__(self, oracle, x, penalty, double length, double norm):
        FirstOrder.__init__(self, oracle, x, penalty, length)
        self.norm = norm

    cdef void place(self, double length) noexcept nogil:
        """ℓ1 moves the steepest entry by −gⱼ; ℓ∞ moves every entry by −‖g‖₁·sign(gⱼ)."""
        cdef Py_ssize_t j, steepest = 0
        cdef double size = 0
        cdef double* d = self.direction
        if self.norm == 2:
            self.proximal_trial(self.here, self.slope, length)
            return
        self.least_subgradient(self.here, self.slope)
        for j in range(self.n):
            d[j] = -d[j]
            size += fabs(d[j])
            if fabs(d[j]) > fabs(d[steepest]):
                steepest = j
        for j in range(self.n):
            if self.norm == 1:
                d[j] *= j == steepest
            elif d[j] != 0:
                d[j] = copysign(size, d[j])
        self.place_trial(length, True)


cdef class FixedDescent(Descent):
    """x ← prox(x − step·∇f(x))."""

    cdef int step(self) except -1 nogil:
        self.place(self.length)
        cdef double promised = -self.linear_change(self.slope)
        if not isfinite(promised):
            return DIVERGED
        if promised == 0 and self.has_tolerance():
            return STUCK
        self.evaluate_trial()
        if self.diverges():
            return DIVERGED
        self.accept()
        return SETTLED if promised < self.threshold() else RUNNING


cdef class SearchingDescent(Descent):
    """Doubles the last step size, then halves it until F falls by half of what the slope says."""

    cdef int step(self) except -1 nogil:
        cdef double length = min(2 * self.length, LONGEST_STEP), at_start, at_end
        cdef bint shortened = False
        cdef int _
        for _ in range(MOST_HALVINGS):
            self.place(length)
            at_start = self.linear_change(self.slope)
            if at_start >= 0 and (shortened or length >= LONGEST_STEP):
                break
            if at_start >= 0:  # too short to change x
                length *= 16
                continue
            if isfinite(at_start):
                self.evaluate_trial()
                at_end = self.linear_change(self.trial_slope)
                if (
                    isfinite(at_end + self.trial_value)
                    and self.true_change(at_start, at_end) <= at_start / 2
                ):
                    self.accept()
                    self.length = length
                    return SETTLED if -at_start < self.threshold() else RUNNING
            length, shortened = length / 2, True
        return STUCK


cdef class SubgradientDescent(FirstOrder):
    """Polyak's step towards a level below the lowest F so far, which is the point that is shown.

    `length` is the level's depth. It halves, and the walk returns to the lowest point, whenever
    `most_waited` steps have failed to gain half of it.
    """

    cdef double* walker
    cdef double* walker_slope
    cdef double walker_value, mark
    cdef int most_waited, waited

    def __init__(self, oracle, x, penalty, int most_waited):
        FirstOrder.__init__(self, oracle, x, penalty, 0)
        self.walker, self.walker_slope = self.new_vector(), self.new_vector()
        self.length, self.most_waited = fabs(self.value) / 2 or 1, most_waited
        self.mark = self.value
        self.walk_to(self.here, self.slope, self.value)

    cdef void walk_to(self, const double* x, const double* g, double value) noexcept nogil:
        memcpy(self.walker, x, 8 * self.n)
        memcpy(self.walker_slope, g, 8 * self.n)
        self.walker_value = value

    cdef int step(self) except -1 nogil:
        self.least_subgradient(self.walker, self.walker_slope)
        cdef double square = inner(self.direction, self.direction, self.n)
        if square == 0 or self.length <= max(self.threshold() / 16, 1e-16 * fabs(self.value)):
            return STUCK
        self.proximal_trial(
            self.walker, self.walker_slope, (self.walker_value - self.value + self.length) / square
        )
        self.evaluate_trial()
        self.walk_to(self.trial, self.trial_slope, self.trial_value)
        if self.trial_value < self.value:
            self.accept()
        self.waited += 1
        if self.value <= self.mark - self.length / 2:
            self.length *= 1.5 if self.waited == 1 else 1
            self.mark, self.waited = self.value, 0
        elif self.waited >= self.most_waited or not isfinite(self.walker_value):
            self.mark, self.waited, self.length = self.value, 0, self.length / 2
            self.walk_to(self.here, self.slope, self.value)
        return RUNNING

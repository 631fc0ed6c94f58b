# Nesterov's method in its proximal form (FISTA), with O'Donoghue and Candès's restarts.

cimport cython
from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy


@cython.final
cdef class AcceleratedDescent(FirstOrder):
    """y = x + β·(x − the last x), then x ← prox(y − step·∇f(y))."""

    cdef double* previous
    cdef double* ahead  # y
    cdef double* ahead_slope
    cdef double ahead_value
    cdef double momentum  # 1 at a restart
    cdef bint searches

    def __init__(self, oracle, x, penalty, double length, bint searches):
        FirstOrder.__init__(self, oracle, x, penalty, length)
        self.previous, self.momentum, self.searches = self.new_vector(), 1, searches
        self.ahead, self.ahead_slope = self.new_vector(), self.new_vector()

    cdef int look_ahead(self, double beta) except -1 nogil:
        # Projecting y brings it nearer to every feasible point, so the method's proof still holds.
        cdef Py_ssize_t j
        if beta > 0:
            for j in range(self.n):
                self.trial[j] = self.here[j] + beta * (self.here[j] - self.previous[j])
            self.penalty.prox(self.trial, 0)
            self.evaluate_trial()
            if isfinite(self.trial_value + self.linear_change(self.trial_slope)):
                self.ahead, self.trial = self.trial, self.ahead
                self.ahead_slope, self.trial_slope = self.trial_slope, self.ahead_slope
                self.ahead_value = self.trial_value
                return 0
        memcpy(self.ahead, self.here, 8 * self.n)
        memcpy(self.ahead_slope, self.slope, 8 * self.n)
        self.ahead_value = self.value
        return 0

    cdef double propose(self, double length) noexcept nogil:
        """Sets the trial point, and `direction` to the move d from y. Returns ‖d‖² / length."""
        cdef Py_ssize_t j
        self.proximal_trial(self.ahead, self.ahead_slope, length)
        for j in range(self.n):
            self.direction[j] = self.trial[j] - self.ahead[j]
        return inner(self.direction, self.direction, self.n) / length

    cdef double bend(self) noexcept nogil:
        """How far f at the trial point lies above its tangent at y."""
        cdef double change = self.trial_value - self.ahead_value
        cdef double at_start = inner(self.ahead_slope, self.direction, self.n)
        cdef double at_end = inner(self.trial_slope, self.direction, self.n)
        if fabs(change) < VALUE_NOISE * fabs(self.ahead_value) or not isfinite(at_end):
            return (at_end - at_start) / 2
        return change - self.penalty.change(self.ahead, self.trial) - at_start

    cdef int search_length(self, double* gain) except -1 nogil:
        """Lengthens the last step, then halves it until the parabola that it stands for is above f.

        Returns whether it found one.
        """
        cdef double length = self.length * (2 if self.momentum == 1 else 1.1), bend
        cdef bint shortened = False
        cdef int _
        for _ in range(MOST_HALVINGS):
            gain[0] = self.propose(length)
            if gain[0] == 0 and (shortened or length >= LONGEST_STEP or self.momentum > 1):
                break
            if gain[0] == 0:  # too short to change x
                length *= 16
                continue
            if isfinite(gain[0]):
                self.evaluate_trial()
                bend = self.bend()
                if isfinite(bend) and bend <= gain[0] / 2:
                    self.length = min(length, LONGEST_STEP)
                    return True
            length, shortened = length / 2, True
        return False

    cdef int step(self) except -1 nogil:
        cdef double following = (1 + sqrt(1 + 4 * self.momentum * self.momentum)) / 2
        cdef double gain, agreement = 0
        cdef Py_ssize_t j
        self.look_ahead((self.momentum - 1) / following)
        if not self.searches:
            gain = self.propose(self.length)
            if not isfinite(gain):
                return DIVERGED
            if gain == 0 and self.momentum == 1 and self.has_tolerance():
                return STUCK
            self.evaluate_trial()
            if self.diverges():
                return DIVERGED
        elif not self.search_length(&gain):
            if self.momentum == 1:
                return STUCK
            self.momentum = 1
            return self.step()
        for j in range(self.n):
            agreement += self.direction[j] * (self.trial[j] - self.here[j])
        # Restart once the momentum carries x against the gradient, or uphill.
        if agreement <= 0 or self.trial_value - self.value > VALUE_NOISE * fabs(self.value):
            following = 1
        self.momentum = following
        memcpy(self.previous, self.here, 8 * self.n)
        self.accept()
        return SETTLED if gain < self.threshold() else RUNNING

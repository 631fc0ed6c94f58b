# Gradient descent, proximal under L1 or bounds.

from libc.math cimport isfinite


cdef class FixedDescent(Stepper):
    """x ← prox(x − step·∇f(x))."""

    cdef double start_value
    cdef int rises  # steps that went uphill to above the start

    def __init__(self, oracle, x, l1, lower, upper, double step):
        Stepper.__init__(self, oracle, x, l1, lower, upper)
        self.length, self.start_value = step, self.value

    cdef int step(self) except -1 nogil:
        self.proximal_trial(self.here, self.slope, self.length)
        self.evaluate_trial()
        self.rises += self.trial_value > max(self.value, self.start_value)
        if not isfinite(self.trial_value) or self.rises > 20:
            return DIVERGED
        cdef double promised = -self.linear_change(self.slope)
        self.accept()
        return SETTLED if promised < self.threshold() else RUNNING


cdef class SearchingDescent(Stepper):
    """Doubles the last step size, then halves it until F falls by half of what the slope says."""

    def __init__(self, oracle, x, l1, lower, upper):
        Stepper.__init__(self, oracle, x, l1, lower, upper)
        self.length = 0.5

    cdef int step(self) except -1 nogil:
        cdef double length = 2 * self.length, at_start, at_end
        cdef int _
        for _ in range(10 * MOST_TRIALS):
            self.proximal_trial(self.here, self.slope, length)
            at_start = self.linear_change(self.slope)
            if at_start >= 0:
                break
            self.evaluate_trial()
            at_end = self.linear_change(self.trial_slope)
            if self.true_change(at_start, at_end) <= at_start / 2 and isfinite(at_end):
                self.accept()
                self.length = length
                return SETTLED if -at_start < self.threshold() else RUNNING
            length /= 2
        return STUCK

# The loop that every compiled method shares, and the line search.

from libc.math cimport INFINITY, fabs, isfinite

cpdef enum Pause:
    RUNNING   # nothing to report
    SETTLED   # progress has fallen to the threshold: time to measure the gap
    STUCK     # no lower point was found; the iteration does not count
    DIVERGED  # the iteration does not count

cdef double SUFFICIENT = 1e-4  # Armijo's constant
cdef double VALUE_NOISE = 1e-10  # relative changes below this are judged by the gradients
cdef int MOST_TRIALS = 400  # of a line search: enough to shorten a step by any factor in float64
cdef int MOST_ROUGH_TRIALS = 6  # after which float32 is more likely to blame than the step
cdef double ROUGH_NOISE = 1e-7  # VALUE_NOISE, where the oracle is rough
cdef int MOST_DOUBLINGS = 10
cdef double LONGEST_SILENCE = 0.1  # seconds, after which a progress bar wants news

wolfe = 0.9  # the usual constant of the curvature condition
value_noise = VALUE_NOISE

cdef struct Move:
    const double* start
    double* end
    const double* vector  # a direction to move in, or a gradient to measure the move with
    double length


cdef void make_move(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Move move = (<Move*>job)[0]
    cdef Py_ssize_t j
    for j in range(first, end):
        move.end[j] = move.start[j] + move.length * move.vector[j]


cdef void slope_of_move(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Move move = (<Move*>job)[0]
    cdef vd change = splat(0), step
    cdef Py_ssize_t v, j
    for v in range(vectors_in(end - first)):
        j = first + v * LANES
        step = load_first(move.end + j, end - j) - load_first(move.start + j, end - j)
        change += load_first(move.vector + j, end - j) * step
    sums[0] = total(change)


cdef class Stepper:
    """Minimises oracle(x) plus the penalty's nonsmooth part. Subclasses define `step`."""

    cdef Oracle oracle
    cdef Arena arena
    cdef Py_ssize_t n
    cdef Penalty penalty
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
    cdef public double noise  # of F, where that is known to be more than VALUE_NOISE
    cdef Watch watch

    def __init__(self, Oracle oracle not None, x, Penalty penalty not None):
        self.oracle, self.penalty, self.n, self.arena = oracle, penalty, oracle.size, Arena()
        require_length("the penalty", penalty.size, self.n)
        self.here, self.slope = self.new_vector(), self.new_vector()
        self.trial, self.trial_slope = self.new_vector(), self.new_vector()
        self.direction = self.new_vector()
        self.move_to(x)

    def move_to(self, x):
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

    cdef void proximal_trial(self, const double* x, const double* g, double step) noexcept nogil:
        """trial ← prox(x − step·g)."""
        cdef Py_ssize_t j
        for j in range(self.n):
            self.trial[j] = x[j] - step * g[j]
        self.penalty.prox(self.trial, step)

    cdef int evaluate_trial(self) except -1 nogil:
        self.oracle.evaluate(self.trial, &self.trial_value, self.trial_slope)
        self.trial_value += self.penalty.value(self.trial)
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
        cdef Move move = Move(self.here, self.trial, g, 0)
        cdef double change = over_slices(slope_of_move, &move, self.n, self.oracle.threads)
        return change + self.penalty.change(self.here, self.trial)

    cdef double true_change(self, double at_start, double at_end) noexcept nogil:
        """The change in F. Where rounding would hide it, the trapezoid rule on the two slopes."""
        cdef double change = self.trial_value - self.value
        cdef double share = ROUGH_NOISE if self.oracle.is_rough else VALUE_NOISE
        cdef double noise = max(share * fabs(self.value), self.noise)
        return (at_start + at_end) / 2 if fabs(change) < noise else change

    cdef void place_trial(self, double length, bint keep_signs) noexcept nogil:
        cdef Move move = Move(self.here, self.trial, self.direction, length)
        over_slices(make_move, &move, self.n, self.oracle.threads)
        if keep_signs:
            self.penalty.keep_orthant(self.here, self.trial)
        self.penalty.prox(self.trial, 0)

    cdef int line_search(self, double length, double wolfe, bint keep_signs) except -1 nogil:
        """Moves along `direction`; returns whether it found a lower point.

        Backtracks to Armijo's condition, by the minimum of a parabola. Then doubles the step
        while F falls and the slope is still more than `wolfe` times the first, which is Wolfe's
        curvature condition.
        """
        cdef double at_start, at_end, change, shrink, corner
        cdef int trials
        for trials in range(MOST_ROUGH_TRIALS if self.oracle.is_rough else MOST_TRIALS):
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
                    shrink = min(max(at_start / (2 * (at_start - change)), 0.1), 0.5)
                    # Far out, a saturating loss is straight. Its bend is where the tangents meet.
                    corner = (at_end - change) / (at_end - at_start)
                    if trials >= 2 and corner > -VALUE_NOISE:
                        shrink = min(shrink, max(corner, VALUE_NOISE))
            length *= shrink
        else:
            return False
        self.accept()
        self.length = length
        if trials == 0:
            self.extend(at_start, at_end, wolfe)
        return True

    cdef int extend(self, double first_slope, double last_slope, double wolfe) except -1 nogil:
        cdef double unit = self.length
        cdef int _
        for _ in range(MOST_DOUBLINGS):
            if last_slope >= wolfe * first_slope:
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

    def search(self, direction, double length, double wolfe):
        """One line search that carries no entry across a corner at zero."""
        cdef bint moved
        copy_into(self.direction, "the direction", direction, self.n)
        with nogil:
            moved = self.line_search(length, wolfe, True)
        return moved

    def advance(self, Py_ssize_t count, Py_ssize_t recorded):
        """Takes up to `count` steps. Returns the status and a row for each step taken: F, the rows
        read, the time, and the first `recorded` entries of x.
        """
        log = empty((count, 3 + recorded))
        cdef double* row = <double*>address_of(log)
        cdef Py_ssize_t done = 0, j
        cdef int status = RUNNING
        cdef double start = seconds_now(), now = start
        with nogil:
            while done < count and status == RUNNING and now < start + LONGEST_SILENCE:
                status = self.step()
                if status > SETTLED:
                    break
                now = seconds_now()
                row[0], row[1], row[2] = self.value, self.oracle.tally.rows, now
                for j in range(min(recorded, self.n)):
                    row[3 + j] = self.here[j]
                row, done = row + 3 + recorded, done + 1
        return status, log[:done]

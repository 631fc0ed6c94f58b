# Proximal Newton on a `ColumnModel`, for the columns that a screen lets through.

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

cdef double FORCING = 0.1  # the least that a step cuts the violations by
cdef double AIM = 0.7  # of the gap that is asked for, so that a step seldom misses it by a little
cdef double UNSEEN_CHANGE = 1e-12  # of F: a step that changes it less is taken on the model's word
cdef int MOST_BACKTRACKS = 60, MOST_STEPS_OF_ROUND = 30
cdef int MANY_PRODUCTS = 400  # in one step: a sign that the slopes will take long to settle
cdef int BISECTIONS = 12  # of the range of ratios, to find those that the screen has room for

many_products = MANY_PRODUCTS


@cython.final
cdef class ScreenedNewton:
    """It keeps the rows' scores, so a step reads only the screened columns. A `check` reads all of
    X, for the gap and for the slopes that choose the next screen.

    The penalty's arrays change in place along a path.
    """

    cdef ColumnModel model
    cdef Rows rows
    cdef InterceptStep dual
    cdef uint8_t* is_screened
    cdef double* z
    cdef double* trial
    cdef double* before  # the fit before the last of a path
    cdef double loss, longest
    cdef double forecast  # of the relative gap that a check would find in the screen
    cdef bint has_model
    cdef readonly Py_ssize_t entered, left_out  # the violators that the last screen took, and not

    def __init__(self, Rows rows not None, ColumnModel model not None, x, shift):
        require_length("x", rows.size, model.n)
        require_length("a column", model.n_rows, rows.layout.n_rows)
        self.model, self.rows, self.dual, self.longest = model, rows, InterceptStep(), INFINITY
        self.dual.start(rows, model.penalty, x, shift)
        self.z, self.trial = model.zeros(model.padded), model.zeros(model.padded)
        self.before = model.zeros(model.n)
        self.is_screened = <uint8_t*>model.zeros(model.n // 8 + 1)
        copy_into(model.here, "x", x, model.n)
        memcpy(model.end, model.here, 8 * model.n)
        memcpy(self.before, model.here, 8 * model.n)

    @property
    def x(self):
        return array_from(self.model.here, self.model.n)

    @property
    def checked(self):
        """What the last check found: F, the gap, the rounding, and whether a row is saturated."""
        return self.dual.value, self.dual.gap, self.dual.rounding, self.dual.is_saturated

    cdef inline Targets targets(self) noexcept nogil:
        cdef Py_ssize_t n = self.model.n_rows
        return Targets(self.rows.y, self.rows.weights, n, self.model.padded, n, -1)

    cdef double loss_at(self, const double* z) noexcept nogil:
        """Leaves the derivatives in the model's `curved`."""
        cdef Targets rows = self.targets()
        cdef double value = 0
        memcpy(self.model.curved, z, 8 * rows.ld)
        self.rows.loss.residuals(&rows, self.model.curved, &value)
        self.model.spent += 5 * rows.count
        return value

    cdef double penalty_at(self, const double* x) noexcept nogil:
        cdef double value = 0
        cdef Py_ssize_t a, j
        for a in range(self.model.screened):
            j = self.model.screen[a]
            value += self.model.penalty.ridge[j] * x[j] * x[j]
        return value / 2 + self.model.corner_value(x)

    cdef void score_end(self) noexcept nogil:
        cdef Py_ssize_t a, i, j, first = self.model.first
        cdef const double* end = self.model.end
        cdef double intercept = end[0] if first else 0
        for i in range(self.model.n_rows):
            self.trial[i] = intercept
        if self.rows.offset != NULL:
            add_scaled(self.trial, 1, self.rows.offset, self.model.n_rows)
        for a in range(self.model.screened):
            j = self.model.screen[a]
            if end[j] != 0:
                self.model.X.add(j - first, end[j], self.trial)

    cdef inline Py_ssize_t entry(self, Py_ssize_t a) noexcept nogil:
        """The screen's; and for −1 the intercept's."""
        return self.model.screen[a] if a >= 0 else 0

    cdef void move_to_end(self, double loss) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(-self.model.first, self.model.screened):
            self.model.here[self.entry(a)] = self.model.end[self.entry(a)]
        self.z, self.trial, self.loss, self.has_model = self.trial, self.z, loss, False

    cdef int begin_model(self) except -1 nogil:
        """The model's `curved` must hold the derivatives at z."""
        cdef Targets rows = self.targets()
        cdef Py_ssize_t i, step = self.model.X.step, apart = self.model.X.apart
        cdef double value = self.loss + self.penalty_at(self.model.here)
        cdef double* pairs = self.model.pairs
        cdef double* slopes = self.model.curved
        cdef double* curvatures = self.model.coming
        memcpy(self.trial, self.z, 8 * rows.ld)
        self.rows.loss.prepare(&rows, self.trial)
        self.rows.loss.curvature(&rows, self.trial, 0, 0, curvatures)
        memset(self.trial + rows.count, 0, 8 * (rows.ld - rows.count))
        for i in range(rows.count):
            pairs[i * step], pairs[i * step + apart] = slopes[i], curvatures[i]
        self.forecast = 0
        if self.model.first:
            self.model.total = padded_sum(curvatures, rows.count)
            self.model.pull = padded_sum(slopes, rows.count)
            self.model.lengths[0] = sqrt(self.model.total)
            self.forecast = self.model.pull * self.model.pull / self.model.total
        self.longest = self.model.measure_columns()
        self.model.count, self.model.used, self.model.worst, self.model.sweep_cost = 0, 0, 0, 0
        self.forecast = (self.forecast + self.model.choose_active(value)) / value
        self.has_model = True
        return look_for_signals(&self.model.watch, self.model.sweep_cost + 10.0 * rows.count)

    cdef int take_step(self, double enough) except -1 nogil:
        """Returns whether it found a lower point."""
        cdef double* here = self.model.here
        cdef double* end = self.model.end
        cdef double start = self.loss + self.penalty_at(here), loss
        cdef Py_ssize_t a, i
        cdef int _
        self.model.solve(enough)
        if self.model.first:
            end[0] = here[0] - self.model.pull / self.model.total
        self.score_end()
        for _ in range(MOST_BACKTRACKS):
            loss = self.loss_at(self.trial)
            if loss + self.penalty_at(end) < start * (1 + UNSEEN_CHANGE):
                self.move_to_end(loss)
                return True
            for a in range(-self.model.first, self.model.screened):
                end[self.entry(a)] = (here[self.entry(a)] + end[self.entry(a)]) / 2
            for i in range(self.model.n_rows):
                self.trial[i] = (self.z[i] + self.trial[i]) / 2
        memcpy(end, here, 8 * self.model.n)
        self.loss, self.has_model = self.loss_at(self.z), False
        return False

    cdef int run_steps(self, double relative, double violation) except -1 nogil:
        cdef double enough, fall, worst
        cdef int steps
        self.model.products = 0
        for steps in range(MOST_STEPS_OF_ROUND + 1):
            if not self.has_model:
                self.begin_model()
            if not isfinite(self.forecast + self.longest):
                return False
            worst, fall = self.model.worst, AIM * relative / self.forecast
            if self.forecast <= relative or worst < violation or steps == MOST_STEPS_OF_ROUND:
                break
            if self.model.spent >= self.model.budget or self.model.products > MANY_PRODUCTS:
                break
            enough = max(worst * (fall if self.model.is_linear else sqrt(fall)), violation / 2)
            if not self.take_step(min(max(enough, worst * min(FORCING, sqrt(worst))), worst / 2)):
                return False
        return True

    def settle(self, double relative, double violation):
        """Steps until the screened columns have this relative gap or this largest violation, or
        until that has taken long. Returns whether every step found a lower point.
        """
        cdef double before = self.model.spent
        cdef bint has_moved
        with nogil:
            has_moved = self.run_steps(relative, violation)
        self.rows.tally.rows += (self.model.spent - before) / (self.rows.layout.row_cost + 4)
        return has_moved

    def check(self):
        """Before the first screen it gives only F and the slopes."""
        cdef double step = -self.model.pull / self.model.total if self.model.total > 0 else 0
        cdef double* lengths = self.model.lengths
        cdef Py_ssize_t j
        with nogil:
            # A slope's error matters only for a column that nearly repeats some of the screen's.
            for j in range(self.model.first, self.model.n):
                lengths[j] = lengths[j] if self.is_screened[j] else self.longest
            self.dual.measure(self.model.here, step, lengths)

    cdef double least_ratio(self, const double* ratios, double low, Py_ssize_t most) noexcept nogil:
        """The ratio from `low` up that about `most` of the weights at zero exceed."""
        cdef double* large = self.model.work + self.model.n
        cdef double high = low, middle
        cdef Py_ssize_t j, count = 0, above
        cdef int _
        for j in range(self.model.first, self.model.n):
            if low < ratios[j] < INFINITY:
                large[count], high, count = ratios[j], max(high, ratios[j]), count + 1
        for _ in range(BISECTIONS if count > most else 0):
            middle, above = sqrt(low * high), 0
            for j in range(count):
                above += large[j] > middle
            low, high = (middle, high) if above > most else (low, middle)
        return low

    cdef int choose_screen(self, double nearly, Py_ssize_t most, bint drops) except -1 nogil:
        cdef double* ratios = self.model.work
        self.model.rank(self.dual.slopes, ratios)
        cdef double least = self.least_ratio(ratios, nearly, most)
        cdef Py_ssize_t j, count = 0
        self.entered = self.left_out = 0
        for j in range(self.model.first, self.model.n):
            if not (ratios[j] > least or (self.is_screened[j] and not drops)):
                self.is_screened[j], self.before[j] = False, 0
                self.left_out += ratios[j] > 1
            elif self.model.X.fetch(j - self.model.first):
                self.entered += 1 < ratios[j] < INFINITY and not self.is_screened[j]
                self.model.screen[count], self.is_screened[j], count = j, True, count + 1
            else:
                return False
        self.model.screened = count
        self.score_end()
        self.move_to_end(self.loss_at(self.trial))
        return True

    def screen_columns(self, double nearly, Py_ssize_t most, bint drops):
        """Lets through the columns in use, and the `most` whose slopes come nearest to their
        corners', if above this share. Unless it `drops` them, the last screen's stay too.

        Returns whether there was room for their copies.
        """
        cdef bint has_room
        with nogil:
            has_room = self.choose_screen(nearly, most, drops)
        return has_room

    def move_on(self, double factor, double ahead):
        """Multiplies the penalty by `factor`, and goes `ahead` times the last move beyond the last
        fit, as far as no weight crosses a corner. `screen_columns` must follow.
        """
        cdef const double* here = self.model.here
        cdef Py_ssize_t a, j
        with nogil:
            self.model.penalty.scale(factor)
            for a in range(-self.model.first, self.model.screened):
                j = self.entry(a)
                self.model.end[j] = here[j] + ahead * (here[j] - self.before[j])
                self.before[j] = here[j]
            self.model.keep_side()

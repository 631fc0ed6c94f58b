# Descent on a stream, a row at a time. A row costs its own entries, however many columns there are.
#
# Each weight sums up its past rows by a parabola H·w²/2 − v·w, and is the minimum of that plus its
# whole penalty. A row adds its curvature δ = h·x² to H, and moves v by Newton's step for that
# diagonal. That is right for unrelated columns. For related ones the step is made 1 + `extra` times
# as long, and the answer comes from a second v that follows the first's mean, with exact zeros.

cimport cython
from libc.math cimport INFINITY, exp, fabs, isfinite, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

# A column's record. The first is the intercept's.
cdef enum:
    COUNT, MEAN, SPREAD  # Σ weight, the mean, and Σ weight·(x − mean)², of the nonzero values
    PARABOLAS  # H, v and the answer's v, for each output
    PLACE = -1  # before a copy: where a common column lies in a row; or −√(a rare one's share)
    FETCHED_RECORDS = 16
    FETCHED_COPIES = 48

# Until it is filled, a copy holds a batch's sums about an origin, which keeps far values' digits.
cdef enum:
    SUM = PLACE  # Σ weight·(x − origin); COUNT is as ever, and SPREAD has the squares
    ORIGIN = MEAN

cdef double COMMON_SHARE = 0.25  # of the rows; a rarer column's mean is small beside its spread
cdef double LENGTHENING = 2  # the extra step is this times √(a column's share / a row's leverage)
cdef double FLATTEST = 0.25  # curvature in that leverage: a score's noise must stay well below 1
cdef double RECENT_ROWS = 4  # a running mean weighs the newest of n rows by this / n
cdef double LARGEST_SQUARES = 1e290
cdef double NO_CURVATURE = 1e-200
cdef double WILDEST_SCORE = 100  # beyond it, an exponential loss may overflow


cdef struct Shrinkage:
    double* ridge
    double* l1
    double* lower
    double* upper


cdef inline vd lowest_point(vd v, vd inverse, Shrinkage* penalty, Py_ssize_t i) noexcept nogil:
    """Of a parabola plus its penalty, where `inverse` is 1 / (H + ridge)."""
    cdef vd l1 = load(penalty.l1 + i)
    cdef vd free = (v - vmin(vmax(v, -l1), l1)) * inverse
    return vmin(vmax(free, load(penalty.lower + i)), load(penalty.upper + i))


cdef inline void fetch_row(Compressed X, Py_ssize_t i) noexcept nogil:
    """Shuffled rows defeat the processor's guesses."""
    cdef Span span = X.entries_of(i)
    cdef Py_ssize_t e
    for e in range(span.begin, span.end, 8):
        prefetch(X.values + e * (4 if X.single else 8))
        prefetch(X.indices + e * (8 if X.long_indices else 4))


cdef inline size_t place_in(
    const int32_t* table, size_t size, const Py_ssize_t* listed, Py_ssize_t j
) noexcept nogil:
    """Where column j's number lies or belongs, by open addressing. `size` is a power of two."""
    cdef size_t place = (<uint64_t>j * 0x9E3779B97F4A7C15ULL >> 32) & (size - 1)
    while (table[place] != 0) & (listed[table[place]] != j):
        place = (place + 1) & (size - 1)
    return place


@cython.final
cdef class StreamDescent:
    """Changes `records` and `answer` in place. The intercepts in the former are the scores where
    the `centred` columns are at their `centres`; those in the latter are the plain ones.

    `penalty` has the rows ridge, l1, lower and upper, and a column for each record or one for all.
    """

    cdef double[:, ::1] records, answer
    cdef const double[:, ::1] penalty
    cdef readonly object centred, centres
    cdef public double seen  # rows, less what has been forgotten
    cdef public double leverage  # of a recent row
    cdef public double log_curvature  # of a recent row, if the loss `is_robust`
    cdef public double pull  # of the answer towards the last point; at 1, all rows count alike
    cdef public double precision  # of a prior on a row's score, if that has no units
    cdef Loss loss
    cdef bint is_robust, is_exponential, intercept, sums_to_zero, has_corners
    cdef Py_ssize_t outputs

    # A run works on copies of its columns' records, which lie together and so stay in cache.
    cdef Arena arena
    cdef Py_ssize_t* listed  # the column of each copy
    cdef double* copies
    cdef int32_t* numbers  # the copy for each sparse entry, in the order of the visit
    cdef Py_ssize_t n_listed, stride
    cdef double nonzeros, lengths  # Σ weight and Σ weight·x², over the run's nonzero entries
    cdef bint is_written  # the copies have changed places with the records

    # The current row: the intercept, the common columns, and its other entries.
    cdef Py_ssize_t n_fixed, n_entries, ld
    cdef Py_ssize_t* columns  # as numbers of copies
    cdef double* x
    cdef double* roots  # of each column's share of the rows
    cdef double lengthening
    cdef Shrinkage own
    cdef double* parabolas  # a line for each H and each v
    cdef double* weights  # for each output, a line of weights and one of inverses
    cdef double* state  # these two have a vector for each output, whose first lane counts
    cdef double* curvatures
    cdef double* scores
    cdef double* slopes
    cdef double* reaches  # how far a unit of slope moves the score
    cdef double* plain_reaches  # without the extra step
    cdef double* values

    def __init__(
        self, double[:, ::1] records not None, double[:, ::1] answer not None,
        const double[:, ::1] penalty not None, centred, centres, Loss loss not None,
        bint is_robust, bint is_exponential, bint intercept,
    ):
        cdef Py_ssize_t width = records.shape[0]
        cdef Py_ssize_t j
        require_length("a record", records.shape[1], PARABOLAS + 3 * loss.outputs)
        require_length("the answer", answer.shape[0], loss.outputs)
        require_length("an output's answer", answer.shape[1], width)
        require_length("the penalty", penalty.shape[0], 4)
        require_length("a penalty", penalty.shape[1], 1 if penalty.shape[1] == 1 else width)
        self.records, self.answer, self.penalty = records, answer, penalty
        self.loss, self.outputs, self.stride = loss, loss.outputs, records.shape[1] + 1
        self.take_centres(centred, centres)
        self.is_robust, self.is_exponential = is_robust, is_exponential
        self.intercept, self.has_corners = intercept, False
        for j in range(penalty.shape[1]):
            if penalty[1, j] > 0 or penalty[2, j] > -INFINITY or penalty[3, j] < INFINITY:
                self.has_corners = True
        self.sums_to_zero = loss.coupled and not self.has_corners

    # Whole columns.

    cdef inline double weight_of(
        self, const double* record, Py_ssize_t j, Py_ssize_t k, int which
    ) noexcept nogil:
        """The last weight for `which` = 1, and the answer for 2."""
        cdef const double* parabola = record + PARABOLAS + 3 * k
        cdef Py_ssize_t own = j if self.penalty.shape[1] > 1 else 0
        cdef double l1 = self.penalty[1, own], v = parabola[which]
        cdef double curvature = parabola[0] + self.penalty[0, own] * (j > 0) + NO_CURVATURE
        if j == 0 or not self.has_corners:
            return v / curvature
        v = (v - min(max(v, -l1), l1)) / curvature
        return min(max(v, self.penalty[2, own]), self.penalty[3, own])

    cdef inline void show(self, const double* record, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t k
        cdef double common = 0, weight
        for k in range(self.outputs):
            weight = self.weight_of(record, j, k, 2)
            self.answer[k, j], common = weight, common + weight
        if self.sums_to_zero:
            for k in range(self.outputs):
                self.answer[k, j] -= common / self.outputs

    cdef int show_intercepts(self) except -1:
        cdef const Py_ssize_t[::1] centred = self.centred
        cdef const double[::1] centres = self.centres
        cdef Py_ssize_t k, i
        self.show(&self.records[0, 0], 0)
        for k in range(self.outputs):
            for i in range(centred.shape[0]):
                self.answer[k, 0] -= centres[i] * self.answer[k, centred[i]]
        return 0

    def forget(self, double kept):
        """Multiplies the weights of all past rows by `kept`, and renews the whole answer."""
        cdef Py_ssize_t j, field
        cdef double* record
        with nogil:
            for j in range(self.records.shape[0]):
                record = &self.records[j, 0]
                if record[COUNT] > 0:
                    record[COUNT] *= kept
                    for field in range(SPREAD, self.records.shape[1]):
                        record[field] *= kept
                self.show(record, j)
        self.seen *= kept
        self.show_intercepts()

    # The copies.

    cdef inline double* copy_of(self, Py_ssize_t number) noexcept nogil:
        return self.copies + number * self.stride

    cdef inline void start_sums(self, double* copy, double origin) noexcept nogil:
        copy[SUM], copy[COUNT], copy[ORIGIN], copy[SPREAD] = 0, 0, origin, 0

    cdef int survey_entries(
        self, Compressed X, const Py_ssize_t[::1] order, const double* weights, Py_ssize_t most
    ) except -1:
        """Numbers the columns as they come, after the intercept and the centred ones."""
        cdef const Py_ssize_t[::1] centred = self.centred
        cdef Py_ssize_t i, e, j, stride = self.stride, width = self.records.shape[0]
        cdef size_t size = 2, place
        cdef int32_t known, is_new, n = 1
        cdef int32_t* numbers = self.numbers
        cdef Py_ssize_t* listed = self.listed
        cdef double* copies = self.copies
        cdef double* copy
        cdef double weight, x, nonzeros = 0, lengths = 0
        cdef Span span
        while <Py_ssize_t>size < min(2 * most, width):
            size *= 2
        cdef bint is_hashed = <Py_ssize_t>size < width
        cdef int32_t* table = <int32_t*>self.arena.doubles(size // 2)
        with nogil:
            memset(table, 0, 4 * min(<Py_ssize_t>size, width))
            listed[0] = 0
            for i in range(centred.shape[0]):
                j = centred[i]
                table[place_in(table, size, listed, j) if is_hashed else j], listed[n] = n, j
                self.start_sums(copies + n * stride, self.records[j, MEAN])
                n += 1
            for i in range(order.shape[0]):
                fetch_row(X, order[min(i + 2, order.shape[0] - 1)])
                span, weight = X.entries_of(order[i]), 1 if weights == NULL else weights[order[i]]
                if weight == 0:
                    continue
                known = n
                for e in range(span.begin, span.end):
                    j, x = X.index(e) + 1, X.value(e)
                    # The next copy is always made ready: a branch here would often be mispredicted.
                    listed[n], copies[n * stride + ORIGIN] = j, x
                    place = place_in(table, size, listed, j) if is_hashed else j
                    is_new = (table[place] == 0) & (x != 0)
                    table[place] = numbers[e - span.begin] = table[place] + n * is_new
                    n += is_new
                for e in range(known, n):
                    self.start_sums(copies + e * stride, copies[e * stride + ORIGIN])
                for e in range(span.begin, span.end):
                    copy, x = copies + numbers[e - span.begin] * stride, X.value(e)
                    if x != 0:
                        nonzeros, lengths = nonzeros + weight, lengths + weight * x * x
                        x -= copy[ORIGIN]
                        copy[SUM] += weight * x
                        copy[COUNT] += weight
                        copy[SPREAD] += weight * x * x
                numbers += span.end - span.begin
            memset(numbers, 0, 4 * FETCHED_COPIES)
        self.n_listed, self.nonzeros, self.lengths = n, nonzeros, lengths
        return 0

    cdef int survey_block(
        self, const double[:, ::1] X, const Py_ssize_t[::1] order, const double* weights
    ) except -1:
        """A copy has its column's number."""
        cdef Py_ssize_t i, j, v, field, n = X.shape[1], ld = round_up(n, LANES)
        cdef double* sums = self.arena.doubles(4 * ld) - SUM * ld
        cdef vd zero = splat(0), lengths = zero, weight, x, own, count, origin
        with nogil:
            memset(sums + SUM * ld, 0, 32 * ld)
            for i in range(order.shape[0]):
                weight = splat(1 if weights == NULL else weights[order[i]])
                for v in range(vectors_in(n)):
                    j = v * LANES
                    x, count = load_first(&X[i, j], n - j), load(sums + COUNT * ld + j)
                    origin = if_equal(count, zero, x, load(sums + ORIGIN * ld + j))
                    lengths += weight * x * x
                    own, x = if_equal(x, zero, zero, weight), x - origin
                    store(sums + ORIGIN * ld + j, origin)
                    store(sums + COUNT * ld + j, count + own)
                    store(sums + SUM * ld + j, load(sums + SUM * ld + j) + own * x)
                    store(sums + SPREAD * ld + j, load(sums + SPREAD * ld + j) + own * x * x)
            for j in range(n):
                self.listed[j + 1] = j + 1
                for field in range(SUM, PARABOLAS):
                    self.copy_of(j + 1)[field] = sums[field * ld + j]
        self.listed[0], self.n_listed = 0, n + 1
        self.nonzeros, self.lengths = padded_sum(sums + COUNT * ld, n), total(lengths)
        return 0

    cdef inline double* fetched_record(self, Py_ssize_t number, Py_ssize_t fields) noexcept nogil:
        cdef Py_ssize_t coming = self.listed[min(number + FETCHED_RECORDS, self.n_listed - 1)]
        cdef double* records = &self.records[0, 0]
        prefetch(records + coming * fields)
        prefetch(records + coming * fields + fields - 1)
        return records + self.listed[number] * fields

    cdef inline double fill_copies(
        self, Py_ssize_t outputs, Py_ssize_t n_rows, double weight, double prior
    ) noexcept nogil:
        """Pools the moments, and finds the common columns. Returns the sum of the squares of X.

        Each column gets at least the curvature of a typical row. That holds back a new one, and
        shrinks a weight whose column has outgrown it. A rare column would still fit the noise of
        its first rows, so a row's entries share a prior on its score, unless L1 holds them back.
        Rows of length 1, such as normalised text, have too little reach to need that.
        """
        cdef Py_ssize_t i, k, own, fields = PARABOLAS + 3 * outputs
        cdef double total = self.records[0, COUNT] + weight, per_weight = 1 / total, squares = 0
        cdef double count, mean, spread, apart, first, second, inverse, share, square, least, held
        cdef double beyond = 1 - weight / self.lengths if self.lengths > weight else 0
        cdef double precision = beyond * self.precision * self.nonzeros / n_rows
        cdef double holding = precision * n_rows / weight
        cdef const double* record
        cdef double* copy = self.copies
        memcpy(copy, &self.records[0, 0], 8 * fields)
        copy[COUNT], self.columns[0], self.n_fixed = total, 0, 1
        for i in range(1, self.n_listed):
            record, copy = self.fetched_record(i, fields), copy + fields + 1
            squares += copy[SPREAD] + copy[ORIGIN] * copy[ORIGIN]
            if copy[COUNT] == 0:
                copy[PLACE] = 0
                memcpy(copy, record, 8 * fields)
                continue
            count, mean = record[COUNT] + copy[COUNT], record[MEAN]
            mean += (record[COUNT] == 0) * (copy[ORIGIN] - mean)
            apart, inverse = copy[ORIGIN] - mean, 1 / count
            first = copy[SUM] + copy[COUNT] * apart
            second = copy[SPREAD] + apart * (copy[SUM] + first)
            spread = record[SPREAD] + max(second - first * first * inverse, 0)
            mean += first * inverse
            share, square = count * per_weight, mean * mean
            copy[COUNT], copy[MEAN], copy[SPREAD] = count, mean, spread
            copy[PLACE] = -sqrt(share + NO_CURVATURE)
            own = self.listed[i] if self.penalty.shape[1] > 1 else 0
            if share > COMMON_SHARE:
                self.columns[self.n_fixed], copy[PLACE] = i, self.n_fixed
                self.n_fixed += 1
                least = prior * (spread * inverse + square * (1 - self.intercept * count / total))
            else:
                square += spread * inverse
                held = holding * self.penalty[1, own] * fabs(mean)
                least = max(prior * square, precision * square - held)
            least -= self.penalty[0, own]
            for k in range(PARABOLAS, fields, 3):
                copy[k] = max(record[k], least)
                copy[k + 1], copy[k + 2] = record[k + 1], record[k + 2]
        return squares

    cdef inline void swap(self, Py_ssize_t outputs) noexcept nogil:
        cdef Py_ssize_t i, field, fields = PARABOLAS + 3 * outputs
        cdef double* record
        cdef double* copy
        for i in range(self.n_listed):
            record, copy = self.fetched_record(i, fields), self.copies + i * (fields + 1)
            prefetch(&self.answer[0, self.listed[min(i + FETCHED_RECORDS, self.n_listed - 1)]])
            if outputs == 1:
                self.answer[0, self.listed[i]] = self.weight_of(copy, self.listed[i], 0, 2)
            else:
                self.show(copy, self.listed[i])
            for field in range(fields):
                record[field], copy[field] = copy[field], record[field]

    cdef void exchange(self) noexcept nogil:
        """The records for their copies."""
        if self.outputs == 1:  # a constant, for which the compiler unrolls the loops
            self.swap(1)
        else:
            self.swap(self.outputs)
        self.is_written = not self.is_written

    def undo(self, centred, centres):
        """Takes back what the last run did to the records and the answer."""
        if self.is_written:
            self.exchange()
            self.take_centres(centred, centres)
            self.show_intercepts()

    cdef int take_centres(self, centred, centres) except -1:
        cdef const Py_ssize_t[::1] columns = centred
        cdef Py_ssize_t i
        require_length("centres", len(centres), columns.shape[0])
        for i in range(columns.shape[0]):
            if not 0 < columns[i] < self.records.shape[0]:
                raise IndexError(f"column {columns[i]} of {self.records.shape[0]}")
        if len(set(centred.tolist())) < columns.shape[0]:
            raise ValueError("a column is centred twice")
        self.centred, self.centres = centred, centres
        return 0

    cdef void move_intercepts(self, Py_ssize_t number, double distance) noexcept nogil:
        """To where this column is larger by `distance`."""
        cdef Py_ssize_t k
        cdef double* parabola
        cdef double weight
        cdef int which
        for k in range(self.outputs):
            parabola = self.copies + PARABOLAS + 3 * k
            for which in range(1, 3):
                weight = self.weight_of(self.copy_of(number), self.listed[number], k, which)
                parabola[which] += parabola[0] * distance * weight

    # One row.

    cdef inline void gather(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i, k, ld = self.ld, stride = self.stride
        cdef const Py_ssize_t* columns = self.columns
        cdef const double* records
        cdef const double* record
        cdef double* parabolas
        for k in range(self.outputs):
            records, parabolas = self.copies + PARABOLAS + 3 * k, self.parabolas + 3 * k * ld
            for i in range(first, end):
                record = records + columns[i] * stride
                parabolas[i], parabolas[ld + i] = record[0], record[1]
                parabolas[2 * ld + i] = record[2]
        if self.penalty.shape[1] > 1:
            for k in range(4):
                for i in range(first, end):
                    self.own.ridge[k * ld + i] = self.penalty[k, self.listed[columns[i]]]

    cdef inline void scatter(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i, k, ld = self.ld, stride = self.stride
        cdef const Py_ssize_t* columns = self.columns
        cdef const double* parabolas
        cdef double* records
        cdef double* record
        for k in range(self.outputs):
            records, parabolas = self.copies + PARABOLAS + 3 * k, self.parabolas + 3 * k * ld
            for i in range(first, end):
                record = records + columns[i] * stride
                record[0], record[1] = parabolas[i], parabolas[ld + i]
                record[2] = parabolas[2 * ld + i]

    cdef inline void read_entries(
        self, Compressed X, Span span, const int32_t* numbers
    ) noexcept nogil:
        cdef Py_ssize_t e, number, n = self.n_fixed, stride = self.stride
        cdef const double* places = self.copies + PLACE
        cdef Py_ssize_t* columns = self.columns
        cdef double* values = self.x
        cdef double* roots = self.roots
        cdef double x, place
        for e in range(span.begin, span.end):
            x = X.value(e)
            prefetch(places + numbers[e - span.begin + FETCHED_COPIES] * stride + PARABOLAS)
            if x != 0:
                number = numbers[e - span.begin]
                place = places[number * stride]
                if place > 0:
                    values[<Py_ssize_t>place] += x
                else:
                    columns[n], roots[n], values[n] = number, -place, x
                    n += 1
        self.n_entries = n

    cdef inline void read_values(
        self, const double* row, const Py_ssize_t* rare, Py_ssize_t n_rare
    ) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_fixed
        if n == self.n_listed:
            add_scaled(self.x + 1, 1, row, n - 1)
        else:
            for i in range(1, n):
                self.x[i] += row[self.columns[i] - 1]
        for i in range(n_rare):
            self.columns[n], self.x[n] = rare[i], row[rare[i] - 1]
            self.roots[n] = -self.copy_of(rare[i])[PLACE]
            n += self.x[n] != 0
        self.n_entries = n

    cdef inline double score(self, Py_ssize_t k) noexcept nogil:
        cdef const double* H = self.parabolas + 3 * k * self.ld
        cdef double* weights = self.weights + 2 * k * self.ld
        cdef vd score = splat(0), inverse, weight
        cdef Py_ssize_t v, i, ld = self.ld
        for v in range(vectors_in(self.n_entries)):
            i = v * LANES
            inverse = splat(1.0) / (load(H + i) + load(self.own.ridge + i) + splat(NO_CURVATURE))
            weight = load(H + ld + i) * inverse
            if self.has_corners:
                weight = lowest_point(load(H + ld + i), inverse, &self.own, i)
            store(weights + i, weight)
            store(weights + ld + i, inverse)
            score += weight * load(self.x + i)
        return total(score)

    cdef inline void measure_reach(self, Py_ssize_t k) noexcept nogil:
        """A weight has none while it stays at a corner of the penalty."""
        cdef const double* H = self.parabolas + 3 * k * self.ld
        cdef const double* weights = self.weights + 2 * k * self.ld
        cdef vd zero = splat(0), one = splat(1.0), lengthening = splat(self.lengthening)
        cdef vd plain = zero, whole = zero, inverse, x, length, step, move, reach
        cdef Py_ssize_t v, i, ld = self.ld
        for v in range(vectors_in(self.n_entries)):
            i = v * LANES
            x, inverse = load(self.x + i), load(weights + ld + i)
            length = one + lengthening * load(self.roots + i) * (load(H + i) * inverse)
            reach = inverse * x * x
            if self.has_corners:
                step = splat(-self.slopes[k]) * length * x
                move = lowest_point(load(H + ld + i) + step, inverse, &self.own, i)
                move -= load(weights + i)
                reach *= if_equal(move, zero, zero, vmin(vabs(move / (step * inverse)), one))
            plain, whole = plain + reach, whole + length * reach
        self.plain_reaches[k], self.reaches[k] = total(plain), total(whole)

    cdef inline void update(self, Py_ssize_t k, double damping) noexcept nogil:
        """The extra step is on the row's loss and on its share δ / H of the penalty, whose slope
        is v − H·w. It fades where the ridge outweighs H. The answer takes Newton's step alone, and
        is drawn towards the last point by the row's leverage.
        """
        cdef Py_ssize_t v, i, ld = self.ld
        cdef double* H = self.parabolas + 3 * k * ld
        cdef const double* weights = self.weights + 2 * k * ld
        cdef vd zero = splat(0), one = splat(1.0), lengthening = splat(self.lengthening)
        cdef vd slope = splat(damping * self.slopes[k]), pull = splat(self.pull - 1)
        cdef vd curvature = splat(self.curvatures[k * LANES])
        cdef vd x, old, last, mean, weight, inverse, added, leverage, extra, share, growth, move
        for v in range(vectors_in(self.n_entries)):
            i = v * LANES
            x, old, last = load(self.x + i), load(H + i), load(H + ld + i)
            weight, inverse = load(weights + i), load(weights + ld + i)
            added, extra = curvature * x * x, lengthening * load(self.roots + i)
            leverage, share = added * inverse, splat(damping) * extra * (vmin(added, old) * inverse)
            growth = one + leverage  # a move of the weight is a larger one of v, once H has grown
            if self.has_corners:
                growth = if_equal(weight, zero, one, growth)
            move = added * weight - growth * slope * x
            last += move - growth * (
                extra * (old * inverse) * slope * x + vmin(share, one) * (last - old * weight)
            )
            mean = load(H + 2 * ld + i) + move
            store(H + i, old + added)
            store(H + ld + i, last)
            store(H + 2 * ld + i, mean + vmin((pull + leverage) * leverage, one) * (last - mean))

    cdef inline void move_scores(self, double share) noexcept nogil:
        """`state` ← the scores after that share of the step."""
        cdef Py_ssize_t k
        cdef double move
        for k in range(self.outputs):
            move = share * self.reaches[k] * self.slopes[k] if share else 0
            store(self.state + k * LANES, splat(self.scores[k] - move))

    cdef inline double measure_slopes(self, const Targets* row, double share) noexcept nogil:
        """Leaves them in `state`, and returns the loss."""
        self.move_scores(share)
        self.values[0] = 0
        self.loss.residuals(row, self.state, self.values)
        return self.values[0]

    cdef inline void measure_curvatures(self, const Targets* row, double share) noexcept nogil:
        cdef Py_ssize_t k
        self.move_scores(share)
        self.loss.prepare(row, self.state)
        for k in range(self.outputs):
            self.loss.curvature(row, self.state, k, k, self.curvatures + k * LANES)

    cdef inline bint falls_short(self, const Targets* row, double share) noexcept nogil:
        self.measure_slopes(row, share)
        return self.state[0] / self.slopes[0] > share and share < 1

    cdef double implicit_damping(self, const Targets* row, double guess) noexcept nogil:
        """For one output: the share s of the step after which the slope is s times as steep."""
        cdef double low = 0, high = max(guess, NO_CURVATURE), middle
        while self.falls_short(row, high):
            low, high = high, 2 * high
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (middle, high) if self.falls_short(row, middle) else (low, middle)
        return high

    cdef double damping(self, const Targets* row, double value) noexcept nogil:
        """As an implicit step's on a parabola. It ends before a straight loss would reach zero."""
        cdef double fall = 0, bend = 0, own, damping
        cdef Py_ssize_t k
        for k in range(self.outputs):
            own = self.slopes[k] * self.reaches[k] * self.slopes[k]
            fall, bend = fall + own, bend + own * (self.reaches[k] * self.curvatures[k * LANES])
        if not fall > 0:
            return 1
        bend /= fall
        damping = 1 / max(1 + bend, fall / value - bend if value > 0 else 0)
        if self.is_exponential and damping < 0.5:  # its curvature changes too much on the way
            damping = self.implicit_damping(row, damping)
            self.measure_curvatures(row, damping)
        return damping

    cdef double robust_curvature(self, double value, double weight, double recent) noexcept nogil:
        """A geometric mean over the rows, of the parabola that has a row's value and slope."""
        cdef double own = log(self.slopes[0] / value * self.slopes[0] / (2 * weight))
        if isfinite(own) and not isfinite(self.log_curvature):
            self.log_curvature = own
        elif isfinite(own):
            self.log_curvature += recent * (own - self.log_curvature)
        return weight * exp(self.log_curvature) if isfinite(self.log_curvature) else 0

    cdef void descend(self, Rows rows, Py_ssize_t i, double weight) noexcept nogil:
        cdef Targets row = Targets(rows.y + i, &weight, 1, LANES, rows.layout.n_rows, -1)
        cdef double value, damping, leverage = 0, recent = min(RECENT_ROWS / (self.seen + 1), 1)
        cdef double flattest = 0 if self.is_robust else FLATTEST * weight
        cdef Py_ssize_t k
        self.lengthening = LENGTHENING / sqrt(max(self.leverage, recent / RECENT_ROWS))
        for k in range(self.outputs):
            self.scores[k] = self.score(k)
            if rows.offset != NULL:
                self.scores[k] += rows.offset[i * rows.offset_step + k % rows.offset_step]
        if self.is_exponential:
            self.scores[0] = min(max(self.scores[0], -WILDEST_SCORE), WILDEST_SCORE)
        value = self.measure_slopes(&row, 0)
        for k in range(self.outputs):
            self.slopes[k] = self.state[k * LANES]
            self.measure_reach(k)
        self.measure_curvatures(&row, 0)
        damping = self.damping(&row, value)
        if self.is_robust:
            self.curvatures[0] = self.robust_curvature(value, weight, recent)
        for k in range(self.outputs):
            self.update(k, damping)
            leverage += max(self.curvatures[k * LANES], flattest) * self.plain_reaches[k]
        self.leverage += recent * (min(leverage / self.outputs, 1) - self.leverage)
        self.seen += 1

    # Many rows.

    def run(self, Rows rows not None, X, const Py_ssize_t[::1] order not None, double prior):
        """Visits some rows. X is a CSR layout of all of them, or an array of those visited.

        `prior` is the weighted curvature of a typical row. Returns whether all was finite.
        """
        cdef CompressedRows entries = X if isinstance(X, CompressedRows) else None
        cdef const double[:, ::1] block = X if entries is None else None
        cdef Py_ssize_t i, n_rare = 0, n = order.shape[0], width = self.records.shape[0]
        cdef Py_ssize_t longest = width, n_entries = 0, most = width  # the last is of columns
        cdef double weight, squares
        cdef Watch watch = Watch(0, 0)
        cdef Span span
        rows.require_targets()
        require_length("the outputs", rows.outputs, self.outputs)
        if entries is None:
            require_length("the block", block.shape[0], n)
            require_length("a row", block.shape[1], width - 1)
        else:
            require_length("X", entries.n_rows, rows.layout.n_rows)
            require_length("a row", entries.n_columns, width - 1)
            longest = 1
        for i in range(n):
            if not 0 <= order[i] < rows.layout.n_rows:
                raise IndexError(f"row {order[i]} of {rows.layout.n_rows}")
            if entries is not None:
                span = entries.entries_of(order[i])
                longest = max(longest, span.end - span.begin)
                n_entries += span.end - span.begin
        if entries is not None:
            most = min(1 + len(self.centred) + n_entries, width)
        if most >= 2 ** 31:
            raise ValueError("partial_fit takes batches of fewer than 2³¹ columns in use.")
        self.arena, self.is_written = Arena(), False
        self.listed = <Py_ssize_t*>self.arena.doubles(most + 1)
        self.copies = self.arena.doubles((most + 1) * self.stride) - PLACE
        if entries is None:
            self.survey_block(block, order, rows.weights)
        else:
            self.numbers = <int32_t*>self.arena.doubles(n_entries // 2 + FETCHED_COPIES)
            self.survey_entries(entries, order, rows.weights, most)
        self.columns = <Py_ssize_t*>self.arena.doubles(self.n_listed + longest + 1)
        cdef Py_ssize_t* rare = <Py_ssize_t*>self.arena.doubles(width if entries is None else 1)
        with nogil:
            weight = 0
            for i in range(n):
                weight += 1 if rows.weights == NULL else rows.weights[order[i]]
            if self.outputs == 1:
                squares = self.fill_copies(1, n, weight, prior)
            else:
                squares = self.fill_copies(self.outputs, n, weight, prior)
            for i in range(1, width if entries is None else 0):
                rare[n_rare] = i
                n_rare += self.copy_of(i)[PLACE] < 0
        if not squares < LARGEST_SQUARES:
            return False
        cdef const Py_ssize_t[::1] centred = self.centred
        cdef const double[::1] centres = self.centres
        for i in range(centred.shape[0]):
            self.move_intercepts(centred[i] if entries is None else i + 1, -centres[i])
        cdef const double* origin = self.open_rows(self.n_fixed + longest)
        cdef const int32_t* numbers = self.numbers
        with nogil:
            for i in range(n):
                weight = 1 if rows.weights == NULL else rows.weights[order[i]]
                if weight == 0:
                    continue
                memcpy(self.x, origin, 8 * self.n_fixed)
                if entries is None:
                    self.read_values(&block[i, 0], rare, n_rare)
                else:
                    fetch_row(entries, order[min(i + 2, n - 1)])
                    span = entries.entries_of(order[i])
                    self.read_entries(entries, span, numbers)
                    numbers += span.end - span.begin
                store(self.x + self.n_entries, splat(0))
                self.gather(self.n_fixed, self.n_entries)
                self.descend(rows, order[i], weight)
                self.scatter(self.n_fixed, self.n_entries)
                look_for_signals(&watch, (5 * self.n_entries + 50) * self.outputs)
            self.scatter(0, self.n_fixed)
            self.exchange()
        self.show_intercepts()
        return isfinite(self.leverage + self.answer[0, 0]) != 0

    cdef double* open_rows(self, Py_ssize_t longest) except NULL:
        """Centres the common columns. Returns their entries in a row of zeros."""
        cdef Py_ssize_t i, line, K = self.outputs, ld = round_up(longest + LANES + 1, 8)
        cdef Py_ssize_t size = (7 + 5 * K) * ld + 8 * (2 * K + 1) + 5 * K
        cdef double* origin = self.arena.doubles(size)
        memset(origin, 0, 8 * size)
        self.ld, self.x, self.roots = ld, origin + ld, origin + 2 * ld
        self.own = Shrinkage(origin + 3 * ld, origin + 4 * ld, origin + 5 * ld, origin + 6 * ld)
        self.parabolas, self.weights = origin + 7 * ld, origin + (7 + 3 * K) * ld
        self.curvatures = self.weights + 2 * K * ld
        self.state, self.scores = self.curvatures + 8 * K, self.curvatures + 8 * (2 * K + 1)
        self.slopes, self.reaches = self.scores + K, self.scores + 2 * K
        self.plain_reaches, self.values = self.scores + 3 * K, self.scores + 4 * K

        self.centred = np.empty((self.n_fixed - 1) * self.intercept, np.intp)
        self.centres = np.empty(len(self.centred))
        cdef Py_ssize_t[::1] centred = self.centred
        cdef double[::1] centres = self.centres
        cdef double share
        for i in range(1, self.n_fixed):
            share = self.copy_of(self.columns[i])[COUNT] / self.copies[COUNT]
            self.roots[i] = sqrt(share)
            if self.intercept:
                origin[i] = -share * self.copy_of(self.columns[i])[MEAN]
                centred[i - 1], centres[i - 1] = self.listed[self.columns[i]], -origin[i]
                self.move_intercepts(self.columns[i], -origin[i])

        for line in range(4):
            for i in range(ld):
                self.own.ridge[line * ld + i] = self.penalty[line, 0]
        self.gather(0, self.n_fixed)
        origin[0], self.roots[0], self.own.ridge[0], self.own.l1[0] = self.intercept, 1, 0, 0
        self.own.lower[0], self.own.upper[0] = -INFINITY, INFINITY
        return origin

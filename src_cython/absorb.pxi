# Weighted least squares on the levels of several factors, for a vector of columns at a time. The
# first factor's levels, called groups, are eliminated exactly by taking their means. That leaves a
# Schur complement S on the other levels, which conjugate gradients solve.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    DIAGONAL_STEPS = 48  # if they do not suffice, the levels are poorly connected
    MOST_STEPS = 20000
    FEW_LEVELS = 16      # of a factor, for which the diagonal is as good as a `Laplacian`
    MOST_PARTS = 16

cdef enum Projected:
    OF_MATRIX
    OF_DUMMIES
    OF_EFFECTS

cdef struct Pass:  # what a loop over the rows reads, where no store can be taken to change it
    Projected source
    Py_ssize_t n_others
    Py_ssize_t width  # of a row's slots
    const int32_t* slots
    const Py_ssize_t* order
    const double* weights
    const double* effects
    double* matrix
    Py_ssize_t stride
    Py_ssize_t count
    const double* numbers


cdef inline vd effect_in(const Pass* own, Py_ssize_t i) noexcept nogil:
    cdef vd sum = splat(0)
    cdef Py_ssize_t k
    for k in range(own.n_others):
        sum += load(own.effects + LANES * <Py_ssize_t>own.slots[i * own.width + k])
    return sum


cdef inline vd value_in(const Pass* own, Py_ssize_t i) noexcept nogil:
    if own.source == OF_EFFECTS:
        return effect_in(own, i)
    if own.source == OF_MATRIX:
        return load_first(own.matrix + own.order[i] * own.stride, own.count)
    cdef vd sum = splat(0)
    cdef Py_ssize_t k
    for k in range(own.n_others, own.width):
        sum += if_equal(splat(own.slots[i * own.width + k]), load(own.numbers), splat(1), splat(0))
    return sum


cdef inline void add_to_slots(
    double* sums, const int32_t* slots, Py_ssize_t n, vd value
) noexcept nogil:
    cdef Py_ssize_t k, place
    for k in range(n):
        place = LANES * <Py_ssize_t>slots[k]
        store(sums + place, load(sums + place) + value)


cdef inline void add_lanes(
    double* out, const double* a, vd factor, const double* b, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        store(out + LANES * k, load(a + LANES * k) + factor * load(b + LANES * k))


@cython.final
cdef class Absorber:
    """`codes[g]` lies in 0..counts[g] − 1. Each of `dummies` is the number of a one-hot column
    that is 1 in its row, or −1 for none.
    """

    cdef Arena arena
    cdef object owner
    cdef list laplacians
    cdef Py_ssize_t n_rows, n_groups, n_others, size, n_sets, n_dummies, n_parts, part_size
    cdef int threads
    cdef bint is_factored
    cdef const Py_ssize_t* order  # of the rows, by group; the arrays below have them in this order
    cdef const Py_ssize_t* starts
    cdef const Py_ssize_t* parts  # the first group of each task
    cdef const int32_t* slots  # a row's other levels, and then its dummies
    cdef double* weights
    cdef double* shares  # 1 over a group's weight
    cdef double* totals  # each other level's weight
    cdef double* diagonal  # of S
    # These have a vector for each group or level.
    cdef double* means
    cdef double* sums  # of each task
    cdef double* solution
    cdef double* direction
    cdef double* residual
    # The pass at hand.
    cdef Projected source
    cdef double* matrix
    cdef Py_ssize_t stride, count
    cdef double numbers[8]  # of its dummies
    cdef double* sizes

    def __init__(self, list codes, counts, list dummies, Py_ssize_t n_dummies, int threads):
        cdef const int32_t[::1] column = codes[0]
        cdef Py_ssize_t i, g, n = column.shape[0], width = len(codes) - 1 + len(dummies), first = 0
        cdef Py_ssize_t[::1] order = np.empty(n, np.intp)
        cdef int32_t[::1] slots = np.empty(n * width + 1, np.int32)
        cdef Py_ssize_t[::1] starts = np.append(0, np.bincount(column, None, counts[0]).cumsum())
        cdef Py_ssize_t[::1] ends = starts.copy(), parts
        self.n_rows, self.n_groups, self.size, self.threads = n, counts[0], sum(counts[1:]), threads
        self.n_others, self.n_sets, self.n_dummies = len(codes) - 1, len(dummies), n_dummies
        with nogil:
            for i in range(n):
                order[ends[column[i]]] = i
                ends[column[i]] += 1
        for g, column in enumerate(codes[1:] + dummies):
            require_length("a factor", column.shape[0], n)
            with nogil:
                for i in range(n):
                    slots[i * width + g] = first + column[order[i]]
            first = first + counts[g + 1] if g + 1 < self.n_others else 0
        self.part_size = LANES * (max(self.size, n_dummies) + 2)
        self.n_parts = max(min(n // (8192 + 4 * max(self.size, n_dummies)), MOST_PARTS), 1)
        self.n_parts -= self.n_parts % 2 * (self.n_parts > 1)
        parts = np.searchsorted(starts, np.arange(self.n_parts + 1) * n // self.n_parts)
        parts[self.n_parts] = self.n_groups
        self.order, self.starts, self.parts = &order[0], &starts[0], &parts[0]
        self.slots = &slots[0]
        self.arena, self.owner = Arena(), (order, starts, parts, slots, codes, counts)
        self.weights, self.shares = self.arena.doubles(n), self.arena.doubles(self.n_groups)
        self.totals, self.diagonal = self.arena.doubles(self.size), self.arena.doubles(self.size)
        self.means = self.arena.doubles(LANES * self.n_groups)
        self.sums = self.arena.doubles(self.n_parts * self.part_size)
        self.solution = self.arena.doubles(3 * LANES * self.size)
        self.direction = self.solution + LANES * self.size
        self.residual = self.direction + LANES * self.size

    def weigh(self, const double[::1] weights not None):
        cdef Py_ssize_t g, i, k, width = self.n_others + self.n_sets
        cdef double* within = self.solution  # a level's weight in the group at hand
        cdef double whole
        cdef int32_t level
        require_length("weights", weights.shape[0], self.n_rows)
        with nogil:
            for k in range(self.size):
                within[k] = self.totals[k] = self.diagonal[k] = 0
            for g in range(self.n_groups):
                whole = 0
                for i in range(self.starts[g], self.starts[g + 1]):
                    self.weights[i] = weights[self.order[i]]
                    whole += self.weights[i]
                    for k in range(self.n_others):
                        within[self.slots[i * width + k]] += self.weights[i]
                self.shares[g] = 1 / whole if whole > 0 else 0
                for i in range(self.starts[g], self.starts[g + 1]):
                    for k in range(self.n_others):
                        level = self.slots[i * width + k]
                        self.totals[level] += within[level]
                        self.diagonal[level] += (
                            within[level] * self.shares[g] * (whole - within[level])
                        )
                        within[level] = 0
        self.is_factored = False

    cdef inline Pass begin(self, Projected source, const double* effects) noexcept nogil:
        return Pass(
            source, self.n_others, self.n_others + self.n_sets, self.slots, self.order,
            self.weights, effects, self.matrix, self.stride, self.count, &self.numbers[0],
        )

    cdef inline unrolled centre(self, Py_ssize_t part, Pass own) noexcept nogil:
        """Takes the groups' means. Adds up the squares with and without them, and then each other
        level's values without them.
        """
        cdef double* sums = self.sums + part * self.part_size
        cdef double* sizes = self.sizes
        cdef double usual
        cdef Py_ssize_t g, i, first, end
        cdef vd mean, value, weighted, within = splat(0), whole = splat(0)
        memset(sums, 0, 8 * LANES * (self.size + 2))
        for g in range(self.parts[part], self.parts[part + 1]):
            weighted, first, end = splat(0), self.starts[g], self.starts[g + 1]
            for i in range(first, end):
                weighted += splat(own.weights[i]) * value_in(&own, i)
            mean = weighted * splat(self.shares[g])
            whole += weighted * mean
            usual = 16 * (end - first) * self.shares[g]
            if own.source != OF_EFFECTS:
                store(self.means + LANES * g, mean)
            for i in range(first, end):
                value = value_in(&own, i) - mean
                weighted = splat(own.weights[i]) * value
                within += weighted * value
                if own.source != OF_EFFECTS:  # a light row's value is large, but not its rounding
                    whole += weighted * value * splat(min(own.weights[i] * usual, 1))
                add_to_slots(sums + 2 * LANES, own.slots + i * own.width, own.n_others, weighted)
                if own.source == OF_EFFECTS and sizes != NULL:
                    sizes[own.order[i]] += total(weighted * value)
        store(sums, whole + within if own.source == OF_EFFECTS else whole)
        store(sums + LANES, within)

    cdef inline unrolled subtract(self, Py_ssize_t part, Pass own) noexcept nogil:
        """Takes the `solution` from the columns, and adds up what is left for each dummy."""
        cdef double* sums = self.sums + part * self.part_size
        cdef Py_ssize_t g, i, first, end
        cdef vd mean, left
        memset(sums, 0, 8 * LANES * (self.n_dummies + 1))
        for g in range(self.parts[part], self.parts[part + 1]):
            mean, first, end = splat(0), self.starts[g], self.starts[g + 1]
            for i in range(first, end if own.n_others else 0):
                mean += splat(own.weights[i]) * effect_in(&own, i)
            mean = load(self.means + LANES * g) - mean * splat(self.shares[g])
            store(self.means + LANES * g, mean)
            for i in range(first, end if own.source != OF_EFFECTS else 0):
                left = value_in(&own, i) - (mean + effect_in(&own, i))
                if own.source == OF_MATRIX:
                    store_first(own.matrix + own.order[i] * own.stride, left, own.count)
                add_to_slots(
                    sums + LANES, own.slots + i * own.width + own.n_others,
                    own.width - own.n_others, splat(own.weights[i]) * left,
                )

    cdef void run(self, Task work, Py_ssize_t n_sums) noexcept nogil:
        cdef Py_ssize_t part
        run_tasks(work, <void*>self, self.n_parts, self.threads)
        for part in range(1, self.n_parts):
            add_scaled(self.sums, 1, self.sums + part * self.part_size, LANES * n_sums)

    # Conjugate gradients.

    cdef int factor(self) except -1:
        cdef Laplacian own
        cdef Py_ssize_t k, g, i, count, first, width = self.n_others + self.n_sets
        codes, counts = self.owner[4:]
        if self.laplacians is None:
            self.laplacians, first = [], 0
            for k in range(self.n_others):
                if counts[k + 1] > FEW_LEVELS:  # rare levels go first, and equal ones at random
                    rows = np.bincount(codes[k + 1], None, counts[k + 1])
                    levels = np.argsort(rows + np.random.default_rng(0).random(len(rows)))
                    own = Laplacian(levels.astype(np.int32), self.n_rows)
                    self.laplacians.append((own, k, first))
                first += counts[k + 1]
        for own, k, first in self.laplacians:
            with nogil:
                own.begin(self.n_rows)
                for g in range(self.n_groups):
                    count = 0
                    for i in range(self.starts[g], self.starts[g + 1]):
                        count = own.meet(
                            count, own.ranks[self.slots[i * width + k] - first], self.weights[i]
                        )
                    own.join(count)
                own.finish(self.totals + first)
        self.is_factored = True
        return 0

    cdef int precondition(self, double* out) except -1:
        cdef Laplacian own
        cdef Py_ssize_t k, first
        cdef double pivot
        with nogil:
            for k in range(self.size):
                pivot = self.diagonal[k] + LEAST_LINK * self.totals[k]
                pivot = 1 / pivot if self.diagonal[k] > 0 else 0
                store(out + LANES * k, load(self.residual + LANES * k) * splat(pivot))
        for own, _, first in self.laplacians or ():
            with nogil:
                memcpy(out + LANES * first, self.residual + LANES * first, 8 * LANES * own.size)
                own.solve(out + LANES * first)
        return 0

    cdef bint solve(self, double reduction, vd noise) except -1:
        """Each column goes on until its residual has shrunk by `reduction`, or is only `noise`."""
        cdef double* work = self.sums + 2 * LANES
        cdef vd zero = splat(0), one = splat(1), is_on = one, energy = zero, goal = zero
        cdef vd last, plain, own, length
        cdef Py_ssize_t k, step, n = LANES * self.size
        cdef Watch watch = Watch(0, 0)
        memcpy(self.residual, work, 8 * n)
        memset(self.solution, 0, 16 * n)
        for step in range(MOST_STEPS):
            if step == DIAGONAL_STEPS and self.laplacians is None or (
                self.laplacians is not None and not self.is_factored
            ):
                self.factor()
                energy = zero  # begins again
            self.precondition(work)
            with nogil:
                last, energy, plain = energy, zero, zero
                for k in range(self.size):
                    own = load(self.residual + LANES * k)
                    energy += own * load(work + LANES * k)
                    plain += own * (own * splat(1 / self.totals[k] if self.totals[k] > 0 else 0))
                goal = goal if step else energy * splat(reduction * reduction)
                is_on = if_less(goal, energy, if_less(noise, plain, is_on, zero), zero)
                if total(is_on) == 0:
                    return True
                length = if_less(zero, last * is_on, energy / last, zero)
                add_lanes(self.direction, work, length, self.direction, self.size)
                self.run(multiply_part, self.size + 2)
                own = load(self.sums + LANES)
                is_on = if_less(zero, own, is_on, zero)
                length = if_less(zero, is_on, energy / own, zero)
                add_lanes(self.solution, self.solution, length, self.direction, self.size)
                add_lanes(self.residual, self.residual, -length, work, self.size)
                look_for_signals(&watch, 3 * self.n_rows)
        return False

    cdef void put(
        self, double[:, ::1] out, Py_ssize_t row, Py_ssize_t j, const double* values, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n):
            store_first(&out[row + k, j], load(values + LANES * k), self.count)

    cdef void take(self, const double[:, :] effects, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t k, lane
        for k in range(self.size):
            for lane in range(LANES):
                self.direction[LANES * k + lane] = effects[k, j + lane] if lane < self.count else 0

    cdef tuple project_one_set(self):
        """One factor and one set of dummies need only their cross-table. A group adds
        diag(c) − ccᵀ / Σc to the products, where c has its weight in each dummy and in none.
        """
        cdef Py_ssize_t g, i, a, b, count, n = self.n_dummies
        cdef double[:, ::1] effects = np.zeros((self.n_groups, n))
        cdef double[:, ::1] products = np.zeros((n + 1, n + 1))
        cdef double[::1] weights = np.zeros(n + 1), squares = np.zeros(n + 1)
        cdef int32_t[::1] met = np.empty(n + 1, np.int32)
        cdef double* row
        cdef Watch watch = Watch(0, 0)
        with nogil:
            for g in range(self.n_groups):
                count = 0
                for i in range(self.starts[g], self.starts[g + 1]):
                    a = self.slots[i] + 1
                    if weights[a] == 0 and self.weights[i] > 0:
                        met[count], count = a, count + 1
                    weights[a] += self.weights[i]
                for i in range(count):
                    a, row = met[i], &products[met[i], 0]
                    for b in range(count):
                        row[met[b]] -= weights[a] * self.shares[g] * weights[met[b]]
                    squares[a] += weights[a]
                    if a:
                        effects[g, a - 1] = weights[a] * self.shares[g]
                for i in range(count):
                    weights[met[i]] = 0
                look_for_signals(&watch, count * count + 20)
        among = np.asarray(products)
        np.fill_diagonal(among, 0)
        np.fill_diagonal(among, -among.sum(axis=1))  # each row sums to zero, so nothing cancels
        both = np.array([squares, among.diagonal()])
        return np.asarray(effects), both[:, 1:], among[1:, 1:], True

    def project(self, double[:, :] matrix, double reduction):
        """Takes from each column of the matrix, or for None each dummy, its fit on the levels.

        Returns the levels' effects; the columns' squares at first, and without the groups' means;
        the dummies' products with what is left; and whether all solves were finished.
        """
        cdef Py_ssize_t j, k, width = self.n_dummies if matrix is None else matrix.shape[1]
        cdef double[:, ::1] effects = np.empty((self.n_groups + self.size, width))
        cdef double[:, ::1] squares = np.empty((2, width))
        cdef double[:, ::1] products = np.empty((self.n_dummies, width))
        cdef bint is_solved = True
        if matrix is not None:
            require_length("a column", matrix.shape[0], self.n_rows)
        elif self.n_others == 0 and self.n_sets == 1:
            return self.project_one_set()
        self.source = OF_DUMMIES if matrix is None else OF_MATRIX
        for j in range(0, width, LANES):
            with nogil:
                self.count = min(width - j, LANES)
                for k in range(LANES):
                    self.numbers[k] = j + k
                if matrix is not None:
                    self.matrix, self.stride = &matrix[0, j], matrix.strides[0] // 8
                self.run(centre_part, self.size + 2)
                self.put(squares, 0, j, self.sums, 2)
            is_solved &= self.solve(reduction, load(self.sums) * splat(SUM_ERROR * SUM_ERROR))
            with nogil:
                self.run(subtract_part, self.n_dummies + 1)
                self.put(products, 0, j, self.sums + LANES, self.n_dummies)
                self.put(effects, 0, j, self.means, self.n_groups)
                self.put(effects, self.n_groups, j, self.solution, self.size)
        return np.asarray(effects), np.asarray(squares), np.asarray(products), is_solved

    def null_parts(self, const double[:, :] others not None, double reduction):
        """Effects of all levels that change no score, from any effects of the other levels."""
        cdef Py_ssize_t j, k
        cdef double[:, ::1] effects = np.empty((self.n_groups + self.size, others.shape[1]))
        cdef bint is_solved = True
        require_length("the effects", others.shape[0], self.size)
        self.source = OF_EFFECTS
        for j in range(0, others.shape[1], LANES):
            self.count = min(others.shape[1] - j, LANES)
            self.take(others, j)
            with nogil:
                self.run(multiply_part, self.size + 2)
            is_solved &= self.solve(reduction, load(self.sums) * splat(SUM_ERROR * SUM_ERROR))
            with nogil:
                self.take(others, j)
                for k in range(LANES * self.size):
                    self.solution[k] = self.direction[k] - self.solution[k]
                memset(self.means, 0, 8 * LANES * self.n_groups)
                self.run(subtract_part, 0)
                self.put(effects, 0, j, self.means, self.n_groups)
                self.put(effects, self.n_groups, j, self.solution, self.size)
        return np.asarray(effects), is_solved

    def multiply(self, const double[:, :] others not None, double[::1] sizes=None):
        """S times these effects. A row's size gains its share of their squares under S."""
        cdef Py_ssize_t j
        cdef double[:, ::1] products = np.empty((self.size, others.shape[1]))
        cdef Watch watch = Watch(0, 0)
        require_length("the effects", others.shape[0], self.size)
        require_length("sizes", self.n_rows if sizes is None else sizes.shape[0], self.n_rows)
        for j in range(0, others.shape[1], LANES):
            with nogil:
                self.count, self.sizes = min(others.shape[1] - j, LANES), <double*>start_of(sizes)
                self.take(others, j)
                self.run(multiply_part, self.size + 2)
                self.sizes = NULL
                self.put(products, 0, j, self.sums + 2 * LANES, self.size)
                look_for_signals(&watch, 3 * self.n_rows)
        return np.asarray(products)


# Each usual kind of pass gets loops of its own, in which the compiler knows what was tested.

cdef void centre_part(void* job, Py_ssize_t part, int _thread) noexcept nogil:
    cdef Pass own = (<Absorber>job).begin((<Absorber>job).source, NULL)
    if own.source == OF_MATRIX:
        (<Absorber>job).centre(part, own)
    elif own.source == OF_DUMMIES and own.n_others == 0 and own.width == 1:
        (<Absorber>job).centre(part, own)
    else:
        (<Absorber>job).centre(part, own)


cdef void multiply_part(void* job, Py_ssize_t part, int _thread) noexcept nogil:
    cdef Pass own = (<Absorber>job).begin(OF_EFFECTS, (<Absorber>job).direction)
    if own.n_others == 1:
        (<Absorber>job).centre(part, own)
    elif own.n_others == 2:
        (<Absorber>job).centre(part, own)
    else:
        (<Absorber>job).centre(part, own)


cdef void subtract_part(void* job, Py_ssize_t part, int _thread) noexcept nogil:
    cdef Pass own = (<Absorber>job).begin((<Absorber>job).source, (<Absorber>job).solution)
    if own.source == OF_MATRIX:
        (<Absorber>job).subtract(part, own)
    elif own.source == OF_DUMMIES and own.n_others == 0 and own.width == 1:
        (<Absorber>job).subtract(part, own)
    else:
        (<Absorber>job).subtract(part, own)

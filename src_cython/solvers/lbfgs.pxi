# The two-loop recursion of limited-memory BFGS. With the products sᵢ·yⱼ at hand, each loop is two
# passes over the stored vectors, which threads can share.

cimport cython

cdef enum:
    MOST_DEPTH = 10
    SLOTS = MOST_DEPTH + 1  # a new pair is written before it is known to be worth keeping

cdef struct Combination:
    # `vectors` are multiplied by `given` and `second`, or are added to `given` to make `out`.
    const double* vectors[MOST_DEPTH]
    double factors[MOST_DEPTH]
    Py_ssize_t count
    const double* given
    const double* second  # may be NULL
    double scale  # of `given`
    double* out

cdef struct Difference:
    const double* new
    const double* old
    double* copy  # of `new`
    double* out
    const double* step  # if not NULL, `out` is multiplied by it
    bint where_moved  # `out` is zero where `step` is


cdef void multiply_all(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef const Combination* c = <const Combination*>job
    cdef Py_ssize_t i
    for i in range(c.count):
        sums[i] = inner(c.vectors[i] + first, c.given + first, end - first)
        if c.second != NULL:
            sums[MOST_DEPTH + i] = inner(c.vectors[i] + first, c.second + first, end - first)


cdef void combine(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef const Combination* c = <const Combination*>job
    cdef double scale = c.scale
    cdef Py_ssize_t i
    for i in range(first, end):
        c.out[i] = scale * c.given[i]
    for i in range(c.count):
        add_scaled(c.out + first, c.factors[i], c.vectors[i] + first, end - first)
    if c.second != NULL:
        sums[0] = inner(c.out + first, c.second + first, end - first)


cdef void subtract(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Difference d = (<Difference*>job)[0]
    cdef Py_ssize_t j
    for j in range(first, end):
        d.copy[j], d.out[j] = d.new[j], d.new[j] - d.old[j]
    if d.where_moved:
        for j in range(first, end):
            d.out[j] *= d.step[j] != 0
    if d.step != NULL:
        sums[0] = inner(d.out + first, d.step + first, end - first)


@cython.final
cdef class QuasiNewtonStepper(Stepper):
    """Remembers the last `depth` steps s, and the changes y in the gradient that they made."""

    cdef double* s[SLOTS]  # oldest first, and then the spare
    cdef double* y[SLOTS]
    cdef double products[SLOTS][SLOTS]  # sᵢ·yⱼ for i ≤ j
    cdef double alpha[MOST_DEPTH]
    cdef Py_ssize_t depth
    cdef readonly Py_ssize_t stored
    cdef bint has_products  # of the newest y with the older s

    def __init__(self, Oracle oracle, x, Penalty penalty, Py_ssize_t depth):
        Stepper.__init__(self, oracle, x, penalty)
        if not 1 <= depth <= MOST_DEPTH:
            raise ValueError(f"depth must be from 1 to {<int>MOST_DEPTH}")
        self.depth = depth
        for i in range(self.depth + 1):
            self.s[i], self.y[i] = self.new_vector(), self.new_vector()

    def forget(self):
        self.stored = 0

    @property
    def last_pair(self):
        """A copy of the newest y, and its s·y."""
        if self.stored == 0:
            raise ValueError("no step has been taken")
        cdef Py_ssize_t last = self.stored - 1
        return array_from(self.y[last], self.n), self.products[last][last]

    def step_from(self, x, gradient, double length, double wolfe, bint where_moved):
        """A line search from here, where x and the gradient are these. Returns the new ones, or
        None. With `where_moved`, y leaves out the entries that stayed.
        """
        cdef const double* old_x = values_of("x", x, self.n)
        cdef const double* old_gradient = values_of("the gradient", gradient, self.n)
        cdef bint moved
        with nogil:
            moved = self.line_search(length, wolfe, True)
        if not moved:
            return None
        new_x, new_gradient = empty(self.n), empty(self.n)
        cdef double* s = self.s[self.stored]
        cdef Difference step = Difference(
            self.here, old_x, <double*>address_of(new_x), s, NULL, False
        )
        cdef Difference change = Difference(
            self.slope, old_gradient, <double*>address_of(new_gradient), self.y[self.stored], s,
            where_moved,
        )
        with nogil:
            over_slices(subtract, &step, self.n, self.oracle.threads)
            self.remember(over_slices(subtract, &change, self.n, self.oracle.threads))
        return new_x, new_gradient

    cdef void remember(self, double curvature) noexcept nogil:
        cdef Py_ssize_t i, j
        if not curvature > 0:
            return
        self.products[self.stored][self.stored], self.has_products = curvature, False
        if self.stored < self.depth:
            self.stored += 1
            return
        for i in range(self.depth):  # the oldest pair becomes the spare
            self.s[i], self.s[i + 1] = self.s[i + 1], self.s[i]
            self.y[i], self.y[i + 1] = self.y[i + 1], self.y[i]
            for j in range(i, self.depth):
                self.products[i][j] = self.products[i + 1][j + 1]

    cdef Combination combination(self, double** vectors, const double* given) noexcept nogil:
        cdef Combination c
        cdef Py_ssize_t i
        c.count, c.given, c.second = self.stored, given, NULL
        for i in range(self.stored):
            c.vectors[i] = vectors[i]
        return c

    def first_loop(self, slope):
        """The slope less what the stored pairs explain. Call it before the next step is taken."""
        result = empty(self.n)
        cdef Combination c = self.combination(self.s, values_of("the slope", slope, self.n))
        cdef double sums[MOST_SLICE_SUMS]
        cdef Py_ssize_t i, j, last = self.stored - 1
        c.out, c.scale = <double*>address_of(result), 1
        if self.stored and not self.has_products:
            c.second = self.y[last]
        with nogil:
            over_slices(multiply_all, &c, self.n, self.oracle.threads, sums)
            for i in range(last if c.second != NULL else 0):
                self.products[i][last] = sums[MOST_DEPTH + i]
            for i in range(last, -1, -1):
                for j in range(i + 1, self.stored):
                    sums[i] -= self.alpha[j] * self.products[i][j]
                self.alpha[i] = sums[i] / self.products[i][i]
                c.vectors[i], c.factors[i] = self.y[i], -self.alpha[i]
            self.has_products, c.second = True, NULL
            over_slices(combine, &c, self.n, self.oracle.threads)
        return result

    def second_loop(self, solved, double scale, slope):
        """Sets the direction, given that scale·solved is a first guess at H⁻¹ times the first
        loop's result. Returns the slope along it.
        """
        cdef Combination c = self.combination(self.y, values_of("the step", solved, self.n))
        cdef const double* gradient = values_of("the slope", slope, self.n)
        cdef double sums[MOST_SLICE_SUMS]
        cdef double beta, along
        cdef Py_ssize_t i, j
        with nogil:
            over_slices(multiply_all, &c, self.n, self.oracle.threads, sums)
            for i in range(self.stored):
                beta = scale * sums[i]
                for j in range(i):
                    beta -= c.factors[j] * self.products[j][i]
                c.vectors[i], c.factors[i] = self.s[i], beta / self.products[i][i] - self.alpha[i]
            c.out, c.scale, c.second = self.direction, -scale, gradient
            along = over_slices(combine, &c, self.n, self.oracle.threads)
        return along

    @property
    def aim(self):
        """The direction of the next line search."""
        return array_from(self.direction, self.n)

    @aim.setter
    def aim(self, direction):
        copy_into(self.direction, "the direction", direction, self.n)

# A = QBQᵀ, where B is a band matrix and Q is orthogonal (Bischof, Lang and Sun, 2000).
#
# A + αI = Q(B + αI)Qᵀ, and a band has a cheap Cholesky factor, so one reduction serves every α, as
# eigenvectors would. Unlike them it takes only products of matrices, and no iteration.

cimport cython
from libc.math cimport NAN, copysign, frexp, ldexp, sqrt
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    PANEL = 16       # diagonals on each side of the main one, and reflections in a panel
    TASK_ROWS = 48  # rows of A


@cython.final
cdef class Band:
    """Of a symmetric matrix. Right-hand sides are the columns of a matrix.

    Q is the product of a block I − VTVᵀ for each panel. Vᵀ takes the place of the panel's rows in
    `a`, and the triangle T lies in the square below its diagonal.
    """

    cdef Arena arena
    cdef Py_ssize_t size, padded, ld
    cdef int threads
    cdef double scale      # a power of two that A and α are multiplied by, so squares are finite
    cdef double* a
    cdef double* diagonals  # B[i, i], ..., B[i + PANEL, i] for each i
    cdef double* scratch    # `room` for each thread
    cdef Py_ssize_t room
    # Of the reduction: where the rest of A begins, and its panel's U = VT, AU, [V W]ᵀ and [W V].
    cdef Py_ssize_t rest
    cdef double* u
    cdef double* y
    cdef double* wide
    cdef double* tall
    # Of a call.
    cdef const double* alphas
    cdef double* factors  # of B + αI = LLᵀ, for each α
    cdef double* sides
    cdef double* out
    cdef Py_ssize_t n_alphas, n_sides
    cdef bint goes_back

    def __init__(self, const double[:, ::1] matrix not None, int threads):
        cdef Py_ssize_t n = matrix.shape[0], padded = round_up(n, PANEL), i, j
        cdef double largest = 0
        cdef int exponent
        require_length("a row of the matrix", matrix.shape[1], n)
        self.size, self.padded, self.ld = n, padded, padded_side(n)
        self.arena, self.threads = Arena(), min(threads, MOST_SHARES) if n > 128 else 1
        self.a = self.arena.doubles(padded * self.ld)
        self.diagonals = self.arena.doubles(padded * (PANEL + 1))
        self.room = (padded + 2 * PANEL) * 3 * LANES
        self.scratch = self.arena.doubles(self.threads * self.room)
        self.u = self.arena.doubles(6 * PANEL * self.ld)
        self.y, self.wide = self.u + PANEL * self.ld, self.u + 2 * PANEL * self.ld
        self.tall = self.u + 4 * PANEL * self.ld
        for i in range(n):
            largest = max(largest, matrix[i, i])
        frexp(largest, &exponent)
        self.scale = ldexp(1, -max(exponent, -1000))
        with nogil:
            memset(self.diagonals, 0, 8 * padded * (PANEL + 1))
            for i in range(padded):
                memset(self.a + i * self.ld, 0, 8 * self.ld)
                for j in range(i // TASK_ROWS * TASK_ROWS, n if i < n else 0):
                    self.a[i * self.ld + j] = self.scale * matrix[i, j]
            self.reduce()

    cdef int reduce(self) except -1 nogil:
        """Only the upper triangle is kept, with whole squares of TASK_ROWS on the diagonal."""
        cdef Py_ssize_t panel, tasks, left
        cdef Watch watch = Watch(0, 0)
        for panel in range(self.padded // PANEL):
            self.rest = (panel + 1) * PANEL
            left = self.padded - self.rest
            self.reflect_panel(panel * PANEL, left)
            if left > 0:
                tasks = (self.padded - 1) // TASK_ROWS - self.rest // TASK_ROWS + 1
                run_tasks(multiply_rest, <void*>self, tasks, self.threads if left > 128 else 1)
                self.prepare_update(left)
                run_tasks(update_rest, <void*>self, tasks, self.threads if left > 128 else 1)
            look_for_signals(&watch, 2.0 * left * left)
        return 0

    cdef void reflect_panel(self, Py_ssize_t top, Py_ssize_t left) noexcept nogil:
        """Householder's reflections clear its rows beyond the band, which is then read off."""
        cdef Py_ssize_t k, i, j, ld = self.ld
        cdef double* panel = self.a + top * ld + self.rest
        cdef double* t = self.a + self.rest * ld + top
        cdef double* v
        cdef double overlaps[PANEL]
        cdef double square, head, factor, sum
        for k in range(PANEL):
            v = panel + k * ld
            memcpy(
                self.diagonals + (top + k) * (PANEL + 1), v + k - PANEL,
                8 * (PANEL if left > 0 else PANEL - k),
            )
            if left == 0:
                continue
            square = inner(v + k, v + k, left - k)
            self.diagonals[(top + k) * (PANEL + 1) + PANEL] = head = -copysign(sqrt(square), v[k])
            factor = 1 / (square - head * v[k]) if square > LEAST_PIVOT else 0
            memset(v, 0, 8 * k)
            v[k] -= head
            for i in range(PANEL):
                overlaps[i] = -factor * inner(panel + i * ld, v, left) if i != k else 0
                if i > k:
                    add_scaled(panel + i * ld, overlaps[i], v, left)
            for i in range(PANEL):
                sum = factor if i == k else 0
                for j in range(i, k):
                    sum += t[i * ld + j] * overlaps[j]
                t[i * ld + k] = sum
        memset(self.u, 0, 8 * PANEL * left)
        add_product(Strided(panel, 1, ld), t, ld, 1, self.u, PANEL, left, PANEL, PANEL)

    cdef void prepare_update(self, Py_ssize_t left) noexcept nogil:
        """QᵀAQ = A − VWᵀ − WVᵀ, where W = AU − V(UᵀAU) / 2."""
        cdef double middle[PANEL * PANEL]
        cdef Py_ssize_t j, k, ld = self.ld
        cdef const double* v = self.a + (self.rest - PANEL) * ld + self.rest
        memset(middle, 0, sizeof(middle))
        add_product(Strided(self.u, 1, PANEL), self.y, PANEL, 1, middle, PANEL, PANEL, left, PANEL)
        add_product(Strided(v, 1, ld), middle, PANEL, -0.5, self.y, PANEL, left, PANEL, PANEL)
        for k in range(PANEL):
            memcpy(self.wide + k * ld, v + k * ld, 8 * left)
        for j in range(left):
            memcpy(self.tall + 2 * PANEL * j, self.y + PANEL * j, 8 * PANEL)
            for k in range(PANEL):
                self.wide[(PANEL + k) * ld + j] = self.y[PANEL * j + k]
                self.tall[2 * PANEL * j + PANEL + k] = v[k * ld + j]

    cdef inline Py_ssize_t edge(self, Py_ssize_t task) noexcept nogil:
        """Where a task's rows begin, within the rest of A."""
        cdef Py_ssize_t row = (self.rest // TASK_ROWS + task) * TASK_ROWS
        return min(max(row, self.rest), self.padded) - self.rest

    cdef inline double* strip(self, int thread) noexcept nogil:
        """Room for three vectors of sides, with PANEL rows to spare at each end."""
        return self.scratch + thread * self.room + 3 * LANES * PANEL

    cdef Py_ssize_t load_strip(self, Py_ssize_t first, double* strip) noexcept nogil:
        cdef Py_ssize_t count = min(self.n_sides - first, 3 * LANES)
        memset(strip - 3 * LANES * PANEL, 0, 8 * 3 * LANES * PANEL)
        memset(strip + 3 * LANES * self.size, 0, 8 * 3 * LANES * (self.padded - self.size + PANEL))
        pack_strip(<const double*>self.sides + first, self.n_sides, 1, self.size, count, strip)
        return count

    cdef inline double* factor_of(self, Py_ssize_t alpha) noexcept nogil:
        """L, laid out as B is, after PANEL columns of zeros. Its diagonal holds reciprocals."""
        return self.factors + (alpha * (self.size + PANEL) + PANEL) * (PANEL + 1)

    cdef int take(self, alphas, sides) except -1:
        require_length("a side", sides.shape[0], self.size)
        self.n_alphas, self.n_sides = len(alphas), sides.shape[1]
        self.alphas = values_of("alphas", alphas, self.n_alphas)
        self.sides = values_of("the sides", sides, self.size * self.n_sides)
        return 0

    def rotate(self, sides, bint back=False):
        """Multiplies the sides by Qᵀ, or `back` by Q, where they lie."""
        if not sides.flags.writeable:
            raise ValueError("the sides must be writeable")
        self.take(empty(0), sides)
        self.goes_back = back
        cdef Py_ssize_t strips = (vectors_in(self.n_sides) + 2) // 3
        with nogil:
            run_tasks(rotate_strip, <void*>self, strips, self.threads)

    def solve(self, alphas, sides):
        """(B + αI)⁻¹s for each α and side s, in the shape (size, alphas, sides)."""
        self.take(alphas, sides)
        return self.for_each_alpha(empty((self.size, self.n_alphas, self.n_sides)), True)

    def inverse_forms(self, alphas, sides):
        """sᵀ(B + αI)⁻¹s, in the shape (alphas, sides)."""
        self.take(alphas, sides)
        return self.for_each_alpha(empty((self.n_alphas, self.n_sides)), False)

    def lower_diagonals(self):
        """B, as LAPACK stores the lower half of a band."""
        rows = array_from(self.diagonals, self.size * (PANEL + 1)).reshape(self.size, -1)
        return rows.T[: self.size] / self.scale

    cdef object for_each_alpha(self, out, bint goes_back):
        cdef Arena arena = Arena()
        cdef Py_ssize_t strips = (vectors_in(self.n_sides) + 2) // 3
        self.factors = arena.doubles(self.n_alphas * (self.size + PANEL) * (PANEL + 1))
        self.out, self.goes_back = <double*>address_of(out), goes_back
        with nogil:
            run_tasks(factor_band, <void*>self, self.n_alphas, self.threads)
            run_tasks(solve_strip, <void*>self, strips * self.n_alphas, self.threads)
        return out


cdef void multiply_rest(void* job, Py_ssize_t task, int thread) noexcept nogil:
    """Some rows of AU. What lies left of their square is read from above it."""
    cdef Py_ssize_t first = (<Band>job).edge(task), rows = (<Band>job).edge(task + 1) - first
    cdef Py_ssize_t ld = (<Band>job).ld, left = (<Band>job).padded - (<Band>job).rest, k = 0, depth
    cdef const double* a = (<Band>job).a + (<Band>job).rest * (ld + 1)
    cdef double* y = (<Band>job).y + first * PANEL
    cdef Strided part
    memset(y, 0, 8 * rows * PANEL)
    while k < left:
        if k < first:
            part, depth = Strided(a + k * ld + first, 1, ld), min(first - k, TASK_ROWS)
        else:
            part, depth = Strided(a + first * ld + k, ld, 1), min(left - k, 2 * PRODUCT_DEPTH)
        add_product(part, (<Band>job).u + k * PANEL, PANEL, 1, y, PANEL, rows, depth, PANEL)
        k += depth


cdef void update_rest(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Py_ssize_t first = (<Band>job).edge(task), rows = (<Band>job).edge(task + 1) - first
    cdef Py_ssize_t ld = (<Band>job).ld, corner = (<Band>job).rest + first
    cdef Strided tall = Strided((<Band>job).tall + 2 * PANEL * first, 2 * PANEL, 1)
    add_product(
        tall, (<Band>job).wide + first, ld, -1, (<Band>job).a + corner * (ld + 1), ld,
        rows, 2 * PANEL, (<Band>job).padded - corner,
    )


cdef void unpack_strip(
    const vd* strip, double scale, Py_ssize_t rows, Py_ssize_t count, double* out, Py_ssize_t ld
) noexcept nogil:
    cdef Py_ssize_t i, v
    for i in range(rows):
        for v in range(vectors_in(count)):
            store_first(
                out + i * ld + v * LANES, splat(scale) * strip[3 * i + v], count - v * LANES
            )


cdef void rotate_strip(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef vd room[6 * PANEL]
    cdef double* sums = <double*>&room[0]
    cdef double* amounts = <double*>&room[3 * PANEL]
    cdef double* strip = (<Band>job).strip(thread)
    cdef Py_ssize_t width = 3 * LANES, count = (<Band>job).load_strip(task * width, strip)
    cdef Py_ssize_t ld = (<Band>job).ld, panels = (<Band>job).padded // PANEL - 1, turn, top, left
    cdef const double* corner
    cdef double* part
    cdef bint back = (<Band>job).goes_back
    for turn in range(panels):
        top = PANEL * (panels - 1 - turn if back else turn)
        corner, part = (<Band>job).a + top * (ld + 1), strip + (top + PANEL) * width
        left = (<Band>job).padded - top - PANEL
        memset(sums, 0, sizeof(room))
        add_product(Strided(corner + PANEL, ld, 1), part, width, 1, sums, width, PANEL, left, count)
        add_product(
            Strided(corner + PANEL * ld, ld if back else 1, 1 if back else ld),
            sums, width, 1, amounts, width, PANEL, PANEL, count,
        )
        add_product(
            Strided(corner + PANEL, 1, ld), amounts, width, -1, part, width, left, PANEL, count
        )
    unpack_strip(
        <vd*>strip, 1, (<Band>job).size, count, (<Band>job).sides + task * width,
        (<Band>job).n_sides,
    )


cdef void factor_band(void* job, Py_ssize_t task, int thread) noexcept nogil:
    """A pivot that is not positive gives NaN."""
    cdef vd sums[PANEL]
    cdef double* column = (<Band>job).factor_of(task)
    cdef const double* given = (<Band>job).diagonals
    cdef const double* before
    cdef double pivot
    cdef int k, v
    memset(column - PANEL * (PANEL + 1), 0, 8 * PANEL * (PANEL + 1))
    for _ in range((<Band>job).size):
        pivot = given[0] + (<Band>job).alphas[task] * (<Band>job).scale
        for v in range(PANEL // LANES):
            sums[v] = load(given + 1 + v * LANES)
        for k in range(PANEL):
            before = column + (k - PANEL) * PANEL  # at this row, where k more entries follow
            pivot -= before[0] * before[0]
            for v in range(PANEL // LANES):
                if k > v * LANES:
                    sums[v] -= splat(before[0]) * load_first(before + 1 + v * LANES, k - v * LANES)
        column[0] = pivot = 1 / sqrt(pivot) if pivot > 0 else NAN
        for v in range(PANEL // LANES):
            store(column + 1 + v * LANES, sums[v] * splat(pivot))
        column, given = column + PANEL + 1, given + PANEL + 1


cdef inline unrolled substitute(
    const double* lower, vd* strip, Py_ssize_t size, int vectors, bint goes_back, vd* squares
) noexcept nogil:
    """Multiplies a strip by L⁻¹, and adds up its squares; and then by L⁻ᵀ if it `goes_back`."""
    cdef vd sums[3]
    cdef Py_ssize_t i, k
    cdef const double* pivot
    cdef int v
    for v in range(vectors):
        squares[v] = splat(0)
    for i in range(size):
        pivot = lower + i * (PANEL + 1)
        for v in range(vectors):
            sums[v] = strip[3 * i + v]
        for k in range(PANEL):
            for v in range(vectors):
                sums[v] -= splat(pivot[(k - PANEL) * PANEL]) * strip[3 * (i + k - PANEL) + v]
        for v in range(vectors):
            strip[3 * i + v] = sums[v] * splat(pivot[0])
            squares[v] += strip[3 * i + v] * strip[3 * i + v]
    for i in range(size - 1 if goes_back else -1, -1, -1):
        pivot = lower + i * (PANEL + 1)
        for v in range(vectors):
            sums[v] = strip[3 * i + v]
        for k in range(PANEL):
            for v in range(vectors):
                sums[v] -= splat(pivot[PANEL - k]) * strip[3 * (i + PANEL - k) + v]
        for v in range(vectors):
            strip[3 * i + v] = sums[v] * splat(pivot[0])


cdef void solve_strip(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef vd squares[3]
    cdef vd* strip = <vd*>(<Band>job).strip(thread)
    cdef Py_ssize_t size = (<Band>job).size, n_alphas = (<Band>job).n_alphas
    cdef Py_ssize_t alpha = task % n_alphas, first = task // n_alphas * 3 * LANES
    cdef Py_ssize_t count = (<Band>job).load_strip(first, <double*>strip)
    cdef const double* lower = (<Band>job).factor_of(alpha)
    cdef bint back = (<Band>job).goes_back
    if count > 2 * LANES:
        substitute(lower, strip, size, 3, back, squares)
    elif count > LANES:
        substitute(lower, strip, size, 2, back, squares)
    else:
        substitute(lower, strip, size, 1, back, squares)
    unpack_strip(
        strip if back else &squares[0], (<Band>job).scale, size if back else 1, count,
        (<Band>job).out + alpha * (<Band>job).n_sides + first, n_alphas * (<Band>job).n_sides,
    )

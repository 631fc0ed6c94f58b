# A = UᵀU, in blocks: the same bits on any number of threads, and open to Ctrl-C, unlike LAPACK's.

cimport cython
from libc.math cimport hypot, sqrt
from libc.string cimport memcpy, memmove, memset

import numpy as np

cdef enum:
    FACTOR_BLOCK = 64
    SOLVE_BLOCK = 16  # rows of U that serve every right-hand side while they are in cache
    SOLVED_TOGETHER = 5  # right-hand sides of a task

cdef struct ManySolves:
    void* factor
    double* sides
    Py_ssize_t count

cdef double WEAK_PIVOT = 1e-10  # a smaller share of its diagonal entry is mostly rounding
cdef double LEAST_PIVOT = 1e-290  # the squares that make a smaller one may have underflowed

weak_pivot = WEAK_PIVOT


@cython.final
cdef class Cholesky:
    """The factor of a symmetric matrix of up to `capacity` rows.

    A pivot that falls to `floor` times its diagonal entry is dropped: its row of U is zero, and
    solutions are zero there.
    """

    cdef Arena arena
    cdef double* u  # only the upper triangle means anything
    cdef double* diagonal
    cdef double* strips
    cdef Py_ssize_t capacity, ld, size
    cdef int threads
    cdef readonly double least_pivot  # relative to its diagonal entry; 0 if one was dropped

    def __init__(self, Py_ssize_t capacity, int threads):
        self.arena = Arena()
        self.capacity, self.threads = capacity, threads
        self.size, self.ld = capacity, padded_side(capacity)
        self.u = self.arena.doubles(self.ld * self.ld)
        self.diagonal = self.arena.doubles(capacity)
        self.strips = self.arena.doubles(panel_size(FACTOR_BLOCK, capacity))

    cdef int gather(
        self, const double* a, Py_ssize_t lda, const Py_ssize_t* order, Py_ssize_t size
    ) except -1 nogil:
        """Loads the rows and columns of A that `order` lists, or the first `size` for NULL."""
        cdef Py_ssize_t i, j
        cdef double* row
        cdef Watch watch = Watch(0, 0)
        self.size = size
        for i in range(round_up(size, PANEL_PAD)):
            row = self.u + i * self.ld
            memset(row, 0, 8 * padded_side(size))
            if i < size and order == NULL:
                memcpy(row + i, a + i * lda + i, 8 * (size - i))
            elif i < size:
                for j in range(i, size):
                    row[j] = a[order[i] * lda + order[j]]
            if interrupted(&watch, 4 * size):
                return -1
        return 0

    cdef int eliminate(self, Py_ssize_t stop, double floor, double margin) except -1 nogil:
        """Factors the first `stop` rows, once their diagonal has lost the share `margin`. Leaves
        the Schur complement in the others.
        """
        cdef Py_ssize_t first = 0, end, k, ld = self.ld
        cdef Watch watch = Watch(0, 0)
        for k in range(stop):
            self.diagonal[k] = self.u[k * ld + k]
            self.u[k * ld + k] *= 1 - margin
        self.least_pivot = 1
        while first < stop:
            end = min(first + FACTOR_BLOCK, stop)
            for k in range(first, end):
                self.factor_row(k, first, floor)
            self.update_below(first, end)
            if interrupted(&watch, 2.0 * (self.size - first) * (self.size - first)):
                return -1
            first = end
        return 0

    cdef void subtract_rows(self, Py_ssize_t k, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Row k −= Σ U[i, k] · row i, for i in first..end."""
        cdef const char* rows[FACTOR_BLOCK]
        cdef double factors[FACTOR_BLOCK]
        cdef Py_ssize_t i
        for i in range(first, end):
            rows[i - first] = <const char*>(self.u + i * self.ld + k)
            factors[i - first] = -self.u[i * self.ld + k]
        cdef Lines lines = Lines(&rows[0], &rows[0], end - first, self.size - k, False, 0)
        axpys(&lines, 1, factors, 0, self.u + k * self.ld + k, 0)

    cdef void factor_row(self, Py_ssize_t k, Py_ssize_t first, double floor) noexcept nogil:
        cdef double* row = self.u + k * self.ld
        cdef double scale
        cdef Py_ssize_t j
        self.subtract_rows(k, first, k)
        if row[k] > floor * self.diagonal[k] and row[k] > LEAST_PIVOT:
            self.least_pivot = min(self.least_pivot, row[k] / self.diagonal[k])
            scale = 1 / sqrt(row[k])
            for j in range(k, self.size):
                row[j] *= scale
        else:
            self.least_pivot = 0
            memset(row + k, 0, 8 * (self.size - k))

    cdef void update_below(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        # The Gram kernel starts on a padded boundary; the rows before that go one by one.
        cdef Py_ssize_t k, corner = min(round_up(end, PANEL_PAD), self.size)
        cdef Panel panel = Panel(self.strips, end - first, self.size - corner, False)
        for k in range(end, corner):
            self.subtract_rows(k, first, end)
        if panel.columns == 0:
            return
        for k in range(first, end):
            pack_row(&panel, k - first, self.u + k * self.ld + corner, 1.0)
        add_gram(
            &panel, -1, self.u + corner * (self.ld + 1), self.ld,
            self.threads if panel.columns > 128 else 0,
        )

    cdef void forward(self, double* b, Py_ssize_t stop) noexcept nogil:
        """b ← U⁻ᵀb on the first `stop` entries; the others lose what those explain."""
        cdef Py_ssize_t k
        cdef const double* row
        for k in range(stop):
            row = self.u + k * self.ld
            b[k] = b[k] / row[k] if row[k] != 0 else 0
            add_scaled(b + k + 1, -b[k], row + k + 1, self.size - k - 1)

    cdef void backward(self, double* b, Py_ssize_t stop) noexcept nogil:
        """b ← U⁻¹b on the first `stop` entries, given the solution in the others."""
        cdef Py_ssize_t k
        cdef const double* row
        for k in range(stop - 1, -1, -1):
            row = self.u + k * self.ld
            if row[k] != 0:
                b[k] = (b[k] - inner(row + k + 1, b + k + 1, self.size - k - 1)) / row[k]
            else:
                b[k] = 0

    cdef void remove(self, Py_ssize_t k) noexcept nogil:
        """Drops variable k from a whole factor. Rotations fold its row into those below, which then
        move up and to the left.
        """
        cdef double* gone = self.strips
        cdef double* row
        cdef double* moved
        cdef double length, cosine, sine
        cdef Py_ssize_t i, j, size = self.size
        memcpy(gone + k, self.u + k * self.ld + k, 8 * (size - k))
        for i in range(k):
            memmove(self.u + i * self.ld + k, self.u + i * self.ld + k + 1, 8 * (size - k - 1))
        for i in range(k + 1, size):
            row, moved, cosine, sine = self.u + i * self.ld, self.u + (i - 1) * self.ld - 1, 1, 0
            if row[i] != 0:
                length = hypot(row[i], gone[i])
                cosine, sine = row[i] / length, gone[i] / length
            for j in range(i, size):
                moved[j] = cosine * row[j] + sine * gone[j]
                gone[j] = cosine * gone[j] - sine * row[j]
        self.size -= 1

    cdef void append(self, double* column, double diagonal, double floor) noexcept nogil:
        """Adds a last variable to a whole factor, given its entries of A. Overwrites `column`."""
        cdef Py_ssize_t i, last = self.size
        self.forward(column, last)
        for i in range(last):
            self.u[i * self.ld + last] = column[i]
        cdef double pivot = diagonal - inner(column, column, last)
        cdef bint is_kept = pivot > floor * diagonal and pivot > LEAST_PIVOT
        self.u[last * self.ld + last] = sqrt(pivot) if is_kept else 0
        self.least_pivot = min(self.least_pivot, pivot / diagonal) if is_kept else 0
        self.size += 1

    def factor(self, const double[:, ::1] matrix, double floor, double margin=0):
        require_length("a row of the matrix", matrix.shape[1], self.capacity)
        require_length("a column of the matrix", matrix.shape[0], self.capacity)
        cdef const double* first = &matrix[0, 0] if self.capacity else NULL
        with nogil:
            self.gather(first, self.capacity, NULL, self.capacity)
            self.eliminate(self.size, floor, margin)

    def solve(self, const double[::1] b):
        require_length("b", b.shape[0], self.size)
        solution = np.array(b)
        cdef double* x = <double*>address_of(solution)
        with nogil:
            self.forward(x, self.size)
            self.backward(x, self.size)
        return solution

    def solve_half(self, const double[::1] b, bint transposed):
        """U⁻¹b, or U⁻ᵀb."""
        require_length("b", b.shape[0], self.size)
        solution = np.array(b)
        cdef double* x = <double*>address_of(solution)
        with nogil:
            if transposed:
                self.forward(x, self.size)
            else:
                self.backward(x, self.size)
        return solution

    def root(self):
        """The upper triangle U."""
        root = np.zeros((self.size, self.size))
        cdef double* out = <double*>address_of(root)
        cdef Py_ssize_t k
        with nogil:
            for k in range(self.size):
                memcpy(out + k * (self.size + 1), self.u + k * (self.ld + 1), 8 * (self.size - k))
        return root

    cdef Lines right_of_block(
        self, Py_ssize_t first, Py_ssize_t end, const char** rows
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(first, end):
            rows[k - first] = <const char*>(self.u + k * self.ld + end)
        return Lines(rows, rows, end - first, self.size - end, False, 0)

    cdef void solve_together(self, double* sides, Py_ssize_t count) noexcept nogil:
        """`forward` and `backward` in blocks, for sides that lie end to end.

        In between the sides have the opposite sign, so that the products can add.
        """
        cdef const char* rows[SOLVE_BLOCK]
        cdef double sums[SOLVED_TOGETHER * SOLVE_BLOCK]
        cdef Py_ssize_t n = self.size, blocks = (n + SOLVE_BLOCK - 1) // SOLVE_BLOCK
        cdef Py_ssize_t block, first, end, side, k, j
        cdef const double* row
        cdef double* b
        cdef double rest
        cdef Lines lines
        for block in range(blocks):
            first, end = block * SOLVE_BLOCK, min((block + 1) * SOLVE_BLOCK, n)
            for k in range(first, end):
                row = self.u + k * self.ld
                for side in range(count):
                    b = sides + side * n
                    b[k] = -b[k] / row[k] if row[k] != 0 else 0
                    add_scaled(b + k + 1, b[k], row + k + 1, end - k - 1)
            lines = self.right_of_block(first, end, rows)
            axpys(&lines, count, sides + first, n, sides + end, n)
        for block in range(blocks - 1, -1, -1):
            first, end = block * SOLVE_BLOCK, min((block + 1) * SOLVE_BLOCK, n)
            lines = self.right_of_block(first, end, rows)
            memset(sums, 0, sizeof(sums))
            dots(&lines, count, sides + end, n, sums, SOLVE_BLOCK)
            for k in range(end - 1, first - 1, -1):
                row = self.u + k * self.ld
                for side in range(count):
                    b = sides + side * n
                    rest = sums[side * SOLVE_BLOCK + k - first]
                    for j in range(end - 1, k, -1):
                        rest += row[j] * b[j]
                    b[k] = -(b[k] + rest) / row[k] if row[k] != 0 else 0

    def solve_rows(self, double[:, ::1] sides not None):
        """Replaces each row b by A⁻¹b."""
        require_length("a side", sides.shape[1], self.size)
        cdef ManySolves job = ManySolves(<void*>self, NULL, sides.shape[0])
        job.sides = &sides[0, 0] if job.count and self.size else NULL
        cdef Py_ssize_t tasks = (job.count + SOLVED_TOGETHER - 1) // SOLVED_TOGETHER
        if job.sides == NULL:
            return
        with nogil:
            run_tasks(solve_some, &job, tasks, self.threads if self.size > 64 else 1)

    cdef int invert(self, double* root) except -1 nogil:
        cdef Py_ssize_t i, k
        cdef const double* row
        cdef double* x
        cdef Watch watch = Watch(0, 0)
        for k in range(self.size):
            x = root + k * self.size
            for i in range(k, -1, -1):
                row = self.u + i * self.ld
                x[i] = (x[i] - inner(row + i + 1, x + i + 1, k - i)) / row[i] if row[i] else 0
            if interrupted(&watch, 0.3 * k * k):
                return -1
        return 0

    def inverse_root(self):
        """The lower triangle R = U⁻ᵀ, so that RᵀR = A⁻¹. A dropped pivot's row is zero."""
        root = np.eye(self.size)
        cdef double* out = <double*>start_of(root.ravel())
        with nogil:
            self.invert(out)
        return root

    def dropped(self):
        return [k for k in range(self.size) if self.u[k * self.ld + k] == 0]


cdef void solve_some(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ManySolves* many = <ManySolves*>job
    cdef Py_ssize_t first = task * SOLVED_TOGETHER, n = (<Cholesky>many.factor).size
    (<Cholesky>many.factor).solve_together(
        many.sides + first * n, min(many.count - first, SOLVED_TOGETHER)
    )

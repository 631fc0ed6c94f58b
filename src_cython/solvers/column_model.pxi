# The subproblem of proximal Newton for one output, with no Hessian matrix.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

cdef int MOST_PRODUCTS_OF_STEP = 3000  # sweeps and iterations of conjugate gradients, together
cdef int SWEEPS_BETWEEN = 4  # two runs of conjugate gradients
cdef int MOST_PROJECTIONS = 6  # of such a run's step, from all of it down to the face's edge
cdef double MOST_OUTSIDE = 0.02  # of the face: a run whose step takes more entries off it ends
cdef double DAMPED = 0.01  # see `damp`
cdef double LEAST_SPREAD = 1e-12  # of a column's sum of squares: what centring may leave of it


cdef class ColumnModel:
    """The model is g·d + ½ Σᵢ hᵢ(xᵢ·d)² plus the penalty, where hᵢ is row i's curvature. The
    intercept is eliminated, which centres the columns implicitly.

    Sweeps of coordinate descent find the face, which is the entries at which the penalty is smooth.
    Conjugate gradients on the face speed up their slow tail. A subclass writes out its penalty,
    which must have a corner at zero in every weight. A violation is a slope's excess over the
    corner's, as a share of that.
    """

    cdef Arena arena
    cdef Watch watch
    cdef Penalty penalty
    cdef Columns X
    cdef Py_ssize_t n, n_rows, padded, first  # `first` is the entry of the first weight
    cdef int32_t* screen  # `screened` entries in rising order, with all that are not zero
    cdef int32_t* active  # `count` of them, or of their groups; the others stay where they are
    cdef int32_t* face
    cdef Py_ssize_t count
    cdef double* pairs  # the model's derivative and curvature for each row
    cdef double* scores  # xᵢ·v for a move v of the face
    cdef double* curved
    cdef double* coming
    cdef double* lengths  # of the columns under the curvature
    cdef double* means
    cdef double* spreads  # their curvatures when centred
    cdef double* slopes  # at `here`
    cdef double* damping
    cdef double* here
    cdef double* end  # here + d
    cdef double* work  # five vectors
    cdef double total  # curvature of the intercept; 0 without one
    cdef double pull  # the intercept's slope in the model, if it stayed where it is
    cdef double worst  # violation at `here`
    cdef bint is_linear  # the gap is in proportion to the violations, and not to their squares
    cdef readonly Py_ssize_t screened, used  # the second counts the weights that are not zero
    cdef readonly double sweep_cost  # of the active columns
    cdef public double spent, budget  # about the nanoseconds so far, and those that end a step
    cdef readonly Py_ssize_t products  # of the last step: sweeps and conjugate gradients

    def __init__(self, Penalty penalty not None, Columns X not None, bint intercept):
        require_length("the penalty", penalty.size, X.n_columns + intercept)
        self.arena, self.penalty, self.X, self.first = Arena(), penalty, X, intercept
        self.n, self.n_rows, self.padded = penalty.size, X.n_rows, round_up(X.n_rows, 8)
        self.scores, self.pairs = self.zeros(2 * self.padded), self.zeros(2 * self.padded)
        self.curved, self.coming = self.zeros(2 * self.padded), self.zeros(2 * self.padded)
        self.here, self.end = self.zeros(self.n), self.zeros(self.n)
        self.lengths, self.budget = self.zeros(self.n), INFINITY
        self.means, self.work = self.arena.doubles(4 * self.n), self.arena.doubles(5 * self.n)
        self.spreads, self.damping = self.means + self.n, self.means + 2 * self.n
        self.slopes, self.screen = self.means + 3 * self.n, <int32_t*>self.arena.doubles(2 * self.n)
        self.active, self.face = self.screen + self.n, self.screen + 2 * self.n

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        return <double*>memset(self.arena.doubles(count), 0, 8 * count)

    # What a penalty has to say.

    cdef double corner_value(self, const double* x) noexcept nogil:
        """Of its nonsmooth part, in the screened entries."""
        return 0

    cdef void rank(self, const double* slopes, double* ratios) noexcept nogil:
        """For each weight, its slope over the corner's. It is infinite for a weight in use."""

    cdef void keep_side(self) noexcept nogil:
        """Stops `end` at any corner or bound that it has crossed on its way from `here`."""

    cdef double choose_active(self, double value) except? -1 nogil:
        """Sets `active`, `worst` and `used`. Returns the penalty's share of the gap at `here`."""
        return 0

    cdef double sweep(self) noexcept nogil:
        """Returns the largest violation that it met."""
        return 0

    cdef int solve_face(self, double enough, int patience) except -1 nogil:
        """After `patience` iterations, it ends as soon as its step leaves the face at all."""
        return 0

    # What they share.

    cdef inline double stiffness(self, Py_ssize_t j) noexcept nogil:
        return self.penalty.ridge[j] + self.damping[j]

    cdef inline double model_slope(self, Py_ssize_t j) noexcept nogil:
        return (
            self.X.slope(j - self.first, self.pairs) - self.means[j] * self.pull
            + self.penalty.ridge[j] * self.end[j] + self.damping[j] * (self.end[j] - self.here[j])
        )

    cdef inline void move_entry(self, Py_ssize_t j, double to) noexcept nogil:
        cdef double move = to - self.end[j]
        if move != 0:
            self.X.move(j - self.first, move, self.pairs)
            self.end[j], self.pull = to, self.pull + move * self.total * self.means[j]

    cdef inline void damp(self, Py_ssize_t j, double corner, double typical) noexcept nogil:
        """Dependent columns leave the model flat directions, along which a step would run off.

        With this ridge term, the violation can move a weight by 1 / DAMPED typical weights. It
        fades as the violation does, so Newton's method keeps its speed. `typical` is of a weight
        times its corner's slope.
        """
        self.damping[j] = DAMPED * min(self.worst, 1.0) * corner * (corner / typical)
        self.spreads[j] += self.stiffness(j)

    cdef double measure_columns(self) noexcept nogil:
        """The screen's moments and slopes. Returns the greatest length."""
        cdef double sums[3]
        cdef double longest = 0
        cdef Py_ssize_t a, j
        for a in range(self.screened):
            j = self.screen[a]
            self.X.moments(j - self.first, self.pairs, sums)
            self.spent += self.X.cost(j - self.first)
            self.means[j] = sums[1] / self.total if self.first else 0
            self.lengths[j] = sqrt(sums[2])
            self.spreads[j] = max(sums[2] - sums[1] * self.means[j], LEAST_SPREAD * sums[2])
            self.slopes[j] = sums[0] - self.means[j] * self.pull
            self.slopes[j] += self.penalty.ridge[j] * self.here[j]
            longest = max(longest, self.lengths[j])
        return longest

    cdef inline int count_product(self) except -1 nogil:
        """Returns whether another may follow."""
        self.products, self.spent = self.products + 1, self.spent + self.sweep_cost + self.n_rows
        look_for_signals(&self.watch, self.sweep_cost + self.n_rows)
        return self.products < MOST_PRODUCTS_OF_STEP and self.spent < self.budget

    cdef void score(self, const double* v, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t a
        memset(self.scores, 0, 8 * self.n_rows)
        for a in range(size):
            self.X.add(self.face[a] - self.first, v[a], self.scores)

    cdef double curvature_along(
        self, const double* v, Py_ssize_t size, double* level
    ) noexcept nogil:
        """For a move v of the face, given its `scores`. Leaves means·v in `level`, and the centred
        scores times their curvatures in `curved`.
        """
        cdef double curvature = 0, mean = 0
        cdef const double* scores = self.scores
        cdef double* curved = self.curved
        cdef Py_ssize_t a, i
        for a in range(size):
            mean += self.means[self.face[a]] * v[a]
            curvature += self.stiffness(self.face[a]) * v[a] * v[a]
        if self.X.step == 1:  # apart, so that each loop has a constant stride
            for i in range(self.n_rows):
                curved[i] = self.pairs[self.padded + i] * (scores[i] - mean)
        else:
            for i in range(self.n_rows):
                curved[i] = self.pairs[2 * i + 1] * (scores[i] - mean)
        level[0] = mean
        return curvature + inner(curved, scores, self.n_rows)

    cdef void take_scores(self, double level) noexcept nogil:
        """Updates the rows for the move of the face whose `scores` these are."""
        cdef Py_ssize_t i, step = self.X.step, apart = self.X.apart
        for i in range(self.n_rows):
            self.pairs[i * step] += self.pairs[i * step + apart] * self.scores[i]
        self.pull += self.total * level

    cdef void turn(
        self, double* direction, const double* scaled, double share, Py_ssize_t size
    ) noexcept nogil:
        """The next conjugate direction, and its `scores`. `coming` has those of `scaled`."""
        cdef Py_ssize_t a
        for a in range(size):
            direction[a] = scaled[a] + share * direction[a]
        add_scaled(self.coming, share, self.scores, self.n_rows)
        self.scores, self.coming = self.coming, self.scores

    cdef int solve(self, double enough) except -1 nogil:
        """Until no violation is above `enough`."""
        cdef int sweeps = 0
        self.products = 0
        while self.sweep() > enough and self.count_product():
            sweeps += 1
            if sweeps % SWEEPS_BETWEEN == 0:
                self.solve_face(enough / 2, sweeps)
        return self.count_product()

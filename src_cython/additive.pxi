# The loops over rows of additive models: codes of numbers, splines, and sums by codes.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

import numpy as np

cdef enum:
    READ_TOGETHER = 256  # values, which are converted to float64 on the stack

cdef struct Binning:
    Source values
    const double* edges  # padded with infinities to 2·step − 1
    Py_ssize_t step
    uint8_t missing
    uint8_t* codes


cdef void bin_some(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    """All values take each step of the search together, so that none waits for its last."""
    cdef Binning own = (<Binning*>job)[0]
    cdef double x[READ_TOGETHER]
    cdef int below[READ_TOGETHER]
    cdef Py_ssize_t count, i, infinite = 0
    cdef int step
    own.values.at += first * own.values.stride
    while first < end:
        count, step = min(end - first, READ_TOGETHER), own.step
        read_line(own.values, NULL, count, x)
        for i in range(count):
            below[i] = 0
        while step:
            for i in range(count):
                below[i] += step * (own.edges[below[i] + step - 1] <= x[i])
            step >>= 1
        for i in range(count):
            own.codes[first + i] = below[i] if x[i] == x[i] else own.missing
            infinite += fabs(x[i]) == INFINITY
        first += count
        own.values.at += count * own.values.stride
    sums[0] = infinite


def bin_codes(values, const double[::1] edges not None):
    """How many edges are at most each value, or for NaN one more than all; and whether any value is
    infinite.
    """
    cdef double padded[MOST_CODES]
    cdef Py_ssize_t n = len(values), count = edges.shape[0], i, step = 1
    cdef double infinite
    if count + 2 > MOST_CODES:
        raise ValueError(f"{count} edges are too many for a code of one byte")
    for i in range(MOST_CODES):
        padded[i] = edges[i] if i < count else INFINITY
    while 2 * step <= count:
        step *= 2
    codes = np.empty(n, np.uint8)
    cdef Binning job = Binning(
        Source(address_of(values), values.strides[0], kind_of(values)), &padded[0], step,
        count + 1, <uint8_t*>address_of(codes),
    )
    with nogil:
        infinite = over_slices(bin_some, &job, n, 1)
    return codes, infinite > 0


def spline_columns(const double[::1] t not None, const double[:, ::1] rotation not None):
    """(B·rotation)ᵀ, where B has the cubic B-splines on whole knots at t. They span 0 ≤ t ≤ their
    number less 3, and go on straight from there.
    """
    cdef Py_ssize_t n = t.shape[0], last = rotation.shape[0] - 4, i, j, piece
    if last < 0:
        raise ValueError("a cubic spline has at least 4 coefficients")
    result = np.empty((rotation.shape[1], n))
    cdef double[:, ::1] out = result
    cdef double inside, beyond, u, v, a, b, c, d
    with nogil:
        for i in range(n):
            inside = min(t[i], last + 1.0) if t[i] > 0 else 0
            piece = min(<Py_ssize_t>inside, last)
            u, beyond = inside - piece, t[i] - inside
            v = 1 - u
            a = v * v * (v / 6 - beyond / 2)
            b = 2.0 / 3 + u * u * (u / 2 - 1) + beyond * u * (1.5 * u - 2)
            c = 2.0 / 3 + v * v * (v / 2 - 1) - beyond * v * (1.5 * v - 2)
            d = u * u * (u / 6 + beyond / 2)
            for j in range(rotation.shape[1]):
                out[j, i] = (
                    a * rotation[piece, j] + b * rotation[piece + 1, j]
                    + c * rotation[piece + 2, j] + d * rotation[piece + 3, j]
                )
    return result


def add_by_code(
    double[:, ::1] sums not None, const int32_t[::1] codes not None,
    const double[::1] weights not None, const double[:, ::1] rows not None,
):
    """sums[codes[i]] += weights[i]·[1, rows[i]]. A code of −1 adds nothing."""
    cdef Py_ssize_t i, j, width = rows.shape[1]
    require_length("codes", codes.shape[0], rows.shape[0])
    require_length("weights", weights.shape[0], rows.shape[0])
    require_length("a row of sums", sums.shape[1], width + 1)
    with nogil:
        for i in range(rows.shape[0]):
            if 0 <= codes[i] < sums.shape[0]:
                sums[codes[i], 0] += weights[i]
                for j in range(width):
                    sums[codes[i], j + 1] += weights[i] * rows[i, j]


cdef enum:
    CELL_SUMS = 4  # a slope, a curvature, the slope's variance, and a spare

cdef struct Crossing:
    const uint8_t** codes  # two for each table
    const double* values
    Py_ssize_t n_rows
    Py_ssize_t side
    double* tables


cdef void cross_one(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Crossing own = (<Crossing*>job)[0]
    cdef const uint8_t* down = own.codes[2 * task]
    cdef const uint8_t* across = own.codes[2 * task + 1]
    cdef double* table = own.tables + task * own.side * own.side * CELL_SUMS
    cdef double* cell
    cdef double sums[CELL_SUMS]
    cdef Py_ssize_t i
    cdef int k
    for i in range(own.n_rows):
        cell = table + (down[i] * own.side + across[i]) * CELL_SUMS
        for k in range(CELL_SUMS):
            sums[k] = cell[k] + own.values[i * CELL_SUMS + k]
        for k in range(CELL_SUMS):
            cell[k] = sums[k]


def cross_tables(
    list codes not None, const Py_ssize_t[:, ::1] pairs not None,
    const double[:, ::1] values not None, Py_ssize_t side, int threads,
):
    """For each pair of columns, whose codes lie below `side`: the rows' values by cell."""
    cdef const uint8_t[::1] column
    cdef Py_ssize_t count = pairs.shape[0], n = values.shape[0], k, first = 0
    cdef Arena arena = Arena()
    cdef Watch watch = Watch(0, 0)
    require_length("a row of values", values.shape[1], CELL_SUMS)
    tables = np.zeros((count, side, side, CELL_SUMS))
    cdef Crossing job = Crossing(
        <const uint8_t**>arena.doubles(2 * count), &values[0, 0], 0, side,
        <double*>address_of(tables),
    )
    for k in range(2 * count):
        column = codes[pairs[k // 2, k % 2]]
        require_length("a column", column.shape[0], n)
        job.codes[k] = &column[0]
    with nogil:
        while first < n:  # so many rows' values stay in cache
            job.n_rows = min(n - first, 8 * CODED_ROWS)
            run_tasks(cross_one, &job, count, threads if count * job.n_rows > 2 ** 16 else 1)
            look_for_signals(&watch, 2.0 * count * job.n_rows)
            for k in range(2 * count):
                job.codes[k] += job.n_rows
            first, job.values = first + job.n_rows, job.values + job.n_rows * CELL_SUMS
    return tables


def best_splits(
    const double[:, :, :, ::1] tables not None, const Py_ssize_t[:, :, ::1] sizes not None,
    double ridge,
):
    """For each cross-table, the best split of each side, and the score statistic of their product.

    `sizes` has each side's number of codes, and how many of the first are in order. Split k sets
    apart the codes up to k if those are in order, and otherwise code k alone. The statistic is the
    squared difference of differences of the four cells' Newton steps, over its variance. `ridge`
    is added to each cell's curvature, so that a nearly empty one tells little.
    """
    cdef Py_ssize_t count = tables.shape[0], side = tables.shape[1], t, i, j, k
    require_length("sizes", sizes.shape[0], count)
    if count and np.max(sizes) > side:
        raise ValueError("a side has more codes than its table")
    statistics, places = np.zeros(count), np.zeros((count, 2), np.intp)
    cdef double[::1] best = statistics
    cdef Py_ssize_t[:, ::1] where = places
    # Sums over each split; the last row and column are over all codes.
    cdef double[:, :, ::1] sums = np.zeros((3, side + 1, side + 1 + LANES))
    cdef double[::1] found = np.zeros(side + LANES)
    cdef Py_ssize_t down, across
    with nogil:
        for t in range(count):
            down, across = sizes[t, 0, 0], sizes[t, 1, 0]
            for k in range(3):
                for j in range(across + 1):
                    sums[k, down, j] = 0
            for i in range(down):
                for k in range(3):
                    sum_splits(&tables[t, i, 0, k], across, sizes[t, 1, 1], &sums[k, i, 0])
                    add_scaled(&sums[k, down, 0], 1, &sums[k, i, 0], across + 1)
                    if 0 < i < sizes[t, 0, 1]:
                        add_scaled(&sums[k, i, 0], 1, &sums[k, i - 1, 0], across + 1)
            for i in range(down):
                split_statistics(
                    &sums[0, i, 0], &sums[0, down, 0], sums.strides[0] // 8, across, ridge,
                    &found[0],
                )
                for j in range(across):
                    if found[j] > best[t] * (1 + 1e-9):  # rounding must not choose among equals
                        best[t], where[t, 0], where[t, 1] = found[j], i, j
    return statistics, places


cdef inline void sum_splits(
    const double* cells, Py_ssize_t count, Py_ssize_t ordered, double* out
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(count):
        total += cells[j * CELL_SUMS]
        out[j] = total if j < ordered else cells[j * CELL_SUMS]
    out[count] = total


cdef void split_statistics(
    const double* inside, const double* whole, Py_ssize_t ld, Py_ssize_t count, double ridge,
    double* out,
) noexcept nogil:
    """One split of the first side, which has the sums `inside`, with each of the second."""
    cdef vd cells[4][3]
    cdef vd contrast, variance, inverse
    cdef Py_ssize_t v, k, q
    for v in range(vectors_in(count)):
        for k in range(3):
            cells[0][k] = load(inside + k * ld + v * LANES)
            cells[1][k] = splat(inside[k * ld + count]) - cells[0][k]
            cells[2][k] = load(whole + k * ld + v * LANES) - cells[0][k]
            cells[3][k] = splat(whole[k * ld + count] - inside[k * ld + count]) - cells[2][k]
        contrast = variance = splat(0)
        for q in range(4):
            inverse = splat(1.0) / (cells[q][1] + splat(ridge))
            contrast += splat(1 if q == 0 or q == 3 else -1) * cells[q][0] * inverse
            variance += (cells[q][2] + splat(ridge)) * inverse * inverse
        store(out + v * LANES, contrast * contrast / variance)

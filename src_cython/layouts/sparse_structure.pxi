# Checks of a compressed matrix's indices, and a packed copy of some of its columns.

from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef enum:
    TASK_ENTRIES = 50_000  # fewer do not pay for a thread
    MOST_TASKS = 64

cdef struct Survey:
    const char* indices
    bint long_indices
    const Py_ssize_t* pointers
    Py_ssize_t limit

cdef struct ColumnCopy:
    void* source  # a `CompressedRows`
    Py_ssize_t tasks
    int32_t* places  # each column's new number or −1; or its count, in a row for each task
    int64_t* ends    # of the new rows
    char* values     # NULL if they are shared with the source
    int32_t* indices
    uint8_t* ones


cdef void survey_lines(
    const index_t* indices, const Py_ssize_t* pointers, Py_ssize_t lines, Py_ssize_t limit,
    double* faults,
) noexcept nogil:
    cdef Py_ssize_t line, e, begin, falls = 0, first = pointers[0], end = pointers[lines]
    if first == end:
        return
    cdef index_t least = indices[first], most = indices[first]
    for e in range(first + 1, end):
        least, most = min(least, indices[e]), max(most, indices[e])
        falls += indices[e] <= indices[e - 1]
    for line in range(lines):  # a fall between two lines is no fault
        begin = pointers[line]
        if first < begin < pointers[line + 1]:
            falls -= indices[begin] <= indices[begin - 1]
    faults[0], faults[1] = least < 0 or most >= limit, falls


cdef void survey_slice(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil:
    cdef Survey s = (<Survey*>job)[0]
    if s.long_indices:
        survey_lines(<const int64_t*>s.indices, s.pointers + first, end - first, s.limit, sums)
    else:
        survey_lines(<const int32_t*>s.indices, s.pointers + first, end - first, s.limit, sums)


def are_pointers(const Py_ssize_t[::1] pointers not None):
    """Whether they start at 0 and never fall."""
    cdef Py_ssize_t line, falls = 0
    for line in range(pointers.shape[0] - 1):
        falls += pointers[line + 1] < pointers[line]
    return pointers.shape[0] > 0 and pointers[0] == 0 and falls == 0


def survey_indices(indices, const Py_ssize_t[::1] pointers, Py_ssize_t limit, int threads):
    """Whether an index lies outside 0..limit, and whether a line's do not strictly rise."""
    cdef Survey survey = Survey(address_of(indices), indices.itemsize == 8, &pointers[0], limit)
    cdef Py_ssize_t lines = pointers.shape[0] - 1
    cdef double faults[MOST_SLICE_SUMS]
    with nogil:
        over_slices(survey_slice, &survey, lines, threads, faults, pointers[lines] // (lines + 1))
    return faults[0] > 0, faults[1] > 0


def has_duplicates(const index_t[::1] indices, const Py_ssize_t[::1] pointers, Py_ssize_t limit):
    cdef Py_ssize_t[::1] last_line = np.full(limit, -1, dtype=np.intp)
    cdef Py_ssize_t line, e
    cdef bint found = False
    with nogil:
        for line in range(pointers.shape[0] - 1):
            for e in range(pointers[line], pointers[line + 1]):
                found |= last_line[indices[e]] == line
                last_line[indices[e]] = line
    return found


cdef inline Py_ssize_t first_row(const ColumnCopy* copy, Py_ssize_t task) noexcept nogil:
    return (<Layout>copy.source).n_rows * task // copy.tasks


cdef void count_columns(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ColumnCopy* copy = <ColumnCopy*>job
    cdef int32_t* counts = copy.places + task * (<Layout>copy.source).n_columns
    cdef Py_ssize_t i, e
    cdef Span span
    for i in range(first_row(copy, task), first_row(copy, task + 1)):
        span = (<Compressed>copy.source).entries_of(i)
        for e in range(span.begin, span.end):
            counts[(<Compressed>copy.source).index(e)] += 1


cdef void count_kept(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ColumnCopy* copy = <ColumnCopy*>job
    cdef Py_ssize_t i, e, count
    cdef Span span
    for i in range(first_row(copy, task), first_row(copy, task + 1)):
        span, count = (<Compressed>copy.source).entries_of(i), 0
        for e in range(span.begin, span.end):
            count += copy.places[(<Compressed>copy.source).index(e)] >= 0
        copy.ends[i + 1] = count


cdef void copy_row(
    Compressed X, const ColumnCopy* copy, Py_ssize_t i, const real* values
) noexcept nogil:
    """Writes every entry, and moves on only past those that are kept: a branch would be missed."""
    cdef Py_ssize_t e = X.entries_of(i).begin, k = copy.ends[i], end = copy.ends[i + 1], others = 0
    cdef const int32_t* places = copy.places
    cdef int32_t* new_indices = copy.indices
    cdef real* new_values = <real*>copy.values
    cdef int32_t place
    if new_values == NULL:
        for e in range(k, end):
            new_indices[e] = places[X.index(e)]
    else:
        while k < end:
            place = places[X.index(e)]
            new_values[k], new_indices[k] = values[e], place
            k, e = k + (place >= 0), e + 1
        values = new_values
    for k in range(copy.ends[i], end):
        others += values[k] != 1
    copy.ones[i] = others == 0


cdef void copy_kept(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ColumnCopy* copy = <ColumnCopy*>job
    cdef const char* values = (<Compressed>copy.source).values
    cdef Py_ssize_t i
    for i in range(first_row(copy, task), first_row(copy, task + 1)):
        if (<Compressed>copy.source).single:
            copy_row(<Compressed>copy.source, copy, i, <const float*>values)
        else:
            copy_row(<Compressed>copy.source, copy, i, <const double*>values)


cdef ColumnCopy plan_copy(CompressedRows X, Py_ssize_t task_entries) except *:
    cdef Py_ssize_t entries = len(X.owner[1]) * X.n_rows // max(len(X.owner[2]) - 1, 1)
    return ColumnCopy(
        <void*>X, min(entries // task_entries + 1, MOST_TASKS), NULL, NULL, NULL, NULL, NULL
    )


def column_counts(CompressedRows X not None, int threads):
    """The entries of each column."""
    cdef ColumnCopy copy = plan_copy(X, TASK_ENTRIES + 4 * X.n_columns)
    counts = np.zeros((copy.tasks, X.n_columns), np.int32)
    copy.places = <int32_t*>address_of(counts)
    with nogil:
        run_tasks(count_columns, &copy, copy.tasks, threads)
    return counts.sum(axis=0, dtype=np.int32)


def kept_columns(CompressedRows X not None, int32_t[::1] places, bint keeps_all, int threads):
    """X's three arrays with column j moved to places[j], or gone at −1; and its rows of ones.

    `keeps_all` promises that every stored entry stays, so that the values can be shared.
    """
    require_length("places", places.shape[0], X.n_columns)
    cdef ColumnCopy copy = plan_copy(X, TASK_ENTRIES)
    values, _, pointers = X.owner
    ends = pointers.astype(np.int64) if keeps_all else np.zeros(X.n_rows + 1, np.int64)
    require_length("the pointers", len(ends), X.n_rows + 1)
    copy.places, copy.ends = &places[0], <int64_t*>address_of(ends)
    if not keeps_all:
        with nogil:
            run_tasks(count_kept, &copy, copy.tasks, threads)
        np.cumsum(ends, out=ends)
        values = np.empty(ends[X.n_rows], values.dtype)
        copy.values = <char*>address_of(values)
    indices, ones = np.empty(ends[X.n_rows], np.int32), np.empty(X.n_rows, np.uint8)
    copy.indices, copy.ones = <int32_t*>address_of(indices), <uint8_t*>address_of(ones)
    with nogil:
        run_tasks(copy_kept, &copy, copy.tasks, threads)
    return (values, indices, ends.astype(np.int32) if len(indices) < 2 ** 31 else ends), ones

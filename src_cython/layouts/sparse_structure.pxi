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


cdef inline void count_indices(const index_t* indices, Span span, int32_t* counts) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(span.begin, span.end):
        counts[indices[e]] += 1


cdef void count_columns(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ColumnCopy* copy = <ColumnCopy*>job
    cdef int32_t* counts = copy.places + task * (<Layout>copy.source).n_columns
    cdef const char* indices = (<Compressed>copy.source).indices
    cdef Py_ssize_t i
    for i in range(first_row(copy, task), first_row(copy, task + 1)):
        if (<Compressed>copy.source).long_indices:
            count_indices(<const int64_t*>indices, (<Compressed>copy.source).entries_of(i), counts)
        else:
            count_indices(<const int32_t*>indices, (<Compressed>copy.source).entries_of(i), counts)


cdef void copy_rows(
    Compressed X, const ColumnCopy* copy, Py_ssize_t task, const real* values,
    const index_t* indices,
) noexcept nogil:
    """Only counts each row's entries, while there is no array for the new indices."""
    cdef const int32_t* places = copy.places
    cdef int32_t* new_indices = copy.indices
    cdef real* new_values = <real*>copy.values
    cdef const real* kept = values if new_values == NULL else new_values
    cdef Py_ssize_t i, e, k, end
    cdef int32_t place
    cdef Span span
    for i in range(first_row(copy, task), first_row(copy, task + 1)):
        span, k = X.entries_of(i), 0
        if new_indices == NULL:
            for e in range(span.begin, span.end):
                k += places[indices[e]] >= 0
            copy.ends[i + 1] = k
            continue
        e, k, end = span.begin, copy.ends[i], copy.ends[i + 1]
        if new_values == NULL:
            for e in range(k, end):
                new_indices[e] = places[indices[e]]
        else:  # writes every entry, and moves on only past those that are kept: no branch to miss
            while k < end:
                place = places[indices[e]]
                new_values[k], new_indices[k] = values[e], place
                k, e = k + (place >= 0), e + 1
        k = copy.ends[i]
        while k < end and kept[k] == 1:
            k += 1
        copy.ones[i] = k == end


cdef void copy_kept(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const ColumnCopy* copy = <ColumnCopy*>job
    copy_typed(<Compressed>copy.source, copy, task)


cdef inline void copy_typed(Compressed X, const ColumnCopy* copy, Py_ssize_t task) noexcept nogil:
    if X.single and X.long_indices:
        copy_rows(X, copy, task, <const float*>X.values, <const int64_t*>X.indices)
    elif X.single:
        copy_rows(X, copy, task, <const float*>X.values, <const int32_t*>X.indices)
    elif X.long_indices:
        copy_rows(X, copy, task, <const double*>X.values, <const int64_t*>X.indices)
    else:
        copy_rows(X, copy, task, <const double*>X.values, <const int32_t*>X.indices)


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
            run_tasks(copy_kept, &copy, copy.tasks, threads)
        np.cumsum(ends, out=ends)
        values = np.empty(ends[X.n_rows], values.dtype)
        copy.values = <char*>address_of(values)
    indices, ones = np.empty(ends[X.n_rows], np.int32), np.empty(X.n_rows, np.uint8)
    copy.indices, copy.ones = <int32_t*>address_of(indices), <uint8_t*>address_of(ones)
    with nogil:
        run_tasks(copy_kept, &copy, copy.tasks, threads)
    return (values, indices, ends.astype(np.int32) if len(indices) < 2 ** 31 else ends), ones

# Checks of a compressed matrix's indices, and a packed copy of some of its columns.

from cython.parallel cimport prange
from libc.stdint cimport int32_t

import numpy as np


def survey_indices(const index_t[::1] indices, const Py_ssize_t[::1] pointers, Py_ssize_t limit):
    """Whether an index lies outside 0..limit, and whether a line's do not strictly rise."""
    cdef Py_ssize_t line, e, begin, falls = 0, n = indices.shape[0]
    if n == 0:
        return False, False
    cdef index_t least = indices[0], most = indices[0]
    with nogil:
        for e in range(1, n):
            least, most = min(least, indices[e]), max(most, indices[e])
            falls += indices[e] <= indices[e - 1]
        for line in range(pointers.shape[0] - 1):  # a fall between two lines is no fault
            begin = pointers[line]
            if 0 < begin < pointers[line + 1]:
                falls -= indices[begin] <= indices[begin - 1]
    return least < 0 or most >= limit, falls > 0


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


cdef Py_ssize_t count_kept(
    const index_t* indices, Py_ssize_t n, const int32_t* places
) noexcept nogil:
    cdef Py_ssize_t e, count = 0
    for e in range(n):
        count += places[indices[e]] >= 0
    return count


cdef void copy_kept(
    const real* values, const index_t* indices, const int32_t* places, Py_ssize_t count,
    real* new_values, index_t* new_indices,
) noexcept nogil:
    """Writes every entry, and moves on only past those that are kept: a branch would be missed."""
    cdef Py_ssize_t e = 0, k = 0
    cdef int32_t place
    while k < count:
        place = places[indices[e]]
        new_values[k], new_indices[k] = values[e], place
        k, e = k + (place >= 0), e + 1


def kept_columns(
    const real[::1] values, const index_t[::1] indices, const Py_ssize_t[::1] pointers,
    const int32_t[::1] places, int threads,
):
    """The three arrays of a checked CSR matrix, with column j moved to places[j], or gone at −1."""
    cdef Py_ssize_t row, n = pointers.shape[0] - 1
    cdef const real* old_values = &values[0]
    cdef const index_t* old_indices = &indices[0]
    ends = np.zeros(n + 1, dtype=np.intp)
    cdef Py_ssize_t[::1] at = ends
    for row in prange(n, nogil=True, num_threads=threads, schedule="static"):
        at[row + 1] = count_kept(
            old_indices + pointers[row], pointers[row + 1] - pointers[row], &places[0]
        )
    np.cumsum(ends, out=ends)
    kept = np.empty(at[n] + 1, f"f{sizeof(real)}"), np.empty(at[n] + 1, f"i{sizeof(index_t)}")
    cdef real[::1] new_values = kept[0]
    cdef index_t[::1] new_indices = kept[1]
    for row in prange(n, nogil=True, num_threads=threads, schedule="static"):
        copy_kept(
            old_values + pointers[row], old_indices + pointers[row], &places[0],
            at[row + 1] - at[row], &new_values[at[row]], &new_indices[at[row]],
        )
    return kept[0][:at[n]], kept[1][:at[n]], ends.astype(kept[1].dtype)

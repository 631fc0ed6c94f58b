# Finds the rows that absorbed levels fit exactly, and which so tell nothing of the other columns.

from libc.stdint cimport int32_t, uint8_t

import numpy as np


def peel_levels(list codes, counts, const uint8_t[:, ::1] tallies not None):
    """For each row, 0 if it stays, or else 1 plus the first of its level's tallies that fell short.

    A level's first tally must reach 2, and the others 1. Dropping its rows may leave other levels
    short in turn.
    """
    cdef Py_ssize_t n = tallies.shape[1], n_tallies = tallies.shape[0], n_factors = len(codes)
    cdef Py_ssize_t i, g, k, level, other, why, waiting = sum(counts)
    cdef int32_t[:, ::1] levels = np.array(codes, np.int32)
    cdef Py_ssize_t[::1] firsts = np.append(0, np.cumsum(counts))
    cdef Py_ssize_t[:, ::1] sums = np.zeros((waiting, n_tallies), np.intp)
    cdef int32_t[::1] heads = np.full(waiting, -1, np.int32)
    cdef int32_t[:, ::1] earlier = np.empty((n_factors, n), np.int32)  # a row of the same level
    cdef Py_ssize_t[::1] stack = np.arange(waiting)
    cdef uint8_t[::1] is_waiting = np.ones(waiting, np.uint8), reasons = np.zeros(n, np.uint8)
    require_length("a factor", levels.shape[1], n)
    with nogil:
        for g in range(n_factors):
            for i in range(n):
                levels[g, i] += firsts[g]
                level = levels[g, i]
                earlier[g, i], heads[level] = heads[level], i
                for k in range(n_tallies):
                    sums[level, k] += tallies[k, i]
        while waiting:
            waiting -= 1
            level, why, g = stack[waiting], 0, 0
            is_waiting[level] = False
            while why < n_tallies and sums[level, why] >= 1 + (why == 0):
                why += 1
            while firsts[g + 1] <= level:
                g += 1
            while why < n_tallies and heads[level] >= 0:
                i = heads[level]
                heads[level] = earlier[g, i]
                if reasons[i]:
                    continue
                reasons[i] = why + 1
                for other in range(n_factors):
                    for k in range(n_tallies):
                        sums[levels[other, i], k] -= tallies[k, i]
                    if not is_waiting[levels[other, i]]:
                        stack[waiting], is_waiting[levels[other, i]] = levels[other, i], True
                        waiting += 1
    return np.asarray(reasons)

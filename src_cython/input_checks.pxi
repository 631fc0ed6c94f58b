# Questions about the input that NumPy would answer too slowly for a small fit.

from libc.math cimport fabs

import numpy as np


def far_values(const double[:, :] sample not None, double ratio):
    """Each column's first value if it is over `ratio` times as large as its distance from every
    other, and 0 if not. None if all are 0.
    """
    cdef Py_ssize_t i, j, rows = sample.shape[0]
    cdef double[::1] values = None
    for j in range(sample.shape[1] if rows else 0):
        for i in range(rows):
            if not ratio * fabs(sample[i, j] - sample[0, j]) < fabs(sample[0, j]):
                break
        else:
            values = np.zeros(sample.shape[1]) if values is None else values
            values[j] = sample[0, j]
    return None if values is None else np.asarray(values)


def binary_targets(labels):
    """Numbers as float64 if they are all 0 or 1, and both occur; else None."""
    cdef Py_ssize_t n = len(labels), zeros = 0, ones = 0, i
    result = empty(n)
    cdef double* y = <double*>address_of(result)
    read_line(Source(address_of(labels), labels.strides[0], kind_of(labels)), NULL, n, y)
    for i in range(n):
        zeros += y[i] == 0
        ones += y[i] == 1
    return result if zeros and ones and zeros + ones == n else None

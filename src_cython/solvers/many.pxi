# Many small fits, one after another, by one stepper whose data changes in place.

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

import numpy as np


def fit_each(PathStepper stepper not None, start, const Py_ssize_t[::1] edges, list copies):
    """Fit k first copies source[edges[k]:edges[k + 1]] to the head of the array that the stepper
    reads, for each (array, source) of `copies`. That is also its number of rows.

    Returns a row for each fit: x, the diagonal of the inverse Hessian, and then F. It is NaN for a
    fit whose gap was not proven.
    """
    cdef Py_ssize_t n = stepper.n, count = edges.shape[0] - 1, k, c, j, n_copies = len(copies)
    cdef Layout layout = stepper.check.rows.layout
    cdef const double* x = values_of("the start", start, n)
    cdef Arena arena = Arena()
    cdef const char** addresses = <const char**>arena.doubles(2 * n_copies)
    lengths = np.diff(edges)
    if not (edges[0] == 0 < lengths.min() and lengths.max() <= layout.n_rows):
        raise ValueError("the fits must have rows, and no more than the stepper's")
    for c, (array, source) in enumerate(copies):
        require_length("an array", array.nbytes, 8 * layout.n_rows)
        require_length("a source", source.nbytes, 8 * edges[count])
        if not (array.flags.c_contiguous and source.flags.c_contiguous):
            raise ValueError("the arrays must be contiguous")
        addresses[2 * c], addresses[2 * c + 1] = address_of(array), address_of(source)
    cdef Cholesky factor = Cholesky(n, 1)
    cdef double* root = arena.doubles(n * n)
    result = np.full((count, 2 * n + 1), NAN)
    cdef double* out = <double*>address_of(result)
    with nogil:
        for k in range(count):
            layout.n_rows = edges[k + 1] - edges[k]
            for c in range(n_copies):
                memcpy(
                    <char*>addresses[2 * c], addresses[2 * c + 1] + 8 * edges[k], 8 * layout.n_rows
                )
            stepper.has_matrix = False
            stepper.begin_at(x, x, 0)
            if stepper.value < INFINITY and stepper.settle():
                if not stepper.quadratic:
                    # The Hessian for the errors also gives a last step, which can only lower F.
                    stepper.has_matrix = False
                    stepper.propose()
                    stepper.line_search(1, INFINITY, False)
                factor.gather(stepper.matrix, n, NULL, n)
                factor.eliminate(n, WEAK_PIVOT, 0)
                memset(root, 0, 8 * n * n)
                for j in range(n):
                    root[j * (n + 1)], out[j], out[n + j] = 1, stepper.here[j], 0
                factor.invert(root)
                for j in range(n * n):
                    out[n + j % n] += root[j] * root[j]
                out[2 * n] = stepper.value
            out += 2 * n + 1
    return result

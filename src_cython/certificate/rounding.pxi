# What float64 costs: in the scores, and in an intercept that gives back the columns' shift.

from libc.math cimport INFINITY, fabs, fma, sqrt

import numpy as np

cdef double UNIT_ROUNDOFF = 2.0 ** -53
# A sum of products is taken to be wrong by at most this share of its Cauchy-Schwarz bound.
cdef double SUM_ERROR = 16 * UNIT_ROUNDOFF
# A Gram matrix is taken to be wrong by at most this share of its diagonal, in any direction.
cdef double GRAM_ERROR = 1e-11

unit_roundoff, sum_error, gram_error = UNIT_ROUNDOFF, SUM_ERROR, GRAM_ERROR


cdef double moved_intercept(
    const double* block, const double* shift, Py_ssize_t columns, double sign, double* error
) noexcept nogil:
    """b + sign·(shift·w) for a block [b, w], summed in twice the precision (Ogita, Rump and Oishi,
    2005), and what its last rounding lost.
    """
    cdef double high = block[0], low = 0, product, sum, part
    cdef Py_ssize_t j
    for j in range(columns):
        product = fma(sign * shift[j], block[1 + j], 0)  # a plain product might be fused below
        sum = high + product
        part = sum - high
        low += (high - (sum - part)) + (product - part)
        low += fma(sign * shift[j], block[1 + j], -product)
        high = sum
    sum = high + low
    error[0] = (high - sum) + low
    return sum


def move_intercepts(x, const double[::1] shift not None, double sign):
    """x with sign·(shift·w) added to each intercept, and the error of each."""
    result = np.array(x)
    cdef double[:, ::1] blocks = result.reshape(-1, shift.shape[0] + 1)
    errors = np.empty(blocks.shape[0])
    cdef double[::1] error = errors
    cdef Py_ssize_t k
    for k in range(blocks.shape[0]):
        blocks[k, 0] = moved_intercept(
            &blocks[k, 0], start_of(shift), shift.shape[0], sign, &error[k]
        )
    return result, errors


cdef double scaled_norm(const double* x, const double* lengths, Py_ssize_t n) noexcept nogil:
    cdef double sum = 0
    cdef Py_ssize_t j
    for j in range(n):
        sum += (x[j] * lengths[j]) * (x[j] * lengths[j])
    return sqrt(sum)


cdef double rounding_of_scores(
    const double* x, const double* lengths, Py_ssize_t n, const double[::1] shift
) noexcept nogil:
    cdef double rounding = UNIT_ROUNDOFF * scaled_norm(x, lengths, n), error
    cdef Py_ssize_t k, width
    if shift is not None:
        width = shift.shape[0] + 1
        for k in range(n // width):
            moved_intercept(x + k * width, start_of(shift), width - 1, -1, &error)
            rounding += fabs(error) * lengths[k * width]
    return rounding


def score_rounding(const double[::1] x, const double[::1] lengths, const double[::1] shift):
    """How far rounding moves the scores, in the Hessian's norm. lengths² is its diagonal."""
    require_length("lengths", lengths.shape[0], x.shape[0])
    return rounding_of_scores(start_of(x), start_of(lengths), x.shape[0], shift)


cpdef inline double with_rounding(double gap, double rounding) noexcept nogil:
    """A gap is half a squared distance in the Hessian's norm, to which `rounding` adds."""
    cdef double root = sqrt(max(gap, 0.0)) + sqrt(0.5) * rounding
    return root * root if gap == gap and root == root else INFINITY

# Memory, arrays, threads and Ctrl-C.

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy
from posix.stdlib cimport posix_memalign

import numpy as np

cdef extern from "runtime.h" nogil:
    const bint HAS_OPENMP
    int thread_number()
    int openmp_threads()
    int openmp_cores()
    bint openmp_binds()
    void end_threads()
    double seconds_now()
    bint signal_raised()
    bint read_flag(const int* flag)
    bint claim_flag(int* flag)
    void raise_flag(int* flag)

has_openmp = HAS_OPENMP


def max_threads():
    return openmp_threads()


def visible_cores():
    return openmp_cores()


def binds_threads():
    return openmp_binds()


def release_threads():
    end_threads()


@cython.final
@cython.internal
cdef class Arena:
    """Hands out aligned, uninitialised arrays that live as long as it does."""

    cdef void** newest  # each block begins with the address of the one before

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        cdef void** block = NULL
        if not 0 <= count < 2.0 ** 56 or posix_memalign(<void**>&block, 64, 8 * count + 64):
            raise MemoryError(f"fastgd could not allocate {8e-9 * count:.1f} GB of working memory")
        block[0] = self.newest
        self.newest = block
        return <double*>(<char*>block + 64)

    def __dealloc__(self):
        cdef void** block
        while self.newest != NULL:
            block = self.newest
            self.newest = <void**>block[0]
            free(block)


cdef struct Watch:
    double work      # roughly nanoseconds since the clock was read
    double deadline  # when to look for signals next; 0 at first


cdef inline bint interrupted(Watch* watch, double work) noexcept nogil:
    """Looks for Ctrl-C every 40 ms. If true, the caller must return its error value."""
    watch.work += work
    if watch.work < 1e6:
        return False
    watch.work = 0
    cdef double now = seconds_now()
    if now < watch.deadline:
        return False
    cdef bint first_look = watch.deadline == 0
    watch.deadline = now + 0.04
    return not first_look and signal_raised()


cdef int require_length(str name, Py_ssize_t length, Py_ssize_t expected) except -1:
    if length != expected:
        raise ValueError(f"{name} has {length} values, but {expected} were expected")
    return 0


cdef object array_from(const double* values, Py_ssize_t n):
    result = np.empty(n)
    cdef double[::1] out = result
    if n:
        memcpy(&out[0], values, 8 * n)
    return result


cdef int copy_into(double* out, str name, values, Py_ssize_t n) except -1:
    cdef const double[::1] flat = np.ascontiguousarray(values, dtype=float).ravel()
    require_length(name, flat.shape[0], n)
    if n:
        memcpy(out, &flat[0], 8 * n)
    return 0

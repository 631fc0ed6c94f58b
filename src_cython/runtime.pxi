# Memory, arrays and Ctrl-C.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

import numpy as np

cdef extern from "runtime.h" nogil:
    const Py_ssize_t LEAST_BLOCK
    void ask_for_huge_pages(void* block, size_t size)
    double seconds_now()
    bint signal_raised()
    bint read_flag(const int* flag)
    Py_ssize_t take_number(Py_ssize_t* counter)
    void raise_flag(int* flag)

cdef extern from "runtime.h":
    int set_stop(object stop) except -1
    int check_stop() except -1


def stop_when_filled(list stop not None):
    """The kernels of this thread will raise KeyboardInterrupt once the list has an item."""
    set_stop(stop)


@cython.final
@cython.internal
cdef class Arena:
    """Hands out aligned, uninitialised arrays that live as long as it does."""

    cdef void** newest  # each block begins with the address of the one before
    cdef double* spare  # what is left of the last block
    cdef Py_ssize_t room

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        cdef void** block = NULL
        cdef Py_ssize_t size = max(count, LEAST_BLOCK)
        if not 0 < count <= self.room:
            if 0 <= count < 2.0 ** 56:
                block = <void**>malloc(8 * size + 64)
            if block == NULL:
                raise MemoryError(f"fastgd could not allocate {8e-9 * count:.1f} GB to work in")
            ask_for_huge_pages(block, 8 * size)
            block[0] = self.newest
            self.newest, self.spare, self.room = block, <double*>((<size_t>block | 63) + 1), size
        size = (count + 7) // 8 * 8
        self.spare, self.room = self.spare + size, self.room - size
        return self.spare - size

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


cdef inline int look_for_signals(Watch* watch, double work) except -1 nogil:
    """The same, for a caller that can raise."""
    return -1 if interrupted(watch, work) else 0


cdef int require_length(str name, Py_ssize_t length, Py_ssize_t expected) except -1:
    if length != expected:
        raise ValueError(f"{name} has {length} values, but {expected} were expected")
    return 0


# A small fit hands over dozens of arrays, and a typed memoryview costs a microsecond each.
cdef object FLOAT_TYPE = np.dtype(float), empty = np.empty


cdef const char* address_of(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <const char*>view.buf


cdef double* values_of(str name, array, Py_ssize_t n) except? NULL:
    """The n values of a contiguous float64 array, for as long as the caller keeps it."""
    cdef Py_buffer view
    if array.dtype is not FLOAT_TYPE and array.dtype != FLOAT_TYPE:
        raise ValueError(f"{name} must be float64")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    require_length(name, view.len // 8, n)
    return <double*>view.buf


cdef object array_from(const double* values, Py_ssize_t n):
    result = empty(n)
    if n:
        memcpy(<double*>address_of(result), values, 8 * n)
    return result


cdef int copy_into(double* out, str name, values, Py_ssize_t n) except -1:
    flat = np.ascontiguousarray(values, FLOAT_TYPE)
    cdef const double* source = values_of(name, flat, n)
    if n:
        memcpy(out, source, 8 * n)
    return 0

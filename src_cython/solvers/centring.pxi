# The change of variables behind the diagonal preconditioner. Vectors have a block for each output,
# whose first entry takes up the centring of the others.

cimport cython
from libc.string cimport memset

import numpy as np

cdef enum:
    STRIP = 256  # entries of every block, which stay in cache between their two uses


@cython.final
cdef class Centring:
    """`common` is None, or for each entry of a block 1 / outputs if what the outputs have in common
    there is to be removed, and 0 if not.
    """

    cdef object owner
    cdef const double* centre
    cdef const double* common
    cdef Py_ssize_t outputs, width, tasks
    cdef int threads
    cdef double[:, ::1] sums  # a row for each task
    cdef const double* given
    cdef const double* factors
    cdef double* out

    def __init__(self, centre, common, int threads):
        self.owner, self.threads = (centre, common), threads
        self.outputs, self.width = centre.shape
        self.centre = values_of("the centre", centre, self.outputs * self.width)
        if common is not None:
            self.common = values_of("common", common, self.width)
        self.tasks = min(self.outputs * self.width // LEAST_SLICE, self.width // 8, MOST_SLICES)
        self.tasks = max(self.tasks, 1)
        self.sums = np.empty((self.tasks, round_up(self.outputs, CACHE_LINE)))

    cdef void find_common(
        self, const double* v, Py_ssize_t first, Py_ssize_t count, double* means
    ) noexcept nogil:
        cdef Py_ssize_t k, j
        memset(means, 0, 8 * count)
        if self.common != NULL:
            for k in range(self.outputs):
                add_scaled(means, 1, v + k * self.width + first, count)
            for j in range(count):
                means[j] *= self.common[first + j]

    cdef void centre_task(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t first = self.width * task // self.tasks, count, k, j, at
        cdef Py_ssize_t end = self.width * (task + 1) // self.tasks
        cdef double means[STRIP]
        cdef double first_mean, level
        self.find_common(self.given, 0, 1, &first_mean)
        while first < end:
            count = min(end - first, STRIP)
            self.find_common(self.given, first, count, means)
            for k in range(self.outputs):
                at, level = k * self.width + first, self.given[k * self.width] - first_mean
                for j in range(count):
                    self.out[at + j] = self.factors[at + j] * (
                        self.given[at + j] - means[j] - level * self.centre[at + j]
                    )
            first += count

    cdef void uncentre_task(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t first = max(self.width * task // self.tasks, 1), count, k, at
        cdef Py_ssize_t end = self.width * (task + 1) // self.tasks
        cdef double means[STRIP]
        memset(&self.sums[task, 0], 0, 8 * self.outputs)
        while first < end:
            count = min(end - first, STRIP)
            self.find_common(self.out, first, count, means)
            for k in range(self.outputs):
                at = k * self.width + first
                self.sums[task, k] += inner(self.centre + at, self.out + at, count)
                if self.common != NULL:
                    add_scaled(self.out + at, -1, means, count)
            first += count

    def centred(self, gradient, factors):
        """The gradient in the centred variables, times `factors`, with a row for each output."""
        result = empty((self.outputs, self.width))
        self.given = values_of("the gradient", gradient, self.outputs * self.width)
        self.factors = values_of("the factors", factors, self.outputs * self.width)
        self.out = <double*>address_of(result)
        with nogil:
            run_tasks(centre_task, <void*>self, self.tasks, self.threads)
        return result

    def uncentre(self, step):
        """Turns a step in the centred variables into one in x, in place."""
        cdef Py_ssize_t task, k
        cdef double mean
        self.out = values_of("the step", step, self.outputs * self.width)
        with nogil:
            run_tasks(uncentre_task, <void*>self, self.tasks, self.threads)
            for task in range(self.tasks):
                for k in range(self.outputs):
                    self.out[k * self.width] -= self.sums[task, k]
            self.find_common(self.out, 0, 1, &mean)
            for k in range(self.outputs):
                self.out[k * self.width] -= mean


cdef void centre_task(void* centring, Py_ssize_t task, int thread) noexcept nogil:
    (<Centring>centring).centre_task(task)


cdef void uncentre_task(void* centring, Py_ssize_t task, int thread) noexcept nogil:
    (<Centring>centring).uncentre_task(task)

# The history of a run.

cimport cython

from array import array


@cython.final
cdef class Log:
    """A row for the start and for each iteration: F, the rows read, the time and `recorded` entries
    of x. `Stepper.advance` makes such rows.
    """

    cdef Tally tally
    cdef object numbers
    cdef Py_ssize_t width
    cdef double rows_per_pass, first_row, first_second
    cdef readonly double unit  # of F

    def __init__(self, Tally tally not None, double rows_per_pass, double unit, int recorded):
        self.tally, self.rows_per_pass, self.unit = tally, rows_per_pass, unit
        self.numbers, self.width = array("d"), 3 + recorded
        self.first_row, self.first_second = tally.rows, seconds_now()

    @property
    def n_iter(self):
        return len(self.numbers) // self.width - 1

    @property
    def n_passes(self):
        return (self.tally.rows - self.first_row) / self.rows_per_pass

    def add(self, double value, x, Py_ssize_t times=1):
        row = [value, self.tally.rows, seconds_now(), *(x if self.width > 3 else ())]
        require_length("a row of the log", len(row), self.width)
        self.numbers += array("d", row) * times

    def extend(self, steps):
        cdef Py_ssize_t count = len(steps) * self.width
        self.numbers.frombytes((<char*>values_of("the steps", steps, count))[: 8 * count])

    cdef object column(self, Py_ssize_t j, double origin, double factor, double divisor):
        cdef Py_ssize_t count = len(self.numbers) // self.width, i
        result = empty(count)
        cdef double* out = <double*>address_of(result)
        cdef const double* numbers = <double*>address_of(self.numbers)
        for i in range(count):
            out[i] = (numbers[i * self.width + j] - origin) * factor / divisor
        return result

    def columns(self):
        """F, the passes and the seconds so far, and a list with an array for each entry of x."""
        return (
            self.column(0, 0, self.unit, 1),
            self.column(1, self.first_row, 1, self.rows_per_pass),
            self.column(2, self.first_second, 1, 1),
            [self.column(j, 0, 1, 1) for j in range(3, self.width)],
        )

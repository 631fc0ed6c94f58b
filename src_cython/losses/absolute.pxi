cdef class Absolute(PiecewiseLinear):
    """|y − z|."""

    def __init__(self):
        self.outputs, self.low, self.high = 1, -1, 1

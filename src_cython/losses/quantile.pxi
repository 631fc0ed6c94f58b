cdef class Quantile(PiecewiseLinear):
    """max(q·r, (q − 1)·r) with r = y − z."""

    def __init__(self, double quantile):
        self.outputs, self.low, self.high = 1, quantile - 1, quantile

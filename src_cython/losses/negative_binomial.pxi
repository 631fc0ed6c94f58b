cdef class NegativeBinomial(RowwiseLoss):
    """Half the deviance of the mean μ = eᶻ and the variance μ + μ²/θ.

    It is y·log(y(μ + θ) / (μ(y + θ))) + θ·log((μ + θ) / (y + θ)).
    """

    cdef double theta

    def __init__(self, double theta):
        self.outputs, self.theta = 1, theta

    cdef Terms terms(self, vd y, vd score, bint with_value) noexcept nogil:
        cdef vd zero = splat(0), theta = splat(self.theta), value = zero, of_y
        cdef vd mean = exp_floored(vmin(score, splat(600.0))), share = theta / (mean + theta)
        cdef vd slope = share * (mean - y), expected = mean / (mean + theta) * (y + theta)
        if with_value:  # beyond the exponential's limits the loss is straight
            of_y = log_of_ratio(y, expected, -slope) + below_floor(score)
            value = log_of_ratio(mean + theta, y + theta, mean - y) + vmax(score - splat(600), zero)
            value = vmax(y * of_y + theta * value, zero)
        return Terms(value, slope, vmax(share * expected, splat(1e-140)))

    cdef double self_concordance(self) noexcept nogil:
        return 1  # the curvature is a multiple of the logistic loss's, at z − log θ

# A loss turns a tile's scores into values, residuals and curvatures.

from libc.math cimport INFINITY

# The dual point may move a derivative by this share of the way to the edge of its range. The
# bound holds up to 1, which is where a problem with no minimum lands.
cdef double MOST_MOVE = 0.5
cdef double VANISHED = 1e-100  # of a row's weight: what is left where the exponential has its floor

cdef struct GapSums:
    double gap
    double outside    # scores for which the bound does not hold
    double saturated  # scores whose curvature has vanished

cdef struct Targets:
    const double* y
    const double* weights  # NULL for all ones
    Py_ssize_t count
    Py_ssize_t ld  # between the outputs of a buffer of scores
    Py_ssize_t y_ld  # between the columns of y, if it has several
    Py_ssize_t positive  # the class that counts as y = 1 against the rest, or −1


cdef inline vd weights_at(const Targets* rows, Py_ssize_t i) noexcept nogil:
    """Zero past the last row, which clears the padding of whatever it multiplies."""
    if rows.weights == NULL:
        return ones_first(rows.count - i)
    return load_first(rows.weights + i, rows.count - i)


cdef inline vd targets_at(const Targets* rows, Py_ssize_t i) noexcept nogil:
    cdef vd y = load_first(rows.y + i, rows.count - i)
    return y if rows.positive < 0 else if_equal(y, splat(rows.positive), splat(1.0), splat(0))


cdef class Loss:
    """Buffers hold `outputs` padded lines of scores, and one spare line after them.

    The defaults serve a loss whose outputs do not interact, so that a row's Hessian Hᵢ is diagonal.
    """

    cdef readonly Py_ssize_t outputs
    cdef Py_ssize_t more_targets  # the columns of y after its first
    cdef readonly bint coupled  # off its diagonal, Hᵢ[k, l] = −weight·state[k]·state[l]

    def __init__(self, Py_ssize_t outputs=1):
        self.outputs = outputs

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        """z ← weight · ∂loss/∂z, and values[k] += the weighted loss of output k."""

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        """z ← the state that the methods below read: by default, weight · ∂²loss/∂z².

        This version is for a loss that has no curvature.
        """
        cdef Py_ssize_t k, v
        for k in range(self.outputs):
            for v in range(vectors_in(rows.count)):
                store(z + k * rows.ld + v * LANES, splat(0))

    cdef double self_concordance(self) noexcept nogil:
        """An M with |∂³loss/∂z³| ≤ M·∂²loss/∂z² for all y and z. Without one, no gap is proven."""
        return INFINITY

    cdef vd local_concordance(self, vd curvature) noexcept nogil:
        """The same within 0.7 / M of a score that has this unweighted curvature."""
        return splat(self.self_concordance())

    cdef void curvature(
        self, const Targets* rows, const double* state, Py_ssize_t k, Py_ssize_t other, double* h
    ) noexcept nogil:
        """h ← |Hᵢ[k, other]|."""
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(h + v * LANES, load(state + k * rows.ld + v * LANES))

    cdef void multiply(self, const Targets* rows, const double* state, double* t) noexcept nogil:
        """t ← Hᵢ·t."""
        cdef Py_ssize_t k, v, i
        for k in range(self.outputs):
            for v in range(vectors_in(rows.count)):
                i = k * rows.ld + v * LANES
                store(t + i, load(t + i) * load(state + i))

    cdef void dual_scale(
        self, const Targets* rows, const double* state, Py_ssize_t k, double* h
    ) noexcept nogil:
        """h ← what a change in output k's derivative is measured against."""
        self.curvature(rows, state, k, k, h)

    cdef void duality_gap(
        self, const Targets* rows, const double* state, const double* change,
        const double* inflation, double* h, GapSums* sums,
    ) noexcept nogil:
        """Bounds loss(z) + loss*(u) − u·z, where u is the derivative at z plus `change`.

        With ρ = |change| / h, that is at most h·ρ²·(1 + Mρ)/2 while Mρ < 1. A sample's weights
        carry an `inflation`, which h must lose. h is scratch for one output.
        """
        cdef vd zero = splat(0), one = splat(1.0), bound, weight, faint
        cdef vd gap = zero, outside = zero, saturated = zero, size, ratio, move, floor, cost
        cdef Py_ssize_t k, v, i
        for k in range(self.outputs):
            self.dual_scale(rows, state, k, h)
            for v in range(vectors_in(rows.count)):
                i, weight = v * LANES, weights_at(rows, v * LANES)
                floor = splat(VANISHED) * weight
                bound = self.local_concordance(load(h + i) / weight)
                size = vabs(load(change + k * rows.ld + i))
                ratio = if_equal(size, zero, zero, size / load(h + i))
                if inflation != NULL:
                    ratio *= load_first(inflation + i, rows.count - i)
                move, cost = if_equal(size, zero, zero, bound * ratio), size * ratio
                gap += cost * (one + if_less(move, one, move, one))
                outside += if_less(move, splat(MOST_MOVE), zero, if_less(cost, floor, zero, one))
                # A row that passes only because it costs nothing counts too.
                faint = if_less(move, splat(MOST_MOVE), load(h + i), cost)
                saturated += if_less(faint, floor, one, zero)
        sums.gap += total(gap) / 2
        sums.outside += total(outside)
        sums.saturated += total(saturated)

    cdef void probabilities(
        self, const Targets* rows, double* z, double* out
    ) noexcept nogil:
        """Writes max(outputs, 2) probabilities a row, row by row. May overwrite z."""


cdef struct Terms:
    vd value
    vd slope
    vd curvature


cdef class RowwiseLoss(Loss):
    """One output, from a formula for a vector of rows."""

    cdef Terms terms(self, vd y, vd score, bint with_value) noexcept nogil:
        return Terms(score, score, score)

    cdef inline Terms terms_at(
        self, const Targets* rows, const double* z, Py_ssize_t i, bint with_value
    ) noexcept nogil:
        """Weighted. A row of weight 0 may have any score, and must not overflow."""
        cdef vd zero = splat(0), one = splat(1.0), weight = weights_at(rows, i)
        cdef vd y = if_equal(weight, zero, one, targets_at(rows, i))
        cdef Terms at = self.terms(y, if_equal(weight, zero, zero, load(z + i)), with_value)
        return Terms(weight * at.value, weight * at.slope, weight * at.curvature)

    cdef void residuals(self, const Targets* rows, double* z, double* values) noexcept nogil:
        cdef vd value = splat(0)
        cdef Terms at
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            at = self.terms_at(rows, z, v * LANES, True)
            value += at.value
            store(z + v * LANES, at.slope)
        values[0] += total(value)

    cdef void prepare(self, const Targets* rows, double* z) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(vectors_in(rows.count)):
            store(z + v * LANES, self.terms_at(rows, z, v * LANES, False).curvature)

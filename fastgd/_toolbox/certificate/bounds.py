"""Gaps that follow from the gap of a simpler problem."""

import numpy as np

from ..._solvers.certificate.base import Certificate
from ..._types import Vector


def under_constraints(inner_gap: float, multipliers: Vector, residuals: Vector) -> Certificate:
    """For a feasible point: the Lagrangian's own gap, and the complementary slackness."""
    gap = inner_gap + float(np.abs(multipliers) @ np.abs(residuals))
    return Certificate(gap, gap)


def above_a_smooth_function(value: float, smooth_value: float, smooth_gap: float) -> Certificate:
    """For a function that is nowhere below one whose own gap is known."""
    gap = abs(value - smooth_value) + smooth_gap
    return Certificate(gap, gap)

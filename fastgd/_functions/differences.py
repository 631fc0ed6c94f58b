"""Derivatives by SciPy's finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Vector

STEP = 2.0**-18  # about the cube root of the rounding unit


def differences(
    function: Callable[[Vector], Any],
    x: Vector,
    box: tuple[Vector | None, Vector | None] = (None, None),
    precise: bool = True,
) -> np.ndarray:
    """The gradient, or the Jacobian of a vector function, from points inside the box.

    Central differences, of fourth order if `precise`. Next to a bound or to the edge of the
    function's domain they are one-sided.
    """
    from scipy.optimize import approx_fprime

    at_x, (lower, upper) = np.array(function(x)), box
    shape = (*at_x.shape, len(x))
    multiples = np.array([1, -1, 2, -2] if precise else [1, -1])

    def inside(point: Vector) -> Any:
        if lower is not None and upper is not None and ((point < lower) | (point > upper)).any():
            return np.full_like(at_x, np.nan)
        return function(point)

    def along(point: Vector) -> Vector:
        """The values at every multiple of the step to `point`, so that one call serves all."""
        moved = (point != x).any()
        return np.ravel([inside(x + k * (point - x)) if moved else at_x for k in multiples])

    step = STEP * np.maximum(np.abs(x), 1)
    result = np.full(shape, np.nan)
    with np.errstate(all="ignore"):
        for _ in range(3):  # a shorter step serves the entries that a longer one failed
            sides = (approx_fprime(x, along, step).reshape(-1, *shape).T / multiples).T
            estimates = [(sides[0] + sides[1]) / 2, *sides[:2]]
            if precise:  # Richardson's extrapolation
                central = (4 * estimates[0] - (sides[2] + sides[3]) / 2) / 3
                estimates = [central, 2 * sides[0] - sides[2], 2 * sides[1] - sides[3]]
            for estimate in estimates:
                result = np.where(np.isfinite(result), result, estimate)
            if lower is not None:
                result[..., lower == upper] = 0
            if np.isfinite(result).all() or not np.isfinite(at_x).all():
                break
            step = step / 256
    return result

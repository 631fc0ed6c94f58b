"""Derivatives by finite differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._types import Matrix, Vector

STEP = 2.0**-18  # about the cube root of the rounding unit
FORWARD_STEP = 2.0**-26  # its square root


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


def forward_differences(
    function: Callable[[Vector], float], x: Vector, box: tuple[Vector | None, Vector | None]
) -> tuple[float, Vector]:
    """The value, and a gradient with half of the digits, for one more call a variable."""
    value, (lower, upper) = function(x), box
    if not np.isfinite(value):
        return value, np.full(len(x), np.nan)
    step = FORWARD_STEP * np.maximum(np.abs(x), 1)
    ends = x + step
    if upper is not None:
        ends = np.where(ends > upper, np.maximum(x - step, lower), ends)  # type: ignore[arg-type]
    slopes = np.zeros(len(x))
    for j in np.flatnonzero(ends != x):
        slopes[j] = (function(np.where(np.arange(len(x)) == j, ends, x)) - value) / (ends - x)[j]
    return value, slopes


def second_differences(function: Callable[[Vector], float], size: int, at_zero: float) -> Matrix:
    """The Hessian at zero, for a step of 1: the curvature along each axis and each diagonal."""
    axes, along = np.eye(size), np.zeros((size, size))
    for i, j in zip(*np.triu_indices(size), strict=True):
        move = np.maximum(axes[i], axes[j])
        along[i, j] = along[j, i] = function(move) + function(-move) - 2 * at_zero
    own = along.diagonal()
    return np.where(axes, own, (along - own - own[:, None]) / 2)

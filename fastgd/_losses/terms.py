"""A loss on a tile of tensors, in the Array API. `xp` is the tensors' library.

The formulas are those of the kernels in `src_cython/losses/`, and the contract tests hold the two
to each other. Nothing here is weighted.
"""

import math
from typing import Any, NamedTuple, TypeAlias

Tensor: TypeAlias = Any

LEAST_EXPONENT = -300.0  # so that curvature never vanishes
VANISHED = 1e-100  # what is left of a curvature there
MOST_MOVE = 0.5  # of the way to the edge of its range, by which a dual point moves a derivative


class Terms(NamedTuple):
    value: Tensor
    slope: Tensor
    curvature: Tensor


class Rowwise:
    """A loss at the scores z, which have a column for each output and do not interact."""

    def __init__(self, loss: Any, xp: Any, y: Tensor, z: Tensor) -> None:
        self.loss, self.xp, self.y, self.z = loss, xp, y, z
        self.values, self.slopes, self.curvatures = loss.terms(xp, y, z)

    def times(self, t: Tensor) -> Tensor:
        """Each row's Hessian times its row of t."""
        return self.curvatures * t

    def gaps(self, change: Tensor) -> tuple[Tensor, Tensor]:
        return self.loss.gaps(self.xp, self.y, self.z, self.curvatures, change)


def concordant_gaps(xp: Any, h: Tensor, change: Tensor, bound: Tensor) -> tuple[Tensor, Tensor]:
    """With ρ = |change| / h and the `bound` M, a gap is at most h·ρ²·(1 + Mρ)/2 while Mρ < 1."""
    size = xp.abs(change)
    ratio = xp.where(size == 0, size, size / h)
    move, cost = bound * ratio, size * ratio
    holds = (move < MOST_MOVE) | (cost < VANISHED)
    is_saturated = xp.where(move < MOST_MOVE, h, cost) < VANISHED
    return xp.where(holds, cost * (1 + at_most(xp, move, 1.0)) / 2, math.inf), is_saturated


def at_least(xp: Any, x: Tensor, low: Tensor) -> Tensor:
    """A NaN survives."""
    return xp.where(x < low, low, x)


def at_most(xp: Any, x: Tensor, high: Tensor) -> Tensor:
    return xp.where(x > high, high, x)


def exp_floored(xp: Any, x: Tensor) -> Tensor:
    return xp.exp(at_least(xp, x, LEAST_EXPONENT))


def below_floor(xp: Any, z: Tensor) -> Tensor:
    """What `exp_floored` adds to a very low score."""
    return at_least(xp, LEAST_EXPONENT - z, 0.0)


def log_of_ratio(xp: Any, top: Tensor, bottom: Tensor, difference: Tensor) -> Tensor:
    """log(top / bottom) from top − bottom, which keeps its digits where the two are close."""
    size = xp.log1p(at_most(xp, xp.abs(difference) / at_most(xp, top, bottom), 1e300))
    return xp.where(difference < 0, -size, size)


def exp_remainder(xp: Any, x: Tensor, exponential: Tensor) -> Tensor:
    """eˣ − 1 − x, given eˣ. Near zero it comes from Taylor's series."""
    powers = xp.cumulative_prod(
        x[..., None] / xp.arange(1, 16, dtype=x.dtype, device=x.device), axis=-1
    )  # xᵏ / k!
    return xp.where(xp.abs(x) < 0.5, xp.sum(powers[..., 1:], axis=-1), exponential - 1 - x)

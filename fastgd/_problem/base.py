"""What solvers see: a smooth part, an L1 term and a box, for the length of one run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._types import Mask, Matrix, Vector

MOST_HESSIAN_ROWS = 12_000  # three matrices of this side take 3.5 GB


class Point(NamedTuple):
    x: Vector
    value: float  # with the L1 term
    gradient: Vector  # of the smooth part


@dataclass(frozen=True)
class Scaling:
    """H ≈ the diagonal `curvature`, once each block's columns are centred at `centre`."""

    centre: Matrix  # a row for each block of x; all zero where x has no free intercept
    curvature: Vector
    flat: Mask | np.bool_ = np.False_  # where there is no curvature, and 1 stands in


class Problem(ABC):
    """Minimise smooth(x) + Σ l1ⱼ|xⱼ| with lower ≤ x ≤ upper."""

    size: int
    tally: kernels.Tally
    l1: Vector | None = None
    lower: Vector | None = None  # both None, or neither
    upper: Vector | None = None
    convex = False
    quadratic = False  # the smooth part's Hessian is constant
    differentiable = True  # if not, `smooth` gives a subgradient
    threads = 1
    rows_per_pass = 1
    suspect = False  # a solver met a flat direction or a saturated row

    @abstractmethod
    def smooth(self, x: Vector) -> tuple[float, Vector]:
        """The smooth part's value and gradient."""

    @abstractmethod
    def hessian(self, x: Vector) -> Matrix:
        """The smooth part's Hessian, as a new array."""

    @abstractmethod
    def hessian_product(self, x: Vector, v: Vector) -> Vector: ...

    def newton_matrix(self, x: Vector) -> Matrix:
        """A positive semi-definite stand-in for the Hessian."""
        return self.hessian(x)

    def oracle(self, second_order: bool = False) -> kernels.Oracle:
        return kernels.Oracle(self)

    def scaling(self, x: Vector | None = None) -> Scaling:
        """The curvature near x, or for None one that suits a whole run."""
        return Scaling(np.zeros((1, self.size)), np.ones(self.size))

    def step_is_safe(self, x: Vector, step: Vector) -> bool:
        """Whether the quadratic model at x holds along this Newton step."""
        return True

    def is_saddle(self, point: Point) -> bool:
        """Whether F curves downwards here, in a direction that no kink blocks."""
        return False

    def cheap_gap(self, point: Point, scaling: Scaling) -> float:
        """A bound on F − F* that reads no data."""
        return np.inf

    def resolution(self) -> float:
        """A gap below which rounding decides."""
        return 0.0

    def check_values(self, flat: bool = False) -> None:
        """Raises if the data is to blame for a sum that is not finite, or for a `flat` one."""
        return None

    def why_no_minimum(self, x: Vector) -> str | None:
        """If the run that reached x has no minimum to find, the reason and the remedy."""
        return None

    def without_gauge(self, v: Vector) -> Vector:
        """v less its part along directions in which the loss is flat by construction."""
        return v

    def gauge_gap(self, x: Vector) -> float:
        """F(x) − F(without_gauge(x))."""
        return 0.0

    def from_user(self, x: Vector) -> Vector:
        return x

    def to_user(self, x: Vector) -> Vector:
        return x

    @property
    def has_kinks(self) -> bool:
        return self.l1 is not None or self.lower is not None

    @property
    def terms(self) -> tuple[Vector | None, Vector | None, Vector | None]:
        return self.l1, self.lower, self.upper

    def at(self, x: Vector) -> Point:
        value, gradient = self.smooth(x)
        return Point(x, value + self.l1_value(x), gradient)

    def value(self, x: Vector) -> float:
        """F alone, which may cost less."""
        return self.at(x).value

    def l1_value(self, x: Vector) -> float:
        return 0.0 if self.l1 is None else kernels.dot(self.l1, np.abs(x))

    def clip(self, x: Vector) -> Vector:
        return x if self.lower is None else np.clip(x, self.lower, self.upper)

    def least_slope(self, point: Point) -> Vector:
        """The shortest subgradient: zero exactly at a minimum."""
        x, slope = point.x, point.gradient
        if self.l1 is not None:
            slope = slope + np.where(
                x == 0, -np.clip(slope, -self.l1, self.l1), np.sign(x) * self.l1
            )
        if self.lower is not None and self.upper is not None:
            slope = np.where(np.where(slope > 0, x <= self.lower, x >= self.upper), 0.0, slope)
        return slope

    def at_kink(self, x: Vector) -> Mask:
        """The entries that sit at zero under L1, or on a bound."""
        kink = np.zeros(self.size, dtype=bool) if self.l1 is None else (x == 0) & (self.l1 > 0)
        if self.lower is None or self.upper is None:
            return kink
        return kink | (x <= self.lower) | (x >= self.upper)


def require_hessian_fits(size: int) -> None:
    if size > MOST_HESSIAN_ROWS:
        raise ValueError(
            f"A full Hessian of {size:,} coefficients is past the limit of {MOST_HESSIAN_ROWS:,}: "
            f"it would take {8e-9 * size**2:.1f} GB. Use fewer columns or classes."
        )

"""What solvers see: a smooth function and a penalty, for the length of one run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._backends.base import Backend
from .._kernels import kernels
from .._penalties import Penalty
from .._types import Mask, Matrix, Vector

MOST_HESSIAN_ROWS = 12_000  # three matrices of this side take 3.5 GB
ABOUT_ZERO = 1e-12  # of |F| at the start: stands in for |F*| where that is about zero
CHEAP_FACTOR = 500  # variables: with no more, a Hessian whose cost is not known is factored
NO_GRADIENT = np.empty(0)  # of a point whose evidence needs none


class Point(NamedTuple):
    x: Vector
    value: float  # with the whole penalty
    gradient: Vector  # of the smooth part

    @classmethod
    def of(cls, stepper: kernels.Stepper) -> Self:
        return cls(stepper.x, stepper.value, stepper.gradient)


@dataclass(frozen=True)
class Scaling:
    """H ≈ the diagonal `curvature`, once each block's columns are centred at `centre`."""

    centre: Matrix  # a row for each block of x; all zero where x has no free intercept
    curvature: Vector
    flat: Mask | np.bool_ = np.False_  # where there is no curvature, and 1 stands in

    @cached_property
    def lengths(self) -> Vector:
        """The roots of H's diagonal, without the centring."""
        curvature = (self.curvature * ~self.flat).reshape(self.centre.shape)
        return np.sqrt(curvature + curvature[:, :1] * self.centre**2).ravel()


class Curvature(NamedTuple):
    """A `Problem.newton_matrix` that a solver has at hand."""

    matrix: Matrix
    anchor: Vector  # where it was taken
    factor: kernels.Cholesky | None = None  # of the matrix less `margin` times its diagonal
    margin: float = kernels.gram_error
    sample: Backend | None = None  # the rows that it was summed over, if not all
    inflation: float = 1.0  # the mean factor of those rows' weights
    drift: float = 0.0  # how far the matrix carried the point's value and gradient from the rows'


class Problem(ABC):
    """Minimise F(x) = smooth(x) + h(x), where h is the nonsmooth part of `penalty`."""

    size: int
    tally: kernels.Tally
    penalty: Penalty
    convex = False
    quadratic = False  # the smooth part's Hessian is constant
    differentiable = True  # if not, `smooth` gives a subgradient
    has_gradient = True  # if not, `smooth` takes differences of values
    has_dual = False  # so that a gap is a bound, and no mere estimate
    newton_cost = np.inf  # of an iteration, where that is known
    shift: Vector | None = None  # that X has lost, and the intercepts absorb
    threads = 1
    rows_per_pass = 1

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

    def prefers_factor(self, passes: float) -> bool:
        """Whether the Hessian's factor costs less than so many passes, or next to nothing."""
        return self.size <= CHEAP_FACTOR

    def oracle(self, second_order: bool = False) -> kernels.Oracle:
        return kernels.Oracle(self)

    def scaling(self, x: Vector | None = None) -> Scaling:
        """The curvature near x, or for None one that suits a whole run."""
        return Scaling(np.zeros((1, self.size)), np.ones(self.size))

    def level_groups(self) -> Sequence[slice]:
        """Runs of columns that each add up to a free intercept's."""
        return ()

    def most_curved(self, start: Vector) -> Vector:
        """Where to measure the curvature that limits a fixed step."""
        return start

    def use_forward_differences(self, is_forward: bool) -> None:
        """Says whether a cheaper gradient with half of the digits will do."""
        return None

    def resolution(self) -> float:
        """A gap below which rounding decides."""
        return 0.0

    def least_gap(self, tol: float, start_value: float) -> float:
        """A gap that is small enough, whatever F is."""
        return self.resolution()

    def require_differentiable(self, solver: str) -> None:
        """Raises if a loss is to blame for a kink."""
        return None

    def normalised(self) -> tuple[Self, float]:
        """A problem whose sums cannot underflow, and the value of its unit of F."""
        return self, 1.0

    def check_values(self, flat: bool = False) -> None:
        """Raises if the data is to blame for a sum that is not finite, or for a `flat` one."""
        return None

    def sum_to_zero(self, v: Vector) -> Vector:
        """v less what its classes have in common, which changes no probability."""
        return v

    def centring(self, centre: Matrix) -> kernels.Centring:
        """The change to variables whose columns have lost `centre`, and that `sum_to_zero`."""
        return kernels.Centring(centre, None, self.threads)

    def from_user(self, x: Vector) -> Vector:
        return x if self.shift is None else kernels.move_intercepts(x, self.shift, 1)[0]

    def to_user(self, x: Vector) -> Vector:
        return x if self.shift is None else kernels.move_intercepts(x, self.shift, -1)[0]

    def at(self, x: Vector) -> Point:
        value, gradient = self.smooth(x)
        return Point(x, value + self.penalty.kernel.nonsmooth_value(x), gradient)

    def value(self, x: Vector) -> float:
        """F alone, which may cost less."""
        return self.at(x).value

    def least_slope(self, point: Point) -> Vector:
        return self.penalty.least_slope(point.x, point.gradient)

    def movable(self, point: Point) -> Mask:
        """The entries that no kink or bound holds against their slope."""
        return (self.least_slope(point) != 0) | ~self.penalty.active(point.x)


def require_hessian_fits(size: int) -> None:
    if size > MOST_HESSIAN_ROWS:
        raise ValueError(
            f"A full Hessian of {size:,} coefficients is past the limit of {MOST_HESSIAN_ROWS:,}: "
            f"it would take {8e-9 * size**2:.1f} GB. Use fewer columns or classes."
        )

"""The protocol that every back end implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .._design import Design
from .._kernels import kernels
from .._losses import Loss
from .._types import LARGEST, SMALLEST, Indices, Mask, Matrix, Vector


class Backend(ABC):
    """Σᵢ weightᵢ · loss(yᵢ, xᵢ·w + b + offsetᵢ) and its derivatives, with no penalty.

    A point x has one block for each output, end to end. A block is [b, w], or w alone without an
    intercept. The rows lie in one or more partitions, each of which is a `RowsBackend`.
    """

    name: ClassVar[str]
    takes_rows: ClassVar[bool] = False  # some rows can be picked out, for a sample or a fold
    has_rows: ClassVar[bool]  # the kernels can read single rows
    is_partitioned: ClassVar[bool] = False

    loss: Loss
    intercept: bool
    outputs: int
    threads: int
    tally: kernels.Tally  # counts the rows that have been read
    n_rows: int
    n_columns: int
    width: int  # of a block of x
    extras: int = 0  # entries after the weights, which count as columns: an ordinal's thresholds
    is_coupled: bool  # the outputs interact, so that adding the same to all changes nothing
    design: Design
    level_groups: Sequence[slice]  # the columns of each categorical one
    targets: tuple[Vector, Vector | None]  # y and the weights, or `Loss.condense` of them
    offset_range: Matrix | None  # the least, the mean and the greatest offset
    known_moments: Matrix | None = None  # the columns' means and deviations, if they cost nothing
    pass_cost: float  # see costs.py
    hessian_cost: float

    @abstractmethod
    def value_gradient(self, x: Vector) -> tuple[float, Vector]: ...

    @abstractmethod
    def values(self, x: Vector) -> Vector:
        """The value for each output; all in the first, if they are coupled."""

    @abstractmethod
    def values_gradient(self, x: Vector) -> tuple[Vector, Vector]:
        """`values` and the gradient, in one pass."""

    @abstractmethod
    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        """With `single`, products may be taken in float32."""

    @abstractmethod
    def hessian_product(self, x: Vector, v: Vector) -> Vector: ...

    @abstractmethod
    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        """[Σh, Σhx] and [Σh, Σhx²] for each output, h being a row's weighted curvature."""

    @abstractmethod
    def intercept_hessian(self, x: Vector) -> Matrix:
        """The Hessian's block for the intercepts."""

    @abstractmethod
    def along(self, x: Vector, v: Vector) -> tuple[float, float, float, Vector]:
        """Along v: the slope, the curvature, the sum of the rows' squared slopes, and Hessian · v.

        They are summed from each row's change of score, so they keep twice the Hessian's digits.
        """

    @abstractmethod
    def dual_point(
        self, x: Vector, step: Vector, anchor: Vector | None = None, with_slopes: bool = False
    ) -> tuple[float, float, Any]:
        """Row i's dual variable uᵢ is its derivative at x, plus its curvature at `anchor` times the
        step's change to its score. Returns the loss's share of the duality gap, the number of
        scores whose curvature has vanished, and [Σu, Xᵀu] if it was asked for.
        """

    @abstractmethod
    def magnitudes(self) -> Vector:
        """The largest absolute value in each column. Raises at the first NaN or infinity."""

    @abstractmethod
    def far_values(self) -> Vector | None:
        """A value of each column that lies so far from zero that digits would cancel; else 0."""

    @abstractmethod
    def shifted(self, shift: Vector) -> Self:
        """With X less its `far_values`."""

    @abstractmethod
    def total(self, name: str, function: Callable[[Any], Any]) -> Any:
        """The sum of `function` of each partition. `name` labels the work."""

    @abstractmethod
    def map(self, function: Callable[[Any], Any], **changes: Any) -> Self:
        """With `function` of each partition in its place. `changes` has the new values of the
        attributes that it changes.
        """

    @abstractmethod
    def reweighted(self, factor: float) -> Self: ...

    @abstractmethod
    def without_columns(self) -> Self:
        """The model of intercepts alone, even if this one has none."""

    @abstractmethod
    def take_target(self, k: int) -> Self:
        """The model of one of several targets."""

    @abstractmethod
    def take_classes(self, present: Mask) -> Self:
        """The softmax model of some classes. The others have no weight."""

    @abstractmethod
    def plain_squares(self) -> Backend:
        """The squared loss on [1 X] with these weights, whatever the model's own x holds."""

    @abstractmethod
    def least_squares(self) -> Self:
        """The squared loss on these rows, whose Hessian is [1 X]ᵀ diag(weights) [1 X]."""

    @abstractmethod
    def take_columns(self, columns: Indices) -> Self:
        """Some columns, given in rising order."""

    @abstractmethod
    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        """What a compiled solver calls. With `second_order` it will ask for Hessians too."""

    def value_of_intercepts(self, intercepts: Vector) -> float:
        """The value where every weight is zero. X is not read."""
        return self.without_columns().values(np.append(intercepts, np.zeros(self.extras))).sum()

    def null_moments(self, x: Vector) -> tuple[Vector, Vector]:
        """`moments`, or nearly, at a point with no weights."""
        return self.moments(x)

    def dual_slopes(
        self, part: Self, entries: Indices, x: Vector, step: Vector, anchor: Vector
    ) -> Vector:
        """[Σu, Xᵀu] for a dual point of `part`, whose columns make up these `entries` of our x."""
        whole = np.zeros((3, self.outputs * self.width))
        whole[:, entries] = x, step, anchor
        return self.dual_point(whole[0], whole[1], whole[2], with_slopes=True)[2]

    def can_take(self, columns: Indices) -> bool:
        """Whether `take_columns` would keep to the limit on copies."""
        return True

    def with_single_scores(self) -> Backend:
        """Rows that have a minimum if ours do, and whose loss can tell that from their scores."""
        return self

    def without_offsets(self) -> Self:
        """The same function, with the offsets taken from y where that can be done."""
        return self

    def prefetch(self, points: Sequence[Vector]) -> None:
        """Says that values, gradients and Hessians at these points will be asked for."""
        return None

    @classmethod
    def require_rows(cls, what: str) -> None:
        if not cls.has_rows:
            raise ValueError(
                f"{what} is not supported on {cls.name} input, since it needs single rows. If the "
                "data fits in memory, pass it as an array or a table."
            )

    @property
    def total_weight(self) -> float:
        weights = self.targets[1]
        return self.n_rows if weights is None else kernels.sum_of(weights)

    def check_values(self, refuse_tiny: bool = False) -> None:
        """Raises if a value is to blame for a sum that is not finite. Slow: call it only then."""
        largest = self.magnitudes()
        extreme = (largest > LARGEST) | (refuse_tiny & (largest > 0) & (largest < SMALLEST))
        for column in np.flatnonzero(extreme)[:1]:
            raise ValueError(
                f"X's {self.design.listed([column])} has values of size {largest[column]:.0e}, too "
                f"{'large' if largest[column] > 1 else 'small'} to square. Rescale the column to "
                f"between {SMALLEST:g} and {LARGEST:g}."
            )

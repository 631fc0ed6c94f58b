"""`Sums` over partitions. Each sum is one round, in which workers run the in-memory `Sums`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from ... import _checks
from ..._dask import unsupported
from ..._data.dense import DenseData
from ..._kernels import kernels
from ..._losses.base import LOSSES, Loss
from ..._types import Mask, Matrix, Vector
from ..cpu import Sums
from .data import PartitionedData, Reader
from .graph import Part
from .survey import Survey, targets_of

# In the units of `Sums.pass_cost`. They are fixed, so that the method does not vary by cluster.
ROUND_COST = 1e8
TASK_COST = 2e6
ENTRY_COST = 20  # of sending and adding one number

# From a partition's y as given and its weights, the loss's y and weights.
Encoding: TypeAlias = Callable[[np.ndarray, Vector | None], tuple[Vector, Vector | None]]


class _Remote:
    """Stands for values that stay with the workers, one a row."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise unsupported("A method that reads single rows")

    __array__ = __getitem__ = __len__ = refuse


REMOTE: Any = _Remote()


class Targets(NamedTuple):
    """`y` and `weights` are those of `PartitionedSums.stand_in`."""

    encoding: Encoding
    y: Vector
    weights: Vector
    outputs: int
    weighted: bool  # the encoding adds weights of its own


class Expansion(NamedTuple):
    """Everything that Newton's method asks about one point."""

    x: Vector
    value: float
    gradient: Vector
    hessian: Matrix | None
    origin: Vector | None  # where the step to x began
    dual_cost: tuple[float, bool]  # of that step


@dataclass(eq=False)
class PartitionedSums(Sums):
    data: PartitionedData
    targets: Targets = field(kw_only=True)
    mean_offset: Vector = field(kw_only=True)
    view: Callable[[Sums], Sums] | None = field(default=None, kw_only=True)  # of each partition's
    fused: bool = field(default=False, init=False)  # each gradient brings its whole `Expansion`
    tol: float = field(default=0.0, init=False)  # a step that gains less will be the last
    known: list[Expansion] = field(default_factory=list, init=False)
    origin: Expansion | None = field(default=None, init=False)  # whose Hessian was last asked for

    partitioned = True

    @classmethod
    def of(
        cls, survey: Survey, data: PartitionedData, loss: Loss, targets: Targets, intercept: bool
    ) -> PartitionedSums:
        if not loss.smooth:
            raise unsupported(f"loss={loss.name!r}")
        whole, found = survey.whole, survey.findings
        if found.offset.shape not in ((), (targets.outputs,)):
            raise ValueError(
                f"offset has {len(found.offset)} columns, but the model has {targets.outputs}."
            )
        weights = REMOTE if whole.sample_weight is not None or targets.weighted else None
        offset = None if whole.offset is None else REMOTE
        return cls(
            data, loss, REMOTE, weights, offset, intercept, targets.outputs, data.threads,
            targets=targets, mean_offset=found.offset / found.weight,
        )  # fmt: skip

    def total(
        self,
        name: str,
        function: Callable[[Sums], Any],
        combine: Callable[[Any, Any], Any] | None = None,
    ) -> Any:
        """One round: the sum over the partitions of `function` of each one's own `Sums`."""
        local = _Local(
            self.data.reader, self.targets.encoding, self.loss.name, self.weights is not None,
            self.offset is not None, self.intercept, self.outputs, self.view,
        )  # fmt: skip
        self.tally.rows += self.n_rows
        task = partial(_apply, function, local)
        return self.data.partitions.total(name, task, self.threads, combine)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self.total(method.replace("_", "-"), methodcaller(method, *arguments))

    @property
    def rows(self) -> NoReturn:  # type: ignore[override]
        raise unsupported("A method that reads single rows")

    @property
    def coupled(self) -> bool:
        return self.loss.kernel(self.outputs).coupled

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        self.fused = second_order
        return kernels.Oracle(problem)

    def expand(self, points: Sequence[Vector]) -> list[Expansion]:
        """One round for several points. Later questions about them need none."""
        origin = self.origin
        start = None if origin is None or self.loss.quadratic else origin.x
        with_hessian = origin is None or not (self.loss.quadratic or self._ends(origin, points[0]))
        answers = self.total("newton", partial(_expansions, list(points), start, with_hessian))
        self.known = [
            Expansion(x.copy(), value, gradient, hessian, start, dual)
            for x, (value, gradient, hessian, dual) in zip(points, answers, strict=True)
        ]
        return self.known

    def _ends(self, origin: Expansion, x: Vector) -> bool:
        """Whether the step to x is so short that no Hessian is likely to be wanted there."""
        step = x - origin.x
        return (
            np.einsum("i,ij,j", step, np.asarray(origin.hessian), step)
            < self.tol * origin.value / 2
        )

    def _known_at(self, x: Vector) -> Expansion | None:
        candidates = [self.origin, *self.known] if self.origin else self.known
        return next((known for known in candidates if np.array_equal(known.x, x)), None)

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        if not self.fused:
            return self._ask("value_gradient", x)
        known = self._known_at(x) or self.expand([x])[0]
        return known.value, known.gradient.copy()

    def values(self, x: Vector) -> Vector:
        return self._ask("values", x)

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        known = self.origin if self.loss.quadratic and self.origin else self._known_at(x)
        if known is None:
            return self._ask("hessian", x, single)
        matrix = self._ask("hessian", x) if known.hessian is None else known.hessian
        self.origin = known._replace(hessian=matrix)
        return matrix.copy()

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self._ask("hessian_product", x, v)

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        return self._ask("moments", x)

    def dual_cost(
        self, x: Vector, step: Vector, drift: Vector | None = None, inflation: Vector | None = None
    ) -> tuple[float, bool]:
        answers = (
            known.dual_cost
            for known in self.known
            if drift is None and np.array_equal(known.origin, x) and (known.x == x + step).all()  # type: ignore[arg-type]
        )
        cost, saturated = next(answers, None) or self._ask("dual_cost", x, step, drift)
        return cost, bool(saturated)

    def why_separated(self, x: Vector, can_fall: Mask, can_rise: Mask) -> str | None:
        from .separation import why_separated

        return why_separated(self, x, can_fall, can_rise)

    def value_of_intercepts(self, intercepts: Vector) -> float:
        return self._ask("value_of_intercepts", intercepts)

    def best_intercepts(self) -> Vector:
        return self.stand_in().best_intercepts() - self.mean_offset

    def resolution(self) -> float:
        return self.stand_in().resolution()

    def stand_in(self) -> Sums:
        """A few rows of zeros whose targets have the totals of the real ones."""
        _, y, weights, outputs, _ = self.targets
        data = DenseData(np.broadcast_to(0.0, (len(y), self.data.n_columns)))
        return Sums(data, self.loss, y, weights, None, self.intercept, outputs)

    def _round_cost(self, entries: int) -> float:
        return ROUND_COST + len(self.data.partitions.sources) * (TASK_COST + ENTRY_COST * entries)

    @property
    def pass_cost(self) -> float:
        return super().pass_cost + self._round_cost(self.outputs * self.width)

    @property
    def hessian_cost(self) -> float:
        size = self.outputs * self.width
        return super().hessian_cost + self._round_cost(size**2) - self._round_cost(0)

    def take_rows(self, rows: Any, factors: Any = None) -> NoReturn:
        raise unsupported("A method that reads single rows")


class _Local(NamedTuple):
    """What a worker needs to make its partition's `Sums`."""

    reader: Reader
    encoding: Encoding
    loss: str
    weighted: bool
    has_offset: bool
    intercept: bool
    outputs: int
    view: Callable[[Sums], Sums] | None


def _apply(function: Callable[[Sums], Any], local: _Local, part: Part) -> Any:
    data = local.reader(part.X)
    y, weights = local.encoding(*targets_of(part))
    offset = _checks.offsets(part.offset, data.n_rows, local.outputs) if local.has_offset else None
    weights = weights if local.weighted else None
    # One thread: Dask already runs a task on each core.
    sums = Sums(data, LOSSES[local.loss], y, weights, offset, local.intercept, local.outputs)
    return function(sums if local.view is None else local.view(sums))


def _expansions(
    points: list[Vector], origin: Vector | None, with_hessian: bool, sums: Sums
) -> tuple[Any, ...]:
    return tuple(
        (
            *sums.value_gradient(x),
            sums.hessian(x) if with_hessian else None,
            None if origin is None else sums.dual_cost(origin, x - origin),
        )
        for x in points
    )

"""Each sum is one read, in which the CPU back end works on every partition."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from operator import methodcaller
from typing import Any, Self, cast

import numpy as np

from ..._data import as_data, per_row
from ..._data.frames import MatrixTable
from ..._data.labels import ClassList, renumbered
from ..._data.per_row import Inputs
from ..._design import Design
from ..._design.terms.filled import Filled
from ..._design.terms.numbers import Number
from ..._kernels import kernels
from ..._losses import Loss, Squared
from ..._losses.ordinal import Ordinal
from ..._losses.several import Several
from ..._storage import stored
from ..._types import Indices, Mask, Matrix, Vector
from .. import costs
from ..base import Backend
from ..cpu import CpuBackend
from ..request import Request
from ..targets import Encoding
from .findings import Findings, Survey, take_survey
from .partitions import Partitions
from .source import Part


@stored
@dataclass(eq=False)
class PartitionedBackend(Backend):
    partitions: Partitions
    steps: tuple[Any, ...]  # that turn a `Part` into its back end
    findings: Findings
    design: Design
    level_groups: Sequence[slice]
    loss: Loss
    targets: tuple[Vector, Vector | None]
    intercept: bool
    outputs: int
    threads: int
    tally: kernels.Tally = field(default_factory=kernels.Tally)
    extras: int = 0
    n_rows: int = 0  # 0 for all that the partitions have
    known_moments: Matrix | None = None  # of the columns, from the first read

    name, has_rows, is_partitioned = "Dask or lazy", False, True

    def __post_init__(self) -> None:
        found, outputs, tasks = self.findings, self.outputs, self.partitions.count
        self.n_rows = self.n_rows or sum(self.partitions.lengths)
        self.n_columns = self.design.width + self.extras
        self.offset_range = found.offset_range
        self.width = self.n_columns + self.intercept
        self.is_coupled = self.loss.kernel(outputs).coupled
        one_pass, hessian = costs.of_sums(self, *found.costs / sum(self.partitions.lengths))
        size = outputs * self.width
        self.pass_cost = one_pass + costs.of_round(tasks, size)
        self.hessian_cost = hessian + costs.of_round(tasks, size + size**2)
        self._second_order = False  # a round costs more than a Hessian, so each brings one along
        self._known: dict[bytes, tuple[float, Vector, Matrix]] = {}  # from the last such round

    def __state__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "tally"}

    @property
    def survey(self) -> Survey:
        return Survey(self.partitions, self.findings)

    def total(self, name: str, function: Any, combine: Any = None) -> Any:
        self.tally.rows += self.n_rows
        return self.partitions.total(name, (*self.steps, function), combine)

    def forked(self) -> Self:
        """For a job of its own, since a run keeps its last sums and its count of rows here."""
        return replace(self, tally=kernels.Tally())

    def with_groups(self, X: Any, groups: list[Any]) -> Self:
        source = self.partitions.source.with_groups(X, groups, self.threads)
        return replace(self, partitions=replace(self.partitions, source=source))

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self.total(method.replace("_", "-"), methodcaller(method, *arguments))

    def oracle(self, problem: Any, second_order: bool) -> kernels.Oracle:
        self._second_order = second_order
        return kernels.Oracle(problem)

    def prefetch(self, points: Sequence[Vector]) -> None:
        if all(x.tobytes() in self._known for x in points):
            return
        if self.loss.is_quadratic and self._known:  # its Hessian is the same everywhere
            matrix = next(iter(self._known.values()))[2]
            answers: Any = [(*self._ask("value_gradient", x), matrix) for x in points]
        else:
            answers = self.derivatives_at(points)
        self._known = {x.tobytes(): answer for x, answer in zip(points, answers, strict=True)}

    def derivatives_at(self, points: Sequence[Vector]) -> Any:
        """The value, the gradient and the Hessian at each."""
        return self.total("newton", partial(_derivatives, list(points)))

    def values_at(self, points: Matrix) -> Vector:
        return self._ask("values_at", points)

    def value_gradient(self, x: Vector) -> tuple[float, Vector]:
        if self._second_order:
            self.prefetch([x])
        known = self._known.get(x.tobytes())
        return (known[0], known[1].copy()) if known else self._ask("value_gradient", x)

    def hessian(self, x: Vector, single: bool = False) -> Matrix:
        known = self._known.get(x.tobytes())
        return known[2].copy() if known else self._ask("hessian", x, single)

    def values(self, x: Vector) -> Vector:
        known = self._known.get(x.tobytes())
        together = known and (self.outputs == 1 or self.is_coupled)
        return np.eye(self.outputs)[0] * known[0] if known and together else self._ask("values", x)

    def values_gradient(self, x: Vector) -> tuple[Vector, Vector]:
        return self._ask("values_gradient", x)

    def hessian_product(self, x: Vector, v: Vector) -> Vector:
        return self._ask("hessian_product", x, v)

    def moments(self, x: Vector) -> tuple[Vector, Vector]:
        return self._ask("moments", x)

    def intercept_hessian(self, x: Vector) -> Matrix:
        return self._ask("intercept_hessian", x)

    def along(self, x: Vector, v: Vector) -> tuple[float, float, float, Vector]:
        return self._ask("along", x, v)

    def dual_point(
        self, x: Vector, step: Vector, anchor: Vector | None = None, with_slopes: bool = False
    ) -> tuple[float, float, Any]:
        return self._ask("dual_point", x, step, anchor, with_slopes)

    def magnitudes(self) -> Vector:
        return self.total("magnitudes", methodcaller("magnitudes"), np.maximum)

    def far_values(self) -> Vector | None:
        far, terms, whole = (
            self.findings.far_values,
            self.design.own_terms,
            np.zeros(self.n_columns),
        )
        for j in far.nonzero()[0]:
            if terms is None or type(terms[j]) in (Number, Filled):
                whole[self.design.edges[j]] = far[j]
        return whole if whole.any() else None

    def map(self, function: Any, **changes: Any) -> Self:
        return replace(self, steps=(*self.steps, function), known_moments=None, **changes)

    def reweighted(self, factor: float) -> Self:
        targets = self.targets[0], factor * np.asarray(self.targets[1])
        return self.map(methodcaller("reweighted", factor), targets=targets)

    def without_columns(self) -> Self:
        bare = methodcaller("without_columns")
        findings = replace(self.findings, far_values=np.zeros(0))
        return self.map(bare, findings=findings, design=Design(0), level_groups=(), intercept=True)

    def shifted(self, shift: Vector) -> Self:
        findings = replace(self.findings, far_values=0 * self.findings.far_values)
        return self.map(methodcaller("shifted", shift), findings=findings)

    def take_target(self, k: int) -> Self:
        offsets, (y, weights) = self.offset_range, self.targets
        offsets = offsets if offsets is None or offsets.ndim == 1 else offsets[:, k]
        return self.map(
            methodcaller("take_target", k),
            findings=replace(self.findings, offset_range=offsets),
            loss=cast(Several, self.loss).each,
            targets=(y[:, k].copy(), weights),
            outputs=1,
        )

    def take_classes(self, present: Mask) -> Self:
        offsets, (y, weights) = self.offset_range, self.targets
        return self.map(
            methodcaller("take_classes", present),
            findings=replace(
                self.findings, offset_range=offsets if offsets is None else offsets[:, present]
            ),
            targets=(renumbered(y, present), weights),
            outputs=int(present.sum()),
        )

    def plain_squares(self) -> Self:
        changes = {"loss": Squared(), "outputs": 1, "intercept": True, "extras": 0}
        return self.map(methodcaller("plain_squares"), **changes)

    def with_single_scores(self) -> Self:
        if not isinstance(self.loss, Ordinal):
            return self
        targets = np.array([0.5]), np.array([self.total_weight])
        return self.map(methodcaller("with_single_scores"), loss=self.loss.binary, targets=targets)

    def least_squares(self) -> Self:
        return self.map(methodcaller("least_squares"), loss=Squared(), outputs=1)

    def take_columns(self, columns: Indices) -> Self:
        share, kept = len(columns) / max(self.n_columns, 1), len(columns) - self.extras
        costs = self.findings.costs * [1, 1, share**2]
        spans = [np.searchsorted(columns, [group.start, group.stop]) for group in self.level_groups]
        return self.map(
            methodcaller("take_columns", columns),
            findings=replace(self.findings, costs=costs, far_values=np.zeros(kept)),
            design=Design(kept),
            level_groups=[slice(start, end) for start, end in spans if start < end],
        )


def load(inputs: Inputs, request: Request) -> tuple[Backend, ClassList | None]:
    reader, intercept, threads = request.targets, request.intercept, request.threads
    if not isinstance(survey := inputs.X, Survey):
        takes_missing = request.takes_missing or request.has_terms
        survey = take_survey(inputs, reader.condense, takes_missing, threads, request.verbose)
    partitions, found = survey
    loss, y, weights, outputs, classes = reader.read(found.y, found.weights, len(found.y))
    if found.offset_range is not None and found.offset_range.shape[1:] not in ((), (outputs,)):
        columns = found.offset_range.shape[1]
        raise ValueError(f"offset has {columns} columns, but the model has {outputs}.")
    design = Design(len(found.far_values))
    if found.columns.labels:
        design = request.design_of(found.columns, lambda: found.gaps)
    encoding = reader.encoding(found.y, found.weights)
    read = partial(_read_partition, design, encoding, loss, intercept, outputs)
    groups = [design.span(j) for j in design.categories if design.widths[j]]
    backend = PartitionedBackend(
        partitions, (read,), found, design, groups, loss, (y, weights), intercept, outputs, threads
    )
    is_plain = design.own_terms is None and getattr(reader, "class_weight", None) is None
    if is_plain and found.moments is not None:
        backend.known_moments = np.array([found.moments[0], np.sqrt(found.moments[1])])
    return backend, classes


def _read_partition(
    design: Design, encoding: Encoding, loss: Loss, intercept: bool, outputs: int, part: Part
) -> CpuBackend:
    """It gets one thread, since each core has a partition of its own."""
    table = part.table or (None if design.own_terms is None else MatrixTable(part.X))
    data = as_data(part.X) if table is None else design.encode(table)
    offset = per_row.offsets(part.offset, data.n_rows, outputs)
    return CpuBackend(data, loss, *encoding(*part.targets), offset, intercept, outputs)


def _derivatives(points: list[Vector], backend: CpuBackend) -> tuple[Any, ...]:
    return tuple((*backend.value_gradient(x), backend.hessian(x)) for x in points)

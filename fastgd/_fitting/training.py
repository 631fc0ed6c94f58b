"""The rows of a fit, and what their y makes of the model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._backends import load
from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._backends.request import Request
from .._backends.rows import RowsBackend
from .._backends.targets import Numbers, TargetReader
from .._data.per_row import Inputs
from .._design import Design
from .._kernels import kernels
from .._losses import Loss
from .._losses.several import Several
from .._model import Model
from .._model.links import Link, Mean
from .._problem.prepare import column_moments, refuse_idle_bounds
from .._types import Matrix, Vector
from .spec import Spec


def require_rates(loss: Loss) -> None:
    if loss.ratio != "rate_ratio" and loss.name != "cloglog":
        raise ValueError(
            f"exposure multiplies a rate, which the {loss.name} loss does not predict. For a known "
            "part of the score, pass offset."
        )


class Training:
    """For a y of numbers. A model is one problem, or one for each of its `parts`, whose x lie end
    to end.
    """

    classes: np.ndarray | None = None  # those that the fit has, in the order of their numbers
    ridge: Any = None  # the `Ridge` equations of these rows, once a fit has made them
    listed: Any  # the `ClassList` of y, if it has classes

    def __init__(self, spec: Spec, inputs: Inputs, design: Design | None, classes: Any) -> None:
        self.spec, self.inputs, factors = spec, inputs, spec.per_column.penalty_factor
        reader = self._reader(classes)
        request = Request(
            reader,
            spec.intercept,
            spec.alpha > 0,
            factors,
            spec.threads,
            design,
            spec.takes_missing,
            spec.verbose,
        )
        self.backend, self.listed = load(inputs, request)
        if "exposure" in inputs.sources:
            require_rates(spec.loss)
        self.n_parts = self.backend.outputs if isinstance(self.backend.loss, Several) else 1
        self.shares_passes = self.n_parts > 1  # the back end's outputs are the parts
        if design is None and spec.per_column.bounds is not None:
            refuse_idle_bounds(self.backend, spec.per_column.bounds)

    def _reader(self, classes: Any) -> TargetReader:
        return Numbers(self.spec.loss, self.spec.warns, self.spec.several)

    def parts(self, backend: Backend) -> Iterable[Backend]:
        """Of our back end, or of some of its rows."""
        return [backend] if self.n_parts == 1 else map(backend.take_target, range(self.n_parts))

    def unpacked(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        """The weights and the intercepts of a point, or of one in each row."""
        coef, intercept = self._by_output(x)
        return (coef, intercept) if self.n_parts > 1 else (coef[..., 0, :], intercept.T[0])

    def _by_output(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = x.reshape(*x.shape[:-1], -1, self.backend.width)
        if self.backend.intercept:
            return blocks[..., 1:], blocks[..., 0].copy()
        return blocks, np.zeros(blocks.shape[:-1])

    def link(self) -> Link:
        return Mean(self.spec.loss)

    def model(self, x: Vector, **more: Any) -> Model:
        coef, intercept = self.unpacked(x)
        design, sources = self.backend.design, self.inputs.sources
        return Model(design, self.link(), coef.copy(), intercept, sources, **more)

    def completed(self, model: Model) -> Model:
        """With the classes that had no weight."""
        return model

    def moments(self, solved: Any) -> Matrix | None:
        """A pass over the `solved` problem may have left their sums."""
        backend = self.backend
        if self.ridge is not None and (known := self.ridge.moments()) is not None:
            return known
        if solved and type(solved.backend) is CpuBackend:
            sums = solved.backend.rows.column_sums
            if sums is not None:
                return kernels.means_and_deviations(sums, backend.total_weight, solved.shift)
        return column_moments(backend) if backend.known_moments is None else backend.known_moments

    def point(self, model: Model) -> Matrix | None:
        """The model as an x of these rows, a row for each output. None if it cannot be one."""
        return model.blocks[:, int(not self.backend.intercept) :]

    def without_absent(self, part: Backend, solutions: np.ndarray) -> tuple[Any, Backend | None]:
        """For a fold: the outputs that have a minimum, and their loss. Writes the others' x."""
        return slice(None), part

    def judged(self, rows: RowsBackend) -> RowsBackend:
        """The rows as they count in a cross-validated score."""
        return rows

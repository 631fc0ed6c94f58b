"""Many small fits of one problem, whose rows, weights or last column differ. One compiled loop
takes a batch of them.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends.cpu import CpuBackend
from .._data.dense import DenseData
from .._kernels import kernels
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._types import Indices, Matrix, Vector

BATCH_ROWS = 2**17  # of all fits of a batch together, unless one alone has more
FINER, FINEST = 1e-4, 1e-12  # of tol, and the least: errors need a point very near the minimum
Copies = list[tuple[np.ndarray, np.ndarray]]  # see `kernels.fit_each`


class Variants(ABC):
    """`edges[k]` counts the rows of the fits before fit k."""

    edges: Indices

    @abstractmethod
    def one(self, backend: CpuBackend, k: int) -> tuple[CpuBackend, Indices | None]:
        """The data of fit k, and its rows among all if it has only some."""

    @abstractmethod
    def _changing(self, backend: CpuBackend, fits: range) -> tuple[CpuBackend, Copies]:
        """Data with arrays of its own, and what the fits copy into them."""

    def total_weights(self, backend: CpuBackend) -> Vector:
        """Of each fit."""
        return np.full(len(self.edges) - 1, float(backend.total_weight))

    def batches(self) -> list[range]:
        starts = np.unique(self.edges[:-1] // BATCH_ROWS, return_index=True)[1].tolist()
        return list(map(range, starts, [*starts[1:], len(self.edges) - 1]))

    def fit(self, problem: LinearProblem, start: Vector, goal: Goal, fits: range) -> Matrix:
        """What `kernels.fit_each` returns, in the problem's coordinates."""
        backend: Any = problem.backend
        rows, copies = self._changing(replace(backend, threads=1, tally=kernels.Tally()), fits)
        own = LinearProblem(rows, problem.penalty.scaled(1), problem.shift)
        stepper = kernels.PathStepper(
            own.oracle(second_order=True), start, own.penalty.kernel, 1, np.inf, own.quadratic,
            rows.rows, own.shift,
        )  # fmt: skip
        stepper.relative = max(goal.relative * FINER, min(goal.tol / 2, FINEST))
        stepper.polish = own.quadratic
        edges = self.edges[fits.start : fits.stop + 1]
        return kernels.fit_each(stepper, start, edges - edges[0], copies)


class ByGroup(Variants):
    def __init__(self, numbers: Indices) -> None:
        self.order = np.argsort(numbers, kind="stable")
        self.edges = np.append(0, np.bincount(numbers).cumsum())

    def total_weights(self, backend: CpuBackend) -> Vector:
        if backend.weights is None:
            return np.diff(self.edges).astype(float)
        return np.add.reduceat(backend.weights[self.order], self.edges[:-1])

    def one(self, backend: CpuBackend, k: int) -> tuple[CpuBackend, Indices | None]:
        rows = self.order[self.edges[k] : self.edges[k + 1]]
        return backend.take_rows(rows), rows

    def _changing(self, backend: CpuBackend, fits: range) -> tuple[CpuBackend, Copies]:
        rows = self.order[self.edges[fits.start] : self.edges[fits.stop]]
        places = rows[: np.diff(self.edges[fits.start : fits.stop + 1]).max()].copy()
        own = backend.take_rows(places)  # whose layout reads `places` at each pass
        pairs = zip((*own.targets, own.offset), (*backend.targets, backend.offset), strict=True)
        copies = [(a, every[rows]) for a, every in pairs if a is not None and every is not None]
        return own, [(places, rows), *copies]


class ByWeights(Variants):
    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self.edges = weights, np.arange(len(weights) + 1) * weights.shape[1]

    def total_weights(self, backend: CpuBackend) -> Vector:
        return np.concatenate([self._of(backend, fits).sum(axis=1) for fits in self.batches()])

    def _of(self, backend: CpuBackend, fits: range) -> Matrix:
        own = 1.0 if backend.weights is None else backend.weights
        return np.multiply(self.weights[fits.start : fits.stop], own, dtype=float, order="C")

    def one(self, backend: CpuBackend, k: int) -> tuple[CpuBackend, Indices | None]:
        return replace(backend, weights=self._of(backend, range(k, k + 1))[0]), None

    def _changing(self, backend: CpuBackend, fits: range) -> tuple[CpuBackend, Copies]:
        own = replace(backend.by_rows(), weights=(weights := np.ones(backend.n_rows)))
        return own, [(weights, self._of(backend, fits))]


class ByColumn(Variants):
    """The back end's X is dense and column-major, and its last column is a placeholder."""

    def __init__(self, columns: Any) -> None:
        self.columns, self.edges = columns, np.arange(columns.shape[1] + 1) * columns.shape[0]

    def _changing(self, backend: CpuBackend, fits: range) -> tuple[CpuBackend, Copies]:
        data, block = backend.data, self.columns[:, fits.start : fits.stop]
        assert isinstance(data, DenseData)
        X = np.subtract(data.X, 0.0 if data.shift is None else data.shift, order="F")
        block = block.toarray() if hasattr(block, "toarray") else block
        own = replace(backend, data=DenseData(X, design=data.design))
        return own, [(X[:, -1], np.ascontiguousarray(block.T, float))]

    def one(self, backend: CpuBackend, k: int) -> tuple[CpuBackend, Indices | None]:
        own, ((last, values),) = self._changing(backend, range(k, k + 1))
        last[:] = values[0]
        return own, None

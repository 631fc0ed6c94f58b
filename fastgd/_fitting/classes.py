"""The training of classes that have no order: in one model, one for each, or one for each pair."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import backend_for
from .._backends.base import Backend
from .._backends.rows import RowsBackend, with_rows
from .._backends.targets import Classes
from .._data.labels import Labels, cost_matrix, keep_classes, read_labels
from .._data.per_row import Inputs
from .._design import Design
from .._model import Model, links
from .._types import Matrix, Vector
from .spec import Spec
from .training import Training

NEVER = -100.0  # the score of a class that the rows lack
MOST_CLASSES, MOST_PAIRS = 10_000, 100_000
LINKS = {
    "multinomial": links.Softmax, "ovr": links.OneVsRest, "ovo": links.OneVsOne,
    "labels": links.MultiLabel,
}  # fmt: skip


class ClassTraining(Training):
    """With two classes all schemes are the same model. "labels" is for a y of several columns."""

    classes: np.ndarray

    def __init__(self, spec: Spec, inputs: Inputs, design: Design | None, classes: Any) -> None:
        if spec.firth:
            backend_for(inputs.X).require_rows("firth=True")
        super().__init__(spec, inputs, design, classes)
        self.all_classes, self.fitted = self.listed
        every, backend = self.all_classes, self.backend
        self.classes = every if self.fitted is None else every[self.fitted]
        if len(every) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(every):,} classes, past the limit of {MOST_CLASSES:,}. To predict "
                "a number, use LinearRegression."
            )
        if self.n_parts > 1 and spec.costs is not None:
            raise ValueError("costs cannot go with a y of several labels.")
        self.costs = None if spec.costs is None else cost_matrix(spec.costs, every)
        count = len(self.classes)
        self.scheme = "labels" if self.n_parts > 1 else spec.scheme if count > 2 else "multinomial"
        if self.scheme in ("ovr", "ovo"):
            with_rows(backend, f"multi_class={self.scheme!r}")
            self.shares_passes = self.scheme == "ovr"
            self.n_parts = count if self.shares_passes else count * (count - 1) // 2
        if count > 2 and not self.shares_passes:
            links.require_by_class(backend.offset_range, count)
        if spec.firth and backend.is_coupled:
            raise ValueError(
                f"firth=True is for two classes, but y has {count}. Use multi_class='ovr' or 'ovo'."
            )

    def _reader(self, classes: Any) -> Classes:
        spec = self.spec
        is_coupled, several = spec.scheme == "multinomial", spec.several and classes is None
        return Classes(spec.class_weight, is_coupled, classes, spec.loss, several)

    def parts(self, backend: Backend) -> Iterable[Backend]:
        if self.scheme in ("multinomial", "labels"):
            return super().parts(backend)
        return (_pairs if self.scheme == "ovo" else _against_the_rest)(with_rows(backend, "Parts"))

    unpacked = Training._by_output

    def link(self) -> links.Link:
        return LINKS[self.scheme](self.classes, self.costs if self.fitted is None else None)

    def completed(self, model: Model) -> Model:
        if self.fitted is None:
            return model
        x = _with_absent(model.blocks, self.fitted, self.scheme)
        link = LINKS[self.scheme](self.all_classes, self.costs)
        return replace(model, link=link, coef=x[:, 1:].copy(), intercept=x[:, 0].copy())

    def point(self, model: Model) -> Matrix | None:
        return super().point(model) if self.fitted is None else None

    def without_absent(self, part: Backend, solutions: np.ndarray) -> tuple[Any, Backend | None]:
        """A fold may lack a class, whose intercept would fall for ever. Writes that limit down."""
        if not part.intercept or part.loss.recession(part.targets[0][:1], part.outputs) is None:
            return slice(None), part
        present = Labels(np.arange(max(part.outputs, 2)), *part.targets).totals() > 0
        if present.all():
            return slice(None), part
        if part.outputs == 1:
            solutions[:, 0, 0] = NEVER * (int(present[0]) - int(present[1]))
            return None, None
        solutions[:, ~present, 0] = NEVER
        if present.sum() < 2:
            return None, None
        return present, part.take_classes(present)

    def judged(self, rows: RowsBackend) -> RowsBackend:
        """Class weights shape the fit and not the score, as in scikit-learn."""
        if self.spec.class_weight is None:
            return rows
        plain = read_labels(np.ravel(self.inputs.y), self.inputs.sample_weight, None, rows.n_rows)
        if self.fitted is not None and plain.totals()[~self.fitted].any():
            raise ValueError("class_weight is zero for a class, which then cannot be scored.")
        plain = keep_classes(plain, self.fitted)
        return replace(rows, y=plain.y, weights=plain.weights)


def _against_the_rest(backend: RowsBackend) -> Iterator[RowsBackend]:
    assert backend.y is not None
    for k in range(backend.outputs):
        offset = backend.offset
        if offset is not None and offset.ndim == 2:
            offset = np.ascontiguousarray(offset[:, k])
        yield _binary(backend, backend.y == k, offset)


def _pairs(backend: RowsBackend) -> Iterator[RowsBackend]:
    """Class j against class i, for each i < j, on views of their rows."""
    if (count := backend.outputs * (backend.outputs - 1) // 2) > MOST_PAIRS:
        raise ValueError(
            f"multi_class='ovo' would need {count:,} models for {backend.outputs} classes, past "
            f"the limit of {MOST_PAIRS:,}. Use 'multinomial' or 'ovr'."
        )
    for i, j in zip(*np.triu_indices(backend.outputs, 1), strict=True):
        pair = backend.take_rows(np.flatnonzero((backend.y == i) | (backend.y == j)))
        offset = None if pair.offset is None else pair.offset[:, j] - pair.offset[:, i]
        yield _binary(pair, pair.y == j, offset)


def _binary(backend: RowsBackend, positive: Any, offset: Vector | None) -> RowsBackend:
    return replace(backend, y=positive * 1.0, offset=offset, outputs=1)


def _with_absent(x: Matrix, fitted: np.ndarray, scheme: str) -> Matrix:
    """The rows [b, w] of a fit to some of the classes, among rows that rule the others out."""
    if scheme == "ovo":
        first, second = (fitted[side] for side in np.triu_indices(len(fitted), 1))
        kept, levels = first & second, NEVER * (first * 1.0 - second)
    else:
        kept, levels = fitted, np.full(len(fitted), NEVER)
    whole = np.zeros((len(kept), x.shape[1]))
    whole[:, 0], whole[kept] = levels, np.vstack([-x, x]) / 2 if len(x) == 1 else x
    if scheme != "ovo":  # below the fitted classes' mean, and so below their highest, on any row
        whole[~kept] += whole[kept].mean(axis=0)
    return whole

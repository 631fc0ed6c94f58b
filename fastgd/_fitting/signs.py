"""The training of a classifier by least squares, on +1 for a row's class and −1 for the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._backends.rows import RowsBackend, with_rows
from .._backends.targets import Signs, has_columns
from .._model import links
from .training import Training


class SignTraining(Training):
    def _reader(self, classes: Any) -> Any:
        return Signs(self.spec.class_weight)

    @property
    def classes(self) -> np.ndarray:  # type: ignore[override]
        return np.asarray(self.listed.classes)

    @property
    def has_several_labels(self) -> bool:
        return has_columns(self.inputs.y)

    def link(self) -> links.Link:
        return (links.MultiLabel if self.has_several_labels else links.Softmax)(self.classes)

    def labelled(self) -> RowsBackend:
        """The rows with their class numbers or labels as y, to be split and scored."""
        backend = with_rows(self.backend, "cv")
        y = (backend.targets[0] > 0).astype(float)
        if self.has_several_labels:
            return replace(backend, y=y)
        y = y if y.ndim == 1 else y.argmax(axis=1).astype(float)
        return replace(backend.least_squares(), y=y)

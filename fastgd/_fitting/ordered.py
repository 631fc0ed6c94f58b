"""The training of ordered classes. The back end numbers them by rank."""

from __future__ import annotations

from functools import partial
from typing import Any, cast

import numpy as np

from .._backends.ordinal import OrdinalRows
from .._backends.targets import Classes
from .._data.labels import Labels, cost_matrix, declared_order
from .._data.per_row import Inputs
from .._design import Design
from .._losses import Logistic
from .._losses.ordinal import Ordinal
from .._model import Model
from .._model.links import Cumulative
from .._types import Matrix, Vector
from .spec import Spec
from .training import Training

MOST_CLASSES = 2000


class OrderedTraining(Training):
    """If `classes` are given, they are in their order."""

    def __init__(self, spec: Spec, inputs: Inputs, design: Design | None, classes: Any) -> None:
        super().__init__(spec, inputs, design, None)
        (y, weights), offsets = self.backend.targets, self.backend.offset_range
        self.all_classes, fitted = self.listed
        every = self.all_classes
        fitted = np.ones(len(every), dtype=bool) if fitted is None else fitted
        totals = Labels(every[fitted], y, weights).totals()
        if (y % 1).any():
            raise ValueError("Unknown label type: continuous. y must hold ordered classes.")
        if not totals.all():
            raise ValueError("y has only one class among the rows that have weight.")
        if len(every) > MOST_CLASSES:
            raise ValueError(f"y has {len(every):,} classes, past the limit of {MOST_CLASSES:,}.")
        if offsets is not None and offsets.ndim > 1:
            raise ValueError("offset must have one value a row, which moves all thresholds alike.")
        if classes is None:
            places = declared_order(inputs.y, every)
        else:
            places = np.array([(every[k] == classes).argmax() for k in range(len(every))])
        order, self.ranks = np.argsort(places[fitted]), np.argsort(np.argsort(places))
        self.classes, self.fitted = every[fitted][order], fitted[np.argsort(places)]
        self.costs = None if spec.costs is None else cost_matrix(spec.costs, every, self.ranks)
        self.loss = Ordinal.of(cast(Logistic, spec.loss), totals[order])
        as_ranks = partial(OrdinalRows.of, self.loss, np.argsort(order).astype(float))
        self.backend = self.backend.map(as_ranks, loss=self.loss, outputs=1, extras=len(totals) - 2)

    def _reader(self, classes: Any) -> Classes:
        return Classes(self.spec.class_weight, True)

    def unpacked(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the thresholds. A class of no weight lies between two equal ones."""
        coef, thresholds = self.loss.split(x)
        edges = np.pad(thresholds, [(0, 0)] * (x.ndim - 1) + [(1, 1)], constant_values=np.inf)
        edges[..., 0] = -np.inf
        return coef, edges[..., self.fitted.cumsum()[:-1]]

    def model(self, x: Vector, **more: Any) -> Model:
        coef, thresholds = self.unpacked(x)
        own: dict[str, Any] = {
            "binary": self.spec.loss,
            "thresholds": thresholds,
            "ranks": self.ranks,
        }
        link = Cumulative(self.all_classes, self.costs, **own)
        return Model(self.backend.design, link, coef.copy(), 0.0, self.inputs.sources, **more)

    def point(self, model: Model) -> Matrix | None:
        moves = np.unique(model.link.thresholds[np.isfinite(model.link.thresholds)])
        if len(moves) != len(self.loss.origin):
            return None
        moves -= self.loss.origin
        return np.concatenate([-moves[:1], model.weights.ravel(), moves[1:] - moves[0]])[None]

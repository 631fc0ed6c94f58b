"""Cross-validation on partitions."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from ..._backends.partitioned.folds import Folds, by_group, by_position, by_values, in_one_order
from ..._backends.partitioned.sharing import together
from ..._types import Matrix, Vector
from ..path import progress, warn_of_failures
from ..search import Search
from ..training import Training
from ..trials import Trials
from .path import trace_together


class PartitionedSearch(Search):
    """``judge(rows, points, losses)`` scores some x, which have these mean losses on those rows.

    The `count` folds go by the `groups`, or else by the rows' order, which a `seed` shuffles.
    Rows that have no order go by their values.
    """

    def __init__(
        self,
        training: Training,
        judge: Callable[[Any, Matrix, Vector], Any],
        count: int,
        is_stratified: bool,
        seed: int | None,
        groups: Any,
        has_order: bool,
    ) -> None:
        backend: Any = training.backend
        if groups is not None:
            rule = by_group(backend := backend.with_groups(training.inputs.X, [groups]), count)
        elif has_order:
            rule = by_position(backend := in_one_order(backend), count, is_stratified, seed)
        else:
            rule = by_values(backend, count)
        self.training, self.backend, self.score = copy(training), backend, judge
        self.training.backend, self.values, self.paths = backend, [], None
        backends = [backend, *self._without_class_weights()]
        found = together(lambda own: Folds.of(own, rule, count), backends)
        self.sides, self.held_out = found[0], found[-1].held_out

    def _without_class_weights(self) -> list[Any]:
        """They shape the fit and not the score, as in scikit-learn."""
        spec, inputs, backend = self.training.spec, self.training.inputs, self.training.backend
        if spec.class_weight is None:
            return []
        survey = backend.survey  # type: ignore[attr-defined]
        plain = spec._replace(class_weight=None).load(inputs._replace(X=survey), backend.design)
        if not np.array_equal(plain.classes, self.training.classes):  # type: ignore[arg-type]
            raise ValueError("class_weight is zero for a class, which then cannot be scored.")
        return [plain.backend]

    def trials(self, ratios: list[float], alphas: Vector) -> Trials:
        training, shape = self.training, (len(self.held_out), len(ratios), len(alphas))
        if training.spec.estimated is not None and not self.values:
            parts = training.parts(self.backend)
            self.values = together(lambda part: self._common_value(part, alphas.min()), parts)
        with progress(int(np.prod(shape)), training.spec.verbose) as advance:
            points, failures = trace_together(training, self.sides, alphas, ratios, advance)
        if self.paths is not None:
            self.paths += [path for fold in points for path in fold]

        def judged(k: int) -> tuple[Any, Vector]:
            rows, own = self.held_out[k], points[k].reshape(-1, points.shape[-1])
            return self.score(rows, own, losses := self._mean_losses(rows, own)), losses  # type: ignore[arg-type]

        by_fold = together(judged, range(shape[0]))
        scores, losses = (np.reshape(own, shape) for own in zip(*by_fold, strict=True))
        warn_of_failures(failures)
        if np.isnan(scores).all():
            raise ValueError("scoring gave NaN for every penalty.")
        return Trials(alphas, scores, losses)

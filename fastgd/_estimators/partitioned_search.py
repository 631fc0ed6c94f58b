"""A CV estimator's `cv` and `scoring`, on partitions. A score must follow from sums over rows."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state

from .. import _checks
from .._backends.cpu import CpuBackend
from .._backends.partitioned.partitions import Reordered
from .._data.histogram import Histogram
from .._fitting.partitioned.search import PartitionedSearch
from .._fitting.training import Training
from .._types import Matrix, Vector
from .held_out import Classifying, Predicting, multiple_of_loss, scored_classes

SPLITTERS = "KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold"
OF_LABELS = re.compile("(balanced_)?accuracy|matthews_corrcoef|(f1|jaccard|precision|recall)_.*")
OF_SQUARES = "r2", "neg_root_mean_squared_error"
BINS = 2**12  # of the scores of two classes, for each fold and alpha


def chosen_on_partitions(
    estimator: Any, load: Callable[[], Training], groups: Any
) -> tuple[Training, dict[str, Any]]:
    """With what the estimator's `_choose` gives. What can be refused before a read, is."""
    cv: Any = 5 if estimator.cv is None else estimator.cv
    scoring, seed = estimator._scoring(), None
    if not isinstance(scoring, str) and scoring is not None:
        raise ValueError(
            "A scoring function is not supported on Dask or lazy input, since it needs all of a "
            "fold's rows. Give a scorer's name."
        )
    if isinstance(cv, Integral):
        count, is_stratified = _checks.integer("cv", cv, 2), is_classifier(estimator)
    elif type(cv) in [getattr(model_selection, name) for name in SPLITTERS]:
        count, is_stratified = cv.n_splits, "Stratified" in type(cv).__name__
        if "Group" in type(cv).__name__ and groups is None:
            raise ValueError(f"cv={cv!r} needs groups.")
        if getattr(cv, "shuffle", False):
            if "Group" in type(cv).__name__:
                raise ValueError("Groups cannot be shuffled on Dask or lazy input.")
            seed = int(check_random_state(cv.random_state).randint(2**31))
        if is_stratified and not is_classifier(estimator):
            raise ValueError(f"cv={cv!r} needs classes. Use KFold.")
    else:
        raise ValueError(
            f"A cv of the type {type(cv).__name__} is not supported on Dask or lazy input, since "
            f"it lists single rows. Give a number, or one of {', '.join(SPLITTERS)}."
        )
    training = load()
    judge = _judge(scoring or ("accuracy" if is_classifier(estimator) else "r2"), training)
    search = partial(PartitionedSearch, training, judge, count, is_stratified, seed, groups)
    with suppress(Reordered):
        return training, estimator._choose(search(has_order=True))
    return training, estimator._choose(search(has_order=False))


def _judge(name: str, training: Training) -> Callable[[Any, Matrix, Vector], Any]:
    if (multiple := multiple_of_loss(name, training)) is not None:
        return lambda rows, points, losses: multiple * losses
    scorer, link = get_scorer(name), cast(Any, training.link())
    way: Any = None  # how a partition is summed, how sums are joined, and the score of a sum
    if training.classes is None:
        if name in OF_SQUARES:
            centre = np.average(training.backend.targets[0], 0, training.backend.targets[1])
            way = partial(_squares, link, centre), np.add, partial(_of_squares, name)
        elif name.startswith("neg_mean_"):
            way = partial(_weighted_score, scorer, link), np.add, lambda sums: sums[0] / sums[1]
    elif training.n_parts == 1:
        link = replace(link, classes=scored_classes(training.classes))
        if len(training.classes) == 2:
            way = _by_score, Histogram.merged, partial(_of_histogram, scorer, link)
        elif OF_LABELS.fullmatch(name):
            way = partial(_confusion, link), np.add, partial(_of_confusion, scorer, link)
    if way is None:
        raise ValueError(
            f"scoring={name!r} is not supported for this y on Dask or lazy input, since it needs "
            "all of a fold's rows. Use the default."
        )
    summed, combine, finished = way

    def judge(rows: Any, points: Matrix, losses: Vector) -> list[float]:
        task, joined = partial(_at_each, summed, points), partial(_each_joined, combine)
        return [*map(finished, rows.total("score", task, joined))]

    return judge


def _at_each(summed: Callable[..., Any], points: Matrix, rows: CpuBackend) -> list[Any] | None:
    if not rows.total_weight:
        return None
    return [summed(rows.scores(x), rows.targets[0], rows.row_weights) for x in points]


def _each_joined(combine: Any, first: list[Any], second: list[Any]) -> list[Any]:
    return [*map(combine, first, second)]


def _weighted_score(scorer: Any, link: Any, scores: Matrix, y: Any, weights: Vector) -> Vector:
    return weights.sum() * np.array([scorer(Predicting(link), scores, y, sample_weight=weights), 1])


def _squares(link: Any, centre: Any, scores: Matrix, y: Any, weights: Vector) -> Matrix:
    terms = np.ones_like(y), (y - link.predict(scores)) ** 2, y - centre, (y - centre) ** 2
    return np.einsum("i,ki...->k...", weights, terms)


def _of_squares(name: str, sums: Matrix) -> float:
    _, errors, mean, square = sums / sums[0]
    if name != "r2":
        return -float(np.mean(np.sqrt(errors)))
    varies = (variance := square - mean**2) > 0
    return float(np.mean(np.where(varies, 1 - errors / np.where(varies, variance, 1), errors == 0)))


def _by_score(scores: Matrix, y: Vector, weights: Vector) -> Histogram:
    if (y % 1).any():
        raise ValueError("Proportions can only be scored by scoring='neg_log_loss'.")
    return Histogram.of(scores[:, 0], np.column_stack([weights * (1 - y), weights * y]), BINS)


def _of_histogram(scorer: Any, link: Any, found: Histogram) -> float:
    """Each bin is a row of each class."""
    scores, y = found.values.repeat(2)[:, None], np.tile(link.classes, len(found.sums))
    return scorer(Classifying(link), scores, y, sample_weight=found.sums.ravel())


def _confusion(link: Any, scores: Matrix, y: Vector, weights: Vector) -> np.ndarray:
    count = len(link.classes)
    predicted = replace(link, classes=np.arange(count)).predict(scores)
    return np.bincount(y.astype(np.intp) * count + predicted, weights, count**2)


def _of_confusion(scorer: Any, link: Any, counts: Vector) -> float:
    """Each cell is a row, whose scores point to its prediction."""
    truth, predicted = np.divmod(cells := counts.nonzero()[0], count := len(link.classes))
    model, scores = Classifying(replace(link, costs=None)), np.eye(count)[predicted]
    return scorer(model, scores, link.classes[truth], sample_weight=counts[cells])

"""The estimators on Dask input: labels from a survey, lazy predictions, and scores."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array
import numpy as np

from .. import _checks
from .._backends.dask.backend import PartitionedSums, Targets
from .._backends.dask.data import PartitionedData
from .._backends.dask.graph import Part, Partitions, count_rows, require_two_dimensions
from .._backends.dask.numeric import numeric_sums
from .._backends.dask.survey import Survey, take_survey, targets_of
from .._config import thread_count
from .._dask import unsupported
from .._data.dense import DenseData
from .._data.frames import column_names
from .._data.labels import Labels, class_factors, class_numbers, encode, read_labels, weighted
from .._losses.base import LOSSES
from .._types import Vector
from .classifier import Classifier

if TYPE_CHECKING:
    from .base import LinearModel

PROPORTIONS = None  # the tally's key for partitions that hold some; it is never a label


def sums_to_fit(model: Any, whole: Part, penalised: bool) -> PartitionedSums:
    """Also makes the model remember the columns and classes."""
    _refuse_options(model)
    intercept = _checks.flag("fit_intercept", model.fit_intercept)
    threads = thread_count(model.n_jobs)
    if isinstance(model, Classifier):
        survey = take_survey(whole, _tally_labels, threads)
        classes, targets = _read_classes(survey, model.class_weight)
        model._set_classes(classes)
        if model._scheme != "multinomial":
            raise unsupported(f"multi_class={model._scheme!r}", "Use 'multinomial'")
        schema = survey.findings.schema().with_baselines(penalised, model.penalty_factor)
        sums = _class_sums(model, survey, PartitionedData.of(survey, schema, threads), targets)
    else:
        loss = LOSSES[_checks.choice("loss", model.loss, ("squared", "absolute"))]
        sums = numeric_sums(whole, loss, intercept, penalised, model.penalty_factor, threads)
    model._remember_columns(sums.data.reader.schema)
    return sums


def _refuse_options(model: LinearModel) -> None:
    if getattr(model, "firth", False):
        raise unsupported("firth=True")
    if getattr(model, "loss", None) == "absolute":
        raise unsupported("loss='absolute'")
    if not model._solver()._takes_partitions:
        raise unsupported(f"solver={model.solver!r}", "Use solver='auto'")


def _class_sums(
    model: Classifier, survey: Survey, data: PartitionedData, targets: Targets
) -> PartitionedSums:
    if survey.whole.offset is not None:
        model._check_offset(survey.findings.offset[None])
    loss = LOSSES["logistic" if targets.outputs == 1 else "multinomial"]
    return PartitionedSums.of(survey, data, loss, targets, bool(model.fit_intercept))


def _tally_labels(y: np.ndarray, weights: Vector | None) -> dict[Any, float]:
    labels = Labels(*encode(y), weights)
    totals = dict(zip(labels.classes.tolist(), labels.totals().tolist(), strict=True))
    return totals | {PROPORTIONS: 0.0} if y.dtype.kind == "f" and (labels.y % 1).any() else totals


def _read_classes(survey: Survey, class_weight: Any) -> tuple[np.ndarray, Targets]:
    """Reads one row a label, with that label's whole weight, as the in-memory fit reads all."""
    totals, dtype = dict(survey.findings.totals), survey.findings.target_type
    if totals.pop(PROPORTIONS, None) is not None:
        if set(totals) != {0, 1}:
            raise ValueError("Unknown label type: y mixes proportions with values outside [0, 1].")
        dtype = np.dtype(int)
    labels, weights = np.array(list(totals), dtype), np.array(list(totals.values()))
    classes, y, reweighted = read_labels(labels, weights, class_weight, len(labels))
    seen, codes = encode(labels)
    factors = None
    if class_weight is not None:
        factors = class_factors(class_weight, seen, Labels(seen, codes, weights).totals())
    numbers = None if len(seen) == len(classes) else y[np.argsort(codes)]
    encoding = partial(_encode_labels, seen, factors, numbers)
    assert reweighted is not None
    outputs = len(classes) if len(classes) > 2 else 1
    return classes, Targets(encoding, y, reweighted, outputs, factors is not None)


def _encode_labels(
    seen: np.ndarray,
    factors: Vector | None,
    numbers: Vector | None,
    y: np.ndarray,
    weights: Vector | None,
) -> tuple[Vector, Vector | None]:
    """`numbers` renumbers the labels `seen`, if some of them have no weight."""
    labels = Labels(seen, class_numbers(y, seen), weights)
    if factors is not None:
        labels = weighted(labels, factors)
    return labels.y if numbers is None else numbers[labels.y.astype(np.intp)], labels.weights


def _require_columns(model: LinearModel, X: Any) -> None:
    model._require_fit()
    require_two_dimensions(X)
    if hasattr(X, "columns"):
        model._require_columns(len(X.columns), column_names(X.columns), is_table=True)
    else:
        model._require_columns(X.shape[1], None, is_table=False)


def _for_workers(model: LinearModel, X: Any) -> LinearModel:
    """A copy that a later fit leaves alone, and that repeats no warning about names."""
    _require_columns(model, X)
    twin = copy.copy(model)
    twin.n_jobs, twin.result_ = 1, []
    names = column_names(X.columns) if hasattr(X, "columns") else None
    twin._remember_columns(replace(model._schema(), names=names))
    return twin


def predict_lazily(model: LinearModel, method: str, X: Any, offset: Any) -> Any:
    predict = getattr(_for_workers(model, X), method)
    empty = predict(DenseData(np.zeros((1, model._coefficients().shape[1] - 1))))[:0]
    partitions = Partitions.of(Part(X, offset=offset), thread_count(model.n_jobs), trusting=False)
    tasks = partitions.tasks(method, partial(_predict_part, predict, empty))
    name = next(iter(tasks))[0]  # type: ignore[index]
    blocks = {(name, k, *[0] * (empty.ndim - 1)): task for k, task in enumerate(tasks.values())}
    chunks = (tuple(partitions.lengths or [np.nan] * len(tasks)), *((n,) for n in empty.shape[1:]))
    return dask.array.Array(partitions.graph | blocks, name, chunks, meta=empty)


def _predict_part(predict: Callable[..., np.ndarray], empty: np.ndarray, part: Part) -> np.ndarray:
    return predict(part.X, part.offset) if count_rows(part.X) else empty


def score(model: LinearModel, whole: Part) -> float:
    """Accuracy, or R²."""
    twin, threads = _for_workers(model, whole.X), thread_count(model.n_jobs)
    partitions, found, _ = take_survey(whole, partial(_tally_mean, twin), threads)
    mean = found.totals["sum"] / found.weight
    errors, spread = partitions.total("score", partial(_errors, twin, mean), threads)
    return float(1 - errors / spread) if spread else float(errors == 0)


def _tally_mean(model: LinearModel, y: np.ndarray, weights: Vector | None) -> dict[Any, float]:
    values = 0.0 if isinstance(model, Classifier) else _checks.finite("y", y)
    return {"sum": np.sum(values if weights is None else weights * values)}


def _errors(model: Any, mean: float, part: Part) -> tuple[float, float]:
    """The weighted errors, and what they are measured against."""
    (y, weights), predicted = targets_of(part), model.predict(part.X, part.offset)
    weights = np.ones(len(y)) if weights is None else weights
    if isinstance(model, Classifier):
        return weights[predicted != y].sum(), weights.sum()
    return (weights * (y - predicted) ** 2).sum(), (weights * (y - mean) ** 2).sum()

"""Lazy predictions on Dask input, and their errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array
import numpy as np

from ..._config import thread_count
from ..._data.dense import DenseData
from ..._data.per_row import Inputs
from ..._losses import Squared
from ..targets import Classes, Numbers
from .findings import take_survey, targets_of
from .partitions import Partitions, count_rows


def map_rows(function: Callable[..., Any], X: Any, offset: Any, shape: tuple[int, int]) -> Any:
    empty = function(DenseData(np.zeros((1, shape[1]))), None)[:0]
    partitions = Partitions.of(Inputs(X, offset=offset), thread_count(None), trusting=False)
    tasks = partitions.tasks("predict", partial(_predict_part, function, empty))
    name = next(iter(tasks))[0]  # type: ignore[index]
    blocks: Any = {
        (name, k, *[0] * (empty.ndim - 1)): task for k, task in enumerate(tasks.values())
    }
    chunks = (tuple(partitions.lengths or [np.nan] * len(tasks)), *((n,) for n in empty.shape[1:]))
    return dask.array.Array(partitions.graph.leading_to(blocks, name), name, chunks, meta=empty)


def _predict_part(function: Callable[..., Any], empty: np.ndarray, part: Inputs) -> np.ndarray:
    return function(part.X, part.offset) if count_rows(part.X) else empty


def score(predict: Callable[..., Any], inputs: Inputs, of_labels: bool, threads: int) -> float:
    """Accuracy and R² are both 1 less the errors of ``predict(rows, offset)`` over a total."""
    reader = Classes(None, True, several=True) if of_labels else Numbers(Squared(), several=True)
    partitions, found = take_survey(inputs, reader.condense, True, threads)  # predict judges X
    mean = None if of_labels else np.average(found.y, 0, found.weights)
    errors, total = partitions.total("score", partial(_errors, predict, mean), threads)
    return float(np.mean(np.where(total > 0, 1 - errors / np.where(total, total, 1), errors == 0)))


def _errors(predict: Callable[..., Any], mean: Any, part: Inputs) -> tuple[Any, Any]:
    (y, weights), predicted = targets_of(part), predict(part.X, part.offset)
    weights = np.ones(len(y)) if weights is None else weights
    if mean is None:
        return weights[(predicted != y).reshape(len(y), -1).any(axis=1)].sum(), weights.sum()
    return weights @ (y - predicted) ** 2, weights @ (y - mean) ** 2

"""Predictions on partitions, and their errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._config import thread_count
from ..._data.dense import DenseData
from ..._data.lazy import Lazy
from ..._data.per_row import Inputs
from ..._losses import Squared
from ..targets import Classes, Numbers
from .findings import take_survey
from .partitions import Partitions, source_of
from .source import Part, add


def map_rows(function: Callable[..., Any], X: Any, offset: Any, shape: tuple[int, int]) -> Any:
    """A lazy Dask array for Dask's input, and NumPy's array for a lazy table."""
    empty, threads = function(DenseData(np.zeros((1, shape[1]))), None)[:0], thread_count(None)
    source: Any = source_of(Inputs(X, offset=offset), threads, trusting=False)
    task = partial(_predict_part, function, empty)
    if not isinstance(X, Lazy):
        return source.as_array(task, empty)
    blocks = Partitions(source, threads).read("predict", lambda part: [task(part)], add)
    return np.concatenate(blocks or [empty])


def _predict_part(function: Callable[..., Any], empty: np.ndarray, part: Part) -> np.ndarray:
    return function(part.X, part.offset) if part.n_rows else empty


def score(predict: Callable[..., Any], inputs: Inputs, of_labels: bool, threads: int) -> float:
    """Accuracy and R² are both 1 less the errors of ``predict(rows, offset)`` over a total."""
    reader = Classes(None, True, several=True) if of_labels else Numbers(Squared(), several=True)
    partitions, found = take_survey(inputs, reader.condense, True, threads)  # predict judges X
    mean = None if of_labels else np.average(found.y, 0, found.weights)
    errors, total = partitions.total("score", [partial(_errors, predict, mean)])
    return float(np.mean(np.where(total > 0, 1 - errors / np.where(total, total, 1), errors == 0)))


def _errors(predict: Callable[..., Any], mean: Any, part: Part) -> tuple[Any, Any]:
    (y, weights), predicted = part.targets, predict(part.X, part.offset)
    weights = np.ones(len(y)) if weights is None else weights
    if mean is None:
        return weights[(predicted != y).reshape(len(y), -1).any(axis=1)].sum(), weights.sum()
    return weights @ (y - predicted) ** 2, weights @ (y - mean) ** 2

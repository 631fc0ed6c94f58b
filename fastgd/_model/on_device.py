"""Predictions on a tensor's device, through the Array API. The formulas are those of `links`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.tensor import TensorData
from .._losses import Logistic, Loss, Poisson, Probit
from .._losses.cloglog import Cloglog
from .._losses.probit import MILLS_SERIES, mills_ratio
from .._losses.terms import Tensor
from .._tensors import as_numpy, is_tensor
from .links import Classes, Mean, MultiLabel, OneVsRest, Softmax
from .model import Model


def of_tensor(model: Model, output: str, X: Any, offset: Any) -> Any:
    """On X's device; but on the host for labels that are no numbers, and for a fold's scorer."""
    data, link, blocks = TensorData.checked(X) if is_tensor(X) else X, model.link, model.blocks
    if (offset := link.offsets(offset, data.n_rows, len(blocks))) is not None:
        offset = offset.reshape(data.n_rows, -1)
    xp, stays = data.xp, type(link) in (Mean, Softmax, OneVsRest, MultiLabel)
    has_labels = output == "predict" and type(link) in (Softmax, OneVsRest)
    labels = link.classes if has_labels and _are_floats(link.classes) else None
    given = [blocks[:, 1:].T, blocks[:, 0], offset, _numbers_of(link), labels]

    def predicted() -> Any:
        weights, intercepts, moves, numbers, classes = data.put_together(given)
        pieces, are_finite = [], []
        for rows in data.spans(len(blocks)):
            z = data.block(rows) @ weights + intercepts
            z = z if moves is None else z + moves[rows, :]
            are_finite.append(xp.all(xp.isfinite(z)))
            pieces.append(_linked(xp, link, output, z, numbers) if stays else as_numpy(z))
        if not xp.all(xp.stack(are_finite)):  # the one wait for the device
            data.magnitudes()
        if not stays:
            return getattr(link, output)(np.concatenate(pieces))
        found = xp.concat(pieces)
        if labels is not None:
            return xp.astype(xp.take(classes, found), getattr(xp, labels.dtype.name))
        return link.classes[as_numpy(found)] if has_labels else found

    found = data.within_memory(predicted)
    if not is_tensor(X):
        return as_numpy(found)
    return found if is_tensor(found) or found.dtype.kind not in "biuf" else data.put(found)


def _numbers_of(link: Any) -> np.ndarray | None:
    """What its formula needs on the device: a classifier's costs, or the probit's series."""
    is_probit = isinstance(getattr(link, "loss", None), Probit)
    return np.array(MILLS_SERIES) if is_probit else getattr(link, "costs", None)


def _are_floats(classes: np.ndarray) -> bool:
    """Whether float64 holds them exactly."""
    return classes.dtype.kind in "biuf" and bool((abs(classes * 1.0) < 2**53).all())


def _linked(xp: Any, link: Any, output: str, z: Tensor, numbers: Tensor) -> Tensor:
    """A predicted class comes as its position."""
    if output in ("scores", "decision"):
        return getattr(link, output)(z)
    if type(link) is Mean:
        return MEANS[type(link.loss).mean](xp, link.decision(z) if link.is_flat else z, numbers)
    if output != "predict":
        logs = _log_probabilities(xp, link, z)
        return xp.exp(logs) if output == "probabilities" else logs
    if link.costs is not None:
        return xp.argmin(xp.exp(_log_probabilities(xp, link, z)) @ numbers, axis=1)
    if type(link) is MultiLabel or z.shape[1] == 1:
        return xp.astype(link.decision(z) > 0, xp.int64)
    return xp.argmax(z, axis=1)


def _log_probabilities(xp: Any, link: Classes, z: Tensor) -> Tensor:
    if type(link) is MultiLabel:
        return _log_sigmoid(xp, z)
    if z.shape[1] == 1:
        return _log_sigmoid(xp, xp.concat([-z, z], axis=1))
    z = _log_sigmoid(xp, z) if type(link) is OneVsRest else z
    below = z - xp.max(z, axis=1, keepdims=True)
    return below - xp.log(xp.sum(xp.exp(below), axis=1, keepdims=True))


def _log_sigmoid(xp: Any, z: Tensor) -> Tensor:
    return -xp.logaddexp(xp.zeros_like(z), -z)


def _normal_cdf(xp: Any, z: Tensor, series: Tensor) -> Tensor:
    tail = mills_ratio(xp, xp.abs(z), series) * xp.exp(z * z / -2) / math.sqrt(2 * math.pi)
    return xp.where(z < 0, tail, 1 - tail)


MEANS: dict[Any, Callable[[Any, Tensor, Tensor], Tensor]] = {
    Loss.mean: lambda xp, z, _: z,
    Poisson.mean: lambda xp, z, _: xp.exp(z),
    Logistic.mean: lambda xp, z, _: 1 / (1 + xp.exp(-z)),
    Probit.mean: _normal_cdf,
    Cloglog.mean: lambda xp, z, _: -xp.expm1(-xp.exp(z)),
}

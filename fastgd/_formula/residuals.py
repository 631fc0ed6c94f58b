"""Residuals, and each row's influence."""

from dataclasses import replace

import numpy as np

from .. import _checks
from .._backends.cpu import CpuBackend, in_memory
from .._data.dense import DenseData
from .._inference.leverage import gradient_sizes, leverages
from .._losses import Loss
from .._losses.several import Several
from .._types import TINY, Vector
from .kept import Kept

TOGETHER = 256  # rows


def residuals(kept: Kept, kind: str) -> np.ndarray:
    _checks.choice("kind", kind, ("deviance", "pearson", "response"))
    if kept.has_many_means:
        return _of_classes(kept, kind)
    y, means, loss = np.asarray(kept.inputs.y, float), kept.fitted[:, 0], kept.loss
    if kind == "response":
        return y - means
    if kind == "pearson":
        return (y - means) * np.sqrt(kept.weights / np.maximum(loss.variance(means), TINY))
    scores = kept.scores(kept.rows(kept.inputs.X), kept.inputs.offset)[:, 0]
    excess = np.maximum(_losses(loss, y, scores) - loss.least(y), 0)
    return np.sign(y - means) * np.sqrt(2 * kept.weights * excess)


def _losses(loss: Loss, y: Vector, scores: Vector) -> Vector:
    """Each row's own. The kernels add up by target, so each row is one target of a single row."""
    values = []
    for start in range(0, len(y), TOGETHER):
        own = y[None, start : start + TOGETHER]
        rows = CpuBackend(DenseData(np.empty((1, 0))), Several(loss), own, outputs=own.size)
        values.append(rows.values(scores[start : start + TOGETHER].copy()))
    return np.concatenate(values)


def _of_classes(kept: Kept, kind: str) -> np.ndarray:
    p, weights = kept.fitted, kept.weights[:, None]
    labels = kept.labels or []
    is_own = kept.inputs.y[:, None] == [labels.index(c) for c in kept.summary.classes or []]
    if kind != "deviance":
        return (is_own - p) * (1 if kind == "response" else np.sqrt(weights / p))
    sizes = np.sqrt(-2 * (weights * is_own * np.log(np.maximum(p, TINY))).sum(axis=1))
    rank = (is_own * (2 * p.cumsum(axis=1) - p - 1)).sum(axis=1)  # P(below y) − P(above y)
    return sizes * (np.where(rank < 0, -1, 1) if kept.is_ordinal else 1)


def leverage(kept: Kept) -> Vector:
    report = kept.report
    rows, x, root = report.estimates.backend, report.estimates.x, report.estimates.root
    if not rows.loss.has_likelihood:
        raise ValueError(f"Leverage needs a likelihood, which the {rows.loss.name} loss lacks.")
    if not kept.has_many_means:
        of_levels = report.fit.absorbed.leverage if report.fit.absorbed else 0
        return leverages(x, root, in_memory(rows, "Leverage")) + of_levels
    assert isinstance(rows, CpuBackend)
    # A row's Hessian is the expected square of its gradient, over the classes that it might have.
    as_each = (replace(rows, y=np.full(rows.n_rows, k * 1.0)) for k in range(kept.fitted.shape[1]))
    sizes = np.transpose([gradient_sizes(x, root, each) for each in as_each])
    return (kept.fitted * sizes).sum(axis=1) / np.where(kept.weights > 0, kept.weights, 1)


def cooks_distance(kept: Kept) -> Vector:
    report, own, rows = kept.report, leverage(kept), kept.report.backend
    if kept.has_many_means:
        assert isinstance(rows, CpuBackend)
        return gradient_sizes(report.fit.x, report.estimates.root, rows) / report.n_parameters
    left = np.where(own < 1 - 1e-10, 1 - own, np.nan)
    return (
        (residuals(kept, "pearson") / left) ** 2 * own / (report.dispersion * report.n_parameters)
    )

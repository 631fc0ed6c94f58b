"""Residuals, and each row's influence."""

from dataclasses import replace

import numpy as np

from .. import _checks
from .._backends.cpu import in_memory
from .._inference.leverage import gradient_sizes, leverages
from .._losses import Loss
from .._model.links import Cumulative
from .._types import TINY, Vector
from .prediction import FormulaFit, fitted_means, has_many_means, loss_of, scores_of


def residuals(fit: FormulaFit, kind: str) -> np.ndarray:
    _checks.choice("kind", kind, ("deviance", "pearson", "response"))
    if has_many_means(fit):
        return _of_classes(fit, kind)
    rows, loss = fit._training, loss_of(fit)
    y, scores = np.asarray(rows.y, float), scores_of(fit, fit._data, rows.offset)[:, 0]
    means = loss.mean(scores)
    if kind == "response":
        return y - means
    if kind == "pearson":
        return (y - means) * np.sqrt(rows.weights / np.maximum(loss.variance(means), TINY))
    excess = np.maximum(_losses(loss, y, scores) - loss.least(y), 0)
    return np.sign(y - means) * np.sqrt(2 * rows.weights * excess)


@np.errstate(all="ignore")
def _losses(loss: Loss, y: Vector, scores: Vector) -> Vector:
    """Each row's own."""
    if loss.slopes:
        return np.multiply.outer(loss.slopes, y - scores).max(axis=0)
    return loss.at(np, y[:, None], scores[:, None]).values[:, 0]


def _of_classes(fit: FormulaFit, kind: str) -> np.ndarray:
    p, weights = fitted_means(fit), fit._training.weights[:, None]
    is_own = fit._training.y[:, None] == np.arange(p.shape[1])
    if kind != "deviance":
        return (is_own - p) * (1 if kind == "response" else np.sqrt(weights / p))
    sizes = np.sqrt(-2 * (weights * is_own * np.log(np.maximum(p, TINY))).sum(axis=1))
    rank = (is_own * (2 * p.cumsum(axis=1) - p - 1)).sum(axis=1)  # P(below y) − P(above y)
    return sizes * (np.where(rank < 0, -1, 1) if isinstance(fit._model.link, Cumulative) else 1)


def leverage(fit: FormulaFit) -> Vector:
    if fit._smoothing is not None:
        loss, scores = loss_of(fit), scores_of(fit, fit._data, fit._training.offset)[:, 0]
        curvatures = loss.mean_slope(scores) ** 2 / np.maximum(
            loss.variance(loss.mean(scores)), TINY
        )
        variances = fit._smoothing.variances(fit._data, 1) / fit.dispersion
        return fit._training.weights * curvatures * variances
    report, weights = fit._report, fit._training.weights
    rows, x, root = report.estimates.backend, report.estimates.x, report.estimates.root
    if report.options.is_conditional:
        raise ValueError(
            "A conditional logit's observations are sets, so its rows have no leverage."
        )
    if not rows.loss.has_likelihood:
        raise ValueError(f"Leverage needs a likelihood, which the {rows.loss.name} loss lacks.")
    if not has_many_means(fit):
        of_levels = report.fit.absorbed.leverage if report.fit.absorbed else 0
        return leverages(x, root, in_memory(rows, "Leverage")) + of_levels
    # A row's Hessian is the expected square of its gradient, over the classes that it might have.
    means = fitted_means(fit)
    as_each = (replace(rows, y=np.full(rows.n_rows, k * 1.0)) for k in range(means.shape[1]))
    sizes = np.transpose([gradient_sizes(x, root, each) for each in as_each])
    return (means * sizes).sum(axis=1) / np.where(weights > 0, weights, 1)


def cooks_distance(fit: FormulaFit) -> Vector:
    own = leverage(fit)
    if has_many_means(fit):
        report = fit._report
        sizes = gradient_sizes(report.fit.x, report.estimates.root, report.backend)
        return sizes / report.n_parameters
    left = np.where(own < 1 - 1e-10, 1 - own, np.nan)
    if fit._smoothing is not None:
        scale = fit.dispersion * fit._smoothing.edf
    else:
        scale = fit._report.dispersion * fit._report.n_parameters
    return (residuals(fit, "pearson") / left) ** 2 * own / scale

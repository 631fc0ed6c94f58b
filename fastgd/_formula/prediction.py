"""A formula fit's means for new rows, with their intervals.

For errors, a row has one score; or one for each class but the first; or one for each threshold.
"""

from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from .. import _checks
from .._config import thread_count
from .._data import Data
from .._data.frames import Columns, Table
from .._data.records import Records, as_records
from .._data.series import Factor, as_factor
from .._inference.hypotheses import critical_value
from .._losses import Logistic, Loss
from .._model.contributions import as_frame, shares_of
from .._model.links import Cumulative, Mean, WithinSets, log_shares
from .._model.prediction import with_needed
from .._model.scores import linear_scores
from .._types import TINY, Matrix, Vector
from .factors import lacks, require_finite
from .rows import PerRow, index_of, some_of, table_of
from .smooths import new_levels_variances

FormulaFit: TypeAlias = Any  # whose module imports this one
POINTS = 200  # along a variable
NODES, HALVINGS, REACH = 24, 50, 200.0  # of the quadrature; of the search, and its range in log y


def loss_of(fit: FormulaFit) -> Loss:
    """The one whose `mean` is the model's link."""
    link = fit._model.link
    return link.loss if isinstance(link, Mean) else getattr(link, "binary", Logistic())


def has_many_means(fit: FormulaFit) -> bool:
    return isinstance(fit._model.link, Cumulative) or fit.coef.ndim == 2


def scores_of(fit: FormulaFit, data: Data, offset: Any, unseen: Any = ()) -> Matrix:
    return fit._model.of_rows("scores", data, offset, thread_count(fit.model.n_jobs), unseen)


def means_of(fit: FormulaFit, scores: Matrix) -> Matrix:
    return (
        fit._model.link.probabilities(scores) if has_many_means(fit) else loss_of(fit).mean(scores)
    )


def fitted_means(fit: FormulaFit) -> Matrix:
    return means_of(fit, scores_of(fit, fit._data, fit._training.offset))


def slopes_of(fit: FormulaFit, scores: Matrix, means: Matrix) -> np.ndarray:
    """Of each of a row's means, in each of its scores."""
    if not has_many_means(fit):
        return loss_of(fit).mean_slope(scores)[:, :, None]
    link, count = fit._model.link, means.shape[1] - 1
    above = np.eye(count + 1, count, -1)  # marks the class that follows each score
    if isinstance(link, Cumulative):
        densities = link.binary.mean_slope(link.thresholds - scores)
        return (np.eye(count + 1, count) - above) * densities[:, None]
    return means[:, :, None] * (above - means[:, None, 1:])


def root_blocks(fit: FormulaFit) -> np.ndarray:
    """Each row of the errors' root, as [b, w] for each score. Absorbed levels count as known."""
    root, width = fit._root.copy(), fit._model.design.width
    root[:, (np.isnan(fit.std_err) & ~np.isnan(fit.coef)).ravel()] = np.nan
    if isinstance(fit._model.link, Cumulative):
        weights, thresholds = np.hsplit(root, [width])
        weights = np.repeat(weights[:, None], thresholds.shape[1], axis=1)
        return np.concatenate([thresholds[:, :, None], -weights], axis=2)
    blocks, first = root.reshape(len(root), -1, len(fit.names)), int(not fit.has_intercept)
    return np.pad(blocks, [(0, 0), (0, 0), (first, 1 + width - first - len(fit.names))])


def require_no_absorbed(fit: FormulaFit, what: str) -> None:
    if fit._model.design.absorbed:
        raise ValueError(
            f"{what} would need the errors of the absorbed levels or sets, which it lacks."
        )


def variables_of(fit: FormulaFit, needed: bool = False) -> list[tuple[str, Any]]:
    """What each of the formula's factors reads; or only what may not be missing."""
    factors = (factor for term in fit._model.design.terms for factor in term.factors)
    return [(f.name, f.variable) for f in factors if not (needed and f.takes_missing)]


def predict(fit: FormulaFit, new: Any, interval: str | None, offset: Any, exposure: Any) -> Any:
    if interval is not None:
        _checks.choice("interval", interval, ("confidence", "prediction"))
    if new is None:
        own, index = _own_offset(fit, offset, exposure), fit._training.index
        found = with_limits(fit, fit._data, own, interval)
    else:
        sides, count = 1 if interval is None else 3, len(fit.classes) if has_many_means(fit) else 1
        of_table = partial(_of_table, fit, interval=interval)
        found, index = _on_new_rows(fit, new, offset, exposure, of_table, (sides, count))
    if interval is None:
        means = found[:, 0] if has_many_means(fit) else found[:, 0, 0]
        return fit._by_row(means) if new is None else means
    names: Any = ["mean", "lower", "upper"]
    if has_many_means(fit):
        names = pd.MultiIndex.from_product([names, fit.classes])
    return pd.DataFrame(found.reshape(len(index), -1), index, names)


def contributions(fit: FormulaFit, new: Any, offset: Any, exposure: Any) -> pd.DataFrame:
    model, threads = fit._model, thread_count(fit.model.n_jobs)
    if new is None:
        shares = shares_of(model, fit._data, _own_offset(fit, offset, exposure), (), threads)
        return as_frame(model, shares, fit._training.index)

    def of_table(table: Table, offset: Any) -> np.ndarray:
        data, unseen = _encoded(fit, table)
        return shares_of(model, data, offset, unseen, threads)

    shape = np.size(model.intercept), len(model.design.terms) + 1 + bool(model.sources)
    return as_frame(model, *_on_new_rows(fit, new, offset, exposure, of_table, shape))


def _own_offset(fit: FormulaFit, offset: Any, exposure: Any) -> Any:
    if offset is not None or exposure is not None:
        raise ValueError("offset and exposure belong to new rows. Pass those too.")
    return fit._training.offset


def _on_new_rows(
    fit: FormulaFit, new: Any, offset: Any, exposure: Any, function: Any, shape: tuple[int, int]
) -> tuple[np.ndarray, pd.Index]:
    """``function(table, offset)`` of the complete rows, which has this `shape` for each."""
    rows = as_records(new)
    table = Records(rows, list(rows[0])) if rows else table_of(new, few=True)
    table.require(fit._model.design.names)
    per_row = PerRow(new, table, with_needed(fit._model, table.labels, offset, exposure))
    used, known = per_row.complete(variables_of(fit, True), table), np.empty((0, *shape))
    if used.any():
        known = function(some_of(table, used), per_row.inputs(used).offset)
    found = np.full((table.n_rows, *known.shape[1:]), np.nan)
    found[used] = known
    return found, index_of(new, table.n_rows)


def _encoded(fit: FormulaFit, table: Table) -> tuple[Data, Any]:
    needed = dict(variables_of(fit, True))
    for name, variable in variables_of(fit):
        rows = table if name in needed else some_of(table, ~lacks(variable, table))
        require_finite(name, variable, rows)
    return fit._model.design.encode_new(table, few=False)


def _of_table(fit: FormulaFit, table: Table, offset: Any, interval: str | None) -> np.ndarray:
    data, unseen = _encoded(fit, table)
    if isinstance(fit._model.link, WithinSets) and interval is None:
        return _within_sets(fit, table, data, offset, unseen)[:, None, None]
    return with_limits(fit, data, offset, interval, unseen)


def _within_sets(fit: FormulaFit, table: Table, data: Data, offset: Any, unseen: Any) -> Vector:
    """Whatever a set's rows have in common cancels, so it need not be known."""
    model, threads = fit._model, thread_count(fit.model.n_jobs)
    sets = table.factor(model.design.terms[model.design.absorbed[0]].variable).codes
    unseen = [own for own in unseen if own[0] not in model.design.absorbed]
    scores = replace(model, open_directions=None).of_rows("scores", data, offset, threads, unseen)[
        :, 0
    ]
    for direction in () if model.open_directions is None else model.open_directions:
        moves = linear_scores(data, direction[1:], 0.0, None, False, threads)[:, 0]
        means = np.bincount(sets, moves)[sets] / np.bincount(sets)[sets]
        scores[np.abs(moves - means) > 2] = np.nan
    with np.errstate(under="ignore"):
        return np.exp(log_shares(scores, sets))


def is_category(fit: FormulaFit, name: str) -> bool:
    """Whether the column's values are levels, or flags, and so have nothing between them."""
    values, terms = fit._training.table.read(name), fit._model.design.terms
    is_wrapped = any(f.variable == name and f.takes_levels for t in terms for f in t.factors)
    return is_wrapped or isinstance(values, Factor) or values.dtype == bool


def along(fit: FormulaFit, name: str) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Values of one variable, `with_limits` there, and the value that each of the others has.

    Levels are objects, and numbers floats.
    """
    rows, names = fit._training, fit._model.design.names
    if name not in names:
        raise ValueError(f"{name!r} is none of the formula's variables {names}.")
    table, weights = some_of(rows.table, rows.used), rows.weights
    if is_category(fit, name) or not isinstance(own := table.read(name), np.ndarray):
        factor = as_factor(table.read(name))
        firsts = [np.argmax(factor.codes == factor.levels.index(v)) for v in factor.occurring()]
        values, shown = table.read(name)[np.array(firsts)], np.array(factor.occurring(), object)
    else:
        values = shown = np.linspace(np.nanmin(own), np.nanmax(own), POINTS)
    typical, held = {name: values}, {}
    for other in (other for other in names if other != name):
        if is_category(fit, other) or not isinstance(own := table.read(other), np.ndarray):
            factor = as_factor(table.read(other))
            commonest = np.bincount(factor.codes + 1, weights)[1:].argmax()
            row, held[other] = np.argmax(factor.codes == commonest), factor.levels[commonest]
            typical[other] = table.read(other)[np.full(len(shown), row)]
        else:
            held[other] = float(np.ma.average(np.ma.masked_invalid(own), weights=weights))
            typical[other] = np.full(len(shown), held[other])
    offset = None
    if rows.offset is not None and "exposure" not in fit._model.sources:
        offset = np.full(len(shown), np.average(rows.offset, weights=weights))
    return shown, _of_table(fit, Columns(typical, len(shown)), offset, "confidence"), held


def with_limits(
    fit: FormulaFit, data: Data, offset: Any, interval: str | None, unseen: Any = ()
) -> np.ndarray:
    """For each row, its means and then their lower and upper limits."""
    means = means_of(fit, scores := scores_of(fit, data, offset, unseen))
    if interval is None:
        return means[:, None]
    require_no_absorbed(fit, "An interval")
    sides = critical_value(fit.level, fit._df) * np.array([0, -1, 1])[:, None]
    if interval == "prediction":
        return np.hstack([means, _of_new_rows(fit, scores, data)])[:, :, None]
    if not has_many_means(fit):
        errors = _errors(fit, data, np.ones((len(scores), 1, 1)))
        return loss_of(fit).mean(scores[:, None] + np.where(sides, sides * errors[:, None], 0))
    # On the scale of the log odds, which keeps the limits between 0 and 1.
    errors = _errors(fit, data, slopes_of(fit, scores, means)) / np.maximum(
        means * (1 - means), TINY
    )
    return special.expit(special.logit(means)[:, None] + sides * errors[:, None])


def _errors(fit: FormulaFit, data: Data, slopes: np.ndarray) -> Matrix:
    """By the delta method, of the functions that have these slopes in the scores."""
    if fit._smoothing is not None:
        return np.sqrt(fit._smoothing.variances(data, thread_count(fit.model.n_jobs)))[:, None]
    root, errors = root_blocks(fit), []
    unknown, root = np.flatnonzero(np.isnan(root).any(axis=(0, 1))), np.nan_to_num(root)
    for start, block in data.row_blocks(2 * root.shape[1] ** 2):
        block = np.column_stack([np.ones(len(block)), block])
        moves = slopes[start : start + len(block)] @ np.tensordot(block, root.T, 1)
        sizes = np.linalg.norm(moves, axis=2)
        errors.append(np.where(block[:, unknown].any(axis=1, keepdims=True), np.nan, sizes))
    return np.vstack(errors)


def _of_new_rows(fit: FormulaFit, scores: Matrix, data: Data) -> Matrix:
    """The limits for a new y of weight 1, whose mean is itself uncertain."""
    loss = loss_of(fit)
    if fit.classes is not None:
        raise ValueError("A class has no prediction interval. Use interval='confidence'.")
    errors, tail = _errors(fit, data, np.ones((len(scores), 1, 1))), (1 - fit.level) / 2
    if fit.random_sd:
        errors = np.sqrt(errors**2 + new_levels_variances(fit, data)[:, None])
    if loss.is_quadratic:
        critical = critical_value(fit.level, fit._df)
        return scores + critical * np.sqrt(errors**2 + fit.dispersion) * np.array([-1, 1])
    nodes, shares = special.roots_hermitenorm(NODES)
    means = loss.mean(scores + errors * nodes)

    def quantile(chance: float) -> Vector:
        low, high = np.full(len(scores), -REACH), np.full(len(scores), REACH)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            below = loss.cumulative(np.exp(middle)[:, None], means, fit.dispersion)
            is_low = below @ shares < chance * shares.sum()
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        return np.exp(high)

    limits = (
        np.column_stack([quantile(tail), quantile(1 - tail)]) + 0 * errors * scores
    )  # keeps NaN
    return limits if loss.has_dispersion else np.round(limits)

"""A formula fit's means for new rows, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .. import _checks
from .._backends.cpu import CpuBackend
from .._inference.hypotheses import critical_value
from .._types import TINY, Matrix, Vector
from .kept import Kept
from .rows import PerRow
from .table import Table

POINTS = 200  # along a variable
NODES, HALVINGS, REACH = 24, 50, 200.0  # of the quadrature; of the search, and its range in log y


def predict(kept: Kept, new: Any, interval: str | None, given: dict[str, Any]) -> Any:
    if interval is not None:
        _checks.choice("interval", interval, ("confidence", "prediction"))
    if new is None:
        X, offset, index = kept.inputs.X, kept.inputs.offset, kept.index
        complete = np.ones(len(index), dtype=bool)
    else:
        table = Table(new)
        table.require(kept.design.variables)
        for key, name in kept.sources.items():
            if given[key] is None and name not in table.names:
                column = "" if name is None else f", or add the column {name!r}"
                raise ValueError(
                    f"The fit had an {key}, so new rows need one. Pass {key}={column}."
                )
            given[key] = name if given[key] is None else given[key]
        columns, index = PerRow(table, given), table.index
        if not (complete := columns.complete(kept.design.variables)).any():
            raise ValueError(f"No new row has a value for all of {kept.design.variables}.")
        used = None if complete.all() else np.flatnonzero(complete)
        frame = kept.design.checked(table.frame(kept.design.variables, used))
        X, offset = kept.design.columns(frame), columns.offset(used)
    found = with_limits(kept, X, offset, interval)
    results = np.full((len(index), *found.shape[1:]), np.nan)
    results[complete] = found
    if interval is None:
        return results[:, 0] if kept.has_many_means else results[:, 0, 0]
    names: Any = ["mean", "lower", "upper"]
    if kept.has_many_means:
        names = pd.MultiIndex.from_product([names, kept.summary.classes])
    return pd.DataFrame(results.reshape(len(index), -1), index, names)


def along(kept: Kept, name: str) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Values of one variable, `with_limits` there, and the value that each of the others has.

    Levels are objects, and numbers floats.
    """
    design, frame, weights = kept.design, kept.frame, kept.weights
    if name not in design.variables:
        raise ValueError(f"{name!r} is none of the formula's variables {design.variables}.")
    if name in design.levels or frame[name].dtype == bool:
        values = frame[name].drop_duplicates().sort_values().array
        shown = np.array(values.tolist(), dtype=object)
    else:
        shown = values = np.linspace(frame[name].min(), frame[name].max(), POINTS)
    typical = {}
    for other, column in frame[design.variables].items():
        if other in design.levels or column.dtype.kind not in "if":
            codes = column.factorize()[0]
            row = np.argmax(codes == np.bincount(codes, weights).argmax())
            typical[other] = column.array.take(np.full(len(values), row))
        else:
            typical[other] = np.clip(
                np.average(column, weights=weights), column.min(), column.max()
            )
    rows = pd.DataFrame(typical | {name: values})
    X, offset, held = design.columns(rows), None, rows.drop(columns=name).iloc[0].to_dict()
    if kept.inputs.offset is not None and "exposure" not in kept.sources:
        offset = np.full(len(values), np.average(kept.inputs.offset, weights=weights))
    return shown, with_limits(kept, X, offset, "confidence"), held


def with_limits(kept: Kept, X: pd.DataFrame, offset: Any, interval: str | None) -> np.ndarray:
    """For each row, its means and then their lower and upper limits."""
    scores, summary = kept.scores(rows := kept.rows(X), offset), kept.summary
    means, slopes = kept.means(scores)
    if interval is None:
        return means[:, None]
    kept.require_no_absorbed("An interval")
    sides = critical_value(summary.level, summary._test_df) * np.array([0, -1, 1])[:, None]
    if interval == "prediction":
        return np.hstack([means, _of_new_rows(kept, scores, rows)])[:, :, None]
    if not kept.has_many_means:
        errors = _errors(kept, rows, np.ones_like(slopes))
        return kept.loss.mean(scores[:, None] + sides * errors[:, None])
    # On the scale of the log odds, which keeps the limits between 0 and 1.
    errors = _errors(kept, rows, slopes) / np.maximum(means * (1 - means), TINY)
    return special.expit(special.logit(means)[:, None] + sides * errors[:, None])


def _errors(kept: Kept, rows: CpuBackend, slopes: np.ndarray) -> Matrix:
    """By the delta method, of the functions that have these slopes in the scores."""
    root, errors = kept.blocks[1:], []
    unknown, root = np.flatnonzero(np.isnan(root).any(axis=(0, 1))), np.nan_to_num(root)
    for start, block in rows.data.row_blocks(2 * root.shape[1] ** 2):
        block = np.column_stack([np.ones(len(block)), block])
        moves = slopes[start : start + len(block)] @ np.tensordot(block, root.T, 1)
        sizes = np.linalg.norm(moves, axis=2)
        errors.append(np.where(block[:, unknown].any(axis=1, keepdims=True), np.nan, sizes))
    return np.vstack(errors)


def _of_new_rows(kept: Kept, scores: Matrix, rows: CpuBackend) -> Matrix:
    """The limits for a new y of weight 1, whose mean is itself uncertain."""
    summary, loss = kept.summary, kept.loss
    if summary.classes is not None:
        raise ValueError("A class has no prediction interval. Use interval='confidence'.")
    errors, tail = _errors(kept, rows, np.ones((len(scores), 1, 1))), (1 - summary.level) / 2
    if loss.is_quadratic:
        critical = critical_value(summary.level, summary._test_df)
        return scores + critical * np.sqrt(errors**2 + summary.dispersion) * np.array([-1, 1])
    nodes, shares = special.roots_hermitenorm(NODES)
    means = loss.mean(scores + errors * nodes)

    def quantile(chance: float) -> Vector:
        low, high = np.full(len(scores), -REACH), np.full(len(scores), REACH)
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            below = loss.cumulative(np.exp(middle)[:, None], means, summary.dispersion)
            is_low = below @ shares < chance * shares.sum()
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        return np.exp(high)

    limits = np.column_stack([quantile(tail), quantile(1 - tail)]) + 0 * errors  # keeps NaN
    return limits if loss.has_dispersion else np.round(limits)

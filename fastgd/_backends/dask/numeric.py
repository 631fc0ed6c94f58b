"""Targets that are numbers already: those of `Objective` and of the regressors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ... import _checks
from ..._losses.base import LOSSES, Loss
from ..._types import Vector
from .backend import PartitionedSums, Targets
from .data import PartitionedData
from .graph import Part
from .survey import take_survey


def numeric_sums(
    whole: Part, loss: Loss, intercept: bool, penalised: bool, penalty_factor: Any, threads: int
) -> PartitionedSums:
    survey = take_survey(whole, partial(_tally, loss.name), threads)
    totals, weight = survey.findings.totals, survey.findings.weight
    if loss.saturates:
        y, weights = (np.array(list(side), dtype=float) for side in (totals, totals.values()))
    else:  # two rows with the same mean and mean square
        mean = totals["sum"] / weight
        spread = np.sqrt(max(totals["squares"] / weight - mean * mean, 0))
        y, weights = np.array([mean - spread, mean + spread]), np.full(2, weight / 2)
    schema = survey.findings.schema().with_baselines(penalised, penalty_factor)
    targets = Targets(_as_floats, y, weights, loss.count_outputs(y), False)
    data = PartitionedData.of(survey, schema, threads)
    return PartitionedSums.of(survey, data, loss, targets, intercept)


def _tally(loss: str, values: np.ndarray, weights: Vector | None) -> dict[Any, float]:
    y = _checks.finite("y", values)
    LOSSES[loss].count_outputs(y)
    if loss == "multinomial":
        return dict(enumerate(np.bincount(y.astype(np.intp), weights).tolist()))
    weighted = y if weights is None else weights * y
    if loss == "logistic":
        return {
            0: (len(y) if weights is None else weights.sum()) - weighted.sum(),
            1: weighted.sum(),
        }
    return {"sum": weighted.sum(), "squares": (weighted * y).sum()}


def _as_floats(y: np.ndarray, weights: Vector | None) -> tuple[Vector, Vector | None]:
    return _checks.floats("y", y), weights

"""Many classes from binary models: one against the rest, and one against one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from .._backends.cpu import Sums
from .._losses.base import LOSSES
from .._problem.linear import LinearProblem
from .._solvers.base import Goal
from .._solvers.driver import solve
from .._solvers.result import Result
from .._solvers.strategies.auto import Auto
from .._types import Matrix, Vector

MOST_PAIRS = 100_000
WORTH_SHARING = 1e6  # a cheaper pass is in cache, where exact Newton steps are the faster way


def against_the_rest(sums: Sums) -> Iterator[Sums]:
    assert sums.y is not None
    for k in range(sums.outputs):
        offset = sums.offset
        if offset is not None and offset.ndim == 2:
            offset = np.ascontiguousarray(offset[:, k])
        yield _binary(sums, sums.y == k, offset)


def pairs(sums: Sums) -> Iterator[Sums]:
    """Class j against class i, for each i < j, on views of their rows."""
    if (count := sums.outputs * (sums.outputs - 1) // 2) > MOST_PAIRS:
        raise ValueError(
            f"multi_class='ovo' would need {count:,} models for {sums.outputs} classes, past the "
            f"limit of {MOST_PAIRS:,}. Use 'multinomial' or 'ovr'."
        )
    for i, j in zip(*np.triu_indices(sums.outputs, 1), strict=True):
        pair = sums.take_rows(np.flatnonzero((sums.y == i) | (sums.y == j)))
        offset = None if pair.offset is None else pair.offset[:, j] - pair.offset[:, i]
        yield _binary(pair, pair.y == j, offset)


def _binary(sums: Sums, positive: Any, offset: Vector | None) -> Sums:
    return replace(sums, loss=LOSSES["logistic"], y=positive * 1.0, offset=offset, outputs=1)


def shares_passes(joint: LinearProblem) -> bool:
    """Whether to solve all one-vs-rest models as one problem, each pass serving them all."""
    return not joint.has_kinks and joint.sums.pass_cost > WORTH_SHARING * joint.sums.outputs


def solve_together(joint: LinearProblem, start: Vector, goal: Goal) -> list[Result]:
    """One result a class. It is converged if the gap of the sum is within that class's own tol."""
    penalised = bool(joint.weights(joint.l2).all())
    aim = replace(goal, tol=goal.tol / (4 * joint.sums.outputs))
    if not penalised:  # a class may separate, which each model must find for itself
        aim = replace(aim, proof=False, max_iter=30)
    result = solve(joint, start, Auto(), aim)
    x = joint.from_user(result.x)
    values = joint.sums.values(x) + joint.blocks(joint.l2 * x * x).sum(axis=1) / 2
    results = []
    for block, value in zip(joint.blocks(result.x), values.tolist(), strict=True):
        done = penalised and result.converged and result.gap <= goal.allowed(value)
        results.append(replace(result, x=block.copy(), value=value, converged=done, is_global=done))
    return results


def pair_offsets(offset: Matrix) -> Matrix:
    first, second = np.triu_indices(offset.shape[1], 1)
    return np.ascontiguousarray(offset[:, second] - offset[:, first])


def votes(scores: Matrix, n_classes: int) -> Matrix:
    """Each class's wins, plus less than a third for its summed scores, which breaks ties."""
    wins, margins = np.zeros((2, n_classes, len(scores)))
    for score, i, j in zip(scores.T, *np.triu_indices(n_classes, 1), strict=True):
        wins[i] += score <= 0
        wins[j] += score > 0
        margins[i] -= score
        margins[j] += score
    return np.ascontiguousarray((wins + margins / (3 * (np.abs(margins) + 1))).T)


def coupled(scores: Matrix, n_classes: int) -> Matrix:
    """The p that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)², where rᵢⱼ is the chance that i beats j.

    This is the second method of Wu, Lin and Weng (2004).
    """
    q, (first, second) = n_classes, np.triu_indices(n_classes, 1)
    result, step = np.empty((len(scores), q)), max(2**18 // q**2, 1)
    for start in range(0, len(scores), step):
        block = scores[start : start + step]
        beats = np.zeros((len(block), q, q))
        beats[:, first, second], beats[:, second, first] = expit(-block), expit(block)
        system = np.ones((len(block), q + 1, q + 1))
        system[:, :q, :q], system[:, q, q] = -beats * beats.transpose(0, 2, 1), 0
        system[:, range(q), range(q)] = (beats**2).sum(axis=1)
        result[start : start + step] = np.linalg.solve(system, np.eye(q + 1)[q])[:, :q]
    np.maximum(result, np.finfo(float).tiny, out=result)
    return result / result.sum(axis=1, keepdims=True)

"""Each term's share of a row's score."""

from typing import Any

import numpy as np
import pandas as pd

from .._data import Data
from .._design.design import Unseen
from .._types import Matrix
from .links import Classes, OneVsOne, WithinSets
from .model import Model
from .scores import linear_scores


def shares_of(model: Model, data: Data, offset: Any, unseen: Unseen, threads: int) -> np.ndarray:
    """For each row and score: each term's less its mean, any offset, and then the baseline."""
    if model.moments is None:
        raise ValueError(
            "Contributions need the means of the training rows, which this model lacks. So do "
            "those of earlier releases, and of streams with no intercept."
        )
    means = model.moments[0]
    if isinstance(model.link, WithinSets):
        model = model.without_sets()
        unseen = [own for own in unseen if own[0] not in model.design.absorbed]
    scores = model.of_rows("scores", data, offset, threads, unseen)  # which checks the values
    design, weights = model.design, model.weights
    count, moves = len(design.widths), model.link.offsets(offset, data.n_rows, len(weights))
    shares = np.zeros((data.n_rows, len(weights), count + 1 + _has_offset(model, moves)))
    if design.own_terms is None:
        for start, block in data.row_blocks(len(weights)):
            shares[start : start + len(block), :, :count] = (block - means)[:, None] * weights
    for j, span in ((j, design.span(j)) for j in range(len(design.own_terms or ()))):
        if span.start < span.stop:
            own, centre = data.take_columns(np.arange(span.start, span.stop)), means[span]
            shares[..., j] = linear_scores(
                own, weights[:, span], -weights[:, span] @ centre, None, False, threads
            )
    for j, rows in unseen:
        shares[rows, :, j] += model.unseen_effect(j)
    if moves is not None:
        shares[..., count] = moves.reshape(data.n_rows, -1)
    shares[..., -1] = model.intercept + weights @ means
    shares[np.isnan(scores)] = np.nan
    return shares


def _has_offset(model: Model, moves: Any) -> bool:
    return moves is not None or any("offset" in key or "exposure" in key for key in model.sources)


def as_frame(model: Model, shares: Matrix, index: Any) -> pd.DataFrame:
    """A term that is called as one of the last two columns is written in backticks."""
    design, link = model.design, model.link
    last = ["offset", "baseline"][len(design.widths) - shares.shape[-1] :]
    names = design.column_names if design.own_terms is None else [t.name for t in design.terms]
    columns: Any = [f"`{name}`" if name in last else name for name in names] + last
    if shares.shape[1] > 1:
        scores = link.classes.tolist() if isinstance(link, Classes) else range(shares.shape[1])
        if isinstance(link, OneVsOne):
            pairs = zip(*np.triu_indices(len(scores), 1), strict=True)
            scores = [f"{scores[j]} against {scores[i]}" for i, j in pairs]
        codes = np.indices(shares.shape[1:]).reshape(2, -1)
        columns = pd.MultiIndex([scores, columns], codes, names=["score", "term"])
    return pd.DataFrame(shares.reshape(len(shares), -1), index, columns, copy=False)

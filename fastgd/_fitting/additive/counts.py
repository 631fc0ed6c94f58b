"""How much the rows tell, which their weights leave open."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.rows import RowsBackend
from ..._data import per_row
from ..._losses import Logistic
from ..._types import Vector
from ..reml.search import pearson


class Counts(NamedTuple):
    """Whole weights are repeated rows. Others, such as a survey's, only say which rows matter more.

    The dispersion is estimated, since most counts and shares vary more than their family has it.
    Only that of classes is known.
    """

    repeats: Vector | None  # the observations that each row stands for; None if all are 1
    n_obs: float
    dispersion: float | None

    @classmethod
    def of(cls, rows: RowsBackend, sample_weight: Any) -> "Counts":
        (y, weights), loss = rows.targets, rows.loss
        is_share = not loss.has_dispersion and not _are_whole(y)  # its weight is its denominator
        is_class = isinstance(loss, Logistic) and not is_share
        if weights is None:
            return cls(None, rows.n_rows, 1.0 if is_class else None)
        own = per_row.sample_weights(sample_weight, rows.n_rows)  # without the class weights
        options = (each for each in (weights, own) if each is not None and not is_share)
        repeats = np.where(weights > 0, next(filter(_are_whole, options), 1.0), 0.0)
        kish = (weights**2 / np.maximum(repeats, 1)).sum() / weights.sum()
        return cls(repeats, repeats.sum(), kish if is_class else None)

    def dispersion_at(self, rows: RowsBackend, x: Vector) -> float:
        return self.dispersion or rows.total("pearson", partial(pearson, x)) / self.n_obs


def _are_whole(values: Vector) -> bool:
    return bool((values == np.floor(values)).all())

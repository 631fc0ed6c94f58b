"""``missing="indicator"`` in a formula: each factor is filled and marked, and then multiplied."""

from typing import Any

import numpy as np

from .._data.frames import Table
from .._design import Term
from .._types import Mask, Vector
from .factors import lacks
from .rows import some_of


def learn_filled(source: Any, table: Table, used: Mask, weights: Vector | None) -> Term:
    """`weights` are those of the `used` rows."""
    known = used & ~lacks(source.variable, table)
    own = np.ones(np.count_nonzero(used)) if weights is None else weights
    if not own[known[used]].any():
        raise ValueError(f"{source.name} is missing in every row. Leave it out.")
    term, means = source.learn(table, known, some := some_of(table, known)), []
    if not term.takes_levels:
        means = [np.average(each.values, weights=own[known[used]]) for each in term.encode(some)]
    return term.taking_missing(means, bool(own[~known[used]].any()))

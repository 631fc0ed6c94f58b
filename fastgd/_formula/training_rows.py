"""The rows that a formula's fit was made from. A pickle holds them only if asked to."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import Data
from .._data.frames import Columns, Table
from .._data.per_row import Inputs
from .._design import Term
from .._estimators.base import spec_of
from .._inference.conditional import ConditionalReport
from .._inference.minimum import minimum_of
from .._inference.options import Options
from .._inference.report import Report
from .._model import Model
from .._storage import stored
from .._types import Mask, Vector
from .columns import estimators_design


@stored
@dataclass(frozen=True, eq=False)
class TrainingRows:
    table: Columns  # the formula's columns, in all rows, since a lag may read a dropped one
    used: Mask
    index: Any  # of the used rows in the user's table; the other fields have those rows too
    y: np.ndarray  # class numbers, for classes
    sample_weight: Vector | None
    offset: Vector | None  # without those of the formula
    options: Options

    @property
    def weights(self) -> Vector:
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight


def with_offsets(offset: Vector | None, terms: list[Term], rows: Table) -> Vector | None:
    """An argument's offset plus those of the formula."""
    for term in terms:
        offset = term.numbers(rows) + (0 if offset is None else offset)
    return offset


def kept_columns(whole: Data, kept: Mask) -> Data:
    """Of a formula's columns, as its estimator sees them."""
    data = copy(whole) if kept.all() else whole.take_columns(np.flatnonzero(kept))
    data.design = estimators_design(whole.design, kept)
    return data


def report_on(
    estimator: Any, model: Model, inputs: Inputs, options: Options, classes: Any, by_rows: bool
) -> Report:
    """y holds the numbers of the `classes`."""
    spec = spec_of(estimator)
    training = spec.load(inputs, model.design)
    minimum = minimum_of(training, model, getattr(estimator, "result_", None), options, by_rows)
    kind = ConditionalReport if options.is_conditional else Report
    return kind(minimum._replace(classes=classes) if classes else minimum, options)

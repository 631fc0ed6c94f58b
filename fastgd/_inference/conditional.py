"""The conditional logit, for sets of which one row each is chosen.

It is Poisson regression with the sets absorbed: at its minimum a set's means add up to 1, and are
the probabilities of its rows. So the loss is the negative of the conditional log-likelihood.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._backends.cpu import in_memory
from .._data import per_row
from .._model.links import log_shares
from . import clusters, sandwich
from .errors import Errors
from .minimum import Minimum
from .options import Options
from .report import Report
from .summary import Summary


class ConditionalReport(Report):
    """An observation is a set."""

    n_null_parameters = 0

    def __init__(self, fit: Minimum, options: Options) -> None:
        assert fit.absorbed is not None
        self.absorbed = fit.absorbed
        self.rows, self.sets = self.absorbed.whole, self.absorbed.factors.codes[0]
        self.of_chosen = self.rows.row_weights * self.rows.targets[0]
        counts = {"total": self.of_chosen.sum(), "n_rows": np.count_nonzero(self.of_chosen)}
        self.n_rows = fit.weights.n_rows
        super().__init__(fit._replace(weights=fit.weights._replace(**counts)), options)

    @cached_property
    def n_parameters(self) -> float:
        return self.estimates.n_parameters

    @cached_property
    def null_loss(self) -> float:
        offset = np.zeros(len(self.sets)) if self.rows.offset is None else self.rows.offset
        return -float((self.of_chosen * log_shares(offset, self.sets)).sum())

    def _log_likelihood(self, backend: Any, value: float) -> float:
        return np.nan if self.fit.weights.kind == "sampling" else -value

    def _errors(self) -> Any:
        options, estimates, weights = self.options, copy(self.estimates), self.fit.weights
        if options.groups is not None:
            ways = per_row.clusters(options.groups, len(self.sets))
            if not all(self.absorbed.is_nested(0, groups) for groups in ways):
                raise ValueError("All rows of a set must lie in one of the groups.")
        if options.groups is not None or not self.is_sandwich:
            return super()._errors()
        if weights.kind == "frequency":  # repetitions add up, and a set's gradient is squared
            rows = in_memory(self.backend, "absorb")
            estimates.backend = replace(rows, weights=np.sqrt(rows.row_weights))
        scale = (1 - 1 / weights.n_rows) * (self.n_obs / self.df_resid) ** (options.cov == "HC1")
        sums = clusters.of_rows(estimates, x := self.estimates.polished, [self.sets])
        spread = sandwich.clustered(estimates, x, weights, sums, scale)
        return Errors("robust (HC1)" if options.cov == "HC1" else "robust", np.inf, spread)

    def _title(self) -> str:
        return "Conditional logit"

    def _absorbed_notes(self) -> Iterator[str]:
        yield f"sets: {self.absorbed.counts[0]:,} of {self.absorbed.names[0]}"

    def summary(self) -> Summary:
        classes = self.classes or [0, 1]
        return replace(super().summary(), n_rows=self.n_rows, classes=classes, _ratio="odds_ratio")

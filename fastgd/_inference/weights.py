"""What the weights of a fit mean for its errors."""

from typing import NamedTuple

import numpy as np

from .._backends.base import Backend
from .._backends.rows import RowsBackend
from .._types import Vector

KINDS = {
    "frequency": "repeated rows",
    "precision": "inverse variances",
    "sampling": "sampling weights",
}


class Weights(NamedTuple):
    """A row's weight in the fit is its own, times its class's factor."""

    kind: str
    total: float
    n_rows: int  # that have weight
    is_given: bool  # some row's own weight is not 1
    counts_trials: bool  # and not repetitions of the row
    class_factors: Vector | None
    is_ambiguous: bool  # some are neither 0 nor 1, nor numbers of trials

    @classmethod
    def of(
        cls, kind: str, plain: Backend, class_factors: Vector | None, has_trials: bool = False
    ) -> "Weights":
        """`plain` has the rows' own weights."""
        total, n_rows, given, trials, odd = plain.total("counts", _counts)
        factors = None if class_factors is None or (class_factors == 1).all() else class_factors
        trials = (has_trials or trials > 0) and kind == "frequency"
        return cls(kind, total, int(n_rows), given > 0, trials, factors, odd > 0 and not trials)

    @property
    def n_obs(self) -> float:
        return self.total if self.kind == "frequency" else self.n_rows

    @property
    def n_residuals(self) -> float:
        """A row of trials has one."""
        return self.n_rows if self.counts_trials else self.n_obs

    @property
    def scale(self) -> float:
        """The factor in the weights that has no meaning."""
        return self.total / self.n_rows if self.kind == "sampling" else 1.0

    def in_sandwich(self, part: RowsBackend) -> Vector:
        """The factor on the square of each row's unweighted gradient.

        Repetitions add up, while a weight that scales one observation counts with its square.
        """
        if part.weights is None:
            return np.ones(part.n_rows)
        if self.counts_trials or self.kind != "frequency":
            return part.weights**2
        if self.class_factors is None:
            return part.weights
        return part.weights * self.class_factors[part.targets[0].astype(np.intp)]

    def __str__(self) -> str:
        own = "numbers of trials" if self.counts_trials else KINDS[self.kind]
        return f"; weights are {own}" * self.is_given + (
            "; class weights are sampling weights" * (self.class_factors is not None)
        )


def _counts(part: RowsBackend) -> tuple[float, int, int, int, int]:
    weights = np.ones(1) if part.weights is None else part.weights[part.weights > 0]
    n_rows = part.n_rows if part.weights is None else len(weights)
    is_given = part.weights is not None and (part.weights != 1).any()
    trials = part.loss.counts_trials(part.targets[0])
    return part.total_weight, n_rows, int(is_given), int(trials), int((weights != 1).any())

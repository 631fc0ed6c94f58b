"""What the weights of a fit mean for its errors."""

from typing import NamedTuple

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import CpuBackend
from .._types import Vector


class Weights(NamedTuple):
    """A row's weight in the fit is its own, times its class's factor."""

    n_obs: float
    is_given: bool  # some row's own weight is not 1
    counts_trials: bool  # and not repetitions of the row
    class_factors: Vector | None

    @classmethod
    def of(cls, plain: Backend, class_factors: Vector | None) -> "Weights":
        """`plain` has the rows' own weights."""
        total, given, trials = plain.total("counts", _counts)
        is_plain = class_factors is None or (class_factors == 1).all()
        return cls(total, given > 0, trials > 0, None if is_plain else class_factors)

    def in_sandwich(self, part: CpuBackend) -> Vector:
        """The factor on the square of each row's unweighted gradient.

        Repetitions add up, while a weight that scales one observation counts with its square.
        """
        if part.weights is None:
            return np.ones(part.n_rows)
        if self.counts_trials:
            return part.weights**2
        if self.class_factors is None:
            return part.weights
        return part.weights * self.class_factors[part.targets[0].astype(np.intp)]

    def __str__(self) -> str:
        own = "numbers of trials" if self.counts_trials else "repeated rows"
        return f"; weights are {own}" * self.is_given + (
            "; class weights are sampling weights" * (self.class_factors is not None)
        )


def _counts(part: CpuBackend) -> tuple[float, int, int]:
    is_given = part.weights is not None and (part.weights != 1).any()
    return part.total_weight, int(is_given), int(part.loss.counts_trials(part.targets[0]))

"""z − log y + y/μ − 1, for a positive y whose mean is μ = eᶻ."""

from dataclasses import dataclass, field

import numpy as np

from .._types import Vector
from .base import special
from .tweedie import Tweedie


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = field(default=2.0, init=False)

    name = "gamma"

    def recession(self, y: Vector, outputs: int) -> None:  # type: ignore[override]
        return None

    def log_density(self, y: Vector) -> Vector:
        return -np.log(y)

    def log_likelihood(self, value: float, n_obs: float) -> float:
        """With the mean deviance for the dispersion, as in R."""
        shape = n_obs / np.float64(2 * value)
        return float(n_obs * (shape * np.log(shape) - shape - special().gammaln(shape) - 0.5))

    def log_normaliser(self, y: Vector, precision: Vector) -> Vector:
        return precision * (np.log(precision) - 1) - special().gammaln(precision) - np.log(y)

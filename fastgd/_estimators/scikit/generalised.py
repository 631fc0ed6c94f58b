"""Poisson, Gamma and Tweedie regression."""

from typing import Any

from ..._losses import Loss, make_loss
from ..glm import GLM
from .base import Adapter


class _Generalised(Adapter, GLM):
    _averages = True


class PoissonRegressor(_Generalised):
    """scikit-learn's `PoissonRegressor`."""

    family = "poisson"


class GammaRegressor(_Generalised):
    """scikit-learn's `GammaRegressor`."""

    family = "gamma"


class TweedieRegressor(_Generalised):
    """scikit-learn's `TweedieRegressor`, for ``power=0`` with the identity link, and for a power
    from 1 to 2 with the log link.
    """

    power: Any

    @property
    def family(self) -> str:  # type: ignore[override]
        return "gaussian" if self.power == 0 else "tweedie"

    def _loss(self) -> Loss:
        if self.power == 0 and self.link != "log":
            return make_loss("squared")
        if 1 <= self.power <= 2 and self.link != "identity":
            return make_loss("tweedie", power=self.power)
        raise ValueError(
            f"fastgd cannot honour power={self.power!r} with link={self.link!r}. It takes power=0 "
            "with the identity link, and a power from 1 to 2 with the log link."
        )

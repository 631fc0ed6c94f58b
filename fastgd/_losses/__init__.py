"""The losses, by name. Each has its arithmetic in a kernel, and the rest of its behaviour here."""

from dataclasses import fields
from typing import Any

from .. import _checks
from .absolute import Absolute
from .base import Loss
from .cloglog import Cloglog
from .gamma import Gamma
from .huber import Huber
from .logistic import Logistic
from .multinomial import Multinomial
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .probit import Probit
from .quantile import Quantile
from .squared import Squared
from .squared_hinge import SquaredHinge
from .tweedie import Tweedie

LOSSES: dict[str, type[Loss]] = {
    "logistic": Logistic,
    "multinomial": Multinomial,
    "squared": Squared,
    "absolute": Absolute,
    "poisson": Poisson,
    "quantile": Quantile,
    "gamma": Gamma,
    "tweedie": Tweedie,
    "negative_binomial": NegativeBinomial,
    "probit": Probit,
    "cloglog": Cloglog,
    "huber": Huber,
    "squared_hinge": SquaredHinge,
}


def make_loss(name: str, **parameters: Any) -> Loss:
    kind = LOSSES[_checks.choice("loss", name, LOSSES)]
    for given in parameters:
        if given not in (known := [field.name for field in fields(kind) if field.init]):
            raise ValueError(f"loss={name!r} has no parameter {given}. It has {known or 'none'}.")
    return kind(**parameters)

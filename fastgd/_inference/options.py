"""The options of a summary, and which of them go together."""

from typing import Any, NamedTuple

from .. import _checks
from .._losses import Loss
from .._problem.linear import LinearProblem
from .._storage import stored
from .weights import KINDS

COVARIANCES = "model", "robust", "HC0", "HC1", "HC2", "HC3", "posterior"
INTERVALS = {"wald": "Wald intervals", "profile": "profile-likelihood intervals and tests"}


@stored
class Options(NamedTuple):
    """`LinearModel.summary` describes them."""

    cov: str = "model"
    groups: Any = None
    level: float = 0.95
    interval: str = "wald"
    weight_kind: str | None = None
    dispersion: Any = None
    reference: Any = None
    absorb: Any = None
    counts_trials: bool = False  # the weights do, whatever y is
    is_conditional: bool = False  # on one chosen row in each absorbed level

    @property
    def absorbed(self) -> list[str]:
        names = self.absorb if isinstance(self.absorb, (list, tuple)) else [self.absorb]
        return list(dict.fromkeys(str(name) for name in names if name is not None))

    @property
    def takes_leverage(self) -> bool:
        return self.cov in ("HC2", "HC3")

    @property
    def is_robust(self) -> bool:
        return self.cov not in ("model", "posterior") or self.weight_kind == "sampling"

    def has_dispersion(self, loss: Loss) -> bool:
        """Whether one is estimated."""
        return loss.has_dispersion or self.dispersion is not None

    def check(self, firth: bool) -> None:
        if self.cov in ("cluster", "clustered"):
            raise ValueError("For clustered errors, pass cov='robust' and groups=.")
        _checks.choice("cov", self.cov, COVARIANCES)
        _checks.choice("interval", self.interval, INTERVALS)
        if self.weight_kind is not None:
            _checks.choice("weight_kind", self.weight_kind, KINDS)
        if self.dispersion is not None:
            _checks.choice("dispersion, unless it is None,", self.dispersion, ["pearson"])
        if _checks.number("level", self.level, 0, 1) in (0, 1):
            raise ValueError(
                f"level must lie strictly between 0 and 1, such as 0.95; got {self.level}."
            )
        if self.groups is not None and self.takes_leverage:
            raise ValueError(f"cov={self.cov!r} has no clustered form. Use cov='robust'.")
        if self.groups is not None and not self.is_robust:
            raise ValueError("groups gives clustered errors, which need cov='robust'.")
        robust = "weight_kind='sampling'" if self.cov == "model" else f"cov={self.cov!r}"
        if self.is_robust and self.interval == "profile":
            raise ValueError(f"interval='profile' trusts the model, so it cannot go with {robust}.")
        if self.is_robust and firth:
            raise ValueError(f"{robust} is not defined for firth=True. Use cov='model'.")
        if self.absorbed and (firth or self.interval == "profile"):
            raise ValueError("absorb cannot go with firth=True or interval='profile'.")
        if self.is_conditional and (self.takes_leverage or self.dispersion):
            raise ValueError("A conditional logit takes no dispersion, HC2 or HC3.")

    def check_model(self, problem: LinearProblem) -> None:
        backend = problem.backend
        if problem.penalty.ridge.any() and self.cov != "posterior":
            raise ValueError(
                "The fit was penalised, so its estimates are shrunk and its tests would be wrong. "
                "Fit with alpha=0, or pass cov='posterior' to read the penalty as a prior."
            )
        asked = {
            f"cov={self.cov!r}": self.takes_leverage,
            "dispersion": self.dispersion is not None,
            "absorb": bool(self.absorbed),
        }
        is_plain = backend.outputs == 1 and not backend.loss.has_thresholds
        for name in filter(asked.get, asked):
            if not (is_plain and backend.loss.has_likelihood):
                raise ValueError(
                    f"{name} needs a likelihood with one score a row, which the "
                    f"{backend.loss.name} loss lacks."
                )

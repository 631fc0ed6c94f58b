"""max(q·r, (q − 1)·r) with r = y − z, whose minimum lies at y's quantile q."""

from dataclasses import dataclass
from numbers import Real

from .._kernels import kernels
from .piecewise import PiecewiseLinear


@dataclass(frozen=True)
class Quantile(PiecewiseLinear):
    quantile: float = 0.5

    name = "quantile"

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, Real) and 0 < float(self.quantile) < 1):
            raise ValueError(f"quantile must lie strictly between 0 and 1; got {self.quantile!r}.")

    @property
    def slopes(self) -> tuple[float, float]:
        return float(self.quantile) - 1, float(self.quantile)

    def kernel(self, outputs: int) -> kernels.Loss:
        return kernels.Quantile(self.quantile)

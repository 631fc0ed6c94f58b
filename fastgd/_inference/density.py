"""What stands in for the curvature of a quantile's loss: the residuals' density at zero.

This is Powell's kernel estimate with Hall and Sheather's bandwidth, as in R's `quantreg`.
"""

import numpy as np
from scipy import special

from .._backends.cpu import CpuBackend
from .._types import Vector

NORMAL_RANGE = 1.34  # between the quartiles of the standard normal distribution


def density_rows(rows: CpuBackend, x: Vector, n_obs: float) -> CpuBackend:
    """Least squares with the expected Hessian of the quantile's loss."""
    low, high = rows.loss.slopes or (0.0, 0.0)
    weights = rows.row_weights
    residuals, counts = rows.targets[0] - rows.scores(x)[:, 0], weights * n_obs / weights.sum()
    width = _bandwidth(high / (high - low), n_obs) * _spread(residuals, counts)
    if not width > 1e-12 * np.abs(rows.targets[0]).mean():
        raise ValueError(
            "Half of the residuals or more are equal, so their density, and with it a quantile's "
            "standard errors, cannot be estimated. Use a bootstrap."
        )
    return rows.weighted_squares((high - low) * weights * _normal(residuals / width) / width)


def _normal(z: Vector) -> Vector:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _bandwidth(quantile: float, n_obs: float) -> float:
    """For residuals of spread 1."""
    z = special.ndtri(quantile)
    half = (special.ndtri(0.975) ** 2 * 1.5 * _normal(z) ** 2 / (2 * z**2 + 1) / n_obs) ** (1 / 3)
    half /= 2 ** max(np.floor(np.log2(half / min(quantile, 1 - quantile))) + 1, 0)
    return special.ndtri(quantile + half) - special.ndtri(quantile - half)


def _spread(values: Vector, counts: Vector) -> float:
    """The lesser of two estimates of the standard deviation."""
    order, n = np.argsort(values), counts.sum()
    places = np.array([0.25, 0.75]) * (n - 1)
    around = np.floor(places) + np.array([[0.5], [1.5]])
    below, above = values[order[np.searchsorted(counts[order].cumsum()[:-1], around)]]
    first, third = below + places % 1 * (above - below)
    variance = (counts * (values - np.average(values, weights=counts)) ** 2).sum() / (n - 1)
    return min(np.sqrt(variance), (third - first) / NORMAL_RANGE)

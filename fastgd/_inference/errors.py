"""The kinds of standard errors, each with its correction for few rows and its tests."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._data import per_row
from .._types import Vector
from .._warnings import Finding
from . import clusters, sandwich
from .absorb import Absorbed
from .estimates import Estimates
from .options import Options
from .weights import Weights

FEW_GROUPS = 10


class Errors(NamedTuple):
    kind: str
    df: float  # of their t tests; infinite for z
    spread: sandwich.Spread
    notes: tuple[str, ...] = ()  # for the header


def model_based(estimates: Estimates, options: Options, dispersion: float, df: float) -> Errors:
    root = np.sqrt(dispersion) * estimates.reported(estimates.root)
    kind = "model-based" if options.dispersion is None else "quasi-likelihood"
    kind = "posterior" if options.cov == "posterior" else kind
    notes = ("the penalty is read as a prior, so the intervals are Bayesian",) * (
        kind == "posterior"
    )
    return Errors(kind, df, sandwich.Spread(root, np.zeros(root.shape[1], bool)), notes)


def robust(
    estimates: Estimates,
    x: Vector,
    options: Options,
    weights: Weights,
    df_resid: float,
    absorbed: Absorbed | None,
) -> Errors:
    cov, loss, n = options.cov, estimates.backend.loss, weights.n_residuals
    is_survey = weights.kind == "sampling"
    if absorbed and cov == "robust":  # as in fixest: the levels may take half of the residuals
        cov = "HC1"
    factors: sandwich.RowFactors = weights.in_sandwich
    scale = n / df_resid if cov == "HC1" else 1.0
    if options.takes_leverage:
        of_levels, power = absorbed.leverage if absorbed else 0.0, 1 + (cov == "HC3")
        factors = partial(sandwich.by_leverage, x, estimates.root, weights, of_levels, power)
    elif is_survey and cov == "model":
        scale = n / (n - (absorbed.n_parameters if absorbed else 1))
    spread = sandwich.robust(estimates, x, factors, scale)
    if loss.slopes:
        return Errors("kernel sandwich", df_resid, spread)
    has_t = is_survey or (cov in ("HC1", "HC2", "HC3") and options.has_dispersion(loss))
    kind = "robust" if cov in ("model", "robust") else f"robust ({cov})"
    return Errors(kind, df_resid if has_t else np.inf, spread)


def clustered(
    estimates: Estimates, x: Vector, options: Options, weights: Weights, absorbed: Absorbed | None
) -> Errors:
    if estimates.backend.is_partitioned:
        ways, sums = [], clusters.of_partitions(estimates, x)
    else:
        ways = per_row.clusters(options.groups, estimates.backend.n_rows)
        sums = clusters.of_rows(estimates, x, ways)
    counts = [own.size for own in sums[:2]]
    if (count := min(counts)) < 2:
        raise ValueError("groups has a single group: clustered errors need at least 2.")
    n_parameters = estimates.n_parameters
    if absorbed is not None:
        n_parameters += absorbed.n_parameters_beside(ways)
    scale, df = (weights.n_obs - 1) / (weights.n_obs - n_parameters), count - 1.0
    if weights.kind == "sampling":  # as in R's survey
        scale, df = 1.0, max(count - estimates.n_parameters, 1.0)
    least = count if absorbed else None  # as in fixest
    spread = sandwich.clustered(
        estimates, x, weights, sums, 1 if options.is_conditional else scale, least
    )
    if count < FEW_GROUPS and not estimates.problem.quadratic:
        told = (
            f"With only {count} groups, clustered errors are rough. Finer groups would be better."
        )
        spread = spread._replace(findings=(*spread.findings, Finding(told)))
    kind = "clustered" if len(sums) == 1 else "two-way clustered"
    note = f"clusters: {' and '.join(f'{count:,}' for count in counts)}"
    return Errors(kind, df, spread, (note,))

"""Takes a Hessian, moves the strengths on its quadratic model, and moves x; until all settle."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.base import Backend
from ..._backends.rows import RowsBackend
from ..._kernels import kernels
from ..._penalties import Penalty
from ..._problem.linear import LinearProblem
from ..._problem.prepare import own_penalties
from ..._solvers.base import Goal
from ..._solvers.driver import solve
from ..._solvers.strategies.auto import Auto
from ..._types import TINY, Mask, Vector
from .blocks import Inverse, Plan
from .criterion import Criterion, Posterior, Quadratic
from .prior import by_kind

MOST_HESSIANS, MOST_STEPS, MOST_HALVINGS = 100, 20, 30
SETTLED, SETTLED_EXACTLY = 1e-2, 1e-8  # of the criterion, which is a log-likelihood
WEAKEST, STRONGEST = 1e-9, 1e6  # a ridge, over the curvature of its columns
STRONGEST_START, FAINTEST = 0.1, 1e-6  # the second is a column's share of that curvature
MOST_POLISHES, POLISHED = 8, 1e-17  # the second is a share of the loss
SAME_HESSIAN = 1e-5  # of the loss: a step that gains less hardly changes it
ROWS_A_STEP = 10_000
CURVES_EARN, CURVE_EARNS = 2.0, 0.5  # of the criterion
GONE = 3.0  # a ρ so near its limit has been dropped, and draws no other
FAINT = 0.1  # a ridge, over the curvature of its columns: it allows bends of three standard errors
LEAST_TILT = 1e-3
NUDGE = 1e-4  # of ρ, for a difference


class Strengths(NamedTuple):
    values: Vector
    x: Vector  # in the user's coordinates; near the minimum at these strengths
    is_settled: bool


class Reml(NamedTuple):
    """With `is_exact`, the strengths are those of mgcv. Otherwise they are drawn towards each
    other, and the criterion is that of the working least-squares problem.
    """

    n_obs: float
    dispersion: float | None  # None if it is to be estimated
    is_exact: bool = False
    advance: Callable[[], Any] = int  # is called after each Hessian
    # What the likelihood's normaliser adds to `n_obs` at a dispersion. For normal errors, nothing.
    excess: Callable[[float], float] | None = None

    @np.errstate(all="ignore")
    def best(self, problem: LinearProblem, x: Vector, start: Vector | None) -> Strengths:
        """From the strengths at the `start`, where those are not NaN."""
        backend, plan = problem.backend, Plan.of(problem.backend, self.is_exact)
        model = self.model_at(backend, plan, x, found := plan.value_gradient(backend, x))
        criterion, rho = self.criterion(backend, model)
        if start is not None:
            rho = np.clip(np.where(np.isnan(start), rho, np.log(start)), *criterion.limits)
            is_there = rho < criterion.limits[1] - GONE
            alike = [kept for own in criterion.alike if len(kept := own[is_there[own]])]
            criterion = criterion._replace(alike=alike)
        enough, df = SETTLED_EXACTLY if self.is_exact else SETTLED, criterion.df
        needs_tilt, is_settled = self.is_exact and not problem.quadratic, False
        # A dear Hessian is worth many steps on its model.
        steps = min(self.n_obs / ROWS_A_STEP, MOST_STEPS)
        for _ in range(MOST_HESSIANS):
            at = Posterior(criterion, model, rho)
            if is_settled := _is_settled(at, enough):
                if not needs_tilt:
                    break
                criterion = criterion._replace(tilt=_tilts(backend, plan, at))
                if is_settled := _is_settled(at := Posterior(criterion, model, rho), 100 * enough):
                    break
            for _ in range(MOST_STEPS if problem.quadratic else 1 + int(steps)):
                if at.step[1] < enough or at is (at := at.improved()):
                    break
            if self.excess is not None:
                criterion = criterion._replace(df=df + self.excess(at.dispersion))
            rho, (x, found) = at.rho, _moved(backend, plan, at, found[0])
            is_same = problem.quadratic or (at.gain < SAME_HESSIAN * found[0] and not self.is_exact)
            model = self.model_at(backend, plan, x, found, model if is_same else None)
        if not self.is_exact:
            at = _straightened(backend, at)
        if plan.is_whole:
            x = at.x if self.is_exact else _polished(backend, at)
        return Strengths(np.exp(at.rho), problem.to_user(x), is_settled)

    @np.errstate(all="ignore")
    def posterior(self, problem: LinearProblem, x: Vector, strengths: Vector) -> Posterior:
        backend = problem.backend
        model = self.model_at(
            backend, plan := Plan.of(backend, self.is_exact), x, plan.value_gradient(backend, x)
        )
        return Posterior(self.criterion(backend, model)[0], model, np.log(strengths))

    def tilt_towards(
        self, nudged: Backend, problem: LinearProblem, x: Vector, strengths: Any
    ) -> float:
        """The slope of log|H + S|/2 in a parameter of the loss, which has been `nudged`."""
        at = self.posterior(problem, x, strengths)
        pull = nudged.value_gradient(x)[1] - at.model.gradient
        return _tilt(nudged, Plan.of(nudged, True), at, pull)

    def model_at(
        self, backend: Backend, plan: Plan, x: Vector, found: Any, same: Quadratic | None = None
    ) -> Quadratic:
        """From the loss and the gradient that were `found` there. `same` has the same Hessian."""
        value, gradient = found
        if not np.isfinite([value, gradient.sum()]).all():
            backend.check_values()
        if self.dispersion is None and not (self.is_exact or backend.loss.is_quadratic):
            value = backend.total("pearson", partial(pearson, x)) / 2
        self.advance()
        return Quadratic(x, value, gradient, same.blocks if same else plan.blocks(backend, x))

    def criterion(self, backend: Backend, model: Quadratic) -> tuple[Criterion, Vector]:
        """And the ρ to start from."""
        (owners, weights), curvatures = own_penalties(backend), np.zeros(len(model.x))
        for block in model.blocks:
            curvatures[block.dense], curvatures[block.levels] = (
                block.matrix.diagonal(),
                block.diagonal,
            )
        kinds = [penalty.form for _, penalty in backend.design.penalties]
        held = owners >= 0
        ratios, counts = (
            curvatures[held] / weights[held],
            np.bincount(owners[held], None, len(kinds)),
        )
        totals = np.bincount(owners[held], ratios, len(kinds))
        scales = np.log(np.maximum(totals / backend.outputs, TINY))
        highest = scales.max(initial=-np.inf) + np.log(STRONGEST)
        lowest = scales + np.log(WEAKEST / counts)
        limits = np.array([lowest, np.full(len(scales), highest)])
        df = max(self.n_obs - np.count_nonzero(~held), 1)
        least = max(backend.loss.resolution(*backend.targets), TINY)
        alike = by_kind([] if self.is_exact else kinds)
        criterion = Criterion(
            owners, weights, limits, scales, alike, self.dispersion, df, least, backend.threads
        )
        # Half of each basis starts free: from a stronger penalty, a fast wave might not be found.
        logs = np.log(np.maximum(ratios, FAINTEST * np.exp(scales)[owners[held]]))
        return criterion, np.minimum(
            np.bincount(owners[held], logs, len(kinds)) / counts, scales + np.log(STRONGEST_START)
        )


def _is_settled(at: Posterior, enough: float) -> bool:
    rounding = at.criterion.least / at.dispersion  # large where the model fits y exactly
    is_least = at.gain / at.dispersion < enough + rounding
    return is_least and at.step[1] < enough + min(rounding, SETTLED)


def _are_curves(backend: Backend) -> Mask:
    return np.array([penalty.form == "curve" for _, penalty in backend.design.penalties], bool)


def with_faint_bends(backend: Backend, at: Posterior) -> Posterior:
    """For bands. A curve that was made straight may still have bends too faint to be found."""
    faint = at.criterion.scales + np.log(FAINT)
    rho = np.where(_are_curves(backend), np.minimum(at.rho, faint), at.rho)
    return at if (rho == at.rho).all() else Posterior(at.criterion, at.model, rho)


def _straightened(backend: Backend, at: Posterior) -> Posterior:
    """Without the bends that do not earn their place: all together, or else each by itself."""
    is_curve = _are_curves(backend)
    # Savage and Dickey's ratio of the prior's density at zero to the posterior's.
    gains = at.x**2 / (at.dispersion * at.variances) + np.log(at.ridge * at.variances)
    is_idle = is_curve & (at.criterion.by_strength(gains) / 2 < CURVE_EARNS)

    def value(own: Posterior) -> float:
        return LinearProblem(backend, Penalty(own.ridge)).value(own.x) / at.dispersion + own.volume

    for dropped in (own for own in (is_curve, is_idle) if own.any()):
        rho = np.where(dropped, at.criterion.limits[1], at.rho)
        if value(straight := Posterior(at.criterion, at.model, rho)) < value(at) + CURVES_EARN:
            return straight
    return at


def _polished(backend: Backend, at: Posterior) -> Vector:
    """Steps with the Hessian at hand leave the solver little but the proof."""
    x, last = at.x, np.inf
    for _ in range(0 if backend.loss.is_quadratic else MOST_POLISHES):
        step = at.solve(slopes := backend.value_gradient(x)[1] + at.ridge * x)
        if not POLISHED * at.model.value < (decrement := kernels.dot(slopes, step)) < last / 2:
            break
        x, last = x - step, decrement
    return x


def _moved(backend: Backend, plan: Plan, at: Posterior, loss: float) -> tuple[Vector, Any]:
    """Towards the minimum at these strengths, from the model's own point, which has this `loss`.
    Also returns the new loss and gradient.
    """
    penalty, x = Penalty(at.ridge), at.model.x
    if not plan.is_whole:  # blocks that ignore each other give no good step
        goal = Goal(0, SETTLED * at.dispersion / 10, proof=False)
        x = solve(LinearProblem(backend, penalty), x, Auto(), goal).x
        return x, backend.value_gradient(x)
    is_sure = backend.loss.is_quadratic or at.gain < SETTLED * at.dispersion
    for halvings in range(MOST_HALVINGS):
        found = plan.value_gradient(backend, trial := x + (at.x - x) / 2**halvings)
        if is_sure or found[0] + penalty.value(trial) < loss + penalty.value(x):
            break
    return trial, found


def _tilts(backend: Backend, plan: Plan, at: Posterior) -> Vector:
    """The slope of log|H + S|/2 in each ρ, as x follows it and takes H along."""
    tilts, curvature = np.zeros(len(at.rho)), at.model.blocks[0].matrix[0, 0]
    for k in range(len(tilts)):
        pull = at.ridge * at.x * (at.criterion.owners == k)
        # It is about the scores' change times the sum of the rows' leverages, and costs a Hessian.
        size = np.sqrt(kernels.dot(pull, at.solve(pull)) / curvature) * at.edf.sum() / 2
        if size > LEAST_TILT or not backend.intercept:
            tilts[k] = _tilt(backend, plan, at, NUDGE * pull)
    return tilts


def _tilt(backend: Backend, plan: Plan, at: Posterior, pull: Vector) -> float:
    """Where a nudge has added `pull` to the gradient."""
    (block,) = plan.blocks(backend, at.model.x - at.solve(pull))
    change = Inverse(block, at.ridge, backend.threads).log_determinant - at.log_determinant
    return float(change / NUDGE / 2)


def pearson(x: Vector, part: RowsBackend) -> float:
    part = part.with_weight()
    mean = part.loss.mean(part.scores(x)[:, 0])
    return float(
        (part.row_weights * (part.targets[0] - mean) ** 2 / part.loss.variance(mean)).sum()
    )

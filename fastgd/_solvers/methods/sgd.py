"""Stochastic gradient descent."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import _checks
from ..._backends.cpu import CpuBackend, in_memory
from ..._kernels import kernels
from ..._problem.base import Scaling
from ..._problem.linear import LinearProblem
from ..._types import Matrix, Vector
from ..base import STALLED, Iterate, Iterates, Stopping
from ..certificate import certify
from ..preconditioners.sampling import spread_rows
from .stepping import SteppingSolver, largest_eigenvalue, too_large

SLAB = 2**18  # rows whose targets are gathered at a time
SAMPLE = 1024  # rows that the step size is measured on
POWER_ROUNDS = 4  # enough for a step size
OFF_CENTRE = 0.05  # a column is centred if its mean's square is this share of its variance
WARM_STEPS = 8.0  # the step begins to shrink once it has done the work of so many Newton steps
WEAKEST = 0.05  # the quantile of the penalty's share of curvature that sets the 1/k schedule
BATCH, FEWEST_BATCHES = 32, 64  # the default rows of a batch, and batches of an epoch
MOST_RISES, MOST_RESTARTS = 3, 30  # epochs that end above the start: with a fixed step, and without
CHECK_SPACING = 1.1  # of the epochs so far: the earliest that the next certificate is asked for


@dataclass(frozen=True)
class SGD(SteppingSolver):
    """Stochastic gradient descent on an `Objective`. An iteration is an epoch of shuffled rows.

    Each batch takes a gradient step on its rows' summed loss, and a proximal step on their share
    of the penalty. It gets near the minimum in a few epochs, and refines that slowly: ask it for
    a loose `tol`, such as 1e-3.

    Parameters
    ----------
    step : float, optional
        With a number, ``x ← x − step·(the batch's gradient)``. With None, the columns are centred
        and scaled, the step is measured from the data and then shrinks, and the result is an
        average of the recent points, or the last once the steps are small.
    batch_size : int, optional
        Rows for each step. By default 32, or fewer on small data.

    Examples
    --------
    >>> import fastgd as fg
    >>> from sklearn.datasets import load_diabetes
    >>> f = fg.Objective(*load_diabetes(return_X_y=True), "squared", alpha=1)
    >>> fg.minimize(f, solver=fg.SGD(batch_size=8), tol=1e-4).converged
    True
    """

    batch_size: int | None = None

    _max_iter = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size is not None:
            _checks.integer("batch_size", self.batch_size, 1)

    def _iterates(self, problem: LinearProblem, x: Vector, stop: Stopping) -> Iterates:
        problem.backend.require_rows("solver='sgd'")
        problem.penalty.require_separable("solver='sgd'")
        rng, best = _checks.generator(stop.goal.random_state), Iterate(x, problem.value(x))
        start_value = value = best.value
        yield Iterate(x, value)
        plan = self._plan(problem, None if self.step else problem.scaling())
        epochs, checker, failures = Epochs(problem, plan, x, x), _Checker(problem, stop), 0
        while failures < (MOST_RISES if self.step else MOST_RESTARTS):
            epochs.run(rng, best.value)
            x = epochs.points()[0 if self.step or plan.is_calm(epochs.loop.seen) else 1]
            point = Iterate(x, problem.value(x))
            if not point.value <= start_value * (1 + kernels.value_noise) and self.step is None:
                plan = replace(plan, step=plan.step / 4)  # a few rows are far from the others
                epochs, point = Epochs(problem, plan, best.x, best.x), best
                failures += 1
            elif not math.isfinite(point.value):
                break
            elif point.value > start_value and self.step:
                failures += 1
            gain, value = abs(value - point.value), point.value
            best = point if value < best.value else best
            yield checker.iterate(point, gain)
        if self.step is None:
            return STALLED
        return too_large(self.step, _safe_step(problem, plan))

    def _plan(self, problem: LinearProblem, scaling: Scaling | None) -> Plan:
        n_rows = problem.backend.n_rows
        batch = batch_rows(self.batch_size, n_rows)
        if self.step is not None or scaling is None:
            plain = np.zeros(problem.backend.n_columns)
            return Plan(batch, np.ones(problem.size), plain, self.step or 0.0, np.inf, n_rows)
        return standard_plan(problem, scaling, batch, n_rows)


@dataclass(frozen=True)
class Plan:
    """After k rows, a unit of gradient moves xⱼ by rateⱼ / (√(1 + k/warm_rows)/step + k·convexity).

    The second term is the 1/k schedule that suits a strongly convex function.
    """

    batch: int
    rate: Vector
    centre: Vector  # of each column
    step: float
    warm_rows: float
    penalised_rows: float  # that the penalty is shared among
    convexity: float = 0.0

    def step_after(self, seen: float) -> float:
        return 1 / (math.sqrt(1 + seen / self.warm_rows) / self.step + seen * self.convexity)

    def is_calm(self, seen: float) -> bool:
        """Once the 1/k term rules, the rows' noise cancels at an epoch's end: no mean is better."""
        return seen * self.convexity * self.step > 2 * math.sqrt(1 + seen / self.warm_rows)


def batch_rows(asked: int | None, n_rows: int) -> int:
    return min(asked or min(max(n_rows // FEWEST_BATCHES, 1), BATCH), n_rows)


def standard_plan(problem: LinearProblem, scaling: Scaling, batch: int, n_rows: float) -> Plan:
    """The plan for columns of this scaling, which was measured on `n_rows` rows."""
    curvature, centre = problem.blocks(scaling.curvature), scaling.centre
    offset = curvature[:, :1] * centre**2
    centred = (offset > OFF_CENTRE * curvature).any(axis=0)
    rate = 1 / (curvature + offset * ~centred).ravel()
    centre = (centre[0] * centred)[int(problem.backend.intercept) :]
    plan = Plan(batch, rate, centre, 0.0, np.inf, n_rows)
    step = _safe_step(problem, plan)
    place = int(WEAKEST * (problem.size - 1))  # np.quantile costs a tenth of a small batch
    held = np.partition(rate * problem.penalty.ridge, place)[place]
    convexity = float(held) / n_rows if problem.differentiable else 0.0
    return replace(plan, step=step, warm_rows=WARM_STEPS * n_rows / step, convexity=convexity)


def _safe_step(problem: LinearProblem, plan: Plan) -> float:
    """1 / (the largest curvature that a batch is likely to have)."""
    backend, n_rows = in_memory(problem.backend, "SGD"), problem.backend.n_rows
    rate = problem.blocks(plan.rate)[0] * backend.loss.typical_curvature(*backend.targets)
    centre = np.concatenate([[0.0] * backend.intercept, plan.centre])
    plain = backend.least_squares()
    sample = plain.take_rows(spread_rows(n_rows, SAMPLE)) if n_rows > 2 * SAMPLE else plain
    root, origin = np.sqrt(rate), np.zeros(backend.width)

    def product(v: Vector) -> Vector:
        v = v * root
        v[0] -= kernels.dot(centre, v)
        result = sample.hessian_product(origin, v)
        return (result - result[0] * centre) * root

    share = min(plan.batch / sample.n_rows, 1)
    shared = share * largest_eigenvalue(product, backend.width, POWER_ROUNDS)
    # A loss of bounded slope survives a row that the sample missed.
    own = _typical_length(sample if backend.loss.has_bounded_slope else plain, rate, centre)
    return 1 / ((own + shared) or 1.0)


def _typical_length(plain: CpuBackend, rate: Vector, centre: Vector) -> float:
    """A row's weighted, standardised length², in a mean that favours the long rows."""
    linear = -2 * centre * rate
    if plain.intercept:
        linear[0] = rate[0] + kernels.dot(centre * centre, rate)
    lengths = plain.influence(np.zeros(plain.width), linear, rate)
    return kernels.dot(lengths, lengths) / (lengths.sum() or 1.0)


class Epochs:
    """The compiled loop, seen from the problem's coordinates."""

    def __init__(
        self, problem: LinearProblem, plan: Plan, x: Vector, mean: Vector, seen: float = 0
    ) -> None:
        self.problem, self.plan = problem, plan
        self.backend = in_memory(problem.backend, "SGD").by_rows()
        self.centred = np.flatnonzero(plan.centre)
        self.centre = plan.centre[self.centred]
        share = problem.penalty.scaled(1 / plan.penalised_rows)
        self.loop = kernels.StochasticDescent(
            self.backend.take_rows(np.zeros(1, np.intp)).rows, plan.batch,
            self._move_intercepts(x, 1), self._move_intercepts(mean, 1), plan.rate,
            share.ridge, share.l1, share.box[0], share.box[1], self.centred, self.centre,
        )  # fmt: skip
        self.loop.seen = seen

    def run(self, rng: np.random.Generator, value: float) -> None:
        """`value` is F lately, which gives a piecewise-linear loss's slope the units it lacks."""
        backend, step = self.backend, self.plan.step
        if not self.problem.differentiable and self.plan.warm_rows < np.inf:
            step *= value / backend.total_weight
        order = kernels.shuffled(backend.n_rows, int(rng.integers(2**63)))
        slab = max(SLAB // self.plan.batch, 1) * self.plan.batch
        for start in range(0, len(order), slab):
            rows = backend.take_rows(order[start : start + slab]).rows
            self.loop.run(rows, step, self.plan.warm_rows, self.plan.convexity)

    def points(self) -> Matrix:
        """The last point, and the mean of the recent ones."""
        return np.array(
            [self.problem.penalty.project(self._move_intercepts(x, -1)) for x in self.loop.points()]
        )

    def _move_intercepts(self, x: Vector, sign: int) -> Vector:
        if not len(self.centred):
            return x
        x, terms = x.copy(), self.problem.weights(x)[:, self.centred] * self.centre
        self.problem.blocks(x)[:, 0] += sign * terms.sum(axis=1)
        return x


class _Checker:
    """Measures the gap, which costs several epochs, only when an epoch has gained little."""

    def __init__(self, problem: LinearProblem, stop: Stopping) -> None:
        self.problem, self.stop, self.epochs, self.due = problem, stop, 0, 0.0

    def iterate(self, point: Iterate, gain: float) -> Iterate:
        stop, allowed = self.stop, self.stop.allowed(point.value)
        self.epochs += 1
        is_due = (gain <= allowed and self.epochs >= self.due) or stop.remaining == 1
        if stop.goal.is_exhaustive or not is_due:
            return point
        self.due = CHECK_SPACING * self.epochs
        certificate = certify(self.problem, self.problem.at(point.x), allowed)
        return Iterate(point.x, point.value, certificate, doubt=certificate.gap == np.inf)

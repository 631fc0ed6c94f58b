"""Chooses the metric for L-BFGS, and buys a better one when that will save time."""

import math

import numpy as np

from ..._backends import costs
from ..._backends.rows import with_rows
from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..._types import TINY
from .diagonal import Diagonal, diagonal_for
from .factored import Factored
from .gram_block import BlockPlan, GramBlock, plan_block
from .sampling import influential_rows, spread_rows

# What L-BFGS typically needs with a diagonal metric, and for several outputs with a Gram block.
DIAGONAL_PASSES, BLOCK_PASSES = 40, 25
COSTLY_ENTRY = 40  # nanoseconds of a pass for each coefficient; a diagonal solve takes 2
FREE_BLOCK = 2  # passes; a Gram block that costs no more is built at the start
BLOCK_GAIN = 2  # a first block saves about so many times the passes that an early rate foretells
GAP_FALL = 12  # the natural logarithm of how far a typical run must cut the gap
# A sample of m rows cuts the gap at each pass by about m / (ROWS_PER_CUT · size), within limits.
ROWS_PER_CUT, LEAST_CUT, MOST_CUT = 3, 1.1, 300
SAMPLE_HALVINGS = (0, 2, 3, 4, 5, 6)
SINGLE_FROM = 100  # nanoseconds for each row of a Hessian, from which float32 pays
SETTLING = 3  # iterations with a metric before its rate is known; and passes to find a sample
# A diagonal is renewed after a few iterations while F still falls, after many once it does not,
# and only when it has served for a good share of the run.
FEW, MANY, FALLEN, SERVED = 4, 30, 0.98, 0.66
Metric = Diagonal | Factored


class Preconditioner:
    """Holds the metric, an approximation M of the Hessian that gives M⁻¹g. Here it is fixed."""

    has_units = False  # the metric knows those of x, so a first step may have any length

    def __init__(self, problem: Problem, point: Point) -> None:
        self.metric: Metric = Diagonal(problem, point.x)
        self.age = 0  # iterations with this metric

    @property
    def is_costly(self) -> bool:
        """Whether a solve costs a good share of a pass."""
        return False

    @property
    def is_dear_to_renew(self) -> bool:
        """Whether a first factor would cost more than all the iterations so far."""
        return False

    def update(self, point: Point, estimate: float, allowed: float, troubled: bool) -> bool:
        """Called once an iteration, with the estimated gap. Returns whether the metric changed.

        `troubled` says that the metric has failed, whatever a new one costs.
        """
        return False


class Adaptive(Preconditioner):
    """For a linear model."""

    has_units = True

    def __init__(self, problem: LinearProblem, point: Point) -> None:
        self.problem = problem
        self.age = self.lifetime = 0  # iterations with this metric, and with all
        self.first_estimate, self.value = math.inf, point.value  # when the metric was new
        self.rows = 0  # that the next factor will be built from; 0 if there can be none
        self.pass_cost = math.inf
        self.block: GramBlock | None = None
        self.plan: BlockPlan | None = None  # of the next block
        if problem.penalty.is_smooth:
            backend = problem.backend
            self.pass_cost = backend.pass_cost + costs.ITERATION
            self.single = backend.hessian_cost > SINGLE_FROM * backend.n_rows
            halvings = SAMPLE_HALVINGS if backend.takes_rows else (0,)
            sizes = [max(backend.n_rows >> count, 1) for count in halvings]
            self.rows = min(sizes, key=lambda rows: self._total_cost(rows))
            passes = DIAGONAL_PASSES
            if backend.outputs > 1 and backend.takes_rows:  # their curvature is far from zero's
                passes = BLOCK_PASSES if problem.weights(point.x).any() else 0
            if self._total_cost(self.rows) < passes * self.pass_cost:
                self._factor(point, by_influence=False)
                return
        self.metric = metric = diagonal_for(problem, point.x)
        self.plan = plan_block(problem, metric.scaling)
        if self.plan is not None and self.plan.cost < FREE_BLOCK * self.pass_cost:
            self._add_block(point, metric, self.plan)

    @property
    def is_costly(self) -> bool:
        return self.block is not None or COSTLY_ENTRY * self.problem.size > self.pass_cost

    @property
    def is_dear_to_renew(self) -> bool:
        if self.metric.has_scale or not self.rows:
            return False
        return self.lifetime * self.pass_cost < self._build_cost(self.rows) < math.inf

    def _add_block(self, point: Point, metric: Diagonal, plan: BlockPlan | None) -> None:
        """A new one for a `plan`, and otherwise the old: correlations outlast scales."""
        if plan is not None:
            block = GramBlock(self.problem, point.x, metric.scaling, plan)
            self.block, self.plan = (block, plan) if block.is_sound else (self.block, None)
        if self.block is not None:
            metric.add_block(self.block)

    def _build_cost(self, rows: int) -> float:
        backend, size = self.problem.backend, self.problem.size
        gram = backend.hessian_cost * rows / backend.n_rows
        return gram * (costs.SINGLE_PRECISION if self.single else 1) + costs.of_factor(size)

    def _total_cost(self, rows: int) -> float:
        least = ROWS_PER_CUT if rows == self.problem.backend.n_rows else LEAST_CUT
        cut = min(max(rows / (ROWS_PER_CUT * self.problem.size), least), MOST_CUT)
        return self._build_cost(rows) + GAP_FALL / math.log(cut) * self.pass_cost

    def _factor(self, point: Point, by_influence: bool) -> None:
        problem, n_rows, sample = self.problem, self.problem.backend.n_rows, None
        if self.rows < n_rows / 2:
            if by_influence:
                rows, inflation = influential_rows(problem, point.x, self.rows)
            else:
                rows = spread_rows(n_rows, self.rows)
                inflation = np.full(len(rows), n_rows / len(rows))
            sample = with_rows(problem.backend, "A sample").take_rows(rows, inflation)
        self.metric = factored = Factored(problem, point.x, sample, self.single)
        self.single, self.rows = factored.single, min(2 * self.rows, n_rows)
        if factored.is_deficient and sample is not None:  # a rare column, or a true dependence
            self.rows = n_rows if by_influence else self.rows
            self._factor(point, by_influence=True)

    def update(self, point: Point, estimate: float, allowed: float, troubled: bool) -> bool:
        self.age, self.lifetime = self.age + 1, self.lifetime + 1
        if self.age == 1:
            self.first_estimate = estimate
        can_factor = self.rows and self.problem.newton_cost < math.inf
        if can_factor and (troubled or self._factor_pays(estimate, allowed)):
            self._factor(point, by_influence=True)
        elif not isinstance(self.metric, Diagonal):
            return False
        else:
            plan = self.plan if self._block_pays(estimate, allowed) else None
            if self._diagonal_is_stale(point, troubled, estimate, allowed):
                self.metric = diagonal_for(self.problem, point.x)
            elif plan is None or self.block is not None:
                return False
            self._add_block(point, self.metric, plan)
        self.age, self.value = 0, point.value
        return True

    def _passes_left(self, estimate: float, allowed: float) -> float:
        """At the rate so far."""
        if not estimate > allowed:
            return 0.0
        rate = math.log(max(self.first_estimate / estimate, 1.0)) / max(self.age - 1, 1)
        return math.log(estimate / max(allowed, TINY)) / rate if rate > 0 else math.inf

    def _diagonal_is_stale(
        self, point: Point, troubled: bool, estimate: float, allowed: float
    ) -> bool:
        """Curvature changes little while F does."""
        least_age = FEW if point.value < FALLEN * self.value else MANY
        is_old = self.age >= max(least_age, SERVED * self.lifetime)
        troubled &= self.problem.penalty.is_smooth or self.age >= FEW  # a corner is no trouble
        is_nearly_done = self.lifetime > FEW and 0 < self._passes_left(estimate, allowed) < 2 * FEW
        return not self.problem.quadratic and (troubled or (is_old and not is_nearly_done))

    def _block_pays(self, estimate: float, allowed: float) -> bool:
        if self.plan is None or self.age < FEW:
            return False
        price, left = self.plan.cost / self.pass_cost, self._passes_left(estimate, allowed)
        saving = BLOCK_GAIN * left if self.block is None else left / BLOCK_GAIN**2
        return price < max(min(saving, FEW * self.lifetime), FREE_BLOCK)

    def _factor_pays(self, estimate: float, allowed: float) -> bool:
        """Whether, at the rate so far, the passes still needed would cost more than a factor."""
        if self.age < SETTLING or estimate <= allowed:
            return False
        price = self._build_cost(self.rows) / self.pass_cost
        price += SETTLING * (self.rows < self.problem.backend.n_rows / 2)
        spent = self.age if self.metric.has_scale else self.lifetime
        return spent >= price / 2 and self._passes_left(estimate, allowed) > price + FEW

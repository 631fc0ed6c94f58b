"""Chooses the metric for L-BFGS, and buys a better one when that will save time."""

from __future__ import annotations

import math

import numpy as np

from ..._problem.base import Point, Problem
from ..._problem.linear import LinearProblem
from ..certificate.gap import ITERATION_COST, factor_cost
from .diagonal import Diagonal, Factored, Metric, diagonal_for
from .sampling import influential_rows, spread_rows

DIAGONAL_PASSES = 40  # what L-BFGS typically needs with a diagonal metric


class Preconditioner:
    """Holds the current metric. With `exact`, that is always the full Hessian's factor."""

    def __init__(self, problem: Problem, point: Point, exact: bool) -> None:
        self.problem, self.exact = problem, exact
        self.age = self.lifetime = 0  # iterations with this metric, and with all
        self.first_estimate, self.value = math.inf, point.value  # when the metric was new
        self.rows = 0  # that the next factor will be built from; 0 if there can be none
        self.metric: Metric
        if isinstance(problem, LinearProblem) and not problem.has_kinks:
            self.pass_cost = problem.sums.pass_cost + ITERATION_COST
            self.single = not exact and problem.sums.data.kernel.gram_cost > 80
            self.rows = problem.sums.n_rows if exact else self._best_sample(problem)
            if exact or self._total_cost(problem, self.rows) < DIAGONAL_PASSES * self.pass_cost:
                self._factor(problem, point, by_influence=False)
                return
        if exact and not problem.has_kinks:
            self.metric = Factored(problem, point)
        else:
            self.metric = diagonal_for(problem, point.x)

    def _build_cost(self, problem: LinearProblem, rows: int) -> float:
        gram = problem.sums.hessian_cost * rows / problem.sums.n_rows
        return gram * (0.6 if self.single else 1) + factor_cost(problem)

    def _total_cost(self, problem: LinearProblem, rows: int) -> float:
        """A sample of m rows cuts the gap by about m / 3p at each pass."""
        cut = max(rows / (3 * problem.sums.width), 3 if rows == problem.sums.n_rows else 1.1)
        return self._build_cost(problem, rows) + 12 / math.log(min(cut, 300)) * self.pass_cost

    def _best_sample(self, problem: LinearProblem) -> int:
        if problem.sums.partitioned:  # a sample would cost the same round as all rows
            return problem.sums.n_rows
        sizes = [max(problem.sums.n_rows >> halvings, 1) for halvings in (0, 2, 3, 4, 5, 6)]
        return min(sizes, key=lambda rows: self._total_cost(problem, rows))

    def _factor(self, problem: LinearProblem, point: Point, by_influence: bool) -> None:
        n_rows, sample, inflation = problem.sums.n_rows, None, None
        if self.rows < n_rows / 2:
            if by_influence:
                rows, inflation = influential_rows(problem, point.x, self.rows)
            else:
                rows = spread_rows(n_rows, self.rows)
                inflation = np.full(len(rows), n_rows / len(rows))
            sample = problem.sums.take_rows(rows, inflation)
        self.metric = factored = Factored(problem, point, sample, inflation, self.single)
        self.single = factored.single
        self.rows = min(2 * self.rows, n_rows)
        if factored.deficient and sample is not None:  # a rare column, or a true dependence
            self.rows = n_rows if by_influence else self.rows
            self._factor(problem, point, by_influence=True)

    def update(self, point: Point, estimate: float, allowed: float, troubled: bool) -> bool:
        """Called once an iteration, with the estimated gap. Returns whether the metric changed.

        `troubled` says that the metric has failed, whatever a new one costs.
        """
        problem = self.problem
        self.age, self.lifetime = self.age + 1, self.lifetime + 1
        if self.age == 1:
            self.first_estimate = estimate
        if self.exact and not self.rows and not problem.has_kinks:
            self.metric = Factored(problem, point)
            return True
        if not isinstance(problem, LinearProblem):
            return False
        can_factor = self.rows and (self.exact or factor_cost(problem) < math.inf)
        if can_factor and (troubled or self._factor_pays(problem, estimate, allowed)):
            self._factor(problem, point, by_influence=True)
        elif isinstance(self.metric, Diagonal) and self._diagonal_is_stale(point, troubled):
            self.metric = diagonal_for(problem, point.x)
        else:
            return False
        self.age, self.value = 0, point.value
        return True

    def _diagonal_is_stale(self, point: Point, troubled: bool) -> bool:
        """Curvature changes little while F does."""
        least_age = 4 if point.value < 0.98 * self.value else 30
        is_old = self.age >= max(least_age, 0.66 * self.lifetime)
        return not self.problem.quadratic and (troubled or is_old)

    def _factor_pays(self, problem: LinearProblem, estimate: float, allowed: float) -> bool:
        if self.age < 3 or estimate <= allowed:
            return False
        price = self._build_cost(problem, self.rows) / self.pass_cost
        price += 3 * (self.rows < problem.sums.n_rows / 2)  # finding the influential rows
        spent = self.age if isinstance(self.metric, Factored) else self.lifetime
        rate = math.log(max(self.first_estimate / estimate, 1.001)) / (self.age - 1)
        still_needed = math.log(estimate / max(allowed, 1e-300)) / rate
        return spent >= price / 2 and still_needed > price + 4

"""What every estimator shares: from parameters to a problem, and from its solution to scores."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .. import _checks
from .._config import thread_count
from .._data import Data
from .._objectives.linear_problem import LinearProblem
from .._objectives.losses import Loss
from .._objectives.objective import penalty, penalty_factors, per_coefficient
from .._objectives.sums import Sums
from .._solvers.driver import solve, warn_if_short
from .._solvers.minimize import as_solver, checked_goal
from .._solvers.result import Result
from .._types import Matrix, Vector
from .columns import ColumnsMixin


class LinearModel(ColumnsMixin, BaseEstimator):
    l1_ratio: float
    penalty_factor: Any
    bounds: Any
    fit_intercept: bool
    solver: Any
    tol: float
    max_iter: int | None
    warm_start: bool
    random_state: Any
    n_jobs: int | None
    verbose: int
    coef_: np.ndarray
    intercept_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _sums(
        self, data: Data, loss: Loss, y: Vector, weights: Vector | None, offset: Any, outputs: int
    ) -> Sums:
        offset = _checks.offsets(offset, data.n_rows, outputs)
        intercept = _checks.flag("fit_intercept", self.fit_intercept)
        return Sums(data, loss, y, weights, offset, intercept, outputs, thread_count(self.n_jobs))

    def _problem(self, sums: Sums, alpha: float, l1_ratio: float) -> LinearProblem:
        l2, l1 = penalty(sums, alpha, l1_ratio, penalty_factors(sums.data, self.penalty_factor))
        problem = LinearProblem(sums, l2, l1, *self._box(sums))
        return problem.recentred() if as_solver(self.solver)._own_coordinates else problem

    def _box(self, sums: Sums) -> tuple[Vector, Vector] | tuple[None, None]:
        if self.bounds is None:
            return None, None
        if not isinstance(self.bounds, (tuple, list, np.ndarray)) or len(self.bounds) != 2:
            raise ValueError(f"bounds must be a pair (lower, upper); got {self.bounds!r}.")
        sides = [
            sums.data.per_column("bounds", side, default)
            for side, default in zip(self.bounds, (-np.inf, np.inf), strict=True)
        ]
        lower, upper = _checks.box(sides, sums.data.n_columns)
        if lower is None or upper is None:
            return None, None
        return per_coefficient(sums, lower, -np.inf), per_coefficient(sums, upper, np.inf)

    def _solve(self, problem: LinearProblem, start: Vector | None = None) -> Result:
        solver = as_solver(self.solver)
        if start is None:
            start = problem.null_start() if solver._own_coordinates else np.zeros(problem.size)
        goal = checked_goal(self.tol, 0.0, self.max_iter, self.random_state)
        result = solve(problem, start, solver, goal, verbose=self.verbose)
        warn_if_short(result)
        return result

    def _split(self, x: Vector, outputs: int) -> tuple[Matrix, Vector]:
        """The weights and intercepts in x."""
        blocks = x.reshape(outputs, -1)
        if self.fit_intercept:
            return blocks[:, 1:].copy(), blocks[:, 0].copy()
        return blocks.copy(), np.zeros(outputs)

    def _predict(self, X: Any, offset: Any, loss: Loss, probabilities: bool = False) -> Matrix:
        data = self._data_to_predict(X)
        coef = np.atleast_2d(self.coef_)
        x = np.empty((len(coef), coef.shape[1] + 1))
        x[:, 0], x[:, 1:] = self.intercept_, coef
        offset = _checks.offsets(offset, data.n_rows, len(coef))
        sums = Sums(data, loss, None, None, offset, True, len(coef), thread_count(self.n_jobs))
        return sums.predict(x.ravel(), probabilities)

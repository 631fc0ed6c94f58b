"""What is to be fitted. An estimator's parameters, checked and translated."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._data.per_row import Inputs
from .._design import Design
from .._losses import Loss
from .._problem.linear import LinearProblem
from .._problem.prepare import PerColumn
from .._solvers.base import Goal, Solver
from .._solvers.strategies.auto import leaves_the_method_open
from .._types import Vector


class Spec(NamedTuple):
    alpha: float
    l1_ratio: float
    per_column: PerColumn
    intercept: bool
    solver: Solver
    goal: Goal
    threads: int
    verbose: int
    averages: bool  # alpha goes with the mean loss, and not with the sum
    task: Any  # the class of `Training` that reads y
    loss: Loss  # for classes, that of one against another
    estimated: Any = None  # the `Estimated` parameter of the loss, if it has one
    several: bool = True  # y may have a column for each of several models
    warns: bool = True  # of a y that is a column, as scikit-learn's estimators do
    scheme: str = "multinomial"
    class_weight: Any = None
    costs: Any = None
    firth: bool = False
    takes_missing: bool = False
    reml: Any = None  # the `Reml` that chooses the strengths of the terms' own penalties

    def load(self, inputs: Inputs, design: Design | None = None, classes: Any = None) -> Any:
        """A `Training`. A stream's later batch has the `design` and `classes` of the earlier."""
        return self.task(self, inputs, design, classes)

    def problem(self, backend: Backend) -> LinearProblem:
        alpha = self.alpha * backend.total_weight if self.averages else self.alpha
        if self.estimated is not None:
            alpha *= self.estimated.on_penalty(backend)
        return LinearProblem(backend, self.per_column.penalty(backend, alpha, self.l1_ratio))

    def at(self, alpha: float, l1_ratio: float) -> Spec:
        return self._replace(alpha=alpha, l1_ratio=l1_ratio)

    def with_strengths(self, strengths: Vector | None) -> Spec:
        return self._replace(per_column=self.per_column._replace(strengths=strengths))

    def prepare(self, backend: Backend, start: Any = None) -> tuple[LinearProblem, Vector]:
        """The problem in the solver's coordinates, and the start in those."""
        problem, is_own = self.problem(backend), self.solver._own_coordinates
        problem = problem.recentred() if is_own else problem
        if start is not None:
            return problem, problem.from_user(start.ravel())
        return problem, problem.null_start() if is_own else np.zeros(problem.size)

    @property
    def is_open(self) -> bool:
        """Whether any method may find the minimum, of a loss that stays as it is."""
        return self.estimated is None and leaves_the_method_open(self.solver, self.goal)

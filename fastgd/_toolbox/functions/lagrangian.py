"""The augmented Lagrangian, which folds constraints into a function."""

import numpy as np

from ..._problem.base import Problem
from ..._types import Matrix, Vector
from .constraints import Constraint, joined
from .differences import differences
from .function import Formula


class Lagrangian(Formula):
    """weight·F(x) + Σ (λ₊² − λ²) / 2ρ, where λ₊ = ρ·(how far c(x) + λ/ρ lies outside its limits).

    Its gradient is weight·∇F + Jᵀλ₊, so at its minimum λ₊ is the next guess at the multipliers.
    """

    def __init__(self, problem: Problem, constraints: list[Constraint]) -> None:
        self.problem, self.constraints, self.joined = problem, constraints, joined(constraints)
        self.multipliers = np.zeros(len(self.joined.lower))  # λ
        self.stiffness = np.ones(len(self.joined.lower))  # ρ
        self.weight = 1.0
        self._size, self._differentiable = problem.size, problem.differentiable
        self._l1 = problem.penalty.l1
        if problem.convex and self.joined.convex:
            self._curvature = "convex"

    def split(self, values: Vector) -> list[Vector]:
        """One array for each constraint."""
        return np.split(values, np.cumsum([len(c.lower) for c in self.constraints])[:-1])

    def residuals(self, x: Vector) -> Vector:
        """(λ₊ − λ) / ρ: zero where x is feasible and only the limits that it meets push on it."""
        values, lower, upper = self.joined.values(x), self.joined.lower, self.joined.upper
        return np.clip(-self.multipliers / self.stiffness, values - upper, values - lower)

    def next_multipliers(self, residuals: Vector) -> Vector:
        slack = residuals == -self.multipliers / self.stiffness
        return np.where(slack, 0.0, self.multipliers + self.stiffness * residuals)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self.problem.smooth(x)
        residuals = self.residuals(x)
        price = (self.multipliers + self.stiffness * residuals / 2) @ residuals
        value = self.weight * value + float(price)
        gradient, pushes = self.weight * gradient, self.next_multipliers(residuals)
        if np.isfinite(value) and pushes.any():
            gradient += pushes @ self.joined.jacobian(x)
        return float(value), gradient

    def _hessian(self, x: Vector) -> Matrix:
        pushes = self.next_multipliers(self.residuals(x))
        active = (pushes != 0) | (self.joined.lower == self.joined.upper)
        rows = self.joined.jacobian(x)[active]
        matrix = self.weight * self.problem.hessian(x) + (rows.T * self.stiffness[active]) @ rows
        for constraint, push in zip(self.constraints, self.split(pushes), strict=True):
            if not constraint.linear and push.any():
                matrix += self._bending(constraint, push, x)
        return matrix

    def _bending(self, constraint: Constraint, push: Vector, x: Vector) -> Matrix:
        box = self.problem.penalty.box
        return differences(lambda at: push @ constraint.jacobian(at), x, box, precise=False)

"""SciPy's constraints, and the augmented Lagrangian that folds them into a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._problem.base import Problem
from .._types import Matrix, Vector
from .differences import STEP, differences
from .function import Formula, Function


@dataclass(frozen=True)
class Constraint:
    """lower ≤ values(x) ≤ upper."""

    values: Callable[[Vector], Vector]
    jacobian: Callable[[Vector], Matrix]
    lower: Vector
    upper: Vector
    linear: bool
    convex: bool  # the points that satisfy it are known to form a convex set
    is_exact: bool = True  # the Jacobian does not come from finite differences

    def is_blurred_at(self, x: Vector, inside: Callable[[Vector], Vector]) -> bool:
        """Whether the differences reach across a kink. The Jacobian then jumps, where a smooth
        one would change ten times as much over ten times the distance. `inside` keeps the bounds.
        """
        if self.is_exact:
            return False
        move = 4 * STEP * np.maximum(np.abs(x), 1) * np.random.default_rng(0).uniform(-2, 2, len(x))
        near, far = (
            np.abs(self.jacobian(inside(x + k * move)) - self.jacobian(inside(x - k * move))).max()
            for k in (1, 10)
        )
        return bool(near > max(far / 3, 1e-3 * np.abs(self.jacobian(x)).max()))


def with_bounds(constraints: list[Constraint], problem: Problem) -> Constraint:
    """All of them as one, whose last rows are the bounds."""
    eye, endless, (lower, upper) = (
        np.eye(problem.size),
        np.full(problem.size, np.inf),
        problem.penalty.box,
    )
    return Constraint(
        lambda x: np.concatenate([*(c.values(x) for c in constraints), x]),
        lambda x: np.concatenate([*(c.jacobian(x) for c in constraints), eye]),
        np.concatenate([*(c.lower for c in constraints), -endless if lower is None else lower]),
        np.concatenate([*(c.upper for c in constraints), endless if upper is None else upper]),
        all(c.linear for c in constraints),
        all(c.convex for c in constraints),
    )


def as_list(constraints: Any) -> list[Any]:
    return list(constraints) if isinstance(constraints, (list, tuple)) else [constraints]


def checked_constraint(given: Any, name: str, problem: Problem, x: Vector) -> Constraint:
    from scipy.optimize import LinearConstraint, NonlinearConstraint

    if not isinstance(given, (LinearConstraint, NonlinearConstraint)):
        raise ValueError(
            f"{name} must be a scipy.optimize.LinearConstraint or NonlinearConstraint; got "
            f"{given!r}."
        )
    if np.any(given.keep_feasible):
        raise ValueError(f"{name} has keep_feasible set, but only `bounds` hold at every step.")
    linear = isinstance(given, LinearConstraint)
    values, jacobian = _linear(given, name, len(x)) if linear else _nonlinear(given, name, problem)
    at_start = values(x)
    if not np.isfinite(at_start).all() or not np.isfinite(jacobian(x)).all():
        raise ValueError(f"{name} or its Jacobian is not finite at the start. Choose another x0.")
    lower, upper = (
        _checks.per_entry(f"{name}'s {side}", np.squeeze(getattr(given, side)), len(at_start), 0)
        for side in ("lb", "ub")
    )
    if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
        raise ValueError(f"{name} allows no value: lb is {lower} and ub is {upper}.")
    curvature = "affine" if linear else getattr(given.fun, "curvature", "unknown")
    one_sided = {"convex": lower, "concave": upper}.get(curvature, 0.0)
    convex = curvature == "affine" or bool(np.isinf(one_sided).all())
    is_exact = linear or callable(given.jac) or getattr(given.fun, "_has_gradient", False)
    return Constraint(values, jacobian, lower, upper, curvature == "affine", convex, is_exact)


def _linear(given: Any, name: str, size: int) -> tuple[Callable, Callable]:
    A = _checks.dense_matrix(given.A)
    if A.shape[1] != size:
        raise ValueError(f"{name} has {A.shape[1]} columns, but x has {size} values.")
    return A.dot, lambda x: A


def _nonlinear(given: Any, name: str, problem: Problem) -> tuple[Callable, Callable]:
    def values(x: Vector) -> Vector:
        return _checks.floats(name, given.fun(x.copy())).flatten()

    def jacobian(x: Vector) -> Matrix:
        if isinstance(given.fun, Function) and not callable(given.jac):
            return given.fun.gradient(x)[None]
        if not callable(given.jac):
            return differences(values, x, problem.penalty.box)
        matrix = given.jac(x.copy())
        matrix = _checks.floats(name, matrix.toarray() if hasattr(matrix, "toarray") else matrix)
        if np.atleast_2d(matrix).shape != (shape := (len(values(x)), len(x))):
            raise ValueError(f"{name}'s jac must return shape {shape}; got {matrix.shape}.")
        return matrix.reshape(shape)

    return values, jacobian


class Lagrangian(Formula):
    """weight·F(x) + Σ (λ₊² − λ²) / 2ρ, where λ₊ = ρ·(how far c(x) + λ/ρ lies outside its limits).

    Its gradient is weight·∇F + Jᵀλ₊, so at its minimum λ₊ is the next guess at the multipliers.
    """

    def __init__(self, problem: Problem, constraints: list[Constraint]) -> None:
        self.problem, self.constraints = problem, constraints
        self.lower = np.concatenate([c.lower for c in constraints])
        self.upper = np.concatenate([c.upper for c in constraints])
        self.multipliers, self.stiffness = np.zeros(len(self.lower)), np.ones(len(self.lower))
        self.weight = 1.0
        self._size, self._differentiable = problem.size, problem.differentiable
        self._l1 = problem.penalty.l1
        if problem.convex and all(c.convex for c in constraints):
            self._curvature = "convex"

    def values(self, x: Vector) -> Vector:
        return np.concatenate([c.values(x) for c in self.constraints])

    def jacobian(self, x: Vector) -> Matrix:
        return np.concatenate([c.jacobian(x) for c in self.constraints])

    def split(self, values: Vector) -> list[Vector]:
        """One array for each constraint."""
        return np.split(values, np.cumsum([len(c.lower) for c in self.constraints])[:-1])

    def residuals(self, x: Vector) -> Vector:
        """(λ₊ − λ) / ρ: zero where x is feasible and only the limits that it meets push on it."""
        values = self.values(x)
        return np.clip(-self.multipliers / self.stiffness, values - self.upper, values - self.lower)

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
            gradient += pushes @ self.jacobian(x)
        return float(value), gradient

    def _hessian(self, x: Vector) -> Matrix:
        pushes = self.next_multipliers(self.residuals(x))
        active = (pushes != 0) | (self.lower == self.upper)
        rows = self.jacobian(x)[active]
        matrix = self.weight * self.problem.hessian(x) + (rows.T * self.stiffness[active]) @ rows
        for constraint, push in zip(self.constraints, self.split(pushes), strict=True):
            if not constraint.linear and push.any():
                matrix += self._bending(constraint, push, x)
        return matrix

    def _bending(self, constraint: Constraint, push: Vector, x: Vector) -> Matrix:
        box = self.problem.penalty.box
        return differences(lambda at: push @ constraint.jacobian(at), x, box, precise=False)

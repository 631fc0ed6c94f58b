"""SciPy's constraints, checked and brought into one form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _checks
from ..._problem.base import Problem
from ..._types import Matrix, Vector
from .differences import STEP, differences
from .function import Function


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

    def misses(self, values: np.ndarray) -> np.ndarray:
        """How far each of its values lies outside its limits. It is negative inside them."""
        return np.maximum(self.lower - values, values - self.upper)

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


def joined(constraints: list[Constraint]) -> Constraint:
    """All of them as one."""
    return Constraint(
        lambda x: np.concatenate([c.values(x) for c in constraints]),
        lambda x: np.concatenate([c.jacobian(x) for c in constraints]),
        np.concatenate([c.lower for c in constraints]),
        np.concatenate([c.upper for c in constraints]),
        all(c.linear for c in constraints),
        all(c.convex for c in constraints),
        all(c.is_exact for c in constraints),
    )


def with_bounds(constraints: list[Constraint], problem: Problem) -> Constraint:
    """All of them as one, whose last rows are the problem's bounds."""
    eye, (lower, upper) = np.eye(problem.size), problem.penalty.box
    if lower is None or upper is None:
        lower, upper = np.full(problem.size, -np.inf), np.full(problem.size, np.inf)
    return joined([*constraints, Constraint(lambda x: x, lambda x: eye, lower, upper, True, True)])


def as_list(constraints: Any) -> list[Any]:
    return list(constraints) if isinstance(constraints, (list, tuple)) else [constraints]


def checked_constraint(given: Any, name: str, problem: Problem, x: Vector) -> Constraint:
    from scipy.optimize import LinearConstraint, NonlinearConstraint

    if isinstance(given, dict):
        given = NonlinearConstraint(*_of_dict(given, name))
    if not isinstance(given, (LinearConstraint, NonlinearConstraint)):
        raise ValueError(
            f"{name} must be a scipy.optimize.LinearConstraint or NonlinearConstraint, or a dict "
            f"as SciPy takes; got {given!r}."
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


def _of_dict(given: dict[str, Any], name: str) -> tuple[Any, ...]:
    """fun, lb, ub and jac. "ineq" means that fun(x) ≥ 0."""
    kind, args = str(given.get("type")).lower(), given.get("args", ())
    is_known = kind in ("eq", "ineq") and given.keys() <= {"type", "fun", "jac", "args"}
    if not (is_known and callable(given.get("fun"))):
        raise ValueError(
            f"{name} must have a 'type' of 'eq' or 'ineq' and a function 'fun', and may have 'jac' "
            f"and 'args', or be a LinearConstraint or NonlinearConstraint; got {given!r}."
        )

    def with_args(f: Any) -> Any:
        return (lambda x: f(x, *args)) if callable(f) and len(args) else f

    return with_args(given["fun"]), 0, 0 if kind == "eq" else np.inf, with_args(given.get("jac"))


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

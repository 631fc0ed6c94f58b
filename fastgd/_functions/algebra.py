"""Sums and compositions of functions, with the rules for their derivatives and curvature."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import _checks
from .._types import Matrix, Vector
from .function import Formula, Function

OPPOSITE = {"affine": "affine", "convex": "concave", "concave": "convex", "unknown": "unknown"}


def combination(terms: Iterable[tuple[Any, Function]], constant: Any = 0.0) -> Function:
    """Σ factor·f + constant. ``-(-f)`` is f itself, so an `Objective` keeps its own solvers."""
    flat, constant = [], _checks.number("A constant", constant, -np.inf)
    for factor, f in terms:
        factor = _checks.number("A factor", factor, -np.inf)
        if isinstance(f, Combination):
            flat += [(factor * inner, g) for inner, g in f._terms]
            constant += factor * f._constant
        else:
            flat.append((factor, f))
    if len(flat) == 1 and flat[0][0] == 1 and constant == 0:
        return flat[0][1]
    return Combination(flat, constant)


class Combination(Formula):
    def __init__(self, terms: list[tuple[float, Function]], constant: float) -> None:
        sizes = {f._size for _, f in terms} - {None}
        if len(sizes) > 1:
            raise ValueError(
                f"Cannot add functions of {' and '.join(map(str, sizes))} variables. An "
                "Objective's variables include the intercept, which comes first."
            )
        self._terms, self._constant, self._size = terms, constant, next(iter(sizes), None)
        self._live = live = [(factor, f) for factor, f in terms if factor]
        kinds = {f.curvature if factor > 0 else OPPOSITE[f.curvature] for factor, f in live}
        kinds = kinds - {"affine"} or {"affine"}
        self._curvature = kinds.pop() if len(kinds) == 1 else "unknown"
        l1 = sum(factor * f._l1 for factor, f in live if f._l1 is not None)
        self._l1 = l1 if np.any(l1) else None
        self._differentiable = all(f._differentiable for _, f in live)
        self._has_gradient = all(f._has_gradient for _, f in live)
        self._has_hessian = all(f._has_hessian for _, f in live)

    def _is_strict(self) -> bool:
        return any(f.is_strict for _, f in self._live)

    def _smooth_value(self, x: Vector) -> float:
        return self._constant + sum(factor * f._smooth_value(x) for factor, f in self._live)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        total, slope = self._constant, np.zeros(len(x))
        for factor, f in self._live:
            value, gradient = f._smooth(x)
            total, slope = total + factor * value, slope + factor * gradient
        return total, slope

    def _hessian(self, x: Vector) -> Matrix:
        return sum((factor * f._hessian(x) for factor, f in self._live), np.zeros((len(x), len(x))))


class Wrapper(Formula):
    """A function of another, whose L1 term thereby becomes a kink like any other."""

    def __init__(self, f: Function) -> None:
        self._inner, self._size = f, f._size
        self._differentiable = f._differentiable and f._l1 is None
        self._has_gradient, self._has_hessian = f._has_gradient, f._has_hessian


class Composed(Wrapper):
    """f(A·x + b)."""

    def __init__(self, f: Function, A: Any, b: Any) -> None:
        super().__init__(f)
        self._A = A = dense_matrix(A)
        if len(A) != (f._size or len(A)):
            raise ValueError(
                f"A must have a row for each of f's {f._size} variables; got {len(A)}."
            )
        self._b = _checks.finite("b", _checks.per_entry("b", b, len(A), 0.0), "index")
        self._size, self._curvature = A.shape[1], f.curvature

    def _is_strict(self) -> bool:
        return self._inner.is_strict and bool(np.linalg.matrix_rank(self._A) == self._size)

    def _smooth_value(self, x: Vector) -> float:
        return self._inner._value(self._A @ x + self._b)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self._inner._value_and_gradient(self._A @ x + self._b)
        return value, gradient @ self._A

    def _hessian(self, x: Vector) -> Matrix:
        return self._inner._sandwich(self._A @ x + self._b, self._A)


class Rising(Wrapper):
    """h(f(x)) for a strictly rising h, which keeps the curvature that it `has` itself.

    `derivatives` gives h, h′ and h″.
    """

    def __init__(self, f: Function, derivatives: Callable[[Any], Any], has: str) -> None:
        super().__init__(f)
        self._derivatives = derivatives
        self._curvature = has if f.curvature in (has, "affine") else "unknown"

    def _is_strict(self) -> bool:
        if self._inner.curvature == "affine":  # flat along the level sets, if there are any
            return self._size == 1 and bool(self._inner.gradient([0.0]).any())
        return self._inner.is_strict

    def _outer(self, value: float) -> Any:
        with np.errstate(all="ignore"):
            return self._derivatives(np.float64(value))

    def _smooth_value(self, x: Vector) -> float:
        return float(self._outer(self._inner._value(x))[0])

    @np.errstate(all="ignore")
    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self._inner._value_and_gradient(x)
        outer, slope, _ = self._outer(value)
        return float(outer), np.where(gradient == 0, 0.0, slope * gradient)

    @np.errstate(all="ignore")
    def _hessian(self, x: Vector) -> Matrix:
        value, gradient = self._inner._value_and_gradient(x)
        _, slope, bend = self._outer(value)
        return slope * self._inner._hessian(x) + np.outer(bend * gradient, gradient)


def dense_matrix(A: Any) -> Matrix:
    """A checked copy."""
    A = _checks.finite("A", A.toarray() if hasattr(A, "toarray") else A)
    if A.ndim != 2 or A.size == 0:
        raise ValueError(f"A must be a matrix with at least one entry; got shape {A.shape}.")
    return A.copy()

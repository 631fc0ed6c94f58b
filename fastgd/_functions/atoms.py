"""The functions that others are built from."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels import kernels
from .._types import EPSILON, Matrix, Vector
from .function import Formula, Function, Wrapper, require_function


class Affine(Formula):
    _curvature = "affine"

    def __init__(self, b: ArrayLike, c: float) -> None:
        self._b, self._c = self._vector(b, "b").copy(), _checks.number("c", c, -np.inf)
        self._size = len(self._b)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        return kernels.dot(self._b, x) + self._c, self._b.copy()

    def _hessian(self, x: Vector) -> Matrix:
        return np.zeros((len(x), len(x)))


class Quadratic(Formula):
    def __init__(self, A: ArrayLike, b: ArrayLike | None, c: float) -> None:
        A = _checks.dense_matrix(A)
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A must be square; got shape {A.shape}.")
        self._A, self._size, self._c = (A + A.T) / 2, len(A), _checks.number("c", c, -np.inf)
        self._b = np.zeros(len(A)) if b is None else self._vector(b, "b").copy()
        self._curvature, self._definite = definiteness(self._A)

    def _is_strict(self) -> bool:
        return self._definite

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        product = self._A @ x
        return kernels.dot(product / 2 + self._b, x) + self._c, product + self._b

    def _hessian(self, x: Vector) -> Matrix:
        return self._A.copy()


def definiteness(A: Matrix) -> tuple[str, bool]:
    """The curvature of xᵀAx, and whether it is strict, whatever the units of x."""
    scale = np.sqrt(np.abs(A.diagonal()))
    if A[scale == 0].any():
        return "unknown", False
    if not scale.any():
        return "affine", False
    scale[scale == 0] = 1
    curvatures = np.linalg.eigvalsh(A / scale / scale[:, None])
    rounding = 4 * len(A) * EPSILON * np.abs(curvatures).max()
    for kind, least in (("convex", curvatures[0]), ("concave", -curvatures[-1])):
        if least >= -rounding:
            return kind, bool(least > rounding)
    return "unknown", False


class Norm(Formula):
    _curvature = "convex"

    def __init__(self, p: float) -> None:
        self._p, self._differentiable = p, p < np.inf
        self._l1 = 1.0 if p == 1 else None

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        sizes = np.abs(x)
        if self._p == 1 or (largest := sizes.max()) == 0:
            return 0.0, np.zeros(len(x))
        if self._p == np.inf:
            return float(largest), np.sign(x) * (np.arange(len(x)) == sizes.argmax())
        value = largest * np.linalg.norm(sizes / largest, self._p)
        return float(value), np.sign(x) * (sizes / value) ** (self._p - 1)

    def _hessian(self, x: Vector) -> Matrix:
        return self._sandwich(x, np.eye(len(x)))

    def _sandwich(self, x: Vector, A: Matrix) -> Matrix:
        value, gradient = self._smooth(x)
        if value == 0 or self._p == np.inf:
            return np.zeros((A.shape[1], A.shape[1]))
        diagonal = np.maximum(np.abs(x) / value, EPSILON) ** (self._p - 2)
        matrix = (A.T * diagonal) @ A - np.outer(gradient @ A, gradient @ A)
        return (self._p - 1) / value * matrix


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


def affine(b: ArrayLike, c: float = 0) -> Function:
    """The function ``bᵀx + c``.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.affine([1, 2], 3).value([1, 1])
    6.0
    """
    return Affine(b, c)


def quadratic(A: ArrayLike, b: ArrayLike | None = None, c: float = 0) -> Function:
    """The function ``½xᵀAx + bᵀx + c``. Its curvature follows the signs of A's eigenvalues.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[2, 0], [0, 1]])
    >>> f.curvature, f.is_strict
    ('convex', True)
    """
    return Quadratic(A, b, c)


def norm(p: float = 2) -> Function:
    """The function ``‖x‖ₚ`` of a vector of any length, for p from 1 to infinity.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.norm(2).value([3, 4])
    5.0
    """
    if not (isinstance(p, Real) and p >= 1):
        raise ValueError(f"p must be at least 1, or np.inf; got {p!r}.")
    return Norm(float(p))


def _exp(u: Any) -> Any:
    return (np.exp(u),) * 3


def _log(u: Any) -> Any:
    return np.log(u), 1 / u, -1 / u**2


def _sqrt(u: Any) -> Any:
    return np.sqrt(u), 0.5 * u**-0.5, -0.25 * u**-1.5


def exp(f: Function) -> Function:
    """The function ``exp(f(x))``: convex if `f` is.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.exp(fg.norm(2)).curvature
    'convex'
    """
    return Rising(require_function(f), _exp, "convex")


def log(f: Function) -> Function:
    """The function ``log(f(x))``: concave if `f` is, and NaN where `f` is negative.

    Examples
    --------
    >>> import fastgd as fg
    >>> (-fg.log(fg.affine([1, 1]))).curvature
    'convex'
    """
    return Rising(require_function(f), _log, "concave")


def sqrt(f: Function) -> Function:
    """The function ``√f(x)``: concave if `f` is, and NaN where `f` is negative.

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.sqrt(fg.affine([1, 1])).value([4, 5])
    3.0
    """
    return Rising(require_function(f), _sqrt, "concave")

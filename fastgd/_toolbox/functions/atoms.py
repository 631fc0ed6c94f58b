"""The functions that others are built from."""

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks
from ..._kernels import kernels
from ..._types import EPSILON, Matrix, Vector
from . import rules
from .curves import Exp, Log, Power, Softplus
from .function import Chain, Formula, Function, as_function


class Affine(Formula):
    _curvature = "affine"

    def __init__(self, b: ArrayLike, c: float) -> None:
        self._b, self._c = self._vector(b, "b").copy(), _checks.number("c", c, -np.inf)
        self._size, self._trend = len(self._b), rules.trend_of_product(self._b, rules.RISES)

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
        if not self._b.any():
            spans = {"convex": (self._c, np.inf), "concave": (-np.inf, self._c)}
            self._span = spans.get(self._curvature, rules.ANY_VALUE)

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


def affine(b: ArrayLike, c: float = 0) -> Function:
    """The function ``bᵀx + c``.

    Parameters
    ----------
    b : array_like of shape (n_variables,)
    c : float

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.affine([1, 2], 3).value([1, 1])
    6.0
    """
    return Affine(b, c)


def quadratic(A: ArrayLike, b: ArrayLike | None = None, c: float = 0) -> Function:
    """The function ``½xᵀAx + bᵀx + c``. Its curvature follows the signs of A's eigenvalues.

    Parameters
    ----------
    A : array_like of shape (n_variables, n_variables)
    b : array_like of shape (n_variables,), optional
    c : float

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.quadratic([[2, 0], [0, 1]])
    >>> f.curvature, f.is_strict
    ('convex', True)
    """
    return Quadratic(A, b, c)


def exp(f: Function) -> Function:
    """The function ``exp(f(x))``: convex if `f` is.

    Parameters
    ----------
    f : Function or callable

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.exp(fg.norm(2)).curvature
    'convex'
    """
    return Chain(Exp(), as_function(f))


def log(f: Function) -> Function:
    """The function ``log(f(x))``: concave if `f` is, and convex if `f` is a sum of exponentials.

    It is NaN where `f` is negative.

    Parameters
    ----------
    f : Function or callable

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> (-fg.log(fg.affine([1, 1]))).curvature
    'convex'
    """
    return Chain(Log(), as_function(f))


def sqrt(f: Function) -> Function:
    """The function ``√f(x)``: concave if `f` is, and NaN where `f` is negative.

    Parameters
    ----------
    f : Function or callable

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.sqrt(fg.affine([1, 1])).value([4, 5])
    3.0
    """
    return Chain(Power(0.5), as_function(f))


def softplus(f: Function) -> Function:
    """The function ``log(1 + exp(f(x)))``, without overflow. It is convex if `f` is.

    Parameters
    ----------
    f : Function or callable

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.softplus(fg.affine([1])).value([1000])
    1000.0
    """
    return Chain(Softplus(), as_function(f))

"""Norms and maxima, and the smooth functions that lie just below them."""

from numbers import Real

import numpy as np

from ..._types import EPSILON, Matrix, Vector
from . import rules
from .curves import AbsoluteValue
from .function import Chain, Formula, Function, as_function, combination, common_size


class NormLike(Formula):
    _curvature, _span = "convex", rules.NOT_NEGATIVE

    def _hessian(self, x: Vector) -> Matrix:
        return self._sandwich(x, np.eye(len(x)))


class Norm(NormLike):
    _has_kinks = True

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

    def _sandwich(self, x: Vector, A: Matrix) -> Matrix:
        value, gradient = self._smooth(x)
        if value == 0 or self._p == np.inf:
            return np.zeros((A.shape[1], A.shape[1]))
        diagonal = np.maximum(np.abs(x) / value, EPSILON) ** (self._p - 2)
        matrix = (A.T * diagonal) @ A - np.outer(gradient @ A, gradient @ A)
        return (self._p - 1) / value * matrix

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        if self._p == 1:
            return self if keeps_l1 else RoundedSumNorm(width)
        return RoundedMaxNorm(width) if self._p == np.inf else Chain(AbsoluteValue(width), self)


class RoundedNorm(NormLike):
    def __init__(self, width: float) -> None:
        self._width = width


class RoundedSumNorm(RoundedNorm):
    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        values, slopes, _ = AbsoluteValue(self._width).at(x, 1)
        return float(values.sum()), slopes

    def _sandwich(self, x: Vector, A: Matrix) -> Matrix:
        return (A.T * AbsoluteValue(self._width).at(x, 2)[2]) @ A


class RoundedMaxNorm(RoundedNorm):
    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, shares = _soft_maximum(np.r_[x, -x], self._width)
        return value, shares[: len(x)] - shares[len(x) :]

    def _sandwich(self, x: Vector, A: Matrix) -> Matrix:
        return _covariance(np.r_[A, -A], _soft_maximum(np.r_[x, -x], self._width)[1]) / self._width


def _soft_maximum(values: Vector, width: float) -> tuple[float, Vector]:
    """width·log(mean(exp(values / width))), which is at most the maximum; and its gradient."""
    largest = values.max()
    if not (width and np.isfinite(largest)):
        return float(largest), 1.0 * (np.arange(len(values)) == values.argmax())
    terms = np.exp((values - largest) / width)
    return float(largest + width * np.log(terms.mean())), terms / terms.sum()


def _covariance(rows: Matrix, shares: Vector) -> Matrix:
    centred = rows - shares @ rows
    return (centred.T * shares) @ centred


class Maximum(Formula):
    """The soft maximum of its parts, which is the true one if the width is zero."""

    def __init__(self, parts: list[Function], width: float = 0.0) -> None:
        self._parts, self._width, self._size = parts, width, common_size(parts)
        self._inherit(parts)
        self._has_kinks = True
        self._differentiable = width > 0 and all(f._differentiable for f in parts)
        self._curvature = rules.of_sum(["convex", *(f.curvature for f in parts)])
        self._trend = frozenset().union(*(f._trend for f in parts))
        self._span = max(f._span[0] for f in parts), max(f._span[1] for f in parts)

    def _is_strict(self) -> bool:
        return all(f.is_strict for f in self._parts)

    def _smooth_value(self, x: Vector) -> float:
        return _soft_maximum(np.array([f._value(x) for f in self._parts]), self._width)[0]

    def _terms(self, x: Vector) -> tuple[float, Vector, Matrix]:
        values, gradients = zip(*(f._value_and_gradient(x) for f in self._parts), strict=True)
        value, shares = _soft_maximum(np.array(values), self._width)
        return value, shares, np.where(shares[:, None] > 0, gradients, 0.0)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, shares, gradients = self._terms(x)
        return value, shares @ gradients

    def _hessian(self, x: Vector) -> Matrix:
        _, shares, gradients = self._terms(x)
        own = sum(s * f._hessian(x) for s, f in zip(shares, self._parts, strict=True) if s)
        return own + _covariance(gradients, shares) / (self._width or 1)

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        # The soft maximum lies up to width·log(parts) below the true one, and so below its span.
        soft = Maximum([f._rounded(width) for f in self._parts], width)
        soft._span = rules.ANY_VALUE
        return soft


def norm(p: float = 2) -> Function:
    """The function ``‖x‖ₚ`` of a vector of any length.

    Parameters
    ----------
    p : float
        From 1 to ``np.inf``.

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> fg.norm(2).value([3, 4])
    5.0
    """
    if not (isinstance(p, Real) and p >= 1):
        raise ValueError(f"p must be at least 1, or np.inf; got {p!r}.")
    return Norm(float(p))


def maximum(f: Function | float, g: Function | float, *others: Function | float) -> Function:
    """The largest of several functions at each point, which is convex if they all are.

    Parameters
    ----------
    f, g, *others : Function or float
        A number is a constant function.

    Returns
    -------
    Function

    Examples
    --------
    >>> import fastgd as fg
    >>> hinge = fg.maximum(0, 1 - fg.affine([1]))
    >>> hinge([-2]), hinge.curvature
    (3.0, 'convex')
    """
    parts = [combination([], h) if isinstance(h, Real) else as_function(h) for h in (f, g, *others)]
    return Maximum(parts)

"""Functions of a vector, and the operators that combine them."""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks
from ..._kernels import kernels
from ..._storage import stored
from ..._types import Matrix, Vector
from . import rules
from .curves import AbsoluteValue, Curve, Exp, Given, Log, Power, Sigmoid
from .differences import differences


class _Calls(threading.local):
    count = 0


calls = _Calls()  # of the users' value functions, in this thread


@stored
class Function:
    """Any Python function of a vector, with its derivatives.

    Functions combine: ``f + g``, ``f - g``, ``f * g``, ``f / g``, ``3 * f``, ``-f``, ``f + 1``,
    ``f**2``, ``2**f``, ``abs(f)``, ``f.compose(A, b)``, ``g.of(f)``, `exp`, `log`, `sqrt`,
    `sigmoid`, `softplus` and `maximum`. NumPy's `exp`, `log` and `sqrt` take one too. ``f(x)`` is
    ``f.value(x)``.

    Parameters
    ----------
    value : callable
        Takes a 1-D float array and returns a number. Outside its domain it may return NaN or
        infinity.
    gradient, hessian : callable, optional
        Finite differences stand in for those that are left out.
    curvature : {"unknown", "convex", "concave", "affine"}
        What you know of the function. It is taken on trust; `check_convexity` can test it.
    monotone : {None, "increasing", "decreasing"}
        For a function of one variable: that it never falls, or never rises. `of` uses this.

    Attributes
    ----------
    curvature : {"affine", "convex", "concave", "unknown"}
        What was declared, or what the rules of convexity prove.
    monotone : {None, "increasing", "decreasing"}
        Likewise.
    is_strict : bool
        Whether it is known to be strictly convex or concave, and so has one optimum at most.

    Examples
    --------
    >>> import fastgd as fg
    >>> f = fg.Function(lambda x: (x[0] - 3) ** 2, lambda x: 2 * (x - 3))
    >>> (2 * f).gradient([5.0]).tolist()
    [8.0]
    """

    # A function is smooth(x) + Σ l1ⱼ|xⱼ|, so that solvers can treat the second term exactly.
    # Subclasses define `_smooth` and `_hessian`, and may define a cheaper `_smooth_value`.
    _size: int | None = None
    _l1: Any = None  # a weight for each entry, or one for all
    _curvature = "unknown"
    _log_curvature = "unknown"  # that of log(f), which is known only for a positive f
    _span, _trend = rules.ANY_VALUE, rules.ANY_TREND
    _differentiable = True  # the smooth part, as far as is known, and but for a norm's tip
    _has_kinks = False  # that `_rounded` rounds off
    _has_gradient = _has_hessian = True  # with no finite differences

    def __init__(
        self,
        value: Callable[[Vector], float],
        gradient: Callable[[Vector], ArrayLike] | None = None,
        hessian: Callable[[Vector], ArrayLike] | None = None,
        *,
        curvature: str = "unknown",
        monotone: str | None = None,
    ) -> None:
        self._curvature = _checks.choice("curvature", curvature, rules.OPPOSITE)
        if monotone is not None:
            self._trend = rules.MONOTONE[_checks.choice("monotone", monotone, rules.MONOTONE)]
        self._given: dict[str, Any] = {"value": value, "gradient": gradient, "hessian": hessian}
        for name, given in self._given.items():
            if not callable(given) and (given is not None or name == "value"):
                raise ValueError(f"{name} must be a function of a vector; got {given!r}.")
        self._has_gradient, self._has_hessian = gradient is not None, hessian is not None

    @property
    def curvature(self) -> str:
        return self._curvature

    @property
    def monotone(self) -> str | None:
        return next((name for name, trend in rules.MONOTONE.items() if self._trend <= trend), None)

    @property
    def is_strict(self) -> bool:
        return self._curvature in ("convex", "concave") and self._is_strict()

    def value(self, x: ArrayLike) -> float:
        """The value at `x`.

        Parameters
        ----------
        x : array_like of shape (n_variables,)

        Returns
        -------
        float
        """
        return self._value(self._vector(x))

    def gradient(self, x: ArrayLike) -> Vector:
        """The gradient at `x`. At a kink, a subgradient.

        Parameters
        ----------
        x : array_like of shape (n_variables,)

        Returns
        -------
        ndarray of shape (n_variables,)
        """
        return self.value_and_gradient(x)[1]

    def value_and_gradient(self, x: ArrayLike) -> tuple[float, Vector]:
        """Both at once, which for an `Objective` is one pass over X.

        Parameters
        ----------
        x : array_like of shape (n_variables,)

        Returns
        -------
        value : float
        gradient : ndarray of shape (n_variables,)
        """
        return self._value_and_gradient(self._vector(x))

    def hessian(self, x: ArrayLike) -> Matrix:
        """The matrix of second derivatives at `x`.

        Parameters
        ----------
        x : array_like of shape (n_variables,)

        Returns
        -------
        ndarray of shape (n_variables, n_variables)
        """
        return self._hessian(self._vector(x))

    def directional_derivative(self, x: ArrayLike, v: ArrayLike) -> float:
        """The slope at `x` along `v`, which is taken as it is and not made a unit vector.

        Parameters
        ----------
        x, v : array_like of shape (n_variables,)

        Returns
        -------
        float
        """
        x, v = self._vector(x), self._vector(v, "v")
        if len(v) != len(x):
            raise ValueError(f"x has {len(x)} values but v has {len(v)}.")
        slope = kernels.dot(self._smooth(x)[1], v)
        if self._l1 is None:
            return slope
        return slope + float((self._l1 * np.where(x == 0, np.abs(v), np.sign(x) * v)).sum())

    def compose(self, A: ArrayLike, b: ArrayLike | None = None) -> Function:
        """The function ``x ↦ f(A·x + b)``.

        Parameters
        ----------
        A : array_like of shape (n_variables, n_new_variables)
        b : array_like of shape (n_variables,), optional

        Returns
        -------
        Function
        """
        return Composed(self, A, b)

    def of(self, f: Function) -> Function:
        """The function ``x ↦ g(f(x))``, where g is this one, and takes one variable.

        Parameters
        ----------
        f : Function or callable

        Returns
        -------
        Function
            It is convex if g is convex, and either f is affine, or g increases and f is convex, or
            g decreases and f is concave. Swapping the two words gives the rule for concave.
        """
        if self._size not in (None, 1):
            raise ValueError(f"g.of(f) needs a g of one variable, but g has {self._size}.")
        return Chain(Given(self), as_function(f))

    def __call__(self, x: ArrayLike) -> float:
        return self.value(x)

    def __add__(self, other: Function | float) -> Function:
        if isinstance(other, Function):
            return combination([(1.0, self), (1.0, other)])
        return combination([(1.0, self)], other) if isinstance(other, Real) else NotImplemented

    def __mul__(self, factor: Function | float) -> Function:
        if isinstance(factor, Function):
            return self**2 if factor is self else Times(self, factor)
        return combination([(factor, self)]) if isinstance(factor, Real) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Function:
        return self * -1.0

    def __sub__(self, other: Function | float) -> Function:
        return self + -other

    def __rsub__(self, other: float) -> Function:
        return -self + other

    def __truediv__(self, divisor: Function | float) -> Function:
        return self * (1 / divisor) if isinstance(divisor, (Real, Function)) else NotImplemented

    def __rtruediv__(self, factor: float) -> Function:
        return factor * self**-1

    def __pow__(self, p: float) -> Function:
        if (p := _checks.number("An exponent", p, -np.inf)) == 0:
            return 0 * self + 1
        return self if p == 1 else Chain(Power(p), self)

    def __rpow__(self, base: float) -> Function:
        if not _checks.number("The base of a power", base, -np.inf) > 0:
            raise ValueError(f"The base of a power of a function must be positive; got {base}.")
        return Chain(Exp(), math.log(base) * self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's functions, and the operators of a NumPy scalar on the left."""
        if ufunc in (np.equal, np.not_equal):
            return ufunc is np.not_equal
        if any(map(np.ndim, inputs)) or method != "__call__" or options:
            raise TypeError(
                "A Function has one value, and does not combine with an array. For b·x write "
                "fg.affine(b), and for f(Ax + b) write f.compose(A, b)."
            )
        if (name := ufunc.__name__) not in UFUNCS:
            raise TypeError(
                f"{name} does not take a Function. Use fg.softplus or fg.maximum, or apply any g "
                "of one number as fg.Function(lambda u: g(u[0])).of(f)."
            )
        return UFUNCS[name](*(np.asarray(each).item() for each in inputs))

    def __abs__(self) -> Function:
        return Chain(AbsoluteValue(), self)

    def __repr__(self) -> str:
        size = "" if self._size is None else f" of {self._size} variables"
        return f"<Function{size}, curvature {self.curvature}>"

    def _is_strict(self) -> bool:
        return False

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        """With its kinks rounded off. If f is convex by the rules, this lies nowhere above it."""
        return self

    def _smooth_value(self, x: Vector) -> float:
        calls.count += 1
        return float(self._call("value", x, ()))

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value = self._smooth_value(x)
        if not math.isfinite(value):
            return value, np.full(len(x), np.nan)
        if self._has_gradient:
            return value, self._call("gradient", x, x.shape)
        return value, differences(self._smooth_value, x)

    def _hessian(self, x: Vector) -> Matrix:
        if self._has_hessian:
            matrix = self._call("hessian", x, (len(x), len(x)))
        else:
            matrix = differences(lambda at: self._smooth(at)[1], x, precise=False)
        return (matrix + matrix.T) / 2

    def _sandwich(self, x: Vector, A: Matrix) -> Matrix:
        """Aᵀ·Hessian·A."""
        return A.T @ self._hessian(x) @ A

    def _call(self, name: str, x: Vector, shape: tuple[int, ...]) -> np.ndarray:
        try:
            result = self._given[name](x.copy())
        except OverflowError:  # from the math module, where NumPy would give infinity
            return np.full(shape, np.inf)
        if result is None or np.size(result) != math.prod(shape):
            wanted = f"an array of shape {shape}" if shape else "one number"
            got = "None" if result is None else f"shape {np.shape(result)}"
            raise ValueError(f"The {name} function must return {wanted}, but returned {got}.")
        return _checks.floats(f"The {name}", result).reshape(shape).copy()

    def _l1_value(self, x: Vector) -> float:
        return 0.0 if self._l1 is None else float((self._l1 * np.abs(x)).sum())

    def _value(self, x: Vector) -> float:
        return self._smooth_value(x) + self._l1_value(x)

    def _value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self._smooth(x)
        if self._l1 is None:
            return value, gradient
        return value + self._l1_value(x), gradient + self._l1 * np.sign(x)

    def _vector(self, x: Any, name: str = "x") -> Vector:
        x = _checks.finite(name, x, "index")
        if x.ndim > 1 or x.size != (self._size or x.size or 1):
            count = self._size or "one or more"
            raise ValueError(f"{name} must be a vector of {count} values; got shape {x.shape}.")
        return x.reshape(-1)


class Formula(Function):
    """A function whose derivatives are built in."""

    def _smooth_value(self, x: Vector) -> float:
        return self._smooth(x)[0]

    def _inherit(self, parts: list[Function]) -> None:
        self._has_kinks = any(f._has_kinks or f._l1 is not None for f in parts)
        self._has_gradient = all(f._has_gradient for f in parts)
        self._has_hessian = all(f._has_hessian for f in parts)


def common_size(parts: Iterable[Function]) -> int | None:
    sizes = {f._size for f in parts} - {None}
    if len(sizes) > 1:
        raise ValueError(
            f"Cannot combine functions of {' and '.join(map(str, sizes))} variables. An "
            "Objective's variables include the intercept, which comes first."
        )
    return next(iter(sizes), None)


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
        self._terms, self._constant = terms, constant
        self._size = common_size(f for _, f in terms)
        self._live = live = [(factor, f) for factor, f in terms if factor]
        self._inherit([f for _, f in live])
        self._curvature = rules.of_sum(rules.of_multiple(factor, f.curvature) for factor, f in live)
        self._trend = frozenset().union(*(rules.trend_of_product([k], f._trend) for k, f in live))
        ends = [sorted(factor * end for end in f._span) for factor, f in live]
        self._span = constant + sum(e[0] for e in ends), constant + sum(e[1] for e in ends)
        logs = [f._log_curvature if factor > 0 else "unknown" for factor, f in live]
        if len(logs) == 1 and constant == 0:
            self._log_curvature = logs[0]
        elif constant >= 0 and all(map(rules.is_convex, logs)):  # as in 1 + exp(x)
            self._log_curvature = "convex"
        l1 = sum(factor * f._l1 for factor, f in live if f._l1 is not None)
        self._l1 = l1 if np.any(l1) else None
        self._differentiable = all(f._differentiable for _, f in live)

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        terms = [(k, f._rounded(width, keeps_l1 and k > 0)) for k, f in self._live]
        return Combination(terms, self._constant)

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


class Times(Formula):
    """f(x)·g(x). The logarithm of a product is a sum, whose curvature the rules may know."""

    def __init__(self, f: Function, g: Function) -> None:
        self._factors, self._size = [f, g], common_size([f, g])
        self._inherit(self._factors)
        self._differentiable = all(h._differentiable and h._l1 is None for h in self._factors)
        self._log_curvature = rules.of_sum([f._log_curvature, g._log_curvature])
        self._curvature = "convex" if rules.is_convex(self._log_curvature) else "unknown"
        self._span = rules.NOT_NEGATIVE if min(f._span[0], g._span[0]) >= 0 else rules.ANY_VALUE

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        return Times(*(f._rounded(width) for f in self._factors))

    def _smooth_value(self, x: Vector) -> float:
        return math.prod(f._value(x) for f in self._factors)

    @np.errstate(all="ignore")
    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        (u, du), (v, dv) = (f._value_and_gradient(x) for f in self._factors)
        return u * v, u * dv + v * du

    @np.errstate(all="ignore")
    def _hessian(self, x: Vector) -> Matrix:
        f, g = self._factors
        (u, du), (v, dv) = f._value_and_gradient(x), g._value_and_gradient(x)
        return u * g._hessian(x) + v * f._hessian(x) + np.outer(du, dv) + np.outer(dv, du)


class Wrapper(Formula):
    """A function of another, whose L1 term thereby becomes a kink like any other."""

    def __init__(self, f: Function) -> None:
        self._inner, self._size = f, f._size
        self._differentiable = f._differentiable and f._l1 is None
        self._inherit([f])


class Composed(Wrapper):
    """f(A·x + b)."""

    def __init__(self, f: Function, A: Any, b: Any) -> None:
        super().__init__(f)
        self._A = A = _checks.dense_matrix(A)
        if len(A) != (f._size or len(A)):
            raise ValueError(
                f"A must have a row for each of f's {f._size} variables; got {len(A)}."
            )
        self._b = _checks.finite("b", _checks.per_entry("b", b, len(A), 0.0), "index")
        self._size, self._curvature = A.shape[1], f.curvature
        self._span, self._log_curvature = f._span, f._log_curvature
        if A.shape == (1, 1):
            self._trend = rules.trend_of_product(A[0], f._trend)

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        return Composed(self._inner._rounded(width), self._A, self._b)

    def _is_strict(self) -> bool:
        return self._inner.is_strict and bool(np.linalg.matrix_rank(self._A) == self._size)

    def _smooth_value(self, x: Vector) -> float:
        return self._inner._value(self._A @ x + self._b)

    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self._inner._value_and_gradient(self._A @ x + self._b)
        return value, gradient @ self._A

    def _hessian(self, x: Vector) -> Matrix:
        return self._inner._sandwich(self._A @ x + self._b, self._A)


class Chain(Wrapper):
    """curve(f(x)). Its derivatives follow the chain rule."""

    def __init__(self, curve: Curve, f: Function) -> None:
        super().__init__(f)
        self._curve, self._span, (outer, trend) = curve, curve.span, curve.shape(f)
        self._differentiable &= curve.is_smooth
        self._has_kinks |= not curve.is_smooth
        self._has_gradient &= curve.has_gradient
        self._has_hessian &= curve.has_hessian
        self._trend = rules.trend_of_product(trend, f._trend)
        self._curvature = rules.of_chain(outer, trend, f.curvature)
        self._log_curvature, self._may_be_strict = curve.log_curvature(f), curve.is_strict
        if self._curvature == "unknown":
            self._may_be_strict = False
            if isinstance(curve, Log):
                self._curvature = f._log_curvature
            elif rules.is_convex(self._log_curvature):
                self._curvature = "convex"

    def _is_strict(self) -> bool:
        inner = self._inner
        if inner.curvature == "affine":  # flat along the level sets, if there are any
            return self._may_be_strict and self._size == 1 and bool(inner.gradient([0.0]).any())
        return self._may_be_strict and inner.is_strict

    def _rounded(self, width: float, keeps_l1: bool = False) -> Function:
        return Chain(self._curve.rounded(width), self._inner._rounded(width))

    @np.errstate(all="ignore")
    def _smooth_value(self, x: Vector) -> float:
        return float(self._curve.at(np.float64(self._inner._value(x)), 0)[0])

    @np.errstate(all="ignore")
    def _smooth(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = self._inner._value_and_gradient(x)
        outer, slope, *_ = self._curve.at(np.float64(value), 1)
        return float(outer), np.where(gradient == 0, 0.0, slope * gradient)

    def _hessian(self, x: Vector) -> Matrix:
        return self._sandwich(x, None)

    @np.errstate(all="ignore")
    def _sandwich(self, x: Vector, A: Matrix | None) -> Matrix:
        value, gradient = self._inner._value_and_gradient(x)
        _, slope, bend = self._curve.at(np.float64(value), 2)
        matrix = self._inner._hessian(x) if A is None else self._inner._sandwich(x, A)
        gradient = gradient if A is None else gradient @ A
        return slope * matrix + np.outer(bend * gradient, gradient)


UFUNCS: dict[str, Callable[..., Function]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "power": operator.pow, "negative": operator.neg, "absolute": abs,
    "square": lambda f: f**2, "sqrt": lambda f: f**0.5, "exp": lambda f: Chain(Exp(), f),
    "log": lambda f: Chain(Log(), f), "log1p": lambda f: Chain(Log(), 1 + f),
    "expit": lambda f: Chain(Sigmoid(), f),
}  # fmt: skip


def as_function(f: Any) -> Function:
    if not callable(f):
        raise ValueError(f"f must be a function of a vector, or an fg.Function; got {f!r}.")
    return f if isinstance(f, Function) else Function(f)

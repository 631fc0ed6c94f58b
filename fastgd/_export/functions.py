"""NumPy's functions on a graph's nodes, under NumPy's names.

A database ends the whole query at the logarithm of zero, or at an overflow. So each function keeps
its argument within the domain, and writes the infinities out.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import erfcx

from .graph import Node, arithmetic, equal, flag, is_finite, is_present, number, where

INF = np.inf
LEAST_EXPONENT, MOST_EXPONENT = -708.0, 709.78
SMALL = 1e-5  # below which two terms of a series lose less than the cancellation would
FARTHEST = 37.0  # standard deviations, beyond which a normal tail underflows


def clip(x: Node, lower: Any, upper: Any) -> Node:
    x = x if lower is None else maximum(x, number(lower))
    return x if upper is None else minimum(x, number(upper))


def within(x: Node, reach: float) -> Node:
    return where(x < -reach, -reach, where(x > reach, reach, x))


def maximum(a: Node, b: Node) -> Node:
    return where(a < b, b, where(a >= b, a))


def minimum(a: Node, b: Node) -> Node:
    return where(a > b, b, where(a <= b, a))


def exp(x: Node) -> Node:
    is_low, is_high = x < LEAST_EXPONENT, x > MOST_EXPONENT
    usual = arithmetic("exp", where(is_low | is_high, 0, x))
    return where(is_low, 0, where(is_high, INF, usual))


def expm1(x: Node) -> Node:
    return where(abs(x) < SMALL, _series(x, 0.5), exp(x) - 1)


def log(x: Node) -> Node:
    return where(equal(x, 0), -INF, arithmetic("log", where(x > 0, x)))


def log1p(x: Node) -> Node:
    return where(abs(x) < SMALL, _series(x, -0.5), log(x + 1))


def _series(x: Node, second: float) -> Node:
    return x * (1 + second * within(x, SMALL))


def sqrt(x: Node) -> Node:
    return arithmetic("sqrt", where(x >= 0, x))


def divide(a: Node, b: Node) -> Node:
    if b.op == "constant" and b.data:
        return a / b
    return where(equal(b, 0), where(a > 0, INF, where(a < 0, -INF)), a / where(abs(b) > 0, b))


def power(a: Node, b: Node) -> Node:
    if b.op == "constant" and b.data >= 0 and b.data.is_integer():
        return arithmetic("power", a, b)
    is_real = (a > 0) | (a < 0) & equal(floor(b), b) | equal(a, 0) & (b >= 0)
    return where(equal(a, 0) & (b < 0), INF, arithmetic("power", where(is_real, a), b))


def floor(x: Node) -> Node:
    return arithmetic("floor", x)


def sign(x: Node) -> Node:
    return where(x < 0, -1, where(x > 0, 1, x))


def rint(x: Node) -> Node:
    """Halves go to the even number."""
    below = floor(x)
    is_odd = floor(below / 2) * 2 < below
    return below + ((x - below > 0.5) | equal(x - below, 0.5) & is_odd)


def floor_divide(a: Node, b: Node) -> Node:
    return _divided(a, b)[0]


def remainder(a: Node, b: Node) -> Node:
    return _divided(a, b)[1]


def _divided(a: Node, b: Node) -> tuple[Node, Node]:
    """1 // 0.1 is 9, although 1 / 0.1 rounds to 10. Dekker's exact product shows that."""
    count = floor(divide(a, b))
    product = count * b
    if b.op == "constant" and b.data.is_integer():
        return count, a - product
    (p, q), (r, s) = _halves(count), _halves(b)
    rest = a - product - (p * r - product + p * s + q * r + q * s)
    is_over = rest * sign(b) < 0
    return count - is_over, rest + where(is_over, b, 0)


def _halves(x: Node) -> tuple[Node, Node]:
    """The first 26 bits, and the others."""
    scaled = x * (2**27 + 1)
    first = scaled - (scaled - x)
    return first, x - first


def sin(x: Node) -> Node:
    return arithmetic("sin", where(is_finite(x), x))


def cos(x: Node) -> Node:
    return arithmetic("cos", where(is_finite(x), x))


def arctan(x: Node) -> Node:
    """ONNX runtimes have it in float32 alone. Each step adds the tangent of the error."""
    x = within(x, 1e17)
    angle = np.pi / 2 * x / (1 + abs(x))
    for _ in range(3):
        sine, cosine = sin(angle), cos(angle)
        angle += (x * cosine - sine) / (cosine + x * sine)
    return angle


def sigmoid(z: Node) -> Node:
    return 1 / (1 + arithmetic("exp", -within(z, -LEAST_EXPONENT)))


def normal_cdf(z: Node) -> Node:
    """Few engines have it. The tail is exp(−z²/2)·t·P(2t − 1), with t = 1 / (1 + |z|/3)."""
    size = abs(within(z, FARTHEST))
    t = 1 / (1 + size / 3)
    u, (polynomial, *others) = 2 * t - 1, _tail_coefficients()
    for coefficient in others:
        polynomial = polynomial * u + coefficient
    tail = arithmetic("exp", -0.5 * size * size) * t * polynomial
    return where(z > 0, 1 - tail, tail)


@cache
def _tail_coefficients() -> list[Any]:
    """Of P, the highest first."""
    series = np.polynomial.chebyshev.chebinterpolate(
        lambda u: erfcx(3 * (1 - u) / (1 + u) / np.sqrt(2)) / (1 + u), 22
    )
    return np.polynomial.chebyshev.cheb2poly(series)[::-1].tolist()


def _arcsin(x: Node) -> Node:
    return arctan(divide(x, sqrt(1 - x * x)))


# Each takes nodes of numbers.
UFUNCS: dict[str, Callable[..., Node]] = {
    **{f.__name__: f for f in (arctan, cos, divide, exp, expm1, floor, log, log1p, maximum)},
    **{f.__name__: f for f in (floor_divide, minimum, power, remainder, rint, sign, sin, sqrt)},
    **dict.fromkeys(["absolute", "fabs"], abs),
    **dict.fromkeys(["bitwise_and", "logical_and"], operator.and_),
    **dict.fromkeys(["bitwise_or", "logical_or"], operator.or_),
    **dict.fromkeys(["invert", "logical_not"], operator.invert),
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (np.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / np.pi)),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "positive": number,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_xor": lambda a, b: ~equal(flag(a), flag(b)),
    "isfinite": is_finite,
    "isnan": lambda x: ~is_present(x),
    "isinf": lambda x: equal(abs(x), INF),
    "fmax": lambda a, b: where(is_present(a), where(a < b, b, a), b),
    "fmin": lambda a, b: where(is_present(a), where(a > b, b, a), b),
    "ceil": lambda x: -floor(-x),
    "trunc": lambda x: sign(x) * floor(abs(x)),
    "fmod": lambda a, b: sign(a) * remainder(abs(a), abs(b)),
    "reciprocal": lambda x: divide(number(1), x),
    "square": lambda x: x * x,
    "cbrt": lambda x: sign(x) * power(abs(x), number(1 / 3)),
    "hypot": lambda a, b: sqrt(a * a + b * b),
    "float_power": power,
    "exp2": lambda x: exp(x * np.log(2)),
    "log2": lambda x: log(x) / np.log(2),
    "log10": lambda x: log(x) / np.log(10),
    "logaddexp": lambda a, b: maximum(a, b) + log1p(exp(-abs(a - b))),
    "tan": lambda x: divide(sin(x), cos(x)),
    "arcsin": _arcsin,
    "arccos": lambda x: np.pi / 2 - _arcsin(x),
    "sinh": lambda x: (expm1(x) - expm1(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": lambda x: 2 * sigmoid(2 * x) - 1,
    "arcsinh": lambda x: sign(x) * log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))),
    "arccosh": lambda x: log(x + sqrt(x * x - 1)),
    "arctanh": lambda x: (log1p(x) - log1p(-x)) / 2,
}

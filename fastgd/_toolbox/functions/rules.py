"""The rules of convexity (Boyd and Vandenberghe, Convex Optimization, sections 3.2 and 3.5)."""

import math
from collections.abc import Iterable
from typing import TypeAlias

OPPOSITE = {"affine": "affine", "convex": "concave", "concave": "convex", "unknown": "unknown"}

Span: TypeAlias = tuple[float, float]  # no value lies outside it
ANY_VALUE, NOT_NEGATIVE = (-math.inf, math.inf), (0.0, math.inf)

Trend: TypeAlias = frozenset[int]  # the signs that a slope may have
RISES, FALLS, ANY_TREND = frozenset({1}), frozenset({-1}), frozenset({1, -1})
MONOTONE = {"increasing": RISES, "decreasing": FALLS}


def of_multiple(factor: float, curvature: str) -> str:
    return curvature if factor > 0 else OPPOSITE[curvature]


def of_sum(curvatures: Iterable[str]) -> str:
    kinds = set(curvatures) - {"affine"} or {"affine"}
    return kinds.pop() if len(kinds) == 1 else "unknown"


def of_chain(outer: str, trend: Trend, inner: str) -> str:
    """The curvature of g(f(x)), whose second derivative is g″·f′² + g′·f″."""
    return of_sum([outer, *(of_multiple(sign, inner) for sign in trend)])


def is_convex(curvature: str) -> bool:
    return curvature in ("affine", "convex")


def trend_of_product(first: Iterable[float], second: Trend) -> Trend:
    return frozenset(sign if each > 0 else -sign for each in first if each for sign in second)

"""Functions of one number, which a `Chain` applies to the value of another function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._storage import stored
from .rules import (
    ANY_TREND,
    ANY_VALUE,
    FALLS,
    NOT_NEGATIVE,
    OPPOSITE,
    RISES,
    Span,
    Trend,
    of_chain,
    of_multiple,
)


@stored
class Curve(ABC):
    curvature, span = "convex", NOT_NEGATIVE
    is_strict = is_smooth = has_gradient = has_hessian = True

    @abstractmethod
    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        """The value at u and its derivatives, at least up to this order."""

    def shape(self, f: Any) -> tuple[str, Trend]:
        """The curvature and the trend, over the values that f takes."""
        return self.curvature, RISES

    def log_curvature(self, f: Any) -> str:
        """The curvature of the logarithm of this curve of f."""
        return "unknown"

    def rounded(self, width: float) -> Curve:
        """With its kinks rounded off from below."""
        return self


class Exp(Curve):
    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        return (np.exp(u),) * 3

    def log_curvature(self, f: Any) -> str:
        return f.curvature


class Log(Curve):
    curvature, span = "concave", ANY_VALUE

    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        return np.log(u), 1 / u, -1 / u**2


class Softplus(Curve):
    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        value, mirrored = np.logaddexp(0, u), np.logaddexp(0, -u)
        return value, np.exp(-mirrored), np.exp(-mirrored - value)


class Sigmoid(Curve):
    span = (0.0, 1.0)

    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        value, rest = np.exp(-np.logaddexp(0, -u)), np.exp(-np.logaddexp(0, u))
        return value, value * rest, value * rest * (rest - value)

    def shape(self, f: Any) -> tuple[str, Trend]:
        return {RISES: "concave", FALLS: "convex"}.get(_trend_of_size(f._span), "unknown"), RISES

    def log_curvature(self, f: Any) -> str:
        return of_chain("concave", RISES, f.curvature)


def _trend_of_size(span: Span) -> Trend:
    return RISES if span[0] >= 0 else FALLS if span[1] <= 0 else ANY_TREND


@dataclass(frozen=True)
class Power(Curve):
    """For a p other than 0 and 1. Unless p is whole, it is NaN below zero."""

    p: float

    @property
    def span(self) -> Span:  # type: ignore[override]
        return ANY_VALUE if self.p % 2 == 1 else NOT_NEGATIVE

    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        p = self.p
        return u**p, p * u ** (p - 1), p * (p - 1) * u ** (p - 2)

    def shape(self, f: Any) -> tuple[str, Trend]:
        p, size = self.p, _trend_of_size(f._span)
        curvature, trend = "concave" if 0 < p < 1 else "convex", RISES if p > 0 else FALLS
        if size == RISES or (p % 1 and p < 1):
            return curvature, trend
        if p % 1 or (p > 0 and p % 2 == 0):  # a convex f that dips below zero splits the domain
            return "convex", ANY_TREND if p % 1 else size
        if size == FALLS:
            return (OPPOSITE[curvature], trend) if p % 2 else (curvature, RISES)
        return "unknown", trend if p > 0 else ANY_TREND

    def log_curvature(self, f: Any) -> str:
        return of_multiple(self.p, f._log_curvature)


@dataclass(frozen=True)
class AbsoluteValue(Curve):
    """√(u² + width²) − width, which is |u| if the width is zero."""

    width: float = 0.0

    is_strict = False

    @property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return self.width > 0

    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        if not self.width:
            return np.abs(u), np.sign(u), 0.0
        root = np.hypot(u, self.width)
        return u * (u / (root + self.width)), u / root, (self.width / root) ** 2 / root

    def shape(self, f: Any) -> tuple[str, Trend]:
        return "convex", _trend_of_size(f._span)

    def rounded(self, width: float) -> Curve:
        return AbsoluteValue(width)


class Given(Curve):
    """A `Function` of one variable."""

    def __init__(self, g: Any) -> None:
        self.g, self.span, self.is_strict = g, g._span, g.is_strict
        self.has_gradient, self.has_hessian = g._has_gradient, g._has_hessian
        self.is_smooth = g._differentiable and g._l1 is None

    def at(self, u: Any, order: int) -> tuple[Any, ...]:
        x = np.array([u])
        if order == 0:
            return (self.g._value(x),)
        value, (slope,) = self.g._value_and_gradient(x)
        return value, slope, self.g._hessian(x)[0, 0] if order > 1 else None

    def shape(self, f: Any) -> tuple[str, Trend]:
        return self.g.curvature, self.g._trend

    def log_curvature(self, f: Any) -> str:
        return self.g._log_curvature if f.curvature == "affine" else "unknown"

    def rounded(self, width: float) -> Curve:
        return Given(self.g._rounded(width))

"""Where runs begin, and which of several runs is the best."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._functions.checks import finite_box, generator
from .._functions.function import Function, size_of
from .._types import Vector
from .result import Result


def starting_points(f: Function, x0: Any, bounds: Any, count: int, seed: Any) -> list[Vector]:
    """`x0`, and then a Latin hypercube: each of a variable's equal stretches gets one point."""
    if isinstance(x0, str):
        _checks.choice("x0", x0, ["random"])
        first = _random_point(size_of(f, bounds), bounds, seed := generator(seed))
    else:
        first = np.zeros(size_of(f, bounds)) if x0 is None else f._vector(x0, "x0").copy()
    if count == 1:
        return [first]
    lower, upper = finite_box(bounds, len(first), f"starts={count}")
    rng, shape = generator(seed), (count - 1, len(first))
    stretches = rng.random(shape).argsort(axis=0)
    return [first, *(lower + (upper - lower) * (stretches + rng.random(shape)) / (count - 1))]


def _random_point(size: int, bounds: Any, rng: np.random.Generator) -> Vector:
    """Uniform between two bounds, half-normal from one, and standard normal with none."""
    x, (lower, upper) = rng.normal(size=size), _checks.box(bounds, size)
    if lower is None or upper is None:
        return x
    below, above = np.isfinite(lower), np.isfinite(upper)
    x[below], x[above] = (lower + np.abs(x))[below], (upper - np.abs(x))[above]
    x[below & above] = rng.uniform(lower[below & above], upper[below & above])
    return x


def best_run(results: list[Result], constrained: bool) -> Result:
    """The lowest, with the passes of all. Under constraints, only a converged run is feasible."""
    lowest = min(results, key=lambda r: r.value)
    settled = min((r for r in results if r.converged), key=lambda r: r.value, default=lowest)
    ties = settled.value - lowest.value <= max(settled.gap, 1e-12 * abs(settled.value))
    best = settled if constrained or ties else lowest
    return replace(best, n_passes=sum(r.n_passes for r in results))

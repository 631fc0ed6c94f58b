"""Where runs begin, and which of several runs is the best."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._data.bounds import finite_box, random_point
from .._solvers.driver import Run
from .._types import Vector
from .functions.function import Function
from .functions.size import size_of

TIE = 1e-12  # of |F|: a converged run that is no higher than this is as low as the lowest


def starting_points(f: Function, x0: Any, bounds: Any, count: int, seed: Any) -> list[Vector]:
    """`x0`, and then a Latin hypercube: each of a variable's equal stretches gets one point."""
    if isinstance(x0, str):
        _checks.choice("x0", x0, ["random"])
        first = random_point(size_of(f, bounds), bounds, seed := _checks.generator(seed))
    else:
        first = np.zeros(size_of(f, bounds)) if x0 is None else f._vector(x0, "x0").copy()
    if count == 1:
        return [first]
    lower, upper = finite_box(bounds, len(first), f"starts={count}")
    rng, shape = _checks.generator(seed), (count - 1, len(first))
    stretches = rng.random(shape).argsort(axis=0)
    return [first, *(lower + (upper - lower) * (stretches + rng.random(shape)) / (count - 1))]


def best_run(runs: list[Run], constrained: bool, sign: int) -> Run:
    """The best, with the passes of all. Under constraints, only a converged run is feasible."""
    ranked = sorted(runs, key=lambda run: sign * run.result.value)
    settled = next((run for run in ranked if run.result.converged), ranked[0])
    value, gap = settled.result.value, settled.result.gap
    ties = abs(value - ranked[0].result.value) <= max(gap, TIE * abs(value))
    best = settled if constrained or ties else ranked[0]
    return best._replace(result=replace(best.result, n_passes=sum(r.result.n_passes for r in runs)))

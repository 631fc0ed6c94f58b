"""Step sizes, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels import kernels
from .._solvers.base import DEFAULT_TOL
from .._solvers.methods.descent import GradientDescent
from .._solvers.registry import checked_goal
from .._solvers.results import Result, Status
from .._storage import stored
from .._warnings import warn
from .functions.function import Function, as_function
from .minimize import run


@stored
@dataclass(frozen=True, eq=False, repr=False)
class StepTrials:
    """The outcome of `tune_step`. It prints as a table.

    Attributes
    ----------
    best : float or None
        The step that converged soonest or, if none did, came furthest. None if all diverged.
    steps : list of float
    results : list of Result
    diverged : list of bool
        One of each for each step.
    """

    best: float | None
    steps: list[float]
    results: list[Result]
    diverged: list[bool]

    def __repr__(self) -> str:
        lines = [f"{'step':>10} {'iterations':>11} {'value':>14}"]
        for step, result, diverged in zip(self.steps, self.results, self.diverged, strict=True):
            note = "diverged" if diverged else "best" if step == self.best else ""
            lines.append(f"{step:>10g} {result.n_iter:>11} {result.value:>14.8g}  {note}".rstrip())
        return "\n".join(lines)


def tune_step(
    f: Function,
    steps: Iterable[float] = (0.1, 0.001, 0.0001),
    max_iter: int = 100,
    *,
    x0: Any = None,
    maximize: bool | None = None,
) -> StepTrials:
    """Run gradient descent from the same start with each of several step sizes.

    Parameters
    ----------
    f : Function, Objective or callable
    steps : sequence of float
    max_iter : int
        For each run.
    x0 : array_like, optional
        Zeros by default.
    maximize : bool, optional
        Whether to climb. By default it climbs if `f` is known to be concave.

    Returns
    -------
    StepTrials
        With ``best``, and ``steps``, ``results`` and ``diverged``, one of each a step.

    Examples
    --------
    >>> import fastgd as fg
    >>> trials = fg.tune_step(fg.quadratic([[100.0]], [-100.0]))
    >>> trials.best, trials.diverged
    (0.001, [True, False, False])
    """
    sizes = _checks.floats("steps", list(steps) if np.iterable(steps) else [steps]).tolist()
    if not sizes:
        raise ValueError("steps is empty. Give at least one step size.")
    methods = [GradientDescent(step) for step in sizes]
    goal = checked_goal(DEFAULT_TOL, 0.0, _checks.integer("max_iter", max_iter, 1), None)
    f = as_function(f)
    if f.curvature == "concave" if maximize is None else _checks.flag("maximize", maximize):
        f, goal = -f, goal._replace(sign=-1)
    results = [run(f, x0, method, goal).result for method in methods]
    diverged = [_diverged(result, goal.sign) for result in results]
    ranks = [
        (not r.converged, r.n_iter if r.converged else goal.sign * r.value, step)
        for step, r, failed in zip(sizes, results, diverged, strict=True)
        if not failed
    ]
    if not ranks:
        warn(f"Every step diverged. For the smallest: {results[np.argmin(sizes)].message}")
    elif goal.sign > 0 and any(r.status is Status.NO_MINIMUM for r in results):
        warn("Descent found that f has no minimum. If you meant to climb, pass maximize=True.")
    return StepTrials(min(ranks)[2] if ranks else None, sizes, results, diverged)


def _diverged(result: Result, sign: int) -> bool:
    """A short run may end before the solver is sure of it."""
    start = float(result.history.value[0])
    has_risen = sign * (result.value - start) > kernels.value_noise * abs(start)
    return result.status is Status.DIVERGED or has_risen

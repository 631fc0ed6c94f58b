"""One model at many strengths of the penalty."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _checks
from .._backends.base import Backend
from .._types import Matrix, Vector
from .._warnings import warn
from .alphas import useful_range
from .continuation import solve_path
from .outer import null_value, solve_one
from .ridge import Ridge, unit_ridge
from .spec import Spec
from .training import Training

Advance = Callable[[float], object]


def alpha_grid(training: Training, alphas: Any, l1_ratios: Iterable[float]) -> Vector:
    if isinstance(alphas, Integral):
        count, spec, grids = _checks.integer("alphas", alphas, 1), training.spec, []
        for l1_ratio in l1_ratios:  # each has a range of its own
            ends = _ranges(training, spec.at(1.0, l1_ratio))
            grids.append(np.geomspace(np.max(ends), np.min(ends), count))
        return grids[0] if len(grids) == 1 else np.unique(grids)[::-1].copy()
    grid = _checks.finite("alphas", alphas, "index").copy()
    if grid.ndim != 1 or len(grid) == 0 or grid.min() < 0:
        raise ValueError(f"alphas must be a count, or a list of numbers from 0 up; got {alphas!r}.")
    return grid


def _ranges(training: Training, unit: Spec) -> list[tuple[float, float]]:
    parts = iter(training.parts(backend := training.backend))
    if training.n_parts > 1 and unit_ridge(unit, backend) is not None:
        return [useful_range(*(unit.problem(each).recentred() for each in (next(parts), backend)))]
    if unit.estimated is not None:
        parts = (unit.estimated.at(part, null_value(unit, part)) for part in parts)
    return [useful_range(unit.problem(part).recentred()) for part in parts]


def trace(
    training: Training, backend: Backend, alphas: Vector, l1_ratio: float, advance: Advance
) -> tuple[Matrix, list[str]]:
    """x at each alpha, a row each, on the training's rows or on some of them. Also returns the
    message of each fit that stops short.
    """
    order, pieces, failures = np.argsort(-alphas, kind="stable"), [], []
    falling, parts, spec = alphas[order], training.n_parts, training.spec.at(1.0, l1_ratio)
    if ridge := Ridge.if_it_pays(spec, backend, len(alphas)):
        return by_one_factor(training, backend, spec, ridge, alphas, advance)
    for part in training.parts(backend):
        solutions = np.zeros((len(alphas), part.outputs, part.width))
        pieces.append(solutions.reshape(len(alphas), -1))
        present, reduced = training.without_absent(part, solutions) if part.n_rows else (None, None)
        if reduced is None:
            advance(len(alphas) / parts)
            continue
        points, messages = _along(spec, reduced, falling, lambda n: advance(n / parts))
        failures += messages
        if reduced is part:
            pieces[-1] = points
        else:
            solutions[:, present] = points.reshape(len(alphas), reduced.outputs, -1)
    joined = pieces[0] if parts == 1 else np.hstack(pieces)
    return joined if np.array_equal(falling, alphas) else joined[order.argsort()], failures


def by_one_factor(
    training: Training, backend: Backend, unit: Spec, ridge: Ridge, alphas: Vector, advance: Advance
) -> tuple[Matrix, list[str]]:
    """As `trace`, for the equations of this back end's rows."""
    (x, converged), failures = ridge.points(alphas), []
    order = np.argsort(-alphas, kind="stable")
    for k in np.flatnonzero(~converged.all(axis=0)).tolist():
        part = backend.take_target(k) if training.n_parts > 1 else backend
        left = order[~converged[order, k]]
        x[left, k], messages = _along(unit, part, alphas[left], float)
        failures += messages
    advance(len(alphas))
    return x.reshape(len(alphas), -1), failures


def _along(unit: Spec, part: Backend, alphas: Vector, advance: Advance) -> tuple[Matrix, list[str]]:
    if unit.estimated is None:
        problem, start = unit.prepare(part)
        return solve_path(problem, alphas, start, unit.solver, unit.goal, advance)
    fits, failures = list[Any]([None]), list[str]()
    for alpha in alphas:
        run = solve_one(unit._replace(alpha=alpha, verbose=0), part, fits[-1]).run
        failures += [f"At alpha={alpha:g}: {run.ending.message}"] * (not run.ending.is_expected)
        fits.append(run.result.x)
        advance(1)
    return np.array(fits[1:]), failures


def warn_of_failures(failures: list[str]) -> None:
    if failures:
        warn(f"{len(failures)} of the fits stopped short. {failures[0]}", ConvergenceWarning)


@contextmanager
def progress(total: int | None, verbose: int, unit: str = "fit") -> Iterator[Advance]:
    """Gives a function that counts finished fits, on a bar if `verbose`."""
    if not verbose:
        yield float
        return
    from tqdm.auto import tqdm

    done = 0.0

    def advance(fits: float) -> None:
        nonlocal done
        bar.update(round(done := done + fits) - bar.n)

    with tqdm(total=total, unit=unit) as bar:
        yield advance

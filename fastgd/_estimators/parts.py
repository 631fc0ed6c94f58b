"""Fits a model that is several problems: one for each target, class or pair of classes."""

from collections.abc import Callable
from typing import Any

from .._backends.base import Backend
from .._backends.rows import with_rows
from .._solvers.results import Result
from .._solvers.strategies.auto import leaves_the_method_open
from .._solvers.strategies.shared import solve_together
from .._types import Matrix
from .workers import count_workers, for_worker, in_order

USUAL_PASSES = 20  # of a fit, with its Hessians


def fit_parts(
    model: Any, backend: Backend, strength: tuple[float, float], start: Matrix | None
) -> list[Result]:
    goal, shared, workers = model._goal(), [], 1
    is_open = leaves_the_method_open(model._solver(), goal)
    if is_open and model._shares_passes() and model._has_fixed_loss():
        joint, x, _ = model._prepare(model._problem(backend, *strength), start)
        shared = solve_together(joint, x, goal)
    if backend.takes_rows and not model.verbose:
        rows, cost = with_rows(backend, "Parts"), backend.pass_cost / backend.outputs
        workers = count_workers(rows, model._count_parts(), cost, USUAL_PASSES)

    def run(job: tuple[int, Backend]) -> Callable[[], Result]:
        k, part = job
        if shared and shared[k].converged:
            return lambda: shared[k]
        x = shared[k].x if shared else None if start is None else start[k]
        part = for_worker(with_rows(part, "Parts"), workers) if part.takes_rows else part
        return model._run(model._problem(part, *strength), x)

    if shared and all(result.converged for result in shared):
        return shared
    return [review() for review in in_order(run, enumerate(model._parts(backend)), workers)]

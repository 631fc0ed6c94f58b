"""From a `Training` to its `Model`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._backends.rows import with_rows
from .._model import Model
from .._model.links import Mean
from .._solvers.results import Result
from .._solvers.strategies.shared import solve_together
from .._types import Matrix
from .._warnings import Finding
from .outer import Solved, solve_one
from .ridge import fit_directly
from .spec import Spec
from .training import Training
from .verdict import review, underdetermined
from .workers import count_workers, for_worker, in_order

USUAL_PASSES = 20  # of a fit, with its Hessians


class Fit(NamedTuple):
    model: Model
    result: Any  # a `Result`, or a list with one for each part
    findings: list[Finding]


def fit(
    training: Training,
    spec: Spec | None = None,
    start: Matrix | None = None,
    callback: Callable[..., Any] | None = None,
) -> Fit:
    """`spec` may have another penalty than the training's own."""
    spec = spec or training.spec
    is_one = training.n_parts == 1
    direct = [] if callback or spec.verbose else fit_directly(training, spec)
    results, findings, values = [], [], []
    if direct and all(result.converged for result in direct):
        parts: Any = direct
        findings += underdetermined(training.backend) if spec.alpha == 0 else []
    elif is_one:
        parts = [solve_one(spec, training.backend, start, callback)]
    else:
        parts = _solve_parts(training, spec, start, direct)
    for part in parts:
        is_new = isinstance(part, Solved)
        result: Any
        result, own = review(part.problem, part.run, not spec.firth) if is_new else (part, [])
        if spec.estimated is not None:
            values.append(spec.estimated.of(part.problem.backend))
            findings += spec.estimated.findings(values[-1])
        results.append(result)
        findings += own
    x = results[0].x if is_one else np.concatenate([result.x for result in results])
    estimated = {spec.estimated.name: values[0] if is_one else np.array(values)} if values else {}
    if spec.reml is not None:
        estimated["strengths"] = part.strengths
    moments = training.moments(part.problem if is_one and is_new else None)
    model = training.model(x, estimated=estimated, moments=moments)
    if is_one and values:
        model = replace(model, link=Mean(spec.estimated.loss(values[0])))
    return Fit(training.completed(model), results[0] if is_one else results, findings)


def _solve_parts(training: Training, spec: Spec, start: Any, shared: list[Result]) -> Any:
    """For each part, its `Solved`; or its `Result`, if the shared passes have proved that."""
    backend, workers = training.backend, 1
    if spec.is_open and training.shares_passes and not shared:
        shared = solve_together(*spec.prepare(backend, start), spec.goal)
    if shared and all(result.converged for result in shared):
        return shared
    if backend.takes_rows and not spec.verbose:
        rows, cost = with_rows(backend, "Parts"), backend.pass_cost / backend.outputs
        workers = count_workers(rows, training.n_parts, cost, USUAL_PASSES)

    def run(job: tuple[int, Backend]) -> Solved | Result:
        k, part = job
        if shared and shared[k].converged:
            return shared[k]
        x = shared[k].x if shared else None if start is None else start[k]
        part = for_worker(with_rows(part, "Parts"), workers) if part.takes_rows else part
        return solve_one(spec, part, x)

    return in_order(run, enumerate(training.parts(backend)), workers)


def warm_start(training: Training, model: Model, result: Any = None) -> Any:
    """An earlier model as the start of a fit, which must have the same shape."""
    old, new = model, training.completed(training.model(np.zeros(size_of(training))))
    changes = {
        "classes": list(getattr(old.link, "classes", ())) != list(getattr(new.link, "classes", ())),
        "columns": (old.design.names, old.design.width) != (new.design.names, new.design.width),
        "multi_class": type(old.link) is not type(new.link) and training.listed.fitted is None,
        "targets": np.size(old.intercept) != np.size(new.intercept)
        and type(old.link) is type(new.link),
    }
    for what in filter(changes.get, changes):
        raise ValueError(
            f"warm_start=True, but the {what} changed since the last fit. Set warm_start=False, "
            "or fit a clone of the model."
        )
    sizes = [len(each.x) for each in np.ravel(result or [])]  # less, if a class had no weight
    return training.point(model) if sum(sizes) in (0, size_of(training)) else None


def size_of(training: Training) -> int:
    """Of x, over all parts."""
    return max(training.n_parts, training.backend.outputs) * training.backend.width

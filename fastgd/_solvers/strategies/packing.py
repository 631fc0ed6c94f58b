"""Solves a problem on a copy of X that is faster to read, and has no empty columns."""

import numpy as np

from ..._backends.cpu import in_memory
from ..._backends.rows import with_rows
from ..._problem.linear import LinearProblem
from ..._types import Indices, Vector
from ..base import Iterates, Relay, Stopping
from .handover import Method


def on_packed_copy(problem: LinearProblem, x: Vector, stop: Stopping, method: Method) -> Iterates:
    """A penalised weight of an empty column is zero at the minimum, so the two gaps are equal."""
    if (columns := _columns_to_pack(problem, x)) is None:
        return method(_with_bands(problem), x, stop)
    part, entries = problem.take_columns(columns)
    part = _with_bands(part)
    return _widened(method(part, x[entries], stop), problem, part, columns, entries)


def _columns_to_pack(problem: LinearProblem, x: Vector) -> Indices | None:
    backend = with_rows(problem.backend, "Packing")
    if (columns := backend.data.packing_order(problem.threads)) is None:
        return None
    is_needed = np.array(problem.weights((x != 0) | (problem.penalty.strength == 0)).any(axis=0))
    is_needed[columns] = False
    columns = np.concatenate([columns, np.flatnonzero(is_needed)])
    return columns if len(columns) > 2 and backend.can_take(columns) else None


def _with_bands(problem: LinearProblem) -> LinearProblem:
    banded = with_rows(problem.backend, "Packing").with_bands()
    return problem if banded is problem.backend else problem.on(banded)


def _widened(
    steps: Iterates, problem: LinearProblem, part: LinearProblem, columns: Indices, entries: Indices
) -> Iterates:
    rows, packed = (in_memory(each.backend, "Packing") for each in (problem, part))

    def widen(values: Vector | None) -> Vector | None:
        if values is None:
            return None
        whole = np.zeros(problem.size)
        whole[entries] = values
        return whole

    for at in (relay := Relay(steps)):
        rows.learn_sums(packed, columns)
        proof = at.certificate
        proof = proof._replace(
            step=widen(proof.step), anchor=widen(proof.anchor), columns=columns[proof.columns]
        )
        yield at._replace(x=widen(at.x), certificate=proof)  # type: ignore[arg-type]
    return relay.ending

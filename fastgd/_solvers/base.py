"""The contract between a solver and the driver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._problem.base import Problem
from .._types import Matrix, Vector

FLOOR = 1e-12  # of |F| at the start: stands in for |F*| where that is about zero
DEFAULT_TOL = 1e-8
NO_STEPS = np.empty((0, 0))
STALLED = "no lower point was found, so rounding limits the accuracy. Loosen tol"


class Iterate(NamedTuple):
    """Where a solver is. Its first yield is the start."""

    x: Vector
    value: float
    gap: float = np.inf
    steps: Matrix | None = None  # a stepper's log, `NO_STEPS`, or None for one iteration
    doubt: bool = False  # F has stopped falling, yet no minimum could be shown


# The return value, if a solver gives up, says why and what to do.
Iterates: TypeAlias = Generator[Iterate, None, str]


@dataclass
class Goal:
    """When to stop. The driver keeps `floor` and `remaining` up to date."""

    tol: float = DEFAULT_TOL
    atol: float = 0.0
    max_iter: int | None = None
    random_state: Any = None
    proof: bool = True  # False lets a solver report its estimate as the gap
    floor: float = 0.0
    remaining: int = 0
    longest_batch: int = 4096  # iterations between two yields
    recorded: int = 0  # entries of x that the history keeps

    def allowed(self, value: float) -> float:
        return max(self.tol * abs(value) / (1 + self.tol), self.atol, self.floor)

    @property
    def batch(self) -> int:
        return min(self.remaining, self.longest_batch)


class Solver(ABC):
    """A method. It yields iterates; stopping, history and warnings are the driver's."""

    _max_iter = 1000
    _own_coordinates = True  # False for a method that must run exactly as written, in the user's
    _takes_partitions = True  # False for a method that needs single rows, which Dask keeps

    @abstractmethod
    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates: ...


def resumed(steps: Iterates) -> Iterates:
    """A method that takes over from another, so that its start is no iteration."""
    yield next(steps)._replace(steps=NO_STEPS)
    return (yield from steps)


def require_differentiable(problem: Problem, name: str) -> None:
    if not problem.differentiable:
        raise ValueError(
            f"solver={name!r} needs a smooth loss, which loss='absolute' is not. Use "
            "solver='auto' for the exact optimum, or 'gd' for subgradient steps."
        )

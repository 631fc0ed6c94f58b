"""The contract between a solver and the driver."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import costs
from .._problem.base import Problem
from .._problem.linear import LinearProblem
from .._types import Matrix, Vector
from .certificate.base import UNPROVEN, Certificate
from .results import Status

DEFAULT_TOL = 1e-8
NO_STEPS = np.empty((0, 0))


class Ending(NamedTuple):
    """Why a run ended. The message of one that falls short says what to do."""

    status: Status
    message: str
    is_expected: bool = False  # the user asked for it, so there is no warning
    category: type[Warning] | None = None  # of the warning, if not `ConvergenceWarning`


class Iterate(NamedTuple):
    """Where a solver is. Its first yield is the start."""

    x: Vector
    value: float
    certificate: Certificate = UNPROVEN
    steps: Matrix | None = None  # a stepper's log, `NO_STEPS`, or None for one iteration
    doubt: bool = False  # F has stopped falling, yet no minimum could be shown
    ending: Ending | None = None  # a failure that is known already, even if iterations run out


def gave_up(status: Status, reason: str, category: type[Warning] | None = None) -> Ending:
    return Ending(status, f"Did not converge: {reason}.", category=category)


STALLED = gave_up(
    Status.UNPROVEN, "no lower point was found, so rounding limits the accuracy. Loosen tol"
)
Iterates: TypeAlias = Generator[Iterate, None, Ending]


@dataclass
class Goal:
    """When to stop. The driver keeps `floor` and `remaining` up to date."""

    tol: float = DEFAULT_TOL
    atol: float = 0.0
    max_iter: int | None = None
    random_state: Any = None
    proof: bool = True  # False for a rough run inside another solver, where an estimate will do
    sign: int = 1  # −1 for a run on −f, whose progress is shown in values of f
    floor: float = 0.0  # a gap that is always small enough
    remaining: int = 0
    longest_batch: int = 4096  # iterations between two yields
    recorded: int = 0  # entries of x that the history keeps

    def __post_init__(self) -> None:
        self.is_exhaustive = self.tol == 0 and self.atol == 0  # run on, whatever the gap

    def copy(self) -> "Goal":
        return Goal(self.tol, self.atol, self.max_iter, self.random_state, self.proof, self.sign)

    @property
    def relative(self) -> float:
        """The share of |F| that a gap may be, if it is to imply F − F* ≤ tol·|F*|."""
        return self.tol / (1 + self.tol)

    def allowed(self, value: float) -> float:
        """The largest gap that ends the run at this F."""
        return max(self.relative * abs(value), self.atol, self.floor)

    @property
    def batch(self) -> int:
        return min(self.remaining, self.longest_batch)

    def polishes(self, problem: Problem) -> bool:
        """Whether to go on to rounding level, because that takes no time that anyone notices."""
        is_small = isinstance(problem, LinearProblem) and problem.newton_cost < costs.UNNOTICED
        return is_small and self.tol <= DEFAULT_TOL


class Solver(ABC):
    """A method. It yields iterates; stopping, history and warnings are the driver's."""

    _max_iter = 1000
    _own_coordinates = True  # False for a method that must run exactly as written, in the user's

    @abstractmethod
    def _iterates(self, problem: Problem, x: Vector, goal: Goal) -> Iterates: ...


@dataclass(frozen=True, repr=False)
class OuterSolver(Solver):
    """A loop around the `method` that the user chose, whose name and limit it goes by."""

    method: Solver

    def __repr__(self) -> str:
        return repr(self.method)

    @property
    def _max_iter(self) -> int:  # type: ignore[override]
        return self.method._max_iter


def resumed(steps: Iterates) -> Iterates:
    """A method that takes over from another, so that its start is no iteration."""
    yield next(steps)._replace(steps=NO_STEPS)
    return (yield from steps)


def require_differentiable(problem: Problem, name: str) -> None:
    if isinstance(problem, LinearProblem) and not problem.differentiable:
        raise ValueError(
            f"solver={name!r} needs a smooth loss, which loss={problem.backend.loss.name!r} is "
            "not. Use solver='auto' for the exact optimum, or 'gd' for subgradient steps."
        )

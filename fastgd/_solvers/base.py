"""The contract between a solver and the driver."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import costs
from .._problem.base import Problem
from .._storage import stored
from .._types import Matrix, Vector
from .certificate.base import UNPROVEN, Certificate
from .results import Status

DEFAULT_TOL = 1e-8
MOST_RECORDED = 2  # variables of a problem whose iterates are kept, to be drawn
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
    scale: float | None = None  # what tol is a share of, if not |F|


def gave_up(status: Status, reason: str, category: type[Warning] | None = None) -> Ending:
    return Ending(status, f"Did not converge: {reason}.", category=category)


STALLED = gave_up(
    Status.UNPROVEN, "no lower point was found, so rounding limits the accuracy. Loosen tol"
)
Iterates: TypeAlias = Generator[Iterate, None, Ending]


class Goal(NamedTuple):
    """What a run is asked for."""

    tol: float = DEFAULT_TOL
    atol: float = 0.0
    max_iter: int | None = None
    random_state: Any = None
    proof: bool = True  # False for a run inside another solver, where an estimate will do
    sign: int = 1  # −1 for a run on −f, whose progress is shown in values of f

    @property
    def is_exhaustive(self) -> bool:
        """Whether to run on, whatever the gap."""
        return self.tol == 0 and self.atol == 0

    @property
    def relative(self) -> float:
        """The share of |F| that a gap may be, if it is to imply F − F* ≤ tol·|F*|."""
        return self.tol / (1 + self.tol)

    def allowed(self, value: float) -> float:
        """The largest gap that meets the goal at this F."""
        return max(self.relative * abs(value), self.atol)

    def polishes(self, problem: Problem) -> bool:
        """Whether to go on to rounding level, because that takes no time that anyone notices."""
        return problem.newton_cost < costs.UNNOTICED and self.tol <= DEFAULT_TOL


class Stopping:
    """When one run ends. Only the driver changes it; a solver reads it to time its proofs."""

    floor = 0.0  # the problem's `least_gap`, once the start is known

    def __init__(self, problem: Problem, goal: Goal, limit: int, longest_batch: int) -> None:
        self.goal, self.remaining = goal, limit if goal.max_iter is None else goal.max_iter
        self._relative = goal.relative
        self.longest_batch = longest_batch  # iterations between two yields
        self.recorded = problem.size * (problem.size <= MOST_RECORDED)  # entries of x

    def allowed(self, value: float) -> float:
        """The largest gap that ends the run at this F."""
        return max(self._relative * abs(value), self.goal.atol, self.floor)

    def allowed_at(self, at: Iterate) -> float:
        return max(self.allowed(at.value if at.scale is None else at.scale), at.certificate.noise)

    @property
    def batch(self) -> int:
        return min(self.remaining, self.longest_batch)


@stored
class Solver(ABC):
    """A method. It yields iterates; stopping, history and warnings are the driver's."""

    _max_iter, _longest_batch = 1000, 4096
    _own_coordinates = True  # False for a method that must run exactly as written, in the user's

    @abstractmethod
    def _iterates(self, problem: Any, x: Vector, stop: Stopping) -> Iterates:
        """A subclass says which kind of `Problem` it takes."""


class Relay:
    """Another method's iterates, for a loop that needs its `ending` too. Until then, STALLED."""

    def __init__(self, steps: Iterates) -> None:
        self.steps, self.ending = steps, STALLED

    def __iter__(self) -> Iterator[Iterate]:
        self.ending = yield from self.steps


def resumed(steps: Iterates) -> Iterates:
    """A method that takes over from another, so that its start is no iteration."""
    yield next(steps)._replace(steps=NO_STEPS)
    return (yield from steps)

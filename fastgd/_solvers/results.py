"""What a run returns."""

import textwrap
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from typing import Any

import numpy as np

from .._storage import stored
from .._types import Matrix, Vector

MOSTLY_ZERO = 16  # fewer than one entry in so many is not zero


@stored
class Status(StrEnum):
    """Why a run ended. Each member is equal to its name in lower case."""

    CONVERGED = "converged"  #: The certificate showed that the gap meets the tolerance.
    MAX_ITER = "max_iter"  #: The run used all of its iterations.
    UNPROVEN = "unproven"  #: It could make no more progress, and has no proof.
    DIVERGED = "diverged"  #: The objective rose, or stopped being finite.
    NO_MINIMUM = "no_minimum"  #: The objective keeps improving as x runs off to infinity.
    INFEASIBLE = "infeasible"  #: No point was found that meets the constraints.
    STOPPED = "stopped"  #: The callback ended it.


@stored
@dataclass(frozen=True, eq=False)
class History:
    """One entry for the start, and one for each iteration.

    Attributes
    ----------
    value : ndarray
        ``value[k]`` is F after k iterations.
    passes, seconds : ndarray
        The passes over the data and the time spent up to then.
    x : ndarray or None
        The iterates, a row each, for problems of one or two variables.
    """

    value: Vector
    passes: Vector
    seconds: Vector
    x: Matrix | None


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `minimize`.

    Attributes
    ----------
    x : ndarray
        The last point.
    value : float
        F there.
    gap : float
        A bound on ``F − F*``, or an estimate for a `Function`; infinite where none is known.
    converged : bool
        Whether the gap met the tolerance.
    message : str
        Why the run ended and, if it stopped short, what to do.
    n_iter : int
    n_passes : float
        Rows read over the rows in X; for a `Function`, its calls, finite differences included.
    is_global : bool
        True only for a converged run on a problem that is known to be convex.
    history : History
    solver : str
        The method that was asked for.
    multipliers : list of ndarray
        One array for each constraint.
    status : Status
        Why the run ended, as a word that a program can test.
    """

    x: Vector
    value: float
    gap: float
    converged: bool
    message: str
    n_iter: int
    n_passes: float
    is_global: bool
    history: History
    solver: str
    multipliers: list[Vector]
    status: Status

    def __repr__(self) -> str:
        x = np.array2string(self.x, 100, 6, prefix="x = ", threshold=20)
        work = f"{self.n_iter:,} iterations and {self.n_passes:,.6g} passes"
        account = f"{self.message} The solver {self.solver} took {work}."
        reached = f"value = {self.value:.10g}, gap = {self.gap:.2g}, is_global = {self.is_global}"
        return "\n".join([textwrap.fill(account, 100), reached, f"x = {x}"])

    def __state__(self) -> dict[str, Any]:
        """An x that is mostly zeros is stored as a sparse row."""
        if np.count_nonzero(self.x) * MOSTLY_ZERO >= len(self.x):
            return vars(self)
        return vars(self) | {"x": import_module("scipy.sparse").csr_array(self.x[None])}

    @classmethod
    def __from_state__(cls, state: dict[str, Any]) -> "Result":
        x = state.pop("x")
        return cls(x if isinstance(x, np.ndarray) else x.toarray()[0], **state)

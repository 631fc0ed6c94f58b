"""What the certificate returns, and what solvers may offer it."""

from typing import NamedTuple

import numpy as np

from ..._kernels import kernels
from ..._problem.linear import LinearProblem
from ..._types import Indices, Vector

HOPELESS = 100  # times the allowed gap: an estimate above this is not worked out in full


class Certificate(NamedTuple):
    gap: float = np.inf  # a bound on F − F*; for a `Function`, an estimate
    estimate: float = np.inf  # what the quadratic model says, which tells when to ask again
    step: Vector | None = None  # the step that defines the dual point
    anchor: Vector | None = None  # where the curvature for that step was taken, if elsewhere
    rounding: float = 0.0  # how far rounding moves the scores, in the Hessian's norm
    is_degenerate: bool = False  # columns may be dependent, or rows separated
    is_measured: bool = False  # the Hessian was too near to singular for its factor
    columns: Indices = np.empty(0, dtype=np.intp)  # that are to blame if the gap is too large
    slopes: Vector | None = None  # the loss's at the dual point, if a `WorkingSet` was checked
    duals: Vector | None = None  # of the rows that have weight, for a piecewise-linear loss
    least_pivot: float = 1.0  # of the Hessian's factor, relative to its diagonal
    noise: float = 0.0  # in F at this point, if measured: no smaller gap can be asked for


UNPROVEN = Certificate()


class WorkingSet(NamedTuple):
    """The certificate of the `part` of the problem on some `entries`, the others being zero."""

    certificate: Certificate
    part: LinearProblem
    entries: Indices


class Step(NamedTuple):
    """A Newton step that leaves no slope but rounding."""

    step: Vector


class Duals(NamedTuple):
    """Each row's dual variable, for a clipped square. The rows are those that have weight."""

    u: Vector


class Nearby(NamedTuple):
    """Another point's value and certificate. F − F* = (F − F₁) + (F₁ − F*)."""

    value: float
    certificate: Certificate

    def certificate_at(self, value: float) -> Certificate:
        gap = self.certificate.gap + max(value - self.value, 0.0) + kernels.sum_error * value
        return Certificate(gap, gap, is_degenerate=self.certificate.is_degenerate)
